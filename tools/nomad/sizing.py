"""usage: tools/lab tools/nomad/sizes

Measures what a session takes in memory, on the host's disk and in a store, in MiB. The base session
has run one command. The browser session has opened and viewed a table of 200 rows.
"""

import json
import os
import re
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from support import warm
from support.common import BUILD, Failure, Word, run, run_script
from support.seaweed import Seaweed

from .local import BUCKET, descendants

MIB = 1 << 20
TIMEOUT_SECONDS = 600
PAGE = "<table>" + "".join(f"<tr><td><a href=/{row}>Item {row}</a><td>${row}.99"
                           for row in range(200))


class Site(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(PAGE.encode())

    def log_message(self, *_: Any) -> None:
        pass


def carrel(*words: Word, spec: object = None) -> str:
    return run(BUILD / "carrel", *words, *(["--spec", "-"] if spec else []), stdin=json.dumps(spec))


def inspect(name: str) -> Any:
    return json.loads(carrel("inspect", name, "--json"))


def wait(what: str, ready: Callable[[], bool]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not ready():
        if time.monotonic() > deadline:
            raise Failure(f"gave up waiting until {what}")
        time.sleep(1)


def written_memory(name: str) -> int:
    """Of the supervisor and its helpers. Clean pages of files are shared, or can be dropped."""
    supervisor = inspect(name)["pid"]
    return sum(int(size) << 10 for pid in [supervisor, *descendants(supervisor)] for size in
               re.findall(r"(?m)^Pss_Anon: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text()))


def measure(store: Seaweed, home: Path, template: str, use: Callable[[str], object],
            spec: dict[str, Any]) -> None:
    def show(what: str, size: int) -> None:
        print(f"{template:14} {what:24} {size / MIB:7.1f}", flush=True)

    def stored(prefix: str) -> int:
        return sum(store.sizes(BUCKET, f"default/{prefix}"))

    name = template
    carrel("run", "--detach", spec=spec | {"from": template, "name": name})
    use(name)
    show("running, memory", written_memory(name))
    carrel("suspend", name)
    files = (home / "tenants/default/sessions" / name).iterdir()
    show("suspended, on disk", sum(path.lstat().st_blocks * 512 for path in files))
    show("template, on disk", warm.snapshot_path(home, template).stat().st_blocks * 512)
    other_templates = stored("templates/")
    carrel("resume", name, spec=spec | {"store": f"http://127.0.0.1:{store.port}/{BUCKET}",
                                        "idle_after": "1s"})
    wait("the session is idle", lambda: bool(inspect(name)["state"] == "idle"))
    show("idle, memory", written_memory(name))
    carrel("suspend", name)
    show("suspended, in the store", stored(f"sessions/{name}/"))
    show("template, in the store", stored("templates/") - other_templates)


def browse(name: str) -> None:
    carrel("page", name, "open", "http://site.test/")
    carrel("page", name, "view")


def main() -> int:
    if sys.argv[1:] or "CARREL_KEEP" not in os.environ:
        print(__doc__, end="")
        return 0 if sys.argv[1:] in (["-h"], ["--help"]) else 2
    with (tempfile.TemporaryDirectory(prefix="carrel-") as folder, Seaweed(Path(folder)) as store,
          ThreadingHTTPServer(("127.0.0.1", 0), Site) as site):
        threading.Thread(target=site.serve_forever, daemon=True).start()
        home = Path(folder, "home")
        os.environ.update(CARREL_HOME=str(home), AWS_ACCESS_KEY_ID=store.key_id,
                          AWS_SECRET_ACCESS_KEY=store.secret_key)
        carrel("run", "--detach", "--name", "seed", "--memory", "256M", "--timeout", "10m")
        carrel("snapshot", "create", "seed", "base-ready")
        carrel("stop", "seed")
        wait("SeaweedFS stores objects", lambda: store.accepts_objects(BUCKET))
        measure(store, home, "base-ready", lambda name: carrel("exec", name, "--", "uname"),
                {"timeout": "20m"})
        warm.install(warm.snapshot_path(home, warm.NAME))
        measure(store, home, warm.NAME, browse, {
            "timeout": "20m", "trust": [{"origin": "http://site.test", "trusted": ["table"]}],
            "egress": [{"host": "site.test", "port": 80,
                        "connect_to": f"127.0.0.1:{site.server_port}"}]})
    return 0


if __name__ == "__main__":
    sys.argv[0] = "sizes"
    run_script(main)
