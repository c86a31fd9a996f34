"""What keeps copies of a browser apart is in place wherever a script runs. That copies then differ
takes a real guest: see vm/test_randomness.py."""

import re
from pathlib import Path

import pytest

from harness import WebServer, draws, wait_until
from harness.devtools import DevTools
from harness.planner import Planner
from harness.processes import descendants
from harness.standin import StandIn

REPLACED = "function () { [native code] }"


@pytest.fixture(scope="module")
def host():
    with StandIn() as carrel:
        carrel.page = carrel.start_page()
        yield carrel


@pytest.fixture(scope="module")
def session(host):
    return host.boot(spec={"disclosure": "open"})


@pytest.fixture
def site():
    with WebServer(draws.ROUTES) as site:
        site.url = draws.url(f"http://127.0.0.1:{site.port}", f"http://localhost:{site.port}",
                             draws.PLACES)
        yield site


def assert_replaced_everywhere(site):
    (report,) = wait_until(lambda: draws.reports(site), "the page has drawn")
    assert list(report) == draws.PLACES
    assert [place for place, drawn in report.items() if drawn["source"] != REPLACED] == []


def test_math_random_is_replaced_before_any_script_runs(session, site):
    with Planner(session) as planner:
        planner.do("open", url=site.url)
        planner.do("wait", selector="#ready")
        with DevTools(session.command("cdp").text) as client:
            page = client.attach()
            client.call("Target.setDiscoverTargets", discover=True)
            client.call("ServiceWorker.enable", page)
            client.call("ServiceWorker.stopAllWorkers", page)  # It starts again, with no state.
            planner.do("click", selector="button")
    assert_replaced_everywhere(site)


def test_math_random_is_replaced_in_a_clients_context_and_in_a_popup(session, site):
    with DevTools(session.command("cdp").text) as client:
        context = client.call("Target.createBrowserContext")["browserContextId"]
        target = client.call("Target.createTarget", url=site.url, browserContextId=context)
        page = client.attach(target["targetId"])
        wait_until(lambda: client.evaluate(page, "document.body?.id"), "the page is ready")
        client.evaluate(page, "document.querySelector('button').click()")
        assert_replaced_everywhere(site)
        assert client.evaluate(page, "`${open().Math.random}`") == REPLACED
        client.call("Target.disposeBrowserContext", browserContextId=context)


def test_the_replacement_is_a_fair_math_random(session):
    with DevTools(session.command("cdp").text) as client:
        page = client.attach()
        values = client.evaluate(page, "Array.from({length: 20000}, Math.random)")
        assert client.evaluate(page, "[Math.random.name, Math.random.length, Object.keys(Math)]"
                               ) == ["random", 0, []]
    assert len(set(values)) == len(values) and 0 <= min(values) and max(values) < 1
    # Each count has a deviation of 42, so this is eight of them.
    for digits in ([int(value * 10) for value in values],
                   [int(value * 2**53) % 10 for value in values]):
        assert all(abs(digits.count(digit) - 2000) < 340 for digit in range(10))


def test_no_process_of_the_browser_counts_on_being_wiped(host, session, site):
    session.page("open", site.url)
    session.page("wait", "--selector", "#ready")
    processes = list(descendants(host.page.pid))
    assert len(processes) >= 3
    for pid in processes:
        assert not re.search(r"VmFlags:(?!.* dp).* wf", Path(f"/proc/{pid}/smaps").read_text())
