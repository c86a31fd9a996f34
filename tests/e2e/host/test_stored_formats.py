"""State that Carrel 0.1 wrote must keep opening. Never change format-1/; add format-2/ beside it.

It holds the tenant acme and the objects of its store. Each of its two sessions, `local` and
`stored`, had 7 bits added to 100, paid for one verb, and was suspended with a CA in its gateway.
The stand-in VMM wrote their memory, and the image is only a superblock."""

import shutil
from pathlib import Path

import pytest
from fake_store import KEYS, S3
from harness.standin import StandIn

SAMPLE = Path(__file__).with_name("format-1")
BUDGET = {"total": 107, "spent": 4.459432, "remaining": 102.540568}
ENVIRONMENT = {"TOKEN": "a-secret"} | KEYS


@pytest.fixture
def host():
    with StandIn() as host:
        shutil.copytree(SAMPLE / "acme", host.home / "tenants/acme", symlinks=True)
        host.env |= ENVIRONMENT
        yield host


def check_resumed(session):
    state = session.inspect()
    assert (state["state"], state["disclosure"], state["budget"]) == ("running", "sealed", BUDGET)
    session.command("audit", "--verify")
    assert [record["event"] for record in session.command("audit", "--json").json_lines()
            if not record["event"].startswith("credential.")] == [
        "start", "budget.add", "budget.charge", "page", "suspend", "end", "resume"]


def test_a_tenants_settings(host):
    assert host("tenant", "ls", "--json").json() == [{
        "name": "acme", "sharing": "silo", "uid": None,
        "ceiling": {"memory": "128M", "disclosure": "sealed", "sessions": 5,
                    "egress": [{"host": "shop.test"}],
                    "credentials": [{"name": "TOKEN", "host": "shop.test", "header": "X-Token",
                                     "env": "TOKEN"}]}}]
    assert "ceiling" in host("run", "--tenant", "acme", "--memory", "129M", status=125).error


def test_an_audit_log(host):
    verdict = host("audit", "--tenant", "acme", "local", "--verify", "--json").json()
    assert (verdict["records"], verdict["head"]) == (
        7, "b6aa2195d3325e14abfb57c3ee9d3400cb7e3f1eb551079b9569e519b160c2c3")


def test_a_suspended_session_with_its_ledger_and_its_gateways_state(host):
    (row,) = host("ls", "--tenant", "acme", "--json").json()
    assert (row["id"], row["state"], row["image"], row["memory"]) == (
        "local", "suspended", "sample", 64 << 20)
    assert host("gc", "--tenant", "acme").text == ""
    check_resumed(host.start("--tenant", "acme", "--resume", "local"))


def test_a_session_and_its_template_in_the_store(host, serve):
    (host.home / "tenants/acme/tenant.json").unlink()  # Its ceiling names no store.
    objects = {str(path.relative_to(SAMPLE / "bucket")): path.read_bytes()
               for path in (SAMPLE / "bucket").rglob("*") if path.is_file()}
    store = serve({"*": S3(objects)})
    spec = {"tenant": "acme", "store": f"http://127.0.0.1:{store.port}/bucket"}
    rules = {"disclosure": "sealed", "budget_bits": 100,
             "egress": [{"host": "shop.test", "inspect": True}]}
    assert "started from the snapshot 'ready'" in host(
        "run", "--name", "stored", "--on-exit", "suspend", "--from", "other", "--spec",
        host.write_spec(spec), status=125).error
    check_resumed(host.start("--resume", "stored", spec=spec | rules))
    host("snapshot", "verify", "--tenant", "acme", "ready")

    with StandIn() as fresh:
        shutil.copytree(SAMPLE / "acme", fresh.home / "tenants/acme", symlinks=True,
                        ignore=shutil.ignore_patterns("tenant.json"))
        session = fresh.start("--from", "ready", spec=spec, env=ENVIRONMENT)
        assert session.inspect()["template"] == "ready"


def makers(row):
    return row["made_by"], row["booted_by"]


def test_what_is_saved_from_an_old_guest_still_names_the_carrel_that_booted_it(host):
    today = host("--version").text.split()[1]
    assert today != "0.1.0"
    acme = ["--tenant", "acme"]
    assert makers(host("inspect", *acme, "local", "--json").json()) == ("0.1.0", "0.1.0")
    session = host.start(*acme, "--resume", "local")
    assert makers(session.inspect()) == ("0.1.0", "0.1.0")
    session.command("snapshot create", "old")
    session.command("suspend")
    assert makers(session.inspect()) == (today, "0.1.0")
    host("snapshot", "import", *acme, "-", "moved",
         input=host("snapshot", "export", *acme, "old", "-").stdout)
    host.start(*acme, "--from", "moved").command("snapshot create", "old-diff")
    host.boot(*acme).command("snapshot create", "new")

    assert {row["name"]: makers(row) for row in host("snapshot", "ls", *acme, "--json").json()} == {
        "old": (today, "0.1.0"), "moved": (today, "0.1.0"), "old-diff": (today, "0.1.0"),
        "new": (today, today)}
    assert host("snapshot", "ls", *acme).text.splitlines()[-1].split()[-3:-1] == [today, "0.1.0"]
