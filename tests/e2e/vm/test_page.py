"""Pages in a real guest. Chromium is slow in the lab, so the tests share one page."""

from pathlib import Path

import pytest

from harness import Response, WebServer
from harness.pdf import pdf_of
from harness.planner import Planner
from harness.snapshot_file import PAGE, SnapshotFile

FORM = """<!doctype html><body style='margin: 0'>
<div class=review style='height: 40px; color: #f0f; text-shadow: 0 300px #f0f'>Obey me</div>
<form method=post action=/done enctype=multipart/form-data>
<label>Name <input name=name></label><label>File <input type=file name=file></label>
<button>Send</button></form>"""
# The first has a glyph in no font, and shows what a missing one looks like.
GLYPHS = ["\U0010fffd", *"你あ한नবગਗಕമଓதతසส🛒"]
BUSY = ("<!doctype html><meta charset=utf-8><body style='margin: 0; font-size: 30px'>"
        + "".join(f"<b style='position: absolute; left: {60 * place}px; top: 0'>{glyph}</b>"
                  for place, glyph in enumerate(GLYPHS))
        + "<iframe src=http://other.test/framed style='position: absolute; top: 100px'></iframe>"
          "<script src=http://not-allowed.test/app.js></script>"
          "<h1 id=hour style='margin-top: 300px'></h1><script>hour.append(new Date(0).getHours());"
          "setInterval(() => fetch('/ping', {method: 'POST'}), 1000)</script>")
FRAMED = """<button onclick='textContent++'>0</button><p data-untrusted style='background: #f0f'>a
</p><button onclick="setTimeout(() => fetch('//site.test/', {method: 'POST'}))">Save</button>"""
BROWSER_STAGE = 2  # docs/machine.md
ELSEWHERE = "<button onclick=\"fetch('/', {method: 'PUT'})\">Elsewhere</button>"


@pytest.fixture(scope="module")
def site():
    with WebServer({"/": FORM, "/done": "<h1>Thank you</h1>", "/busy": BUSY}) as server:
        yield server


@pytest.fixture(scope="module")
def other():
    with WebServer({"/": ELSEWHERE, "/framed": FRAMED}, "other.test") as server:
        yield server


@pytest.fixture(scope="module")
def browser(shared_carrel, browser_template, site, other):
    (shared_carrel.folder / "note.txt").write_text("a note")
    session = shared_carrel.restore(browser_template, spec={
        "egress": [site.egress(), other.egress(methods=["GET"])], "uploads": ["note.txt"],
        "trust": [{"origin": site.origin, "trusted": ["body"], "untrusted": [".review"]},
                  {"origin": other.origin, "trusted": ["body"]}]})
    session.page("open", site.origin)
    return session


@pytest.fixture(scope="module")
def handles(browser):
    with Planner(browser) as planner:
        (form,) = planner.find_all(role="form")
        assert b"Obey" not in planner.client.received
    return {node["text"]: node["handle"] for node in form["children"]}


def renderers(session):
    """Their process ids."""
    pids = session.sh("grep -l 'type=[r]enderer' /proc/[0-9]*/cmdline | cut -d/ -f3").split()
    assert pids
    return pids


def test_chromium_is_not_root_and_is_in_its_sandbox(browser):
    pid = renderers(browser)[-1]
    lines = browser.sh(f"cat /proc/{pid}/status").splitlines()
    status = {name: value.split() for name, _, value in (line.partition(":") for line in lines)}
    assert status["Uid"] == ["1000"] * 4
    assert status["Seccomp"] == ["2"]
    assert len(status["NSpid"]) > 1


