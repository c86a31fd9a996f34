"""What leaves a real guest, and what it holds in place of a credential."""

import hashlib
import json
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

from harness import Response, scaled, wait_until
from harness.helpers import helpers

HERE = Path(__file__).parent
SECRET = "s3cr3t-0f-the-task"
PLACEHOLDER = "carrel-TOKEN-placeholder"
COULD_NOT_RESOLVE, COULD_NOT_CONNECT = 6, 7  # curl's exit statuses


def records(session, *flags, event=None):
    found = session.command("audit", "--json", *flags).json_lines()
    return [record for record in found if event in (None, record["event"])]


def curl(session, *args, **options):
    return session.exec("curl", "-sS", *args, **options).text


def test_with_no_egress_no_packet_leaves(carrel):
    command = ["unshare", "--map-root-user", "--net", sys.executable, HERE / "capture.py",
               carrel.program, "run", "--image", "clients", "--name", "probe", "--",
               "python3", "-SI", "-c", (HERE / "guest_probe.py").read_text()]
    seen = json.loads(subprocess.run(command, env=carrel.env, stdin=subprocess.DEVNULL, check=True,
                                     stdout=subprocess.PIPE, timeout=scaled(30)).stdout)
    assert seen["output"].splitlines() == [
        "frames worked", *["tcp ECONNREFUSED"] * 4, "udp EHOSTUNREACH", "icmp EHOSTUNREACH",
        "ipv6 EAFNOSUPPORT", "dns no-such-name"]
    assert (seen["status"], seen["packets"]) == (0, 0)
    denied = [record for record in carrel("audit", "probe", "--json").json_lines()
              if record["event"] == "egress.denied"]
    assert {record["reason"] for record in denied} == {"frame", "address", "port", "dns"}


def test_allow_lets_a_name_through_but_not_to_a_private_address(carrel, base_template, serve):
    site = serve({"/": "private"})
    session = carrel.restore(base_template, "--allow", f"localhost:{site.port}")
    answer = curl(session, "-w", " %{http_code}", "--connect-to", "::10.0.3.1:",
                  f"http://localhost:{site.port}/")
    assert answer.endswith(" 403") and not site.requests
    assert [record["reason"] for record in records(session, event="egress.denied")] == ["address"]


def test_only_named_hosts_are_reached_through_forks_and_sleep(carrel, base_template, serve):
    data = random.Random(1).randbytes(4 << 20)
    site = serve({"/": "hello", "/big": data})
    session = carrel.restore(base_template, spec={"egress": [site.egress()]})
    assert not helpers(carrel, "carrel-net")
    digest = session.sh(f"curl -sS {site.origin}/big | md5sum")
    assert digest.split()[0] == hashlib.md5(data).hexdigest()

    curl(session, "http://other.test/", status=COULD_NOT_RESOLVE)
    curl(session, f"{site.origin}:{site.port}/", status=COULD_NOT_CONNECT)
    assert "no egress rule has the host 'other.test'" in session.command("logs").text
    assert f"no egress rule has the port {site.port}" in (
        session.inspect()["network"]["recent_denials"])

    session.command("suspend")
    session.command("resume")
    child, = session.fork()
    assert [curl(each, site.origin) for each in (session, child)] == ["hello"] * 2
    assert len(site.requests) == 3

    for name, cause in [("carrel-net", "carrel-net was killed by SIGKILL"),
                        ("carrel-gateway", "carrel-gateway was killed by SIGKILL")]:
        os.kill(helpers(carrel, name)[0], signal.SIGKILL)
        wait_until(lambda: cause in session.command("audit", "--tree").text, cause)
    wait_until(lambda: not carrel.processes(), "both sessions have ended")


