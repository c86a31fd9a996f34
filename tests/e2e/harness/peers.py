"""Runs the examples, and other projects' clients, against a test's Carrel."""

import os
import shutil
import subprocess
import sys

from support.common import BUILD, CHECKOUT

from .waiting import scaled

EXAMPLES = CHECKOUT / "tools/examples"
PEERS = CHECKOUT / "tests/e2e/peers"
# tools/setup takes it from conda-forge only where the host's own will not do.
NODE = shutil.which("node", path=f"{BUILD}/conda/bin:{os.environ['PATH']}")


def environment(carrel):
    return carrel.env | {"CARREL": str(carrel.program), "NODE_PATH": str(BUILD / "node_modules"),
                         "PYTHONPATH": f"{CHECKOUT}/tools/python:{BUILD}/pypi"}


def run_script(carrel, script, *args, status=0, timeout=60, **variables):
    """A CompletedProcess with text."""
    interpreter = NODE if script.suffix in (".js", ".cjs") else sys.executable
    done = subprocess.run([interpreter, script, *map(str, args)], capture_output=True, text=True,
                          env=environment(carrel) | variables, timeout=scaled(timeout))
    assert done.returncode == status, done.stdout + done.stderr
    return done


def aim_client(monkeypatch, carrel):
    """Makes the Python client in this process use that Carrel."""
    monkeypatch.setenv("CARREL", str(carrel.program))
    for name in ("CARREL_HOME", "CARREL_KVM_DEVICE"):
        if name in carrel.env:
            monkeypatch.setenv(name, carrel.env[name])
