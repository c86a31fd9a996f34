"""The pytest stages: tests/e2e/host as plain processes, and tests/e2e/vm under tools/lab."""

import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from images import recipes

from .. import cache, gitea_image
from ..common import BUILD, CHECKOUT, Failure, Word, last_lines, say
from .tally import Tally

PYTEST: list[Word] = ["/usr/bin/python3", "-m", "pytest"]
LOGS = BUILD / "test-logs"
REBUILT_BROWSER = BUILD / "rebuilt-browser.erofs"
HOST_SECONDS = 1800
APPS_SECONDS = 3600
VM_SECONDS = 3600
XSAVE_SECONDS = 300
RELEASED_SECONDS = 600
# The machine that the pinned guests were made on. A real one may have another vendor or TSC.
RELEASED_LAB = ["CARREL_LAB_EMULATE=1", "CARREL_LAB_TSC_KHZ=2445000", "CARREL_LAB_KEEP=0",
                "CARREL_LAB_CPU=qemu64,+svm,+npt,+ssse3,+sse4.1,+sse4.2,+popcnt,+aes,+pclmulqdq,"
                "+rdrand"]
NOTHING_SELECTED = 5  # pytest's exit status
USUAL_MARKS = "not xsave and not released and not arm64"
USUAL_LAB = ["-m", USUAL_MARKS]

# A plain run splits each folder into shards, so that two can run at once. A pattern stands for
# test_PATTERN.py. The shard FOLDER-rest has every file that no other names, and so each new one.
SHARDS = {
    # All that use the browser's template, which takes over a minute to make.
    "vm-browser": ["arm64_helpers", "benchmark", "browser_*", "defaults", "fossil_*", "installed",
                   "login", "page*", "person", "python_and_protocols", "randomness"],
    "vm-machine": ["devices", "fork_trees", "machine", "memory", "rogue_guest", "snapshots",
                   "stock_kernels"],
    "host-browser": ["cdp*", "client_pages", "masking", "page*", "region_text", "reposts",
                     "takeover", "watch"],
}
# Only one lab at a time can have the disk on which that template is kept.
SHARD_WITH_KEPT_DISK = "vm-browser"
SHARD_SECONDS = 1800


def read_report(report: Path) -> Tally:
    """A skipped test has shown nothing, so it counts as failed."""
    tally = Tally()
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else []:
        if any(part.tag in ("failure", "error", "skipped") for part in case):
            tally.fail(f"{case.get('classname')}::{case.get('name')}")
        elif case.get("name"):
            tally.passed += 1
    return tally


def run_pytest(name: str, wrapper: list[Word], arguments: list[str], live: bool) -> Tally:
    """Unless `live`, the output goes to a log, and is shown only if something failed."""
    LOGS.mkdir(parents=True, exist_ok=True)
    report, log = LOGS / f"{name}.xml", LOGS / f"{name}.log"
    report.unlink(missing_ok=True)
    command = [*wrapper, *PYTEST, "--tb=short", "--durations=10", f"--junitxml={report}",
               *arguments]
    with open(log, "w") as file:
        status = subprocess.run(command, cwd=CHECKOUT, stdin=subprocess.DEVNULL,
                                stdout=None if live else file, stderr=subprocess.STDOUT).returncode
    tally = read_report(report)
    if status not in (0, 1, NOTHING_SELECTED) or (status == 1 and not tally.failures):
        tally.fail(f"the {name} tests ended early, with exit status {status}")
    if tally.failures and not live:
        print(f"---- {log}\n{last_lines(log.read_text(errors='replace'), 400)}", flush=True)
    return tally


def names_files(arguments: list[str]) -> bool:
    return any(word and (CHECKOUT / word.split("::")[0]).exists() and "e2e" in word
               for word in arguments)


def with_folder(folder: str, arguments: list[str]) -> list[str]:
    """The whole folder, unless the arguments name files."""
    return arguments if names_files(arguments) else [f"tests/e2e/{folder}", *arguments]


def selects_any(arguments: list[str]) -> bool:
    return subprocess.run([*PYTEST, "--collect-only", *arguments], cwd=CHECKOUT,
                          capture_output=True).returncode != NOTHING_SELECTED


def on_host(seconds: int) -> list[Word]:
    return ["timeout", "--foreground", "--kill-after=10", str(seconds)]


def run_host(arguments: list[str]) -> Tally:
    return run_pytest("host", on_host(HOST_SECONDS), with_folder("host", arguments), live=True)


