"""Nomad's HTTP API. One call costs far less than starting the nomad command."""

import json
import os
import ssl
import urllib.error
import urllib.parse
import urllib.request
from typing import Any

from support.common import Failure

TIMEOUT_SECONDS = 120
ENDED = ("complete", "failed", "lost")


class Api:
    def __init__(self, address: str, token: str = "", tls: ssl.SSLContext | None = None):
        self.address, self.token = address.rstrip("/"), token
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                                   urllib.request.HTTPSHandler(context=tls))

    @classmethod
    def from_environment(cls) -> "Api":
        """Reads the variables that the nomad command reads."""
        setting = os.environ.get
        if not (address := setting("NOMAD_ADDR")):
            raise Failure("set NOMAD_ADDR to the address of a Nomad server")
        tls = ssl.create_default_context(cafile=setting("NOMAD_CACERT"))
        if certificate := setting("NOMAD_CLIENT_CERT"):
            tls.load_cert_chain(certificate, setting("NOMAD_CLIENT_KEY"))
        return cls(address, setting("NOMAD_TOKEN", ""), tls)

    def read(self, method: str, path: str, body: object = None, **query: str) -> bytes:
        request = urllib.request.Request(
            f"{self.address}/v1/{urllib.parse.quote(path)}?{urllib.parse.urlencode(query)}",
            None if body is None else json.dumps(body).encode(), {"X-Nomad-Token": self.token},
            method=method)
        try:
            with self._opener.open(request, timeout=TIMEOUT_SECONDS) as response:
                return bytes(response.read())
        except urllib.error.HTTPError as error:
            cause = " ".join(error.read().decode(errors="replace").split())
            raise Failure(f"Nomad refused {method} {path}: {cause}") from None
        except OSError as error:
            raise Failure(f"cannot reach Nomad at {self.address}: {error}") from None

    def get(self, path: str, **query: str) -> Any:
        return json.loads(self.read("GET", path, **query))

    def post(self, path: str, body: object = None, **query: str) -> Any:
        return json.loads(self.read("POST", path, body, **query) or "null")
