"""usage: tools/test                        these stages, without the slow tests
       tools/test unit [SUITE...]        the Criterion suites under ASan and UBSan; needs no KVM
       tools/test replay [TARGET...]     each fuzz target on its kept inputs, under the same
       tools/test threads                the VMM and the gateway under ThreadSanitizer; needs no KVM
       tools/test lint [PATH...]         format, lint and include order
       tools/test host [PYTEST_ARG...]   end-to-end tests that need no KVM
       tools/test vm [PYTEST_ARG...]     end-to-end tests with real guests, under tools/lab
       tools/test arm64-smoke            a cross build, and one guest's life on the arm64 lab
       tools/test intel                  one guest's life on the Intel lab

Not part of a plain run:
       tools/test slow [PYTEST_ARG...]        the longest tests of vm: clients, Nomad, examples
       tools/test hosts [systems|6.1|5.10]... [PYTEST_ARG...]   containers, other systems, NFS,
                                              and the snapshot tests on older kernels; needs root
       tools/test arm64 [PYTEST_ARG...]       the machine, snapshots, forks and the network on arm64
       tools/test large [PYTEST_ARG...]       a guest with 2 GiB on its disk, forked 50 deep
       tools/test apps [PYTEST_ARG...]        Gitea, MediaWiki and widgets from npm; needs no KVM
       tools/test logins [PYTEST_ARG...]      real guests log in to Gitea, and get a new image
       tools/test research [PYTEST_ARG...]    Gitea forks with the browser, as in docs/research.md
       tools/test fuzz [--minutes N] [--jobs N] [--keep] [TARGET...]   libFuzzer
       tools/test coverage                    the lines of each folder that the unit tests run
       tools/test coverage fuzz [TARGET...]   the lines of its parser that each fuzz target runs
"""

import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

from ..common import Failure, run_script, say
from ..progress import progress
from . import arm64, coverage, end_to_end, fuzz, hosts, lint, threads, unit
from .tally import Tally

# What a plain run is made of, longest first. The stages of one piece run in turn: unit and replay
# share a build folder. A piece runs one lab at most, so there are never more labs than workers.
PIECES = [["host-rest"], ["lint"], ["vm-browser"], ["vm-rest"], ["host-browser"], ["vm-machine"],
          ["arm64-smoke"], ["unit", "replay"], ["threads"], ["intel"], ["vm-released"],
          ["vm-xsave"]]
WORKERS = 2


def run_stage(name: str, arguments: list[str]) -> Tally:
    stages: dict[str, Callable[[], Tally]] = {
        "unit": lambda: unit.run_stage(arguments),
        "replay": lambda: fuzz.run_replay(arguments),
        "threads": threads.run_stage,
        "fuzz": lambda: fuzz.run_stage(arguments),
        "coverage": lambda: coverage.run_stage(arguments),
        "lint": lambda: lint.run_stage(arguments),
        "host": lambda: end_to_end.run_host(arguments),
        "apps": lambda: end_to_end.run_apps(arguments),
        "logins": lambda: end_to_end.run_logins(arguments),
        "research": lambda: end_to_end.run_research(arguments),
        "large": lambda: end_to_end.run_large(arguments),
        "slow": lambda: end_to_end.run_slow(arguments),
        "vm": lambda: end_to_end.run_vm(arguments),
        "arm64": lambda: arm64.run_stage(arguments),
        "arm64-smoke": arm64.run_smoke,
        "intel": hosts.run_intel,
        "hosts": lambda: hosts.run_stage(arguments),
    }
    start, tally = time.monotonic(), Tally()
    try:
        tally = stages[name]() if name in stages else end_to_end.run_shard(name)
    except (Failure, OSError, SyntaxError) as error:  # The last is a report that was cut off.
        tally.fail(f"the {name} stage could not run", str(error))
    if not tally.passed and not tally.failures:
        tally.fail(f"the {name} stage ran no test")
    say(f"{name} {'FAILED' if tally.failures else 'ok'}: {tally.passed} of "
        f"{tally.passed + len(tally.failures)} in {time.monotonic() - start:.0f} s")
    return tally


def run_piece(stages: list[str]) -> list[Tally]:
    return [run_stage(name, []) for name in stages]


def run_everything() -> Tally:
    tally = Tally()
    with progress("running every stage; the logs are in build/test-logs"), \
            ThreadPoolExecutor(WORKERS) as pool:
        for result in chain.from_iterable(pool.map(run_piece, PIECES)):
            tally.add(result)
    return tally


def main() -> int:
    match sys.argv[1:]:
        case []:
            tally = run_everything()
        case ["threads" | "arm64-smoke" | "intel" as stage]:
            tally = run_stage(stage, [])
        case ["unit" | "replay" | "fuzz" | "coverage" | "lint" | "host" | "vm" | "apps"
              | "logins" | "arm64" | "hosts" | "large" | "research" | "slow" as stage, *arguments]:
            tally = run_stage(stage, arguments)
        case ["-h" | "--help"]:
            print(__doc__, end="")
            return 0
        case _:
            say(f"unknown stage '{sys.argv[1]}'; see tools/test --help")
            return 2
    for name in tally.failures:
        print(f"FAILED {name}")
    print(tally)
    return 1 if tally.failures else 0


if __name__ == "__main__":
    run_script(main)
