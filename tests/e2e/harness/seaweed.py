"""SeaweedFS on loopback: an S3 server, not written for these tests, that enforces signatures."""

import json
import socket
import subprocess
import uuid
from contextlib import ExitStack

from support.common import BUILD

from .waiting import wait_until
from .web import egress_entry

PORT_OPTIONS = ["s3.port", "s3.port.grpc", "master.port", "master.port.grpc", "volume.port",
                "volume.port.grpc", "filer.port", "filer.port.grpc"]


def distinct_free_ports(count):
    with ExitStack() as held:
        probes = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


class Seaweed:
    """Over HTTP. `keys` is what a credential_process would print for its one user.
    It stores a first object at once, and any more only some 15 seconds after its start."""

    def __init__(self, folder, host="s3.test"):
        self.host, self.origin = host, f"http://{host}"
        self.key_id, self.secret_key = f"AKIA{uuid.uuid4().hex[:16].upper()}", uuid.uuid4().hex
        self.keys = json.dumps(
            {"Version": 1, "AccessKeyId": self.key_id, "SecretAccessKey": self.secret_key})
        (folder / "s3.json").write_text(json.dumps({"identities": [
            {"name": "agent", "actions": ["Admin", "Read", "Write", "List"],
             "credentials": [{"accessKey": self.key_id, "secretKey": self.secret_key}]}]}))
        ports = dict(zip(PORT_OPTIONS, distinct_free_ports(len(PORT_OPTIONS))))
        self.port, self.log = ports["s3.port"], folder / "log"
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [BUILD / "conda/bin/weed", "-logtostderr", "server", "-ip=127.0.0.1",
                 "-ip.bind=127.0.0.1", "-master.telemetry=false", "-dir=.", "-s3",
                 "-s3.config=s3.json", "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0",
                 "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock",
                 "-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=1MiB",
                 *(f"-{option}={port}" for option, port in ports.items())],
                cwd=folder, env={"HOME": str(folder)}, stdin=subprocess.DEVNULL, stdout=log,
                stderr=log)

    def egress(self, **more):
        """The spec's entry that lets a guest reach this server at `origin`."""
        return egress_entry(self.host, self.port, None) | more

    def wait(self):
        """Returns once it serves. It starts in the background, so other set-up can go first."""
        wait_until(self._listens, "SeaweedFS listens", timeout=90)

    def _listens(self):
        assert self.process.poll() is None, self.log.read_text()[-2000:]
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
