"""Real guests log in to Gitea, and the login outlasts their image. `tools/test logins` runs this,
once it has built the browser's image a second time."""

import re

from harness.application import Relay
from harness.gitea_account import GiteaAccount
from harness.planner import Planner
from harness.searching import command_lines, holds
from support.checks.end_to_end import REBUILT_BROWSER
from support.common import ASSETS

HELD = "i_like_gitea"


def watch_login_cookies(front):
    """A set that gains each value that Gitea gives its session's cookie."""
    values = set()

    class Watcher(Relay):
        def respond(self, *request):
            status, headers, body = super().respond(*request)
            values.update(re.findall(rf"{HELD}=(\w+)", repr(headers)))
            return status, headers, body

    front.RequestHandlerClass = Watcher
    return values


def own_assets(carrel):
    """Returns the link that names the browser's build, which `image build` replaces."""
    images = carrel.folder / "assets/images"
    images.mkdir(parents=True)
    for path in [*ASSETS.iterdir(), ASSETS / "images/browser.erofs"]:
        if not (link := images.parent / path.relative_to(ASSETS)).exists():
            link.symlink_to(path.resolve())
    carrel.env["CARREL_ASSETS"] = str(images.parent)
    return images / "browser.erofs"


def assert_nothing_holds(carrel, session, secrets, witness):
    """A flat snapshot has all of the guest's memory, so it must have the `witness`."""
    session.command("snapshot create", "memory", "--flat", timeout=120)
    files = [path for path in carrel.home.rglob("*") if path.is_file()]
    assert [path for path in files if path.name == "memory" and holds(path, [witness])]
    assert not [path for path in files if holds(path, secrets)]
    told = [session.command("logs").text, *command_lines()]
    assert not [text for text in told for secret in secrets if secret in text]
    carrel("snapshot", "rm", "memory")


def test_a_login_with_a_second_factor_outlasts_the_browsers_build(carrel, authority):
    image = own_assets(carrel)
    with GiteaAccount(authority) as gitea:
        cookies = watch_login_cookies(gitea.front)
        credentials, env = gitea.credentials()
        spec = {"egress": [gitea.egress()]}
        first = carrel.start("--image", "browser", env=env, timeout=120,
                             spec=spec | {"credentials": credentials})
        with Planner(first) as planner:
            gitea.log_in(planner, credential="PASSWORD")
            gitea.set_location(planner, "Lima")
        assert first.command("login save", "ann", "--json", timeout=120).json()["held"] > 0
        assert cookies
        assert_nothing_holds(carrel, first, [gitea.password, gitea.totp_seed, *cookies],
                             witness="carrel-PASSWORD-placeholder")
        first.exec("sh", "-c", "command -v jq", status=127)
        first.stop()

        image.unlink()
        image.symlink_to(REBUILT_BROWSER.resolve())
        seed = carrel.start("--image", "browser", timeout=120)
        seed.command("snapshot create", "ready", "--wait", "browser", timeout=120)
        seed.stop()
        origins = [("--image", "browser"), ("--from", "ready"), ("--from", "ready")]
        sessions = [carrel.start(*origin, spec=spec | {"login": "ann"}, timeout=120)
                    for origin in origins]
        for session, place in zip(sessions, ["Oslo", "Quito", "Riga"]):
            assert session.sh("jq -n 6*7") == "42"
            with Planner(session) as planner:
                gitea.set_location(planner, place)
        assert gitea.requests.count(("POST", "/user/login")) == 1
        assert_nothing_holds(carrel, sessions[-1], cookies, witness="carrel-cookie-")
