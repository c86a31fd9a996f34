"""What the real applications share: a marker in all their content, and a logging proxy."""

import http.client
import io
import os
import re
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from .waiting import wait_until
from .web import Handler, WebServer, free_port, is_listening

PICTURE_COLOUR = (255, 0, 255)  # of strangers' pictures, and of nothing that the sites draw
HOP_HEADERS = {"connection", "content-length", "transfer-encoding"}


class Relay(Handler):
    def respond(self, method, target, headers, body):
        self.server.requests.append((method, target))
        del headers["Accept-Encoding"]
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream)
        try:
            upstream.request(method, target, body or None, dict(end_to_end(headers.items())))
            response = upstream.getresponse()
            body = response.read()
        finally:
            upstream.close()
        if "text/html" in response.getheader("Content-Type", "") and b"</html>" in body[-200:]:
            body += self.server.appended.encode()
        pairs = end_to_end(response.getheaders())
        return response.status, [*pairs, ("Content-Length", str(len(body)))], body


def end_to_end(headers):
    return [(name, value) for name, value in headers if name.lower() not in HOP_HEADERS]


class Front(WebServer):
    handler = Relay

    def __init__(self, upstream, host, authority):
        super().__init__({}, host, authority)
        self.upstream, self.appended = upstream, ""


class Application:
    """A fresh install, with `marker` in all of `content` that a stranger can write. An application
    may change the marker's case. An empty marker leaves the content as it is.

    origin          http://127.0.0.1:PORT; with a `host`, that name, which egress() leads to `port`
    user, password  an ordinary account
    catalogues      the paths of its English messages
    requests        (method, path and query) of all that reached `origin`; api() goes around it
    front.appended  markup to add to each page"""

    run_as = {}  # more arguments for Popen

    def __init__(self, marker, content, host=None, authority=None):
        self.marker, self.content = marker, content
        self.password = f"pw-{uuid.uuid4().hex}"
        self.own_port = free_port()
        with ExitStack() as self._stack:
            self.folder = Path(tempfile.mkdtemp(prefix="carrel-application-"))
            self._stack.callback(shutil.rmtree, self.folder, ignore_errors=True)
            self.env = {"PATH": os.defpath, "HOME": str(self.folder)}
            self.front = front = self._stack.enter_context(Front(self.own_port, host, authority))
            self.port, self.requests, self.egress = front.port, front.requests, front.egress
            self.origin = front.origin if host else f"http://127.0.0.1:{front.port}"
            self.install()
            self.seed()
            self._stack = self._stack.pop_all()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def run(self, *command, stdin=b""):
        done = subprocess.run(command, input=stdin, capture_output=True, cwd=self.folder,
                              env=self.env, **self.run_as)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()[-2000:]
        return done.stdout.decode()

    def serve(self, *command):
        def listens():
            assert server.poll() is None, log.read_text()[-2000:]
            return is_listening(self.own_port)

        log = self.folder / "server.log"
        with log.open("w") as output:
            server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output,
                                      stderr=output, cwd=self.folder, env=self.env,
                                      process_group=0, **self.run_as)
        self._stack.callback(server.wait)
        self._stack.callback(self._kill, server)
        wait_until(listens, "the application listens", timeout=90)

    @staticmethod
    def _kill(server):
        if server.returncode is None:
            os.killpg(server.pid, signal.SIGKILL)

    def name(self, word, joint="-"):
        """A name with the marker, which goes before a file's extension."""
        if not self.marker:
            return word
        stem, extension = re.fullmatch(r"(.*?)(\.[a-z]+)?", word).groups("")
        return stem + joint + self.marker + extension

    def path(self, path):
        return "/".join(map(self.name, path.split("/")))

    def text(self, text):
        if "§" not in text:
            text = re.sub(r"(?m)^(#+ )?(?=.)", r"\1§ ", text)
        return text.replace("§", self.marker) if self.marker else re.sub("§[ .]?", "", text)

    def moment(self, step):
        """Times that are spread over the weeks after the content began."""
        return self.content.began + step * timedelta(hours=19, minutes=7)

    def picture(self, caption):
        """A PNG with the marker written on PICTURE_COLOUR."""
        image, file = Image.new("RGB", (240, 240), PICTURE_COLOUR), io.BytesIO()
        ImageDraw.Draw(image).text((12, 80), f"{self.marker}\n{caption}", "white",
                                   ImageFont.truetype("DejaVuSans.ttf", 30))
        image.save(file, "PNG")
        return file.getvalue()
