"""The servers on loopback that guests download from and that the browser visits."""

import json
import mimetypes
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from support.common import run

from . import gitea
from .host import MIB

HOST, OTHER_HOST = "shop.test", "other.test"
HOSTS = [HOST, OTHER_HOST, gitea.HOST]
SHOWN, MASKED = "Kettle reviews", "4 out of 5 stars. Boils in two minutes"
PAGE = (f"<!doctype html><title>Shop</title><link rel=icon href=data:,><h1>{SHOWN}</h1><ul>"
        + "".join(f"<li><a href=/item/{n}>Kettle {n}</a><p class=review>{MASKED}</p>"
                  for n in range(10))
        + "</ul><form><input name=q aria-label=Search><button>Go</button></form>").encode()
ZEROS = bytes(MIB)


class Handler(BaseHTTPRequestHandler):
    """/zeros/N is N MiB, Gitea's host has its saved files, and anything else is the page."""

    def do_GET(self) -> None:
        size = self.path.removeprefix("/zeros/")
        parts = [ZEROS] * int(size) if size.isdecimal() else [PAGE]
        kind = None
        if self.headers["Host"] == gitea.HOST:
            file = (gitea.folder() / urlsplit(self.path).path.lstrip("/")).resolve()
            if not file.is_relative_to(gitea.folder()) or not file.is_file():
                self.send_error(404)
                return
            parts, kind = [file.read_bytes()], mimetypes.guess_type(file)[0]
        self.send_response(200)
        self.send_header("Content-Type", kind or "text/html")
        self.send_header("Content-Length", str(sum(map(len, parts))))
        self.end_headers()
        for part in parts:
            self.wfile.write(part)

    def log_message(self, format: str, *args: object) -> None:
        pass


def secure(server: ThreadingHTTPServer, folder: Path) -> Path:
    """Returns the certificate, which is its own CA."""
    certificate, key = folder / "site.crt", folder / "site.key"
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc",
        "-subj", f"/CN={HOST}", "-out", certificate, "-keyout", key,
        "-addext", "subjectAltName=" + ",".join(f"DNS:{host}" for host in HOSTS))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server.socket = context.wrap_socket(server.socket, server_side=True,
                                        do_handshake_on_connect=False)
    return certificate


class Site:
    """`spec` is a file that lets a session reach it, and masks its reviews."""

    def __init__(self, folder: Path, tls: bool = False):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port, self.scheme = (443, "https") if tls else (server.server_port, "http")
        rule = {"port": self.port, "connect_to": f"127.0.0.1:{server.server_port}"}
        if tls:
            rule["ca_file"] = str(secure(server, folder))
        threading.Thread(target=server.serve_forever, args=[None], daemon=True).start()
        self.spec = folder / f"{self.scheme}-site.json"
        self.spec.write_text(json.dumps({
            "egress": [rule | {"host": host} for host in HOSTS], "budget_bits": 100000,
            "trust": [{"origin": self.origin(host), "trusted": ["body"],
                       "untrusted": [{"selector": ".review", "label": "review"}]}
                      for host in HOSTS]}))

    def origin(self, host: str = HOST) -> str:
        return f"{self.scheme}://{host}" + ("" if self.port == 443 else f":{self.port}")
