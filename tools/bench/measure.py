"""The half of the benchmark that runs where KVM works: measure.py RUNS QUICK MEASUREMENT...

It prints a line of JSON as each measurement ends, so a later failure loses none of them.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from support.common import Failure, run_script, say

from . import browser, density, disks, host, reset, starts, transfers
from .meters import Unavailable
from .rig import Rig

MEASUREMENTS: dict[str, Callable[[Rig], None]] = {
    "boot": starts.boot,
    "run": starts.run,
    "restore": starts.restore,
    "cold_cache": starts.cold_cache,
    "counts": starts.counts,
    "blk": transfers.blk,
    "disks": disks.contents,
    "layers": disks.layers_read,
    "net": transfers.net,
    "memory": density.memory,
    "crowd": density.crowd,
    "stall": browser.stall,
    "browser_memory": browser.browser_memory,
    "browser": browser.first_view,
    "click": browser.first_click,
    "steps": browser.steps,
    "reset": reset.reset,
}


def outcome(rig: Rig, name: str) -> dict[str, object]:
    rig.figures = {}
    try:
        try:
            MEASUREMENTS[name](rig)
        finally:
            rig.carrel.stop(*rig.carrel.sessions)
    except Unavailable as reason:
        return {"unavailable": str(reason)}
    except (Failure, OSError) as error:
        return {"failed": str(error)}
    return {"figures": rig.figures}


def main() -> int:
    runs, quick, *names = sys.argv[1:]
    # Not /tmp, which is often in memory, and so has no cold page cache.
    with tempfile.TemporaryDirectory(prefix="bench-", dir="/var/tmp") as folder:
        rig = Rig(Path(folder), int(runs) or None, quick == "quick")
        for name in names:
            start = time.monotonic()
            print(json.dumps({"name": name, "kvm_host": host.describe(),
                              "emulated": os.environ.get("CARREL_EMULATED") == "1",
                              "quick": rig.quick} | outcome(rig, name)), flush=True)
            say(f"{name} took {time.monotonic() - start:.0f} s")
    return 0


if __name__ == "__main__":
    sys.argv[0] = "bench"
    run_script(main)
