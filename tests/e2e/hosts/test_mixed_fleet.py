"""A snapshot goes from a lab with a newer processor to one with an older."""

import os
import subprocess
import tempfile

from harness import BUILD, CHECKOUT

SAVE = """
for level in host x86-64-v2; do
    carrel run --name seed --memory 128M --cpu-baseline $level --detach
    carrel exec seed -- sh -c "echo $level >/note"
    carrel snapshot create seed $level && carrel stop seed
    carrel snapshot export $level "$1/$level"
done
"""
RESTORE = """
for level in host x86-64-v2; do
    carrel snapshot import "$1/$level" $level
    carrel run --from $level -- cat /note 2>&1 || true
done
"""


def test_only_the_one_with_a_baseline_is_restored():
    def in_lab(cpu, script):
        lab = {"CARREL_LAB_EMULATE": "1", "CARREL_LAB_CPU": cpu, "CARREL_LAB_KEEP": "0",
               "CARREL_LAB_TIMEOUT": "300"}
        return subprocess.check_output([CHECKOUT / "tools/lab", "sh", "-ec", script, "sh", folder],
                                       env=os.environ | lab, stdin=subprocess.DEVNULL, text=True)

    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        in_lab("max", SAVE)
        refusal, note = in_lab("", RESTORE).splitlines()
    assert "features that this host lacks: " in refusal and "avx" in refusal
    assert note == "x86-64-v2"
