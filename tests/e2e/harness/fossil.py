"""Debian's fossil serving a ticket tracker: a real site that was not written for these tests."""

import os
import subprocess
import uuid
from dataclasses import dataclass, field

from .waiting import wait_until
from .web import egress_entry, free_port, is_listening


@dataclass
class Ticket:
    title: str
    comment: str
    fields: dict = field(default_factory=dict)  # Fossil's own: status, type, severity, ...
    id: str = ""

    @property
    def path(self):
        return f"/tktview/{self.id}"


class Fossil:
    """Anyone may read the tickets, and `user` may change them. With an Authority it serves HTTPS.
    /rptview/1 lists the tickets, and /login has the fields "u" and "p"."""

    user = "alice"

    def __init__(self, folder, tickets=(), host="fossil.test", authority=None):
        self.folder, self.host, self.authority = folder, host, authority
        self.password = f"pw-{uuid.uuid4().hex}"
        self.origin = f"{'https' if authority else 'http'}://{host}"
        self.repository = folder / "site.fossil"
        self.env = {**os.environ, "FOSSIL_HOME": str(folder), "USER": "admin"}
        subprocess.run(["fossil", "init", "--project-name", "Tracker", self.repository],
                       env=self.env, check=True, capture_output=True)
        self.run("user", "new", self.user, "", self.password)
        self.run("user", "capabilities", self.user, "chnorw")
        self.run("user", "capabilities", "nobody", "hor")
        # Else links are left out until a script has seen the mouse move.
        self.run("settings", "auto-hyperlink", "0")
        self.tickets = [self.add(ticket) for ticket in tickets]
        self._serve()

    def run(self, *args):
        """A fossil command on the repository, such as run("sql", "SELECT title FROM ticket")."""
        return subprocess.run(["fossil", *args, "-R", self.repository], env=self.env, check=True,
                              stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout

    def add(self, ticket):
        fields = {"title": ticket.title, "icomment": ticket.comment, "mimetype": "text/plain",
                  "status": "Open", "type": "Code_Defect"} | ticket.fields
        added = self.run("ticket", "add", *(word for pair in fields.items() for word in pair))
        return Ticket(ticket.title, ticket.comment, ticket.fields, id=added.split()[-1])

    def egress(self, **more):
        """The spec's entry that lets a guest reach this server at `origin`."""
        return egress_entry(self.host, self.port, self.authority) | more

    def _serve(self):
        self.port = free_port()
        command = ["fossil", "server", "--nojail", "--port", f"127.0.0.1:{self.port}"]
        if self.authority:
            certificate, key = self.authority.issue(self.host)
            command += ["--cert", certificate, "--pkey", key]
        self.process = subprocess.Popen([*command, self.repository], env=self.env,
                                        stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        wait_until(self._listens, "fossil listens")

    def _listens(self):
        assert self.process.poll() is None, "fossil exited"
        return is_listening(self.port)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
