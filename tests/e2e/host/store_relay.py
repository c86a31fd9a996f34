"""A way to the store that a test can cut, stall or corrupt."""

import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.fault(self.command, self.path)
        if fault == "stall":
            self.server.closing.wait()
        if fault in ("stall", "down"):
            self.close_connection = True
            return
        store = http.client.HTTPConnection("127.0.0.1", self.server.store_port)
        headers = {name: value for name, value in self.headers.items() if name != "Expect"}
        store.request(self.command, self.path, body, headers)
        answer = store.getresponse()
        data = answer.read()
        store.close()
        if fault == "lose answer":
            self.close_connection = True
            return
        if fault == "alter":
            data = data[:-30] + bytes([data[-30] ^ 1]) + data[-29:]
        self.send_response(answer.status)
        self.send_header("ETag", answer.getheader("ETag", ""))
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_HEAD = do_PUT = do_DELETE = relay

    def log_message(self, *_):
        pass


class Relay(ThreadingHTTPServer):
    """`fault(method, path)` returns None, "down", "stall", "alter" or "lose answer"."""

    def __init__(self, store_port):
        super().__init__(("127.0.0.1", 0), Handler)
        self.store_port, self.closing = store_port, threading.Event()
        self.mend()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def mend(self):
        self.fault = lambda method, path: None

    def spoil(self, fault, method=None, suffix=""):
        self.fault = lambda verb, path: (
            fault if method in (None, verb) and path.endswith(suffix) else None)

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
