"""Where saved logins are kept, who may use them, and what becomes of a hostile guest's. A script
plays the browser."""

import json

import carrel as client
import pytest
from gateway_rig import EXPORT, IMPORT, credential
from harness import Response
from harness.peers import aim_client
from harness.rpc import RpcError
from harness.scripted_login import Browser, cookie
from harness.standin import StandIn

pytest_plugins = ["gateway_fixtures", "store_fleet"]

SPEC = {"egress": ["site.test"]}


@pytest.fixture
def host():
    with StandIn() as host:
        yield host


@pytest.fixture
def browser(host):
    return Browser(host)


def refused(host, *flags, **spec):
    origin = flags or ["--image", "base"]
    return host("run", "--detach", *origin, "--spec", host.write_spec(SPEC | spec),
                status=125).error


def names(host, *flags):
    return [row["name"] for row in host("login", "ls", "--json", *flags).json()]


def test_a_login_is_listed_completed_and_removed(host, browser):
    session = host.boot(spec=SPEC)
    for name in "b", "a":
        session.command("login save", name)
    assert [line.split()[::2] for line in host("login", "ls").text.splitlines()] == [
        ["NAME", "SESSION"], ["a", session.id], ["b", session.id]]
    assert host("complete", "--", "login", "rm", "a").text == "a"
    host("login", "rm", "a")
    assert names(host) == ["b"] and names(host, "--tenant", "other") == []
    assert "none of that name" in host("login", "rm", "a", status=1).error
    assert "the login 'a': there is none" in refused(host, login="a")
    assert "none of that name" in refused(host, login="b", tenant="other")
    session.command("login save", "../a", status=2)
    with session.agent() as planner, pytest.raises(RpcError, match="no such method"):
        planner.call("login.save", name="c")


def test_a_name_is_replaced_by_its_own_sessions_or_on_request(host, browser):
    def saved_value():
        host.boot(spec=SPEC | {"login": "ann"}).stop()
        return browser.values[0]

    maker, stranger = host.boot(spec=SPEC), host.boot(spec=SPEC)
    maker.command("login save", "ann")
    user = host.boot(spec=SPEC | {"login": "ann"})
    browser.has(cookie("second"))
    assert "--replace" in stranger.command("login save", "ann", status=1).error
    assert saved_value() == "first"
    for session, *flags in [maker], [user], [stranger, "--replace"]:
        browser.has(cookie(session.id))
        session.command("login save", "ann", *flags)
        assert saved_value() == session.id


def test_a_file_that_is_changed_renamed_or_another_tenants_is_refused(host, browser):
    host.boot(spec=SPEC).command("login save", "ann")
    folder = host.home / "tenants/default/logins"
    whole = (folder / "ann").read_bytes()
    other = host.home / "tenants/other/logins"
    other.mkdir(parents=True)
    (other / "ann").write_bytes(whole)
    (folder / "bob").write_bytes(whole)
    assert "altered" in refused(host, login="ann", tenant="other")
    assert "altered" in refused(host, login="bob")
    for damaged, cause in [(whole[:-1], "cut off"), (b"", "damaged"),
                           (whole[:-1] + bytes([whole[-1] ^ 1]), "altered"),
                           (whole.replace(b'"format":1', b'"format":2'), "newer")]:
        (folder / "ann").write_bytes(damaged)
        assert cause in refused(host, login="ann")
    assert names(host) == ["ann", "bob"] and not browser.imported
    host("login", "rm", "ann")


def test_a_ceiling_allows_only_the_logins_that_it_lists(host, browser):
    for tenant, logins in ("closed", {}), ("some", {"logins": ["team-*"]}):
        host("tenant", "create", tenant, "--uid", 0, "--ceiling", host.write_spec(SPEC | logins))
        session = host.boot(spec=SPEC | {"tenant": tenant})
        for name in "team-a", "boss":
            session.command("login save", name)
        assert "ceiling" in refused(host, tenant=tenant, login="boss")
    assert "ceiling" in refused(host, tenant="closed", login="team-a")
    assert not browser.imported
    host.boot(spec=SPEC | {"tenant": "some", "login": "team-a"})
    assert browser.values == ["first"]


def test_a_snapshot_with_a_login_serves_only_a_spec_with_that_login(host, browser):
    for tenant in "pool", "acme":
        host("tenant", "create", tenant, "--sharing", "pool", "--uid", 0)
        maker = host.boot(spec=SPEC | {"tenant": tenant})
        maker.command("login save", "ann")
    maker.command("login save", "bob")
    host.boot(spec=SPEC | {"tenant": "pool", "login": "ann"}).command("snapshot create", "shared")
    assert "'pool/ann'" in refused(host, "--from", "shared", tenant="acme", login="ann")

    (fork,) = host.boot(spec=SPEC | {"tenant": "acme", "login": "ann"}).fork()
    fork.command("snapshot create", "own")
    for other in {}, {"login": "bob"}:
        assert "'acme/ann'" in refused(host, "--from", "own", tenant="acme", **other)
    assert "'acme/ann'" in maker.command("rollback", "own", status=1).error
    host.start("--from", "own", spec=SPEC | {"tenant": "acme", "login": "ann"})


