"""The samples of one or more runs, and the ratios and targets that follow from them."""

import json
import math
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.common import Failure

# The key of each clock's samples in a file. A target is judged by the first clock that has it.
FILE_KEYS = {"instructions": "by_instructions", "wall": "measurements"}


@dataclass(frozen=True)
class Target:
    """The median of `figure`, over that of `against` if there is one, should be at most `most`."""

    name: str
    measurement: str
    figure: str
    against: str | None
    most: float | None
    what: str
    unit: str = "ms"


RATIOS = [
    Target("boot_vs_qemu", "boot", "boot.carrel", "boot.qemu", 0.25, "cold boot"),
    Target("run_vs_microsandbox", "run", "run.carrel", "run.microsandbox", 0.02,
           "`run -- echo`, start to exit"),
    Target("restore_vs_qemu", "restore", "restore.carrel", "restore.qemu", 0.05,
           "restore from a template"),
    Target("restore_vs_floor", "restore", "restore.carrel", "restore.floor", 4,
           "the same, against a VM that only halts"),
    Target("restore_echo_vs_qemu", "restore", "restore_echo.carrel", "restore_echo.qemu", 0.08,
           "restore, to a first command's output"),
    Target("restore_4g_vs_256m", "restore", "restore_4g.carrel", "restore.carrel", 1.1,
           "restore as memory grows"),
    Target("restore_credential_vs_plain", "restore", "restore_credential.carrel", "restore.carrel",
           1.2, "restore with an egress rule and a credential"),
    Target("fork_vs_restore", "restore", "fork.carrel", "restore.carrel", 0.7,
           "fork, to the child's first reply"),
    Target("fork_16_vs_restore", "restore", "fork_16.carrel", "restore.carrel", 0.5,
           "each of 16 forks in one request"),
    Target("stall_vs_copy", "stall", "stall_1", "copy", 0.08,
           "a browser's stall in a fork, against copying its memory"),
    Target("stall_32_vs_1", "stall", "stall_32", "stall_1", 1.25, "that stall for 32 forks"),
    Target("browser_vs_cold", "browser", "browser_restore", "browser_boot", 0.2,
           "to the first masked view, restored against booted"),
    Target("browser_vs_warm", "browser", "browser_restore", "browser_warm", 1.25,
           "the same, against a browser that has shown another site"),
    Target("browser_fork_vs_warm", "click", "click_fork", "click_warm", 1.25,
           "fork, click and view, against the parent's click and view"),
    Target("blk_vs_qemu", "blk", "blk.carrel", "blk.qemu", 1, "reading a disk"),
    Target("fork_2g_disk_vs_empty", "disks", "fork_disk_written", "fork_disk_empty", 1.5,
           "a fork with 2 GiB written to its volume"),
    Target("read_depth_100_vs_1", "layers", "read_depth_100", "read_depth_1", 1.25,
           "reading a file that lies in 100 layers"),
    Target("net_vs_qemu", "net", "net.carrel", "net.qemu", 1, "downloading"),
    Target("session_200_vs_1", "crowd", "session_200", "session_1", 1.25,
           "starting the 200th session"),
]
MEMORY = [
    Target("idle_fork", "memory", "idle_fork", None, 1.5, "MiB for an idle fork of `base`", "MiB"),
    Target("browser_fork", "browser_memory", "browser_fork", None, 60,
           "MiB for a browser fork that has loaded a Gitea page", "MiB"),
    Target("idle_supervisor", "memory", "idle_supervisor", None, 1,
           "MiB for an idle session's supervisor", "MiB"),
]
OTHERS = [
    Target("disk_memory", "disks", "disk_memory", None, None,
           "MiB more of anonymous memory after writing 2 GiB", "MiB"),
    Target("exit_ms", "restore", "exit.carrel", None, None,
           "ms from a command's output to `run`'s exit"),
    Target("parent_faults", "click", "click_after_fork", None, None,
           "a parent's page faults in a click and view after a fork", "faults"),
    Target("usual_faults", "click", "click_warm", None, None, "the same with no fork",
           "faults"),
    Target("steps_a_second", "steps", "steps_16", None, None,
           "clicks, each with a view and a question, over 16 forks", "per_second"),
    Target("reset_vs_reseed", "reset", "reset_restore", "reset_reseed", None,
           "resetting Gitea by a restore, as a share of reseeding it"),
]