def run_apps(arguments: list[str]) -> Tally:
    return run_pytest("apps", on_host(APPS_SECONDS), with_folder("apps", arguments), live=True)


def in_lab(seconds: int, *settings: str) -> list[Word]:
    limit = os.environ.get("CARREL_LAB_TIMEOUT", seconds)
    return ["env", f"CARREL_LAB_TIMEOUT={limit}", *settings, "tools/lab"]


def run_logins(arguments: list[str]) -> Tally:
    """The lab has no network, so the image is built beforehand."""
    image = cache.entry(f"rebuilt-{recipes.entry_name('browser')}",
                        lambda output: recipes.build_with("browser", ["jq"], output))
    REBUILT_BROWSER.unlink(missing_ok=True)
    REBUILT_BROWSER.symlink_to(image)
    return run_pytest("logins", in_lab(VM_SECONDS, "CARREL_LAB_KEEP=0"),
                      with_folder("logins", arguments), live=True)


def run_research(arguments: list[str]) -> Tally:
    gitea_image.install()
    lab = in_lab(VM_SECONDS, "CARREL_LAB_KEEP=0")
    return run_pytest("research", lab, with_folder("research", arguments), live=True)


def run_large(arguments: list[str]) -> Tally:
    lab = in_lab(VM_SECONDS, "CARREL_LAB_KEEP=0")
    return run_pytest("large", lab, with_folder("large", arguments), live=True)


def run_slow(arguments: list[str]) -> Tally:
    selection = ["-m", f"slow and {USUAL_MARKS}", *with_folder("vm", arguments)]
    return run_pytest("slow", in_lab(VM_SECONDS), selection, live=True)


def run_released(arguments: list[str], live: bool) -> Tally:
    lab = in_lab(RELEASED_SECONDS, *RELEASED_LAB)
    return run_pytest("vm-released", lab, ["-m", "released", *arguments], live)


def run_xsave(arguments: list[str], live: bool) -> Tally:
    """QEMU's CPU model "max" hangs now and then, so a lab that gives no report gets one more try.
    A test that fails does not."""
    lab = in_lab(XSAVE_SECONDS, "CARREL_LAB_CPU=max", "CARREL_LAB_KEEP=0")
    arguments = ["-m", "xsave", *arguments]
    tally = run_pytest("vm-xsave", lab, arguments, live)
    if (LOGS / "vm-xsave.xml").exists():
        return tally
    say("the lab with the CPU model max gave no report; trying it once more")
    return run_pytest("vm-xsave", lab, arguments, live)


def run_vm(arguments: list[str]) -> Tally:
    """One lab for all the tests, but for the few that need another processor."""
    selection = with_folder("vm", arguments)
    tally = Tally()
    if selects_any(usual := [*USUAL_LAB, *selection]):
        tally.add(run_pytest("vm", in_lab(VM_SECONDS), usual, live=True))
    if selects_any(["-m", "released", *selection]):
        tally.add(run_released(selection, live=True))
    if selects_any(["-m", "xsave", *selection]):
        tally.add(run_xsave(selection, live=True))
    return tally


def folder_of(shard: str) -> str:
    return f"tests/e2e/{shard.partition('-')[0]}"


def files_of(shard: str) -> list[str]:
    return sorted({str(file.relative_to(CHECKOUT)) for pattern in SHARDS[shard]
                   for file in (CHECKOUT / folder_of(shard)).glob(f"test_{pattern}.py")})


def selection_of(shard: str) -> list[str]:
    if shard in SHARDS:
        return files_of(shard)
    folder = folder_of(shard)
    return [folder, *(f"--ignore={file}" for other in SHARDS if folder_of(other) == folder
                      for file in files_of(other))]


def run_shard(shard: str) -> Tally:
    """`shard` is in SHARDS, or is host-rest, vm-rest, vm-released or vm-xsave."""
    if shard == "vm-released":
        return run_released([folder_of(shard)], live=False)
    if shard == "vm-xsave":
        return run_xsave([folder_of(shard)], live=False)
    if not (selection := selection_of(shard)):
        raise Failure(f"no test file belongs to {shard}")
    if shard.startswith("host-"):
        return run_pytest(shard, on_host(SHARD_SECONDS), selection, live=False)
    settings = [] if shard == SHARD_WITH_KEPT_DISK else ["CARREL_LAB_KEEP=0"]
    selection = ["-m", f"not slow and {USUAL_MARKS}", *selection]
    return run_pytest(shard, in_lab(SHARD_SECONDS, *settings), selection, live=False)
