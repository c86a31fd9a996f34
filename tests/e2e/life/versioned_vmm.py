#!/usr/bin/python3 -SB
"""The stand-in VMM, with a guest whose whole state is a number, and a cache of its disks.

Its commands are `set N`, `sync`, `write`, which does not flush, `get`, and `wait`, which never
ends. Files beside it change it: with `hold` it takes no request, with `refuse` it refuses one
request, with `no-sync` the guest lacks that command, and with `one-clone` the last copy of a fork
waits."""

import os
import struct
import time
from contextlib import suppress

import standin_vmm
from channel import frame, receive
from disk_files import read_number, write_number
from standin_vmm import (CONNECT, FAILED, GUEST_AWAKE, GUEST_DONE, GUEST_EXEC, GUEST_EXITED,
                         GUEST_MOUNT, GUEST_NOT_RUN, GUEST_PROTOCOL_VERSION, GUEST_SHUT_DOWN,
                         GUEST_WAKE, RESTORE, Machine, adopt)

GUEST_STDOUT = 102
HERE = os.path.dirname(os.path.abspath(__file__))
NOTE_KEY = b'{"guest":['


class Guest:
    version = written = 0  # `written` is what it takes its volume to hold.
    job = 0

    def on_disk(self):
        files = list(standin_vmm.disks.values())
        return read_number(files[-1]) if files else 0

    def sync(self, flush=True):
        try:
            if standin_vmm.disks and self.version not in (0, self.written):
                for files in standin_vmm.disks.values():
                    write_number(files[-1], self.version, flush)
                self.written = self.version
        except OSError as failure:
            return failure.errno
        return 0

    def run(self, words):
        """The output and the status, or None if there is no such program."""
        if words[0] == b"set":
            self.version = int(words[1])
            return b"", 0
        if words[0] == b"write":
            return b"", self.sync(flush=False)
        if words[0] == b"get":
            return b"%d %d %d" % (self.version, self.written, self.on_disk()), 0
        return (b"", self.sync()) if b"sync" in words[:2] and not is_set("no-sync") else None

    def answer(self, type, id, data, _):
        def number(kind, value):
            return frame(kind, id, struct.pack("<I", value))

        if type == GUEST_WAKE:
            jobs = struct.pack("<I", self.job) if self.job else b""
            return frame(GUEST_AWAKE, id, struct.pack("<I", GUEST_PROTOCOL_VERSION) + jobs)
        if type == GUEST_MOUNT:
            self.version, self.written = 0, self.on_disk()
        if type in (GUEST_MOUNT, GUEST_SHUT_DOWN):
            return number(GUEST_DONE, self.sync())
        if type != GUEST_EXEC:
            return b""
        if b"\0wait\0" in data:
            self.job = id
            return b""
        if not (result := self.run(data[8:].split(b"\0")[1:])):
            return number(GUEST_NOT_RUN, 2)
        return frame(GUEST_STDOUT, id, result[0]) + number(GUEST_EXITED, result[1])

    def serve(self, stream):
        with stream, suppress(OSError):
            while message := receive(stream):
                wait_while_held()
                stream.sendall(self.answer(*message))


def is_set(name):
    return os.path.exists(f"{HERE}/{name}")


def wait_while_held(name="hold"):
    while is_set(name):
        time.sleep(0.002)


def run_clone(message, usual=standin_vmm.run_clone):
    if message.data[0]:
        wait_while_held("one-clone")
    usual(message)


guest = Guest()


class VersionedMachine(Machine):
    def save(self, fd, flat, note):
        state = b"%d,%d,%d" % (guest.version, guest.written, guest.job)
        super().save(fd, flat, NOTE_KEY + state + b"]," + note[1:])

    def load(self, fd):
        numbers = os.pread(fd, 64, 256 + len(NOTE_KEY)).partition(b"]")[0]
        guest.version, guest.written, guest.job = map(int, numbers.split(b","))

    def handle(self, type, id, data, fds):
        if type < CONNECT:
            wait_while_held()
        if type < CONNECT and is_set("refuse"):
            os.unlink(f"{HERE}/refuse")
            self.channel.sendall(frame(FAILED, id, b"the test has refused it"))
            return
        if type == RESTORE:
            self.load(fds[-1])
        super().handle(type, id, data, fds)


if __name__ == "__main__":
    standin_vmm.serve_init, standin_vmm.Machine = guest.serve, VersionedMachine
    standin_vmm.run_clone = run_clone
    with suppress(ConnectionError):
        VersionedMachine(adopt(3)).serve(running=False)
