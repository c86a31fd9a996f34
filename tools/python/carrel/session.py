"""A session as its operator has it: by way of its control socket and the carrel command."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple, Self

from .agent import Agent, Budget
from .errors import Error, Gone, PageError
from .page import Duration
from .program import Spec, Supervisor, command
from .rpc import Json, Line, given
from .views import Handle, handle_of


class Completed(NamedTuple):
    """The result of a command. Its output is untrusted: do not show it to a planner."""

    status: int
    stdout: str
    stderr: str
    truncated: bool
    error: str | None  # Why it did not run, or was cut short.


async def _inspect(id: str, tenant: str) -> Json:
    result: Json = json.loads(await command("inspect", "--json", f"--tenant={tenant}", "--", id))
    return result


async def _launch(flags: list[str], spec: Spec | None, detach: bool) -> Supervisor:
    supervisor = Supervisor(flags, spec, detach)
    try:
        await supervisor.until_ready()
    except BaseException:
        await supervisor.end()
        raise
    return supervisor


class Session(Agent):
    def __init__(self, id: str, tenant: str, agent_socket: str,
                 supervisors: list[Supervisor] | None = None, unpromoted: bool = False) -> None:
        self.tenant, self.agent_socket = tenant, agent_socket
        self.control_socket = os.path.join(os.path.dirname(agent_socket), "control.sock")
        super().__init__(Line(self.control_socket), id, unpromoted)
        # Those that end with the tree's first session; None if that was detached or attached to.
        self._supervisors = supervisors
        self._is_first = not unpromoted

    def _fork_at(self, id: str, agent_socket: str) -> Self:
        return type(self)(id, self.tenant, agent_socket, self._supervisors, unpromoted=True)

    def agent(self) -> Agent:
        """The same session with a planner's rights alone."""
        return Agent(Line(self.agent_socket), self.id)

    async def exec(self, argv: str | Sequence[str], /, *more: str, stdin: str | None = None,
                   env: Mapping[str, str] | None = None, cwd: str | None = None,
                   user: str | None = None, timeout: Duration | None = None,
                   check: bool = False, truncate: bool = False) -> Completed:
        """Takes the words one by one or as a list, and uses no shell. With `check`, a status other
        than 0 raises Error. So does more output than a result holds, unless `truncate`."""
        words = [argv, *more] if isinstance(argv, str) else [*argv, *more]
        result = await self.call("exec", argv=words, stdin=stdin, env=dict(env or {}), cwd=cwd,
                                 user=user, timeout=timeout)
        done = Completed(result["status"], result["stdout"], result["stderr"],
                         result.get("truncated", False), result.get("error"))
        if done.truncated and not truncate:
            raise Error(f"{words[0]!r} wrote more than a result holds, and exited with status "
                        f"{done.status}; write to a file and use copy_out, or pass truncate=True")
        if check and done.status:
            raise Error(done.error or f"{words[0]!r} exited with status {done.status}")
        return done

    async def copy_in(self, local: str | os.PathLike[str], guest_path: str) -> None:
        await command("cp", f"--tenant={self.tenant}", "--", os.path.abspath(local),
                      f"{self.id}:{guest_path}")

    async def copy_out(self, guest_path: str, local: str | os.PathLike[str]) -> None:
        await command("cp", f"--tenant={self.tenant}", "--", f"{self.id}:{guest_path}",
                      os.path.abspath(local))

    async def inspect(self) -> Json:
        """As `carrel inspect --json`."""
        return await _inspect(self.id, self.tenant)

    async def reveal(self, region: Handle) -> str:
        """A masked region's text, to show to a person."""
        result = await self.call("reveal", handle=handle_of(region))
        if result["status"] != "ok":
            raise PageError(result["status"])
        return str(result["text"])

    async def add_budget(self, bits: float) -> Budget:
        return Budget(**await self.call("budget", add=bits))

    async def watch(self, listen: str | None = None) -> str:
        """The URL that `carrel watch` prints."""
        return str((await self.call("watch", listen=listen))["url"])

    async def cdp(self, listen: str | None = None) -> str:
        """The URL that `carrel cdp` prints."""
        return str((await self.call("cdp", listen=listen))["url"])

    async def snapshot(self, name: str, *, flat: bool = False,
                       wait: Literal["browser"] | None = None) -> None:
        await self.call("snapshot.create", name=name, flat=flat, wait=wait)

    async def rollback(self, snapshot: str) -> None:
        await self.call("rollback", snapshot=snapshot)

    async def save_login(self, name: str, *, replace: bool = False) -> None:
        """Keeps the browser's cookies and local storage, for a spec's `login`."""
        await self.call("login.save", name=name, replace=replace)

    async def pause(self) -> None:
        await self.call("pause")

    async def suspend(self) -> None:
        """From now on it is kept: stop() and close() suspend it, and only destroy() removes it."""
        await self.call("suspend")

    async def resume(self, *, recover: bool = False) -> None:
        """Wakes it, whether it is suspended, idle or paused. `recover` is as for run()."""
        try:
            await self.call("resume")
            return
        except Gone:
            flags = [f"--resume={self.id}", f"--tenant={self.tenant}", *["--recover"] * recover]
        supervisor = await _launch(flags, None, detach=self._supervisors is None)
        if self._supervisors is not None:
            self._supervisors.append(supervisor)

    async def destroy(self) -> None:
        """Ends it and keeps nothing, whatever on_exit says, even if it is suspended."""
        await command("stop", "--destroy", f"--tenant={self.tenant}", "--", self.id)

    async def close(self) -> None:
        """Ends what this object started: a fork that has not been promoted, or for a session from
        run(), the whole tree. A session that is kept is suspended; if that fails, it runs on."""
        await super().close()
        if self._is_first and self._supervisors:
            # A signal would have the supervisor keep trying, with no way to say that it failed.
            with suppress(Gone):
                if (await self.call("inspect"))["kept"]:
                    await self.stop()
        ended_well = True
        while self._is_first and self._supervisors:
            ended_well &= await self._supervisors.pop().end()
        if not ended_well:
            raise Error(f"session '{self.id}' failed; `carrel audit {self.id}` has the cause")


