"""A person logs in for a planner, in a real guest. The watch page's own tests are in host/."""

import base64

from harness import Response, wait_until
from harness.person import click, takeover
from harness.planner import Planner

CODE, COOKIE = "482913", "earned-c00kie-value"
ROUTES = {"/": "<form method=post action=/verify><input name=code></form>",
          "/verify": Response("Welcome", headers={"Set-Cookie": f"sid={COOKIE}; HttpOnly"}),
          "/account": lambda request: request.headers["Cookie"]}


def test_a_persons_code_and_the_cookie_that_it_earns_stay_from_the_planner(
        carrel, browser_template, serve):
    site = serve(ROUTES)
    session = carrel.restore(browser_template, spec={"egress": [site.egress()],
                                                     "disclosure": "open"})
    with Planner(session) as planner, session.control() as control:
        planner.do("open", url=site.origin)
        asked = planner.client.send("page.handoff")
        screen = wait_until(lambda: control.call("watch.screen").get("jpeg"), "there is a picture")
        assert base64.b64decode(screen).startswith(b"\xff\xd8")
        with takeover(session) as send:
            click(send, 30, 18)
            send("text", text=CODE)
        assert planner.client.result(asked) == {"status": "ok"}
        assert planner.find(role="textbox")["masked"] == "private"
        planner.do("press", key="Enter")
        assert [request.form for request in site.requests if request.body] == [{"code": CODE}]
        planner.do("open", url=f"{site.origin}/account")
        assert site.requests[-1].headers["Cookie"] == f"sid={COOKIE}"
        assert planner.sees("sid=carrel-cookie-")
        told = session.command("logs").stdout + session.command("audit").stdout
        assert not [text for text in (CODE, COOKIE)
                    if text.encode() in planner.client.received + told]

    session.command("login save", "earned")
    session.stop()
    later = carrel.restore(browser_template, spec={"egress": [site.egress()], "disclosure": "open",
                                                   "login": "earned"})
    site.requests.clear()
    with Planner(later) as planner:
        planner.do("open", url=f"{site.origin}/account")
        assert site.requests[0].headers["Cookie"] == f"sid={COOKIE}"
        assert planner.sees("sid=carrel-cookie-")
