"""apt's archives on loopback."""

import hashlib
import http.server
import shutil
import subprocess
import tempfile
import threading
from contextlib import suppress
from email.utils import formatdate
from pathlib import Path
from urllib.parse import urlsplit

from support.common import ARCH


def publish(top, suite, origin, version, signer=None):
    """Makes top/ARCHIVE/dists/NAME hold the package `sample`, whose one file has its version.
    `signer` is a home of GnuPG's."""
    folder = top / suite
    shutil.rmtree(folder, ignore_errors=True)
    (folder / f"main/binary-{ARCH}").mkdir(parents=True)
    control = (f"Package: sample\nVersion: {version}\nArchitecture: all\nMaintainer: none\n"
               "Description: none\n")
    with tempfile.TemporaryDirectory() as tree:
        Path(tree, "DEBIAN").mkdir(0o755)
        Path(tree, "DEBIAN/control").write_text(control)
        Path(tree, "version").write_text(version)
        subprocess.run(["dpkg-deb", "--build", tree, folder / "sample.deb"], check=True,
                       stdout=subprocess.DEVNULL)
    package = (folder / "sample.deb").read_bytes()
    index = (f"{control}Filename: dists/{folder.name}/sample.deb\nSize: {len(package)}\n"
             f"SHA256: {hashlib.sha256(package).hexdigest()}\n").encode()
    (folder / f"main/binary-{ARCH}/Packages").write_bytes(index)
    (folder / "Release").write_text(
        f"Origin: {origin}\nCodename: {folder.name}\nDate: {formatdate(usegmt=True)}\nSHA256:\n"
        f" {hashlib.sha256(index).hexdigest()} {len(index)} main/binary-{ARCH}/Packages\n")
    if signer:
        subprocess.run(["gpg", "--homedir", signer, "--batch", "--output", folder / "InRelease",
                        "--clearsign", folder / "Release"], check=True)


class Mirror(http.server.ThreadingHTTPServer):
    """Serves a folder, also as a proxy, whatever host is asked for. `hosts` has those that were.
    fill(path) is called for a file that the folder lacks."""

    def __init__(self, folder, fill=lambda path: None):
        mirror = self

        class Handler(http.server.SimpleHTTPRequestHandler):
            def __init__(self, *arguments):
                with suppress(ConnectionError):
                    super().__init__(*arguments, directory=folder)

            def do_GET(self):
                mirror.hosts.add(self.headers["Host"])
                self.path = urlsplit(self.path).path
                if not (wanted := Path(self.translate_path(self.path))).exists():
                    fill(wanted)
                super().do_GET()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.hosts = folder, set()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