@dataclass(frozen=True)
class Summary:
    p50: float
    p99: float
    runs: int

    @staticmethod
    def of(samples: list[float]) -> "Summary":
        """p99 is by nearest rank, so below 100 samples it is the largest."""
        rank = math.ceil(len(samples) * 99 / 100)
        return Summary(statistics.median(samples), sorted(samples)[rank - 1], len(samples))


class Results:
    """The samples of one clock. A ratio is taken within one measurement, so runs can be merged a
    measurement at a time."""

    def __init__(self, clock: str, measurements: dict[str, Any]):
        self.clock, self.measurements = clock, measurements

    def summaries(self, unit: str) -> dict[str, Summary]:
        return {figure: Summary.of(samples[unit]) for measured in self.measurements.values()
                for figure, samples in measured.get("figures", {}).items() if unit in samples}

    def value(self, target: Target) -> float | None:
        if "figures" not in self.measurements.get(target.measurement, {}):
            return None
        medians = self.summaries(target.unit)
        return medians[target.figure].p50 / (medians[target.against].p50 if target.against else 1)

    def values(self, targets: list[Target]) -> dict[str, float]:
        return {target.name: round(value, 4) for target in targets
                if (value := self.value(target)) is not None}

    def reasons(self, kind: str) -> dict[str, str]:
        """Why each measurement that is "unavailable", or that "failed", is so."""
        return {name: measured[kind] for name, measured in self.measurements.items()
                if kind in measured}

    def any(self, flag: str) -> bool:
        return any(measured[flag] for measured in self.measurements.values())

    def hardware(self) -> list[str]:
        return sorted({f"QEMU's emulation of a host ({measured['kvm_host']}) on {measured['host']}"
                       if measured["emulated"] else measured["kvm_host"]
                       for measured in self.measurements.values()})

    def document(self) -> dict[str, object]:
        units = {unit for measured in self.measurements.values()
                 for samples in measured.get("figures", {}).values() for unit in samples}
        return {"ratios": self.values(RATIOS), "memory_mib": self.values(MEMORY),
                "figures": {unit: {figure: vars(summary)
                                   for figure, summary in self.summaries(unit).items()}
                            for unit in sorted(units)},
                "hardware": self.hardware(), "emulated": self.any("emulated"),
                "others": self.values(OTHERS), "clock": self.clock,
                "quick": self.any("quick"),
                "unavailable": self.reasons("unavailable"),
                "failed": self.reasons("failed"), "measurements": self.measurements}


class Report:
    """The samples of both clocks, as a file holds them."""

    def __init__(self, stored: dict[str, Any]):
        self.clocks = {clock: Results(clock, stored.get(key, {}))
                       for clock, key in FILE_KEYS.items()}

    @staticmethod
    def load(path: Path) -> "Report":
        try:
            stored = json.loads(path.read_text("utf-8-sig"))
            if FILE_KEYS["wall"] not in stored:
                raise LookupError
            report = Report(stored)
            for results in report.used():
                results.document()
        except (ValueError, LookupError, TypeError, AttributeError, ZeroDivisionError):
            raise Failure(f"{path} does not hold the results of tools/bench/run") from None
        return report

    def save(self, path: Path) -> None:
        def section(results: Results) -> str:
            lines = (f"\n{json.dumps(name)}: {json.dumps(measured)}"
                     for name, measured in results.measurements.items())
            return f'"{FILE_KEYS[results.clock]}": {{{",".join(lines)}\n}}'

        fresh = path.with_name(f".{path.name}.new")
        fresh.write_text("{" + ", ".join(map(section, self.clocks.values())) + "}\n")
        fresh.replace(path)

    def used(self) -> list[Results]:
        return [results for results in self.clocks.values() if results.measurements]

    def any(self, flag: str) -> bool:
        return any(results.any(flag) for results in self.used())

    def reasons(self, kind: str) -> dict[str, str]:
        return {name: reason for results in self.used()
                for name, reason in results.reasons(kind).items()}

    def values(self, target: Target) -> dict[str, float]:
        """By clock. The first is the one that the target is for."""
        return {results.clock: value for results in self.used()
                if (value := results.value(target)) is not None}
