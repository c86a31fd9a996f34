"""Plays the supervisor and carrel-net for a real carrel-gateway, so that clients on the host can
stand where a guest would."""

import http.client
import itertools
import json
import os
import queue
import socket
import ssl
import struct
import subprocess
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from email.message import Message

from harness import BUILD, scaled, wait_until
from harness.channel import HEADER
from harness.clock import PROGRAMS
from harness.web import egress_entry

# enum gateway_message
RESTORE, START, SECRET, ATTACH, PROMOTE, DETACH, RECORDED, NOT_RECORDED, HOLD_ALL = range(1, 10)
READY, FAILED, STATE, EVENT, ACTIVITY, PROMOTED = range(100, 106)
EXPORT, IMPORT, ANSWER = 10, 11, 107
KEY = bytes(range(32))
PROGRAM = os.environ.get("CARREL_TEST_GATEWAY", BUILD / "carrel-gateway")


def placeholder(name):
    return f"carrel-{name}-placeholder"


def credential(server, name="TOKEN", **place):
    return {"name": name, "host": server.host, "env": "UNUSED"} | place


def background(function, *args):
    """Runs it until it returns, or its sockets are closed under it."""
    def run():
        with suppress(OSError):
            function(*args)

    threading.Thread(target=run, daemon=True).start()


def accept_each(listener, handle):
    def accept():
        while True:
            background(handle, listener.accept()[0])

    background(accept)


def splice(one, other):
    """Copies both ways until both are done, and closes both."""
    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_WR)

    back = threading.Thread(target=copy, args=[other, one], daemon=True)
    with one, other:
        back.start()
        copy(one, other)
        back.join()


def read_all(stream):
    data = b""
    with suppress(ConnectionResetError):
        while piece := stream.recv(65536):
            data += piece
    return data


@dataclass
class Answer:
    status: int
    headers: Message
    body: bytes

    @property
    def refused(self):
        return self.headers["Carrel-Refused"]


def ask(client, method, path, headers=None, body=None):
    client.request(method, path, body, headers or {})
    response = client.getresponse()
    return Answer(response.status, response.headers, response.read())


class Guest:
    """One attached session."""

    def __init__(self, gateway, number, link):
        self.gateway, self.number, self.link = gateway, number, link

    def hand_over(self, stream, port):
        with stream:
            socket.send_fds(self.link, [struct.pack("<H", port)], [stream.fileno()])

    def connect(self, port):
        ours, theirs = socket.socketpair()
        self.hand_over(theirs, port)
        ours.settimeout(scaled(10))
        return self.gateway.owned.enter_context(ours)

    def connect_tls(self, host, ca_file=None):
        context = ssl.create_default_context(cafile=ca_file or self.gateway.ca_file)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        stream = context.wrap_socket(self.connect(443), server_hostname=host)
        return self.gateway.owned.enter_context(stream)

    def client(self, origin, ca_file=None):
        """Python's HTTP client, on one connection."""
        scheme, host = origin.split("://")
        client = http.client.HTTPConnection(host)
        client.auto_open = False
        client.sock = self.connect_tls(host, ca_file) if scheme == "https" else self.connect(80)
        return client

    def request(self, origin, method="GET", path="/", headers=None, body=None, ca_file=None):
        client = self.client(origin, ca_file)
        try:
            return ask(client, method, path, headers, body)
        finally:
            client.close()

    def send(self, data, port=80):
        """All that comes back for these bytes."""
        with self.connect(port) as stream:
            stream.sendall(data)
            stream.shutdown(socket.SHUT_WR)
            return read_all(stream)

    def unix_door(self, port):
        """The name of an abstract Unix socket whose connections go to `port`."""
        listener = self.gateway.listener(socket.AF_UNIX, "")
        accept_each(listener, lambda stream: self.hand_over(stream, port))
        return listener.getsockname()[1:].decode()

    def tcp_door(self, port):
        """A port on loopback whose connections go to `port`."""
        def relay(stream):
            inner = self.connect(port)
            inner.settimeout(None)
            splice(stream, inner)

        listener = self.gateway.listener(socket.AF_INET, ("127.0.0.1", 0))
        accept_each(listener, relay)
        return listener.getsockname()[1]

    def curl(self, *args, port=443, **options):
        command = ["curl", "-q", "-sS", "--noproxy", "*", "--abstract-unix-socket",
                   self.unix_door(port), "--cacert", self.gateway.ca_file, *args]
        return subprocess.run(command, capture_output=True, timeout=scaled(60), **options)

    def promote(self):
        self.gateway.send(PROMOTE, self.number)
        wait_until(lambda: self.number in self.gateway.promoted, "the gateway confirms")

    def activity(self):
        values = self.gateway.activity.get(self.number, (0, 0, 0, 0))
        return dict(zip(["sent", "received", "connections", "requests"], values))


