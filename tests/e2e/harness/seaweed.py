"""SeaweedFS, an S3 server that was not written for these tests, as a guest's destination."""

import json

from support import seaweed

from .waiting import wait_until
from .web import egress_entry, is_listening


class Seaweed(seaweed.Seaweed):
    """`keys` is what a credential_process would print for its one user."""

    def __init__(self, folder, host="s3.test"):
        super().__init__(folder)
        self.host, self.origin = host, f"http://{host}"
        self.keys = json.dumps(
            {"Version": 1, "AccessKeyId": self.key_id, "SecretAccessKey": self.secret_key})

    def egress(self, **more):
        """The spec's entry that lets a guest reach this server at `origin`."""
        return egress_entry(self.host, self.port, None) | more

    def wait(self):
        """Returns once it serves. It starts in the background, so other set-up can go first."""
        wait_until(self._listens, "SeaweedFS listens", timeout=90)

    def _listens(self):
        assert self.process.poll() is None, self.log.read_text()[-2000:]
        return is_listening(self.port)
