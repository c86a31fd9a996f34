"""The stages that run on the arm64 lab: a smoke test, and the tests that depend on the machine."""

from ..common import CHECKOUT, Word, run
from . import end_to_end
from .tally import Tally

SMOKE = "tests/e2e/vm/test_arm64_smoke.py"
SMOKE_SECONDS = 900
FILES = [f"tests/e2e/vm/test_{name}.py" for name in [
    "arm64_smoke", "machine", "devices", "snapshots", "sleep", "streams_across_restores",
    "fork_trees", "forks_under_load", "network", "randomness", "installed", "arm64_package",
    "arm64_helpers"]] + [
    "tests/e2e/host/test_qmodel.py::test_a_name_is_looked_up_from_inside_the_sandbox"]
LARGE_PAGES = "tests/e2e/vm/test_arm64_large_pages.py"
SECONDS = 2 * 3600
LAB = ["CARREL_LAB_HOST=arm64", "CARREL_ARCH=arm64"]


def prepare(script: str, *options: Word) -> None:
    run("env", "CARREL_ARCH=arm64", CHECKOUT / "tools" / script, *options)


def run_smoke() -> Tally:
    prepare("setup", "--quick")
    lab = end_to_end.in_lab(SMOKE_SECONDS, *LAB, "CARREL_LAB_KEEP=0")
    return end_to_end.run_pytest("arm64-smoke", lab, [SMOKE], live=False)


def run_stage(arguments: list[str]) -> Tally:
    """tools/test has done the setup."""
    def run_files(name: str, files: list[str], *settings: str) -> Tally:
        return end_to_end.run_pytest(name, end_to_end.in_lab(SECONDS, *LAB, *settings),
                                     ["-m", "not x86 and not xsave", *files, *arguments], live=True)

    prepare("package/deb", "--build", CHECKOUT / "build-arm64")
    if end_to_end.names_files(arguments):
        return run_files("arm64", [])
    tally = run_files("arm64", FILES)
    tally.add(run_files("arm64-16k", [LARGE_PAGES], "CARREL_LAB_KERNEL=6.12-16k"))
    return tally
