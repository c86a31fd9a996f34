"""P6 in user space: copies of a guest draw different numbers."""

import socket
import threading
from collections import Counter
from contextlib import suppress

import pytest
from support.common import BUILD

from harness import draws, wait_until


@pytest.fixture
def hellos():
    """A port, and the random of each ClientHello that it has been sent."""
    seen = []

    def listen():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as client, client.makefile("rb") as stream:
                    seen.append(stream.read(43)[11:])

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=listen, daemon=True).start()
        yield listener.getsockname()[1], seen
        listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.slow
def test_two_restores_and_eight_forks_of_a_browser_share_no_value(
        carrel, browser_template, serve, authority, hellos):
    port, randoms = hellos
    hello = "<script>onclick = () => fetch('https://hello.test/')</script>"
    site = serve(draws.ROUTES | {"/": draws.PAGE + hello}, authority=authority)
    other = serve(draws.ROUTES, host="other.test", authority=authority)
    spec = {"writable_forks": True, "egress": [
        site.egress(), other.egress(),
        {"host": "hello.test", "passthrough": True, "connect_to": f"127.0.0.1:{port}"}]}

    def draw(copy):
        drawn, said_hello = len(draws.reports(site)), len(randoms)
        copy.page("click", "--selector", "button")
        wait_until(lambda: len(draws.reports(site)) > drawn and len(randoms) > said_hello,
                   "the copy has drawn", timeout=30)

    # Each restore makes its page, a frame and a worker after it was copied.
    for is_last in (False, True):
        session = carrel.restore(browser_template, spec=spec)
        session.page("open", draws.url(site.origin, other.origin, ["page"]) + "#blank,worker")
        draw(session)
        if not is_last:
            session.stop()
    session.page("open", draws.url(site.origin, other.origin, draws.USUAL_PLACES))
    session.page("wait", "--selector", "#ready")
    forks = session.fork(8, "--paused")
    session.stop()
    for fork in forks:
        draw(fork)
        fork.stop()

    reports = draws.reports(site)
    assert [len(report) for report in reports] == [3] * 2 + [len(draws.USUAL_PLACES)] * 8
    values = Counter(value for report in reports for drawn in report.values()
                     for value in drawn["values"])
    assert [(place, kind) for report in reports for place, drawn in report.items()
            for kind, value in enumerate(drawn["values"]) if values[value] > 1] == []
    assert len(set(randoms)) == len(randoms) >= 10


def test_a_fork_wipes_the_memory_that_a_program_marked(session):
    session.carrel("cp", BUILD / "tests/guest/marker", f"{session}:/tmp/marker")
    session.sh("mkfifo /tmp/pages && /tmp/marker /tmp/pages && head -n 1 /tmp/pages")
    (fork,) = session.fork()
    assert fork.sh("head -n 1 /tmp/pages") == "wiped wiped kept"
    assert session.sh("head -n 1 /tmp/pages") == "kept kept kept"
