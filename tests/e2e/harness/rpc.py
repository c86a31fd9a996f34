"""A JSON-RPC client for a session's two sockets, which keeps every byte that it reads."""

import json
import socket

from .waiting import scaled


class RpcError(Exception):
    def __init__(self, error):
        super().__init__(error)
        self.code, self.message = error["code"], error["message"]


class RpcClient:
    def __init__(self, path, timeout=60):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(scaled(timeout))
        self.socket.connect(str(path))
        self.received = bytearray()
        self.notifications = []
        self._parsed = 0
        self._last_id = 0
        self._replies = {}

    def send(self, method, /, **params):
        """Sends a request without waiting, and returns its id for result()."""
        self._last_id += 1
        request = {"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}
        self.socket.sendall(json.dumps(request).encode() + b"\n")
        return self._last_id

    def read_message(self):
        """The next line, decoded, or None once the socket is closed."""
        while (end := self.received.find(b"\n", self._parsed)) < 0:
            if not (more := self.socket.recv(1 << 16)):
                return None
            self.received += more
        line, self._parsed = self.received[self._parsed:end], end + 1
        return json.loads(line)

    def result(self, id):
        while id not in self._replies:
            message = self.read_message()
            assert message is not None, "the socket closed before the reply"
            if "id" not in message:
                self.notifications.append(message)
            elif message["id"] is None:
                raise RpcError(message["error"])
            else:
                self._replies[message["id"]] = message
        reply = self._replies.pop(id)
        if "error" in reply:
            raise RpcError(reply["error"])
        return reply["result"]

    def call(self, method, /, **params):
        return self.result(self.send(method, **params))

    def close(self):
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