async def _find(id: str, tenant: str, supervisors: list[Supervisor] | None) -> Session:
    found = await _inspect(id, tenant)
    if not found.get("agent_socket"):
        raise Gone(f"session '{id}' is {found['state']}; see carrel.run(resume='{id}')")
    return Session(id, tenant, found["agent_socket"], supervisors)


async def attach(id: str, *, tenant: str = "default") -> Session:
    """A session that is already there. Closing it leaves it running."""
    return await _find(id, tenant, None)


async def run(spec: Spec | None = None, *, image: str | None = None, from_: str | None = None,
              resume: str | None = None, name: str | None = None, tenant: str | None = None,
              cpus: int | None = None, memory: str | None = None, allow: Sequence[str] = (),
              timeout: Duration | None = None, recover: bool = False,
              detach: bool = False) -> Session:
    """Starts a session from a spec, which is a dict or a file's path; the keywords are the flags of
    `carrel run`. Unless `detach`, its tree ends when it is closed or this process ends."""
    values = given(image=image, from_=from_, resume=resume, name=name, tenant=tenant, cpus=cpus,
                   memory=memory, timeout=timeout)
    flags = [f"--{flag.rstrip('_')}={value}" for flag, value in values.items()]
    flags += [f"--allow={host}" for host in ([allow] if isinstance(allow, str) else allow)]
    flags += ["--recover"] * recover
    supervisor = await _launch(flags, spec, detach)
    try:
        return await _find(supervisor.id, supervisor.tenant, None if detach else [supervisor])
    except BaseException:
        await supervisor.end()
        raise
