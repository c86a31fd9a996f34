"""usage: tools/nomad/cluster [CMD...]

Starts a Nomad server, the clients "a" and "b", and SeaweedFS, all on loopback, with a job for each
of the tenants acme and globex. Runs CMD, or else a shell, and then removes it all.
CMD has nomad and carrel on its PATH, NOMAD_ADDR and NOMAD_TOKEN, NOMAD_NAMESPACE=acme, and
CLUSTER, the folder that holds each client's CARREL_HOME as a/home and b/home.
"""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from support.common import BUILD, run_script, say

from .local import NOMAD, Cluster

TENANTS = ["acme", "globex"]
CEILING = {"memory": "1G", "max_forks": 0, "sessions": 32}
HINT = """ready. Try these, and leave the shell to end the cluster:
  echo '{"name": "mine", "on_exit": "suspend"}' |
      nomad job dispatch -meta command='while sleep 1; do echo $((n += 1)); done' carrel -
  nomad job status
  tools/nomad/drain a"""


def main() -> int:
    command = sys.argv[1:]
    if command[:1] in (["-h"], ["--help"]):
        print(__doc__, end="")
        return 0
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    say("starting Nomad and SeaweedFS")
    with (tempfile.TemporaryDirectory(prefix="carrel-") as folder,
          Cluster(Path(folder), {"a": "default", "b": "default"}) as cluster):
        for tenant in TENANTS:
            cluster.add_tenant(tenant, CEILING)
        say("ready" if command else HINT)
        environment = os.environ | cluster.environment() | {
            "PATH": f"{BUILD}:{NOMAD.parent}:{os.environ['PATH']}", "CLUSTER": folder,
            "NOMAD_NAMESPACE": TENANTS[0]}
        status = subprocess.call(command or [os.environ.get("SHELL", "sh"), "-i"], env=environment)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.argv[0] = "cluster"
    run_script(main)
