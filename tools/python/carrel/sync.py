"""The blocking client. Each class wraps the one of the same name in carrel.aio."""

import functools
from collections.abc import Callable, Coroutine
from contextlib import ExitStack
from typing import Any, ParamSpec, Self, TypeVar

from . import agent, aio, session
from .waiting import blocking, finish

P = ParamSpec("P")
A = TypeVar("A", bound="Agent")


class Page:
    def __init__(self, twin: aio.Page) -> None:
        self._twin = twin

    open = blocking(aio.Page.open)
    back = blocking(aio.Page.back)
    forward = blocking(aio.Page.forward)
    reload = blocking(aio.Page.reload)
    wait = blocking(aio.Page.wait)
    view = blocking(aio.Page.view)
    screenshot = blocking(aio.Page.screenshot)
    click = blocking(aio.Page.click)
    drag = blocking(aio.Page.drag)
    hover = blocking(aio.Page.hover)
    press = blocking(aio.Page.press)
    scroll = blocking(aio.Page.scroll)
    select = blocking(aio.Page.select)
    type = blocking(aio.Page.type)
    fill = blocking(aio.Page.fill)
    keep = blocking(aio.Page.keep)
    dialog = blocking(aio.Page.dialog)
    upload = blocking(aio.Page.upload)
    downloads = blocking(aio.Page.downloads)
    show = blocking(aio.Page.show)
    handoff = blocking(aio.Page.handoff)
    tabs = blocking(aio.Page.tabs)
    tab = blocking(aio.Page.tab)


class Forks(list[A]):
    """Leaving `with` stops those that have not been promoted."""

    def close(self) -> None:
        with ExitStack() as each:
            for fork in self:
                each.callback(fork.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Agent:
    def __init__(self, twin: aio.Agent) -> None:
        self._twin = twin
        self.id = twin.id
        self.page = Page(twin.page)

    call = blocking(aio.Agent.call)
    about = blocking(aio.Agent.about)
    ask = blocking(aio.Agent.ask)
    ask_each = blocking(aio.Agent.ask_each)
    ask_all = blocking(aio.Agent.ask_all)
    budget = blocking(aio.Agent.budget)
    promote = blocking(aio.Agent.promote)
    stop = blocking(aio.Agent.stop)

    def fork(self, count: int = 1, *, read_only: bool = False, writable: bool = False,
             paused: bool = False) -> Forks[Self]:
        twins = finish(self._twin.fork(count, read_only=read_only, writable=writable,
                                       paused=paused))
        return Forks(type(self)(twin) for twin in twins)

    def close(self) -> None:
        finish(self._twin.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<carrel.{type(self).__name__} {self.id}>"


class Session(Agent):
    _twin: aio.Session

    def __init__(self, twin: aio.Session) -> None:
        super().__init__(twin)
        self.tenant = twin.tenant
        self.agent_socket, self.control_socket = twin.agent_socket, twin.control_socket

    def agent(self) -> Agent:
        return Agent(self._twin.agent())

    exec = blocking(aio.Session.exec)
    copy_in = blocking(aio.Session.copy_in)
    copy_out = blocking(aio.Session.copy_out)
    inspect = blocking(aio.Session.inspect)
    reveal = blocking(aio.Session.reveal)
    add_budget = blocking(aio.Session.add_budget)
    cdp = blocking(aio.Session.cdp)
    watch = blocking(aio.Session.watch)
    save_login = blocking(aio.Session.save_login)
    snapshot = blocking(aio.Session.snapshot)
    rollback = blocking(aio.Session.rollback)
    pause = blocking(aio.Session.pause)
    suspend = blocking(aio.Session.suspend)
    resume = blocking(aio.Session.resume)
    destroy = blocking(aio.Session.destroy)


class Tenant:
    def __init__(self, name: str = "default") -> None:
        self._twin = aio.Tenant(name)
        self.name = name

    sessions = blocking(aio.Tenant.sessions)
    snapshots = blocking(aio.Tenant.snapshots)
    verify_snapshot = blocking(aio.Tenant.verify_snapshot)
    export_snapshot = blocking(aio.Tenant.export_snapshot)
    import_snapshot = blocking(aio.Tenant.import_snapshot)
    upload_snapshot = blocking(aio.Tenant.upload_snapshot)
    remove_snapshot = blocking(aio.Tenant.remove_snapshot)
    logins = blocking(aio.Tenant.logins)
    remove_login = blocking(aio.Tenant.remove_login)
    volumes = blocking(aio.Tenant.volumes)
    export_volume = blocking(aio.Tenant.export_volume)
    remove_volume = blocking(aio.Tenant.remove_volume)
    images = blocking(aio.Tenant.images)
    build_image = blocking(aio.Tenant.build_image)
    import_image = blocking(aio.Tenant.import_image)
    verify_image = blocking(aio.Tenant.verify_image)
    remove_image = blocking(aio.Tenant.remove_image)
    audit = blocking(aio.Tenant.audit)
    verify_audit = blocking(aio.Tenant.verify_audit)
    gc = blocking(aio.Tenant.gc)

    def __repr__(self) -> str:
        return f"<carrel.Tenant {self.name}>"


def _opening(opener: Callable[P, Coroutine[Any, Any, Any]],
             wrap: Callable[[Any], A]) -> Callable[P, A]:
    @functools.wraps(opener)
    def begin(*args: P.args, **options: P.kwargs) -> A:
        return wrap(finish(opener(*args, **options)))

    return begin


run = _opening(session.run, Session)
attach = _opening(session.attach, Session)
connect = _opening(agent.connect, Agent)