def test_only_a_rollback_to_a_guest_without_the_login_applies_it_again(host, browser):
    maker = host.boot(spec=SPEC | {"name": "older", "on_exit": "suspend"})
    maker.command("login save", "ann")
    maker.command("snapshot create", "clean")
    maker.stop()
    resumed = host.start(spec=SPEC | {"name": "older", "on_exit": "suspend", "login": "ann"})
    resumed.command("rollback", "clean")
    assert not browser.imported

    session = host.start("--from", "clean", spec=SPEC | {"login": "ann"})
    session.command("snapshot create", "later")
    for name, times in ("later", 1), ("clean", 2):
        session.command("rollback", name)
        assert len(browser.imported) == times
    host("login", "rm", "ann")
    session.command("rollback", "clean")
    assert "cannot use the login 'ann'" in session.command("logs").text


def test_a_hostile_guest_saves_only_sound_cookies_of_hosts_that_it_may_reach(host, browser):
    browser.has(cookie("sound", url="https://bank.test/"), cookie(domain="bank.test"),
                cookie("a\r\nX: 1"), cookie("a; Domain=bank.test"), cookie(name="a=b"),
                cookie("x" * 5000), cookie(path=""), cookie(partitionKey="x"), cookie(domain=7),
                cookie("carrel-cookie-" + "0" * 32), cookie(expires=1), [], None,
                storage=[b"https://site.test [1]", b"https://bank.test [2]", b"file:// [3]",
                         b"https://site.test:8443 [4]", b"https://site.test@bank.test [5]"])
    session = host.boot(spec=SPEC)
    session.command("login save", "ann")
    host.boot(spec={"egress": ["*", "*:8443"], "login": "ann"})
    assert browser.imported[0]["cookies"] == [cookie("sound", secure=False, httpOnly=False)]
    assert browser.imported[0]["storage"] == {"https://site.test": "[1]"}
    for browser.blobs in [], [b"{}"], [b"[]", b"no-space"], [b"[]", b"https://site.test \xff"]:
        assert "malformed" in session.command("login save", "ann", status=1).error


def test_every_host_of_a_store_has_the_newest_login_or_none(fleet):
    spec = SPEC | {"store": fleet.store}
    file = fleet.b.write_spec(spec)
    browser, remote = Browser(fleet.a), Browser(fleet.b)
    session = fleet.a.boot(spec=spec)
    for value in "first-value", "second-value":
        browser.has(cookie(value))
        session.command("login save", "ann")
        fleet.b.boot(spec=spec | {"login": "ann"})
        assert remote.values == [value]
    session.command("login save", "ann.b")
    assert "--replace" in fleet.b.boot(spec=spec).command("login save", "ann", status=1).error
    assert names(fleet.a) == names(fleet.b, "--spec", file) == ["ann", "ann.b"]
    assert fleet.store["url"] in refused(fleet.a, login="ann")

    fleet.a("login", "rm", "ann")
    assert "none of that name" in refused(fleet.b, login="ann", store=fleet.store)
    assert names(fleet.b, "--spec", file) == ["ann.b"]
    session.stop()
    fleet.a("tenant", "rm", "default")
    assert not fleet.objects()


def test_the_python_client_saves_lists_and_removes(host, browser, monkeypatch):
    aim_client(monkeypatch, host)
    session, tenant = host.boot(spec=SPEC), client.Tenant()
    with client.attach(session.id) as s:
        s.save_login("ann")
    (login,) = tenant.logins()
    assert (login.name, login.session, login.store) == ("ann", session.id, None)
    assert login.saved.year >= 2025
    tenant.remove_login("ann")
    assert tenant.logins() == []


def test_a_gateway_with_no_credential_keeps_a_logins_cookies_from_the_guest(start, serve):
    def renew(request):
        return Response(request.headers.get("Cookie", ""), headers={
            "Set-Cookie": [f"sid={request.query['to']}-login-value; HttpOnly", "theme=dark"]})

    def visit(gateway, site, token, to):
        answer = gateway.guest.request(site.origin, path=f"/?to={to}",
                                       headers={"Cookie": f"sid={token}"})
        assert "theme=dark" in answer.headers.get_all("Set-Cookie")
        return answer.headers["Set-Cookie"].split(";")[0].removeprefix("sid="), answer.body

    site, other = serve({"/": renew}), serve({"/": renew}, host="other.test")
    egress = {"egress": [site.egress(), other.egress()]}
    first = start(egress | {"credentials": [credential(site, header="X-Key")]}, {"TOKEN": "key"})
    unused, _ = visit(first, site, "", "an0ther")
    token, _ = visit(first, site, "", "0ld")
    login = first.call(EXPORT, {"cookies": [cookie(token), cookie(token, domain="other.test")]})
    assert unused not in json.dumps(login)

    second = start(egress)
    assert "0ld-login-value" not in json.dumps(second.call(IMPORT, login))
    for gateway in second, start(egress, state=second.state):
        renewed, echoed = visit(gateway, site, token, "n3w")
        assert site.requests[-1].headers["Cookie"] == "sid=0ld-login-value"
        assert renewed.startswith("carrel-cookie-") and echoed.decode() == f"sid={token}"
        assert visit(gateway, other, token, "plain")[0] == "plain-login-value"
        assert other.requests[-1].headers["Cookie"] == f"sid={token}"
