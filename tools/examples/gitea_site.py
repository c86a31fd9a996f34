#!/usr/bin/python3
"""Makes a template of Gitea, its database and a browser that is logged in, all in one guest."""

import argparse
import sys
import uuid
from pathlib import Path

import carrel

ORIGIN = "http://gitea.localhost:3000"
# No `egress`: the site is in the guest. The browser shows only common phrases, such as "Delete".
SPEC: dict[str, object] = {"trust": [{"origin": ORIGIN}]}
USER = "65534:65534"  # Gitea will not run as root.


def volume_named(name: str) -> dict[str, object]:
    """The part of a spec that puts the database on a volume."""
    return {"volumes": [{"name": name, "path": "/site"}]}


def install(session: carrel.Session) -> None:
    session.copy_in(Path(__file__).with_name("gitea.sh"), "/usr/bin/site")
    session.exec("chown", USER, "/site", user="0", check=True)


def site(session: carrel.Session, verb: str) -> str:
    """Runs a function of gitea.sh in the guest."""
    done = session.exec("site", verb, user=USER)
    if done.status:
        raise carrel.Error(f"`site {verb}` failed: {done.error or done.stderr.strip()!r}")
    return done.stdout


def issues_in(session: carrel.Session) -> list[int]:
    """Their numbers in the database, oldest first."""
    return [int(word) for word in site(session, "issues").split()]


def log_in(page: carrel.Page) -> None:
    page.open(f"{ORIGIN}/user/login?redirect_to=/ada/kettle/issues")
    page.fill("#user_name", "ada")
    page.fill("#password", "correct-horse")
    page.press("Enter")
    page.wait("#issue-list")


def make_template(image: str, template: str) -> None:
    """The template keeps the volume's contents, and each session from it gets a copy."""
    volume = f"seed-{uuid.uuid4()}"
    session = carrel.run(SPEC | {"image": image, "entrypoint": []} | volume_named(volume))
    try:
        install(session)
        site(session, "start")
        site(session, "seed")
        log_in(session.page)
        session.snapshot(template)
    finally:
        session.close()
        carrel.Tenant().remove_volume(volume)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", help="with gitea, git, sqlite3, curl and the browser")
    parser.add_argument("template", help="the name to give it")
    options = parser.parse_args()
    make_template(options.image, options.template)


if __name__ == "__main__":
    try:
        main()
    except (carrel.Error, OSError) as error:
        sys.exit(f"gitea_site: {error}")
