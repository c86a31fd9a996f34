"""Today's carrel-page takes the place of the one in an old snapshot.

The old one is the real program: commit 9565751's `ninja carrel-page` on Debian 12, stripped. It is
linked statically with glibc (LGPL 2.1) and jansson (MIT). Never change it."""

import lzma
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from support.common import BUILD

from harness import CHECKOUT, Response, WebServer, scaled, wait_until
from harness.channel import receive
from harness.planner import Planner, resolver_rules
from harness.scripted_page import PAGE_REQUEST, result_frames
from harness.standin import PAGE_PORT, StandIn

RELEASED = CHECKOUT / "tests/e2e/vm/released/0.1.0-carrel-page.xz"
SITE = "http://site.test"
SPEC = {"trust": [{"origin": SITE, "trusted": ["body"],
                   "untrusted": [{"selector": ".u", "label": "review"}]}]}
ROUTES = {
    "/": "<a href=/file>Save</a><a href=/form target=_blank>Order</a>",
    "/file": Response("kept", headers={"Content-Disposition": "attachment; filename=a.txt"}),
    "/form": "<title>Ordering</title><p class=u onclick='className = ``'>theirs</p>"
             "<iframe src=/frame></iframe><p><template shadowrootmode=closed>In</template></p>"
             "<form method=post action=/order><input name=name aria-label=Name>"
             "<button onclick='return confirm(`Sure?`)'>Send</button></form>",
    "/frame": "<button onclick='textContent = `Pressed`'>Framed</button>",
    "/order": "<h1>Thanks</h1>",
}


def home_of(page):
    words = Path(f"/proc/{page.pid}/cmdline").read_text().split("\0")
    return words[words.index("--home") + 1]


def successors(home):
    """The one that serves, and the one that ties it to the old one."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if f"\0{home}\0--upgrade\0" in path.read_text():
                found.append(int(path.parent.name))
    return found


def upgrade(page, home=None):
    return subprocess.run(
        [BUILD / "carrel-page", "--home", home or home_of(page), "--upgrade", str(page.pid)],
        stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=scaled(60))


@pytest.fixture
def site():
    with WebServer(ROUTES) as site:
        yield site


@pytest.fixture
def host(site, tmp_path):
    old = tmp_path / "carrel-page"
    old.write_bytes(lzma.decompress(RELEASED.read_bytes()))
    old.chmod(0o755)
    with StandIn() as carrel:
        carrel.page = carrel.start_page(resolver_rules(site), program=old)
        yield carrel


def sleep_and_upgrade(host, session):
    session.command("suspend")
    done = upgrade(host.page)
    assert (done.returncode, done.stderr) == (0, "")
    assert "\nState:\tT" in Path(f"/proc/{host.page.pid}/status").read_text()
    session.command("resume")


def test_everything_that_a_planner_holds_stays_valid(host, site):
    session = host.boot(spec=SPEC)
    with Planner(session) as planner:
        planner.do("open", url=f"{SITE}/")
        planner.on("click", "link", "Save", expect="download")
        planner.on("click", "link", "Order")
        planner.do("click", handle=planner.find(masked="review")["handle"])
        planner.on("fill", "textbox", "Name", text="Ada")
        framed = planner.find(text="Framed")["handle"]
        before = [planner.do(verb) for verb in ("view", "tabs", "downloads")]
    sleep_and_upgrade(host, session)

    with Planner(session) as planner:
        assert session.command("reveal", before[0]["title"]["handle"]).text == "Ordering"
        planner.do("hover", handle=framed)
        after = [planner.do(verb) for verb in ("view", "tabs", "downloads")]
        content = after[2]["downloads"][0].pop("handle")
        assert (after, session.command("reveal", content).text) == (before, "kept")
        assert b"theirs" not in planner.client.received
        planner.on("click", "button", "Send", expect="dialog")
        planner.do("dialog", action="accept")
        assert planner.sees("Thanks")
        planner.do("reload", "would_repost")
    assert [sent.form for sent in site.requests if sent.method == "POST"] == [{"name": "Ada"}]


def test_a_document_with_the_old_script_still_takes_text(host, site):
    session = host.boot(spec=SPEC)
    session.page("open", f"{SITE}/form")
    sleep_and_upgrade(host, session)
    with Planner(session) as planner:
        planner.do("fill", selector="input", text="Ad")
        planner.do("type", selector="input", text="a")
        planner.do("type", "failed", selector="input", text="Lady ", at="start")
        assert planner.find(role="textbox")["value"] == "Ada"


def test_a_dialog_stays_open(host, site):
    session = host.boot(spec=SPEC)
    session.page("open", f"{SITE}/form")
    dialog = session.page("click", "--json", "--selector", "form button").json()
    sleep_and_upgrade(host, session)
    assert session.page("view", "--json", status=1).json() == dialog
    session.page("dialog", "accept")
    assert [sent.path for sent in site.requests if sent.method == "POST"] == ["/order"]


@pytest.mark.parametrize("victim", ["old", "new"])
def test_when_one_of_the_two_ends_so_does_the_other(host, victim):
    session = host.boot(spec=SPEC)
    session.page("tabs")
    home = home_of(host.page)
    sleep_and_upgrade(host, session)
    pids = successors(home)
    (server,) = [pid for pid in pids if os.getsid(pid) != pid]
    os.kill(host.page.pid if victim == "old" else server, signal.SIGKILL)
    wait_until(lambda: host.page.poll() and not successors(home), "all three have ended")


def test_a_newer_carrel_page_is_not_believed():
    def newer(connection):
        while message := receive(connection):
            if message.type == PAGE_REQUEST:
                connection.sendall(result_frames(message.id, {"status": "ok", "version": 1000}))

    with StandIn() as carrel:
        carrel.listen(PAGE_PORT, newer)
        session = carrel.boot()
        assert session.page("reload", status=1).text == "unavailable"
        assert "newer Carrel" in session.command("logs").text
