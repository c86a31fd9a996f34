"""A small HTTP or HTTPS server on loopback, and a certificate authority for it."""

import socket
import ssl
import subprocess
import sys
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Authority:
    """A private CA. `certificate` is the file for a spec's ca_file."""

    def __init__(self, folder, issuer=None):
        """With an `issuer` it is an intermediate, which its servers do not send."""
        self.folder = folder
        signed = ["-CA", issuer.certificate, "-CAkey", issuer._key] if issuer else []
        self.certificate, self._key = self._make("intermediate" if issuer else "ca", *signed,
                                                 "-addext", "keyUsage=keyCertSign")

    def _make(self, name, *options):
        certificate, key = self.folder / f"{name}.pem", self.folder / f"{name}.key"
        subprocess.run(["openssl", "req", "-x509", "-days", "2", "-subj", f"/CN={name}", "-nodes",
                        "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", key,
                        "-out", certificate, *options], check=True, capture_output=True)
        return certificate, key

    def issue(self, *hosts):
        """The paths of a server's certificate and key."""
        names = ",".join(f"DNS:{host}" for host in hosts)
        return self._make(hosts[0], "-CA", self.certificate, "-CAkey", self._key,
                          "-addext", f"subjectAltName={names}",
                          "-addext", "basicConstraints=CA:FALSE")


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode(), keep_blank_values=True))


@dataclass
class Response:
    body: str | bytes = ""
    status: int = 200
    headers: dict = field(default_factory=dict)  # a list of values repeats the header


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = bytearray()
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return bytes(body)

    def respond(self, method, target, headers, body):
        """The status, the headers as pairs, and the body."""
        path, _, query = target.partition("?")
        response = self.server.answer(Request(method, path, dict(parse_qsl(query)), headers, body))
        body = response.body.encode() if isinstance(response.body, str) else response.body
        usual = {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(body)}
        pairs = [(name, str(value)) for name, values in (usual | response.headers).items()
                 for value in (values if isinstance(values, list) else [values])]
        return response.status, pairs, body

    def serve(self):
        status, headers, body = self.respond(self.command, self.path, self.headers,
                                             self.read_body())
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = serve

    def log_message(self, *_):
        pass


class WebServer(ThreadingHTTPServer):
    """Serves `routes`: a path (or "*") to a body, a Response, or a function of the Request that
    returns either. With an Authority it serves HTTPS. `requests` lists what it was sent."""

    request_queue_size = 128
    handler = Handler

    def __init__(self, routes, host="site.test", authority=None):
        super().__init__(("127.0.0.1", 0), self.handler)
        self.routes, self.host, self.authority = routes, host, authority
        self.port = self.server_address[1]
        self.origin = f"{'https' if authority else 'http'}://{host}"
        self.requests = []
        if authority:
            self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.context.load_cert_chain(*authority.issue(host))
            self.socket = self.context.wrap_socket(self.socket, server_side=True,
                                                   do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=[0.1], daemon=True).start()

    def egress(self, **more):
        """The spec's entry that lets a guest reach this server at `origin`."""
        return egress_entry(self.host, self.port, self.authority) | more

    def egress_without_ca(self, **more):
        """The same, as for a server whose CA everybody knows."""
        return {key: value for key, value in self.egress(**more).items() if key != "ca_file"}

    def answer(self, request):
        self.requests.append(request)
        route = self.routes.get(request.path, self.routes.get("*", Response("not found", 404)))
        response = route(request) if callable(route) else route
        return response if isinstance(response, Response) else Response(response)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # Clients may hang up at any time.
            super().handle_error(request, client_address)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def egress_entry(host, port, authority):
    entry = {"host": host, "port": 443 if authority else 80, "connect_to": f"127.0.0.1:{port}"}
    return entry | ({"ca_file": str(authority.certificate)} if authority else {})
