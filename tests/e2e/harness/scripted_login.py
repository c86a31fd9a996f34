"""A carrel-page that only exports and imports logins, for a StandIn."""

import json

from .scripted_page import ScriptedPage, result_frames
from .standin import PAGE_PORT


def cookie(value="first", **more):
    return {"name": "sid", "value": value, "domain": "site.test", "path": "/"} | more


class Browser(ScriptedPage):
    """Exports `blobs`. `imported` lists the logins that it was given."""

    def __init__(self, host):
        super().__init__({})
        self.has(cookie())
        host.listen(PAGE_PORT, self)

    def has(self, *cookies, storage=()):
        self.blobs = [json.dumps(cookies).encode(), *storage]

    def respond(self, id, request):
        return result_frames(id, {"status": "ok"},
                             self.blobs if request["verb"] == "export_login" else [])

    @property
    def imported(self):
        return [request for request in self.requests if request["verb"] == "import_login"]

    @property
    def values(self):
        return [cookie["value"] for cookie in self.imported[-1]["cookies"]]
