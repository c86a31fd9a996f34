"""Fixtures for host/, which needs no KVM, and for vm/, which runs under tools/lab."""

import os
from contextlib import ExitStack

import pytest
from support import warm

pytest.register_assert_rewrite("harness")

from harness import Authority, Carrel, Fossil, Ticket, WebServer, emulation  # noqa: E402

TICKETS = [
    Ticket("Export drops the last row", "Seen on 3 March 2027 with a file of any size."),
    Ticket("Refund for a double charge", "I was charged $49.50 twice.", {"severity": "Critical"}),
    Ticket("Dark theme", "Please add one.", {"type": "Feature_Request", "status": "Closed"}),
]


@pytest.fixture(scope="session", autouse=True)
def fixed_addresses():
    emulation.fix_addresses()


@pytest.fixture
def carrel():
    with Carrel() as carrel:
        yield carrel


@pytest.fixture(scope="module")
def shared_carrel():
    """For sessions that the tests of one file share."""
    with Carrel() as carrel:
        yield carrel


@pytest.fixture(scope="session")
def templates():
    """A folder on the homes' file system, so that add_template() can link to what is in it."""
    with Carrel() as carrel:
        yield carrel.folder


@pytest.fixture(scope="session")
def base_template(templates):
    """The image base, booted with one vCPU and 256 MiB. For Carrel.restore()."""
    path = templates / "base-ready"
    with Carrel() as carrel:
        session = carrel.start("--image", "base", "--cpus", 1, "--memory", "256M")
        session.command("snapshot create", path.name)
        session.stop()
        os.link(warm.snapshot_path(carrel.home, path.name), path)
    return path


@pytest.fixture(scope="session")
def browser_template(templates):
    """The image browser with 1 GiB, and Chromium started. For Carrel.restore()."""
    path = templates / warm.NAME
    warm.install(path)
    return path


@pytest.fixture
def session(carrel, base_template):
    return carrel.restore(base_template)


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def serve():
    """serve(routes, host=, authority=) starts a WebServer that lasts for the test."""
    with ExitStack() as servers:
        yield lambda *args, **options: servers.enter_context(WebServer(*args, **options))


@pytest.fixture(scope="module")
def fossil(tmp_path_factory):
    """Over HTTP, with TICKETS. Use Fossil itself for other tickets or for HTTPS."""
    with Fossil(tmp_path_factory.mktemp("fossil"), TICKETS) as site:
        yield site
