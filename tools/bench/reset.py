"""Two ways to reset the example of docs/research.md: a restore, and a restart of its server."""

import json
import sys

from support import gitea_image
from support.common import CHECKOUT, Failure, run

from .meters import Reading, Unavailable, clock, since
from .rig import Rig

TEMPLATE = "gitea-ready"
ISSUES = "http://gitea.localhost:3000/api/v1/repos/ada/kettle/issues"
SEEDED = 8


def make_template(rig: Rig) -> None:
    if not gitea_image.PATH.exists():
        raise Unavailable(gitea_image.NEEDS)
    rig.carrel.image.with_stem("gitea").symlink_to(gitea_image.PATH)
    variables = rig.carrel.environment | {"CARREL": str(rig.carrel.programs / "carrel"),
                                          "PYTHONPATH": str(CHECKOUT / "tools/python")}
    run("env", *(f"{name}={value}" for name, value in variables.items()), sys.executable,
        CHECKOUT / "tools/examples/gitea_site.py", "gitea", TEMPLATE)


def await_issues(rig: Rig, session: str) -> None:
    listed = rig.carrel.command("exec", session, "--", "curl", "--silent", "--fail", ISSUES)
    if len(json.loads(listed)) != SEEDED:
        raise Failure(f"these are not the seeded issues: {listed}")


def reset(rig: Rig) -> None:
    make_template(rig)
    session, _ = rig.carrel.start("--from", TEMPLATE)
    await_issues(rig, session)

    def restore() -> Reading:
        nonlocal session
        began = clock()
        rig.carrel.stop(session)
        session, _ = rig.carrel.start("--from", TEMPLATE)
        await_issues(rig, session)
        return since(began, clock)

    def reseed() -> Reading:
        began = clock()
        rig.carrel.command("exec", session, "--user", "65534:65534", "--", "site", "restart")
        await_issues(rig, session)
        return since(began, clock)

    rig.take_turns({"reset_restore": restore, "reset_reseed": reseed}, runs=3, warm_up=False)
