"""Measures Carrel beside QEMU's microvm, microsandbox and a floor, wherever tools/lab finds KVM.
docs/performance.md has the method. The status is 1 if a measurement failed, and not for a missed
target or a peer that is not there."""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from support import gitea_image
from support.common import BUILD, CHECKOUT, Failure, run_script, say
from support.lab.emulator import CLOCKS, lab_clock

from . import gitea, host, microsandbox, plot, tables
from .measure import MEASUREMENTS
from .results import MEMORY, OTHERS, RATIOS, Report

PAGE = CHECKOUT / "docs/performance.md"
GENERATED = re.compile(r"(?s)(<!-- tools/bench/run --publish writes from here -->\n).*"
                       r"(<!-- to here -->)")
SLOW_IN_ANY_SIZE = ["run", "stall", "browser_memory", "browser", "click", "steps"]
# Each takes as long as most of the rest.
ON_REQUEST = {"wall": ["reset"], "instructions": ["reset", "steps"]}
# The instruction clock does not count what a device does, and changes no count or size.
ON_THE_WALL_CLOCK = ["cold_cache", "blk", "net", "counts", "memory", "browser_memory", "crowd"]
MEASUREMENT_OF = ({target.name: target.measurement for target in RATIOS + MEMORY + OTHERS}
                  | {name: name for name in MEASUREMENTS})
IN_LAB = os.environ.get("CARREL_EMULATED") == "1"


def run_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 10000:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 to 10000, not {text!r}")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tools/bench/run", description=__doc__,
                                     epilog=f"NAME is one of: {', '.join(MEASUREMENT_OF)}.")
    add = parser.add_argument
    add("--json", action="store_true", help="print JSON in place of tables")
    add("--clock", choices=CLOCKS, default="wall",
        help="instructions always emulates, and leaves out the disk, the network and memory")
    add("--only", action="append", choices=MEASUREMENT_OF, metavar="NAME",
        help="measure only what this needs; may be repeated")
    add("--runs", type=run_count, metavar="N", help="samples of each figure (default: 3 to 20)")
    add("--quick", action="store_true",
        help="only show that it works: one small run, without microsandbox or a browser")
    add("--results", type=Path, metavar="FILE",
        help="keep the samples here, in place of earlier ones of the same measurements and clock")
    add("--no-measure", action="store_true", help="only report what is in --results")
    add("--plot", type=Path, metavar="FILE", help="write the plot, as SVG")
    add("--publish", action="store_true", help="rewrite docs/performance.md's tables and plot")
    add("--fetch", action="store_true", help="only fetch microsandbox into the cache")
    options = parser.parse_args()
    if options.no_measure and not options.results:
        parser.error("--no-measure needs --results")
    for path in (options.results, options.plot):
        if path and (path.is_dir() or not os.access(path.parent, os.W_OK)):
            parser.error(f"cannot write {path}")
    return options


def chosen(options: argparse.Namespace) -> list[str]:
    barred = ON_THE_WALL_CLOCK if options.clock == "instructions" else []
    if not options.only:
        slow = SLOW_IN_ANY_SIZE if options.quick else []
        left_out = slow + barred + ON_REQUEST[options.clock]
        return [name for name in MEASUREMENTS if name not in left_out]
    for name in options.only:
        if MEASUREMENT_OF[name] in barred:
            raise Failure(f"{name} needs --clock wall")
    return list(dict.fromkeys(MEASUREMENT_OF[name] for name in options.only))


def prepare(names: list[str]) -> None:
    if not all(path.exists() for path in (BUILD / "assets/vmlinux", BUILD / "tools/bench/floor")):
        if subprocess.run([CHECKOUT / "tools/setup"], stdout=sys.stderr).returncode != 0:
            raise Failure("tools/setup failed")
    if "run" in names:
        microsandbox.fetch()
    if "browser_memory" in names:
        gitea.fetch()
    if "reset" in names:
        gitea_image.install()


def measure(options: argparse.Namespace, report: Report) -> None:
    names = chosen(options)
    results = report.clocks[options.clock]
    if not IN_LAB:
        prepare(names)
    elif options.clock != lab_clock():
        raise Failure(f"this lab was not started with CARREL_LAB_CLOCK={options.clock}")
    start = [] if IN_LAB else [str(CHECKOUT / "tools/lab")]
    # A long series must not meet the lab's usual limit. Each step has a limit of its own.
    environment = {"CARREL_LAB_TIMEOUT": "0"} | dict(os.environ, CARREL_LAB_CLOCK=options.clock)
    with subprocess.Popen([*start, sys.executable, "-P", "-m", "bench.measure",
                           str(options.runs or 0), "quick" if options.quick else "full", *names],
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, env=environment) as lab:
        for line in lab.stdout or []:
            measured = json.loads(line) | {"host": "an unknown host" if IN_LAB else host.describe()}
            merged = results.measurements | {measured.pop("name"): measured}
            results.measurements = {name: merged[name] for name in MEASUREMENTS if name in merged}
            if options.results:
                report.save(options.results)
    if lab.returncode != 0:
        raise Failure(f"the measurements stopped with status {lab.returncode}")


def publish(report: Report) -> None:
    if report.any("quick") or report.reasons("failed"):
        raise Failure("--publish takes neither a quick run nor a failed one")
    body = tables.render(report)
    if missing := [f"`{name}`" for name in MEASUREMENTS
                   if not any(name in results.measurements for results in report.used())]:
        body += f"\nNot measured: {', '.join(missing)}.\n"
    page, found = GENERATED.subn(lambda marks: f"{marks[1]}\n{body}\n{marks[2]}", PAGE.read_text())
    if not found:
        raise Failure(f"{PAGE} has lost the comments that mark where its tables go")
    PAGE.write_text(page)
    PAGE.with_suffix(".svg").write_text(plot.render(report))


def main() -> int:
    options = parse_options()
    if options.fetch:
        microsandbox.fetch()
        return 0
    merging = options.results and (options.no_measure or options.results.exists())
    report = Report.load(options.results) if merging else Report({})
    if not options.no_measure:
        measure(options, report)
    print(json.dumps(report.clocks[options.clock].document()) if options.json
          else tables.render(report).rstrip())
    if options.plot:
        options.plot.write_text(plot.render(report))
    if options.publish:
        publish(report)
    for name, reason in (report.reasons("unavailable") | report.reasons("failed")).items():
        say(f"no figures for {name}: {reason}")
    return 1 if report.reasons("failed") else 0


if __name__ == "__main__":
    sys.argv[0] = "bench"
    run_script(main)
