"""The stages for other hosts than the usual lab: Intel, older kernels, containers, and a system
that is not Debian."""

import os

from ..common import Failure
from .end_to_end import USUAL_LAB, in_lab, on_host, run_pytest
from .tally import Tally

INTEL_SECONDS = 1200
PART_SECONDS = 3600
# With pytest's arguments for each. Debian has no 5.15, so 5.10 stands for it, but only Linux 5.14
# can map a working set ahead.
OLDER_KERNELS: dict[str, list[str]] = {
    "6.1": [],
    "5.10": ["--deselect",
             "vm/test_machine.py::test_a_working_set_is_mapped_when_the_guest_first_runs"],
}
SNAPSHOT_TESTS = [f"tests/e2e/vm/test_{name}.py" for name in ("machine", "snapshots", "sleep")]
FILE_SYSTEM_TESTS = "tests/e2e/hosts/test_file_systems.py"
PARTS = ["systems", *OLDER_KERNELS]


def run_intel() -> Tally:
    return run_pytest("intel", on_host(INTEL_SECONDS), ["tests/e2e/intel"], live=False)


def run_part(part: str, arguments: list[str]) -> Tally:
    if part in OLDER_KERNELS:
        lab = in_lab(PART_SECONDS, f"CARREL_LAB_KERNEL={part}", "CARREL_LAB_KEEP=0")
        selection = [*USUAL_LAB, *SNAPSHOT_TESTS, FILE_SYSTEM_TESTS, *OLDER_KERNELS[part]]
        return run_pytest(f"hosts-{part}", lab, selection + arguments, live=True)
    if os.geteuid() != 0:
        raise Failure("running containers needs root")
    selection = ["tests/e2e/hosts", f"--ignore={FILE_SYSTEM_TESTS}"]
    return run_pytest(f"hosts-{part}", on_host(PART_SECONDS), selection + arguments, live=True)


def run_stage(arguments: list[str]) -> Tally:
    """The arguments that name no part are pytest's."""
    tally = Tally()
    for part in [word for word in arguments if word in PARTS] or PARTS:
        tally.add(run_part(part, [word for word in arguments if word not in PARTS]))
    return tally