class Gateway:
    """`events` is its audit log. `on_event(event)` says whether an event could be recorded."""

    def __init__(self, folder, spec, secrets=None, state=None, key=KEY, launcher=(), pass_fds=(),
                 clock=None):
        self.events, self.activity, self.promoted = [], {}, set()
        self.state = self.failure = None
        self._answers = queue.Queue()
        self.on_event = lambda event: True
        self.owned = ExitStack()
        self._numbers = itertools.count(1)
        self._sending, self._started = threading.Lock(), threading.Event()
        self.channel, theirs = socket.socketpair()
        settings = [f"{name}={value}" for name, value in clock.env.items()] if clock else []
        with theirs:
            self.process = subprocess.Popen(
                [*launcher, "/bin/sh", "-c", 'exec /usr/bin/env -i "$@" 3<&0 </dev/null', "sh",
                 *settings, PROGRAMS / "carrel-gateway" if clock else PROGRAM],
                stdin=theirs, pass_fds=pass_fds)
        self.ca_file = folder / f"gateway-{self.process.pid}.pem"
        background(self._listen)
        if state:
            self.send(RESTORE, data=state)
        scale = struct.pack("<I", 1 if clock else int(scaled(1)))
        self.send(START, data=key + scale + json.dumps(spec).encode())
        assert self._started.wait(scaled(20)), "the gateway did not answer"
        if not self.failure:
            for name, secret in (secrets or {}).items():
                self.set_secret(name, secret)
            self.guest = self.attach()

    def send(self, kind, id=0, data=b"", fds=()):
        with self._sending:
            socket.send_fds(self.channel, [HEADER.pack(len(data), kind, len(fds), id)], fds)
            self.channel.sendall(data)

    def _listen(self):
        with self.channel.makefile("rb") as stream:
            while header := stream.read(HEADER.size):
                length, kind, _, id = HEADER.unpack(header)
                self._handle(kind, id, stream.read(length))

    def _handle(self, kind, id, data):
        if kind == EVENT:
            self.events.append(json.loads(data))
            if id:
                self.send(RECORDED if self.on_event(self.events[-1]) else NOT_RECORDED, id)
        elif kind == ACTIVITY:
            self.activity[id] = struct.unpack("<QQII", data)
        elif kind == PROMOTED:
            self.promoted.add(id)
        elif kind == STATE:
            self.state = data
        elif kind == ANSWER:
            self._answers.put(json.loads(data))
        elif kind == READY:
            self.ca_file.write_bytes(data)
            self._started.set()
        else:
            self.failure = data.decode()
            self._started.set()

    def sync(self):
        """Returns once the gateway has handled all that was sent."""
        Guest(self, next(self._numbers), None).promote()

    def call(self, kind, params):
        self.send(kind, data=json.dumps(params).encode())
        return self._answers.get(timeout=scaled(10))

    def set_secret(self, name, secret):
        self.send(SECRET, data=f"{name}\0{secret}".encode())
        self.sync()

    def attach(self, read_only=False):
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        guest = Guest(self, next(self._numbers), self.owned.enter_context(ours))
        with theirs:
            self.send(ATTACH, guest.number, bytes([read_only]), [theirs.fileno()])
        return guest

    def listener(self, family, address):
        listener = self.owned.enter_context(socket.socket(family))
        listener.bind(address)
        listener.listen(128)
        self.owned.callback(listener.shutdown, socket.SHUT_RDWR)
        return listener

    def logged(self, event):
        return [entry for entry in self.events if entry["event"] == event]

    def status(self, key):
        """A number from /proc/PID/status."""
        with open(f"/proc/{self.process.pid}/status") as lines:
            return next(int(line.split()[1]) for line in lines if line.startswith(f"{key}:"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.channel.shutdown(socket.SHUT_RDWR)
        self.owned.close()
        status = self.process.wait(scaled(10))
        self.channel.close()
        assert status == (os.EX_OK if self.failure is None else 1)


class RawServer:
    """Calls handle(head, reader, stream) for each connection, once its first head has arrived."""

    def __init__(self, handle, host="raw.test", authority=None):
        self.handle, self.host, self.authority = handle, host, authority
        self.origin = f"{'https' if authority else 'http'}://{host}"
        self.heads = []
        self.context = None
        if authority:
            self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.context.load_cert_chain(*authority.issue(host))
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        self.port = self.listener.getsockname()[1]
        accept_each(self.listener, self._serve)

    def _serve(self, stream):
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self.context:
            stream = self.context.wrap_socket(stream, server_side=True)
        with stream, stream.makefile("rb") as reader:
            head = read_head(reader)
            self.heads.append(head)
            self.handle(head, reader, stream)

    def egress(self, **more):
        return egress_entry(self.host, self.port, self.authority) | more

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.listener:
            self.listener.shutdown(socket.SHUT_RDWR)


def read_head(reader):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (line := reader.readline()):
        head += line
    return head


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)
