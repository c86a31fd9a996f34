"""Handlers for StandIn.listen(): carrel-page and a guest answerer, played by a test."""

import json

from .channel import frame, receive

PAGE_REQUEST, PAGE_BLOB, PAGE_RESULT = 2, 3, 4
ANSWERER_PORT = 7700


def result_frames(id, result, blobs=()):
    return (b"".join(frame(PAGE_BLOB, id, blob) for blob in blobs)
            + frame(PAGE_RESULT, id, json.dumps(result).encode()))


class ScriptedPage:
    """`regions` maps a handle, selector or label to a text, a list of texts, or a status as a dict.
    A text of None is too long. `requests` lists what was asked of the page."""

    def __init__(self, regions):
        self.regions, self.requests = regions, []

    def __call__(self, connection):
        while message := receive(connection):
            if message.type == PAGE_REQUEST:
                self.requests.append(json.loads(message.data))
                connection.sendall(self.respond(message.id, self.requests[-1]))

    def respond(self, id, request):
        if request["verb"] != "regions":
            return result_frames(id, {"status": "ok"})
        target = request.get("handle") or request.get("selector") or request.get("label")
        found = self.regions.get(target, {"status": "no_match"})
        if isinstance(found, dict):
            return result_frames(id, found)
        texts = found if isinstance(found, list) else [found]
        regions = [{"handle": request.get("handle", 100 + place),
                    "status": "too_long" if text is None else "ok"}
                   for place, text in enumerate(texts)]
        return result_frames(id, {"status": "ok", "regions": regions},
                             [(text or "").encode() for text in texts])


def answerer(reply):
    """A guest answerer that sends the bytes reply(header, text)."""
    def handle(connection):
        with connection.makefile("rb") as request:
            connection.sendall(reply(json.loads(request.readline()), request.read()))
    return handle