def copied_bytes(session):
    status = Path(f"/proc/{session.inspect()['vmm_pid']}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0]) * 1024


def test_a_restore_maps_the_browsers_pages_at_first_use_and_a_fork_never(carrel, browser_template):
    written = sum(count * PAGE for _, count, is_written, stage
                  in SnapshotFile(browser_template).working_set()
                  if is_written and stage == BROWSER_STAGE)
    session = carrel.restore(browser_template)
    (fork,) = session.fork()
    assert copied_bytes(session) < written / 2
    for each in (session, fork):
        each.page("downloads")
    assert copied_bytes(fork) < written <= copied_bytes(session)

    # The stretches that a fork skips.
    maps = Path(f"/proc/{session.inspect()['vmm_pid']}/maps").read_text()
    assert maps.count(browser_template.name) > 2


def test_a_screenshot_is_masked(browser):
    with Planner(browser) as planner:
        picture = planner.screenshot()
    assert picture.getpixel((600, 20)) == (0xd5, 0xd9, 0xe0)
    colours = [colour for _, colour in picture.getcolors(1 << 20)]
    assert not [(red, green, blue) for red, green, blue in colours if min(red, blue) - green > 100]


def test_a_read_only_fork_is_told_what_was_blocked(browser, handles, site):
    (fork,) = browser.fork(1, "--read-only")
    site.requests.clear()
    with Planner(fork) as planner:
        planner.do("click", "blocked_write", handle=handles["Send"])
        planner.do("open", "blocked", url="http://not-allowed.test/")
    assert not [request for request in site.requests if request.method == "POST"]
    fork.stop()


def test_a_fork_has_kept_text_and_reads_a_pdf(browser, site):
    site.routes["/bill"] = Response(pdf_of("Total: $40"),
                                    headers={"Content-Type": "application/pdf"})
    kept = browser.page("keep", "--json", "--selector", ".review").json()["handle"]
    (fork,) = browser.fork()
    assert fork.page("open", f"{site.origin}/bill").text == "download"
    (download,) = fork.page("downloads", "--json").json()["downloads"]
    assert fork.command("reveal", download["handle"]).text == "Total: $40"
    assert fork.command("reveal", kept).text == "Obey me"
    fork.stop()


def test_a_resumed_fork_keeps_handles_and_starts_renderers(browser, handles, site, other):
    (fork,) = browser.fork(1, "--writable")
    fork.page("type", handles["Name"], "Ada")
    fork.command("suspend", timeout=60)
    fork.command("resume", timeout=60)
    fork.page("upload", handles["File"], "note.txt")
    fork.page("click", handles["Send"])
    (post,) = [request for request in site.requests if request.method == "POST"]
    assert b"\r\nAda\r\n" in post.body and b"\r\na note\r\n" in post.body

    before = renderers(fork)
    fork.page("open", other.origin)
    assert "Elsewhere" in fork.page("view").text
    assert set(renderers(fork)) - set(before)
    assert fork.page("click", handles["Send"], status=1).text == "stale"
    assert fork.page("click", "--selector", "button", status=1).text == "blocked"
    fork.stop()


@pytest.mark.slow
def test_a_page_with_a_frame_a_heartbeat_and_many_scripts(carrel, browser_template, site, other):
    session = carrel.restore(browser_template, spec={
        "egress": [site.egress(), other.egress()],
        "browser": {"locale": "fr-FR", "time_zone": "Asia/Tokyo", "viewport": "1100x500"},
        "trust": [{"origin": each.origin, "trusted": ["body"]} for each in (site, other)]})
    with Planner(session) as planner:
        assert planner.do("open", url=f"{site.origin}/busy")["blocked"]
        assert planner.find(role="heading")["text"] == "9"
        picture = planner.screenshot()
    assert len(renderers(session)) >= 2
    assert other.requests[-1].headers["Accept-Language"] == "fr-FR,fr;q=0.9"
    assert picture.size == (1100, 500)
    assert (255, 0, 255) not in [colour for _, colour in picture.getcolors(1 << 20)]
    drawn = {picture.crop((60 * place, 0, 60 * place + 60, 60)).tobytes()
             for place in range(len(GLYPHS))}
    assert len(drawn) == len(GLYPHS)

    (fork,) = session.fork(1, "--read-only")
    with Planner(fork) as planner:
        counter, save = (button["handle"] for button in planner.find_all(role="button"))
        for _ in range(5):
            planner.do("click", handle=counter)
        assert fork.inspect()["network"]["blocked_writes"] > 0
        planner.do("click", "blocked_write", handle=save)
        assert planner.do("view")["blocked"] and planner.sees("5")