def test_a_credential_and_its_cookie_stay_outside_the_guest(carrel, base_template, serve, authority,
                                                            tmp_path):
    cookie = "login-c00kie-value"
    site = serve({"/login": Response(headers={"Set-Cookie": f"sid={cookie}; Path=/"}),
                  "/echo": lambda request: request.headers["Authorization"]}, authority=authority)
    token = tmp_path / "token"
    token.write_text(SECRET)
    session = carrel.restore(base_template, spec={
        "egress": [site.egress()],
        "credentials": [{"name": "TOKEN", "host": site.host, "header": "Authorization",
                         "format": "Bearer {}", "file": str(token), "hold_cookies": ["sid"]}]})
    echo = f'curl -sS -b /jar -H "Authorization: Bearer $TOKEN" "{site.origin}/echo?q=private"'
    assert session.sh(f"curl -sS -c /jar {site.origin}/login; {echo}") == f"Bearer {PLACEHOLDER}"
    assert site.requests[-1].headers["Authorization"] == f"Bearer {SECRET}"
    assert [record["name"] for record in records(session, event="credential.used")
            if record["place"] == "header"] == ["TOKEN"]
    assert "private" not in session.command("audit").text

    session.command("snapshot create", "with-ca")
    session.command("suspend")
    assert subprocess.run(["grep", "-rqaF", "-e", SECRET, "-e", cookie,
                           "--exclude", base_template.name, carrel.home]).returncode == 1
    token.write_text("minted-afresh")
    session.command("resume")
    session.sh(echo)
    assert site.requests[-1].headers["Authorization"] == "Bearer minted-afresh"
    assert site.requests[-1].headers["Cookie"] == f"sid={cookie}"

    # A snapshot passes on no authority: not the credential, the cookie or the CA.
    old_ca = session.sh("sed -n 4p /etc/ssl/carrel-ca.crt")
    other = carrel.start("--from", "with-ca", spec={"egress": [site.egress(inspect=True)]})
    other.sh(f'TOKEN={PLACEHOLDER}; ! grep -qF "{old_ca}" "$SSL_CERT_FILE" && {echo}')
    assert site.requests[-1].headers["Authorization"] == f"Bearer {PLACEHOLDER}"
    assert cookie not in site.requests[-1].headers.get("Cookie", "")


def test_read_only_forks_cannot_order_until_one_is_promoted(carrel, base_template, serve,
                                                            authority):
    shop = serve({"*": "done"}, host="shop.test", authority=authority)
    root = carrel.restore(base_template, spec={"egress": [shop.egress()]})
    forks = root.fork(3, "--read-only")
    order = ["-o", "/dev/null", "-w", "%{http_code}", "-d", "item=1", f"{shop.origin}/order"]
    for fork in forks:
        assert curl(fork, *order) == "403"
    assert curl(forks[1], f"{shop.origin}/item") == "done"
    assert [request.method for request in shop.requests] == ["GET"]

    forks[1].command("promote")
    assert curl(forks[1], *order) == "200"
    assert [request.path for request in shop.requests if request.method == "POST"] == ["/order"]
    forks[1].stop()
    root.stop()

    story = [(record["session"], record["event"]) for record in records(root, "--tree")]
    expected = iter(story)
    for step in [*[(root.id, "fork")] * 3, *[(fork.id, "egress.blocked_write") for fork in forks],
                 (forks[1].id, "promote"), (forks[1].id, "egress.allowed"), (root.id, "end")]:
        assert step in expected, f"{step} is missing or out of order in {story}"
    root.command("audit", "--tree", "--verify")


def test_a_guest_trusts_a_ca_that_was_made_ahead_of_time(carrel, base_template, serve, authority):
    """The server's own CA is unknown, so the gateway answers for it, under the tree's."""
    site = serve({"/": "hello"}, authority=authority)
    spec = {"egress": [site.egress_without_ca()]}
    first = carrel.restore(base_template, spec=spec)
    second = carrel.restore(base_template, spec=spec)
    assert len(helpers(carrel, "carrel-gateway")) == 1
    assert curl(second, "-o", "/dev/null", "-w", "%{http_code}", site.origin) == "502"
    assert first.sh("cat /etc/ssl/carrel-ca.crt") != second.sh("cat /etc/ssl/carrel-ca.crt")
    assert second.sh("grep -c \"Carrel's CA begins\" $SSL_CERT_FILE") == "1"
