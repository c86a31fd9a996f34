"""tools/bench/run still works. No time or size is held to a target."""

import json
import os
import subprocess

import pytest

from harness import scaled
from support.common import CHECKOUT


@pytest.mark.slow
def test_a_quick_run_measures_carrel_qemu_and_the_floor():
    done = subprocess.run([CHECKOUT / "tools/bench/run", "--quick", "--json"], text=True,
                          capture_output=True, timeout=scaled(60))
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert set(result["ratios"]) == {
        "boot_vs_qemu", "restore_vs_qemu", "restore_vs_floor", "restore_4g_vs_256m",
        "restore_echo_vs_qemu", "restore_credential_vs_plain", "fork_16_vs_restore",
        "fork_vs_restore", "blk_vs_qemu", "net_vs_qemu", "session_200_vs_1",
        "fork_2g_disk_vs_empty", "read_depth_100_vs_1"}
    assert all(ratio > 0 for ratio in result["ratios"].values())
    assert result["figures"]["ms"]["restore_cold_cache.qemu"]["runs"] == 1

    # Only root may count and read memory maps. Anyone else is told so.
    assert set(result["unavailable"]) <= (set() if os.geteuid() == 0 else {"counts", "memory"})
    if os.geteuid() == 0:
        assert result["memory_mib"]["idle_fork"] > 0
        for unit in ("system_calls", "vm_exits", "guest_page_faults", "host_page_faults"):
            counts = result["figures"][unit]
            assert 0 < counts["restore.floor"]["p50"] < counts["restore.carrel"]["p50"]
