"""The start of a soak. docs/testing.md has the command for a whole one."""

import subprocess

import pytest

from harness import CHECKOUT, scaled
from soak.model import WEIGHTS, Model

SEED, OPERATIONS = 35, 40


@pytest.mark.slow
def test_a_short_soak_finds_no_wrong_byte_and_no_leak():
    planned = Model(SEED).plan(OPERATIONS)[:OPERATIONS]
    assert {operation.kind for operation in planned} == set(WEIGHTS)
    done = subprocess.run([CHECKOUT / "tests/e2e/soak/run", f"--seed={SEED}",
                           f"--operations={OPERATIONS}"],
                          capture_output=True, text=True, timeout=scaled(30))
    assert done.returncode == 0 and f"{OPERATIONS} operations" in done.stdout, done.stderr
