"""A bare client of the DevTools protocol."""

import json

import websocket

from .waiting import scaled


class DevTools:
    def __init__(self, url, **options):
        self.socket = websocket.create_connection(
            url, timeout=scaled(30), http_no_proxy=["*"], skip_utf8_validation=True,
            **({"suppress_origin": True} | options))
        self.events = []
        self._last_id = 0

    def reply_to(self, method, session=None, **params):
        self._last_id += 1
        command = {"id": self._last_id, "method": method, "params": params}
        self.socket.send(json.dumps(command | ({"sessionId": session} if session else {})))
        while (message := json.loads(self.socket.recv())).get("id") != self._last_id:
            self.events.append(message)
        assert message.get("sessionId") == session
        return message

    def call(self, method, session=None, **params):
        reply = self.reply_to(method, session, **params)
        assert "result" in reply, reply
        return reply["result"]

    def pages(self):
        targets = self.call("Target.getTargets")["targetInfos"]
        return [target for target in targets if target["type"] == "page"]

    def attach(self, target=None):
        """The id of a session with that page, or with the only one."""
        (target,) = [target] if target else [page["targetId"] for page in self.pages()]
        return self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]

    def evaluate(self, session, expression):
        return self.call("Runtime.evaluate", session, expression=expression, returnByValue=True,
                         awaitPromise=True)["result"].get("value")

    def close_code(self):
        """Reads up to the server's close, or None if it just hangs up."""
        try:
            while (frame := self.socket.recv_frame()).opcode != websocket.ABNF.OPCODE_CLOSE:
                pass
        except (websocket.WebSocketConnectionClosedException, ConnectionError):
            return None
        return int.from_bytes(frame.data[:2])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()
        self.socket.shutdown()
