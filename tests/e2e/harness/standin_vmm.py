#!/usr/bin/python3 -SB
"""A carrel-vmm with no machine in it, and the part of carrel-init that wakes. See standin.py.

It speaks vmm/messages.h. A connection to the guest's port N is joined to the Unix
socket ports/N beside this program. It runs no commands, and its snapshots hold no memory."""

import errno
import os
import socket
import struct
import threading
import time
import zlib
from contextlib import suppress

from channel import frame, receive

BOOT, RESTORE, PAUSE, RESUME, SNAPSHOT, FORK, CLONE, CONNECT, ACCEPT, PROBE = range(1, 11)
PREFAULT, LAYERS = 13, 14
DONE, FAILED, INCOMING = range(100, 103)
GUEST_WAKE, GUEST_EXEC, GUEST_MOUNT, GUEST_SHUT_DOWN, GUEST_EXEC_AS = 1, 2, 8, 9, 10
GUEST_AWAKE, GUEST_EXITED, GUEST_NOT_RUN, GUEST_DONE = 100, 105, 106, 107
GUEST_PROTOCOL_VERSION = 3
PORT_INIT = 1
# What the supervisor runs of its own accord: to install a CA, and to flush volumes.
OWN_JOBS = [b"carrel-init\0trust\0", b"carrel-init\0sync\0"]
MEMORY_SIZE = 64 << 20
PORTS = os.path.join(os.path.dirname(os.path.abspath(__file__)), "ports")
disks = {}  # The descriptors of each, from its base up.


def adopt(fd):
    stream = socket.socket(fileno=fd)
    stream.setblocking(True)
    return stream


def in_thread(function, *args):
    thread = threading.Thread(target=function, args=args, daemon=True)
    thread.start()
    return thread


def serve_init(stream):
    replies = {GUEST_WAKE: (GUEST_AWAKE, GUEST_PROTOCOL_VERSION),
               GUEST_EXEC: (GUEST_NOT_RUN, errno.ENOSYS),
               GUEST_EXEC_AS: (GUEST_NOT_RUN, errno.ENOSYS),
               GUEST_MOUNT: (GUEST_DONE, 0), GUEST_SHUT_DOWN: (GUEST_DONE, 0)}
    with stream, suppress(OSError):
        while message := receive(stream):
            if message.type in replies:
                type, number = replies[message.type]
                if message.type == GUEST_EXEC and any(job in message.data for job in OWN_JOBS):
                    type, number = GUEST_EXITED, 0
                stream.sendall(frame(type, message.id, struct.pack("<I", number)))


def copy(source, sink):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def join(host, port):
    with host, socket.socket(socket.AF_UNIX) as guest, suppress(OSError):
        guest.connect(os.path.join(PORTS, str(port)))
        inward = in_thread(copy, host, guest)
        copy(guest, host)
        inward.join()


def write_snapshot(fd, flat, note):
    """Zeros alone, in the format of docs/snapshots.md."""
    fields = struct.pack("<II16s16xQQ9I", 1 if flat else 2, 1, os.urandom(16), MEMORY_SIZE,
                         time.time_ns(), len(note), 0, 0, 0, 0, zlib.crc32(note), 0, 0, 0)
    section = struct.pack("<16sII", b"header", 1, len(fields)) + fields
    section += struct.pack("<I", zlib.crc32(section))
    os.pwrite(fd, (b"CARRELSN\1\0\0\0" + section).ljust(256, b"\0") + note, 0)
    alignment = 2 << 20 if flat else 4096
    pages = -(-(256 + len(note) + MEMORY_SIZE // 512) // alignment) * alignment
    os.ftruncate(fd, pages + (MEMORY_SIZE if flat else 0))


def hand_over(kept, function, *args):
    """Runs `function` in a new child of the supervisor that holds only the descriptors `kept`."""
    if middle := os.fork():
        os.waitpid(middle, 0)
        return
    middle = os.getpid()
    if os.fork() == 0:
        kept = {0, 1, 2, *kept, *sum(disks.values(), [])}
        for fd in set(map(int, os.listdir("/proc/self/fd"))) - kept:
            with suppress(OSError):  # Not closed: the parent's sockets still name these numbers.
                os.dup2(0, fd)
        while os.getppid() == middle:
            time.sleep(0.001)
        with suppress(ConnectionError):
            function(*args)
    os._exit(0)


def run_clone(message):
    channel = adopt(message.fds[0])
    for files, layer in zip(disks.values(), message.fds[3:]):
        os.close(files.pop())
        files.append(layer)
    channel.sendall(frame(DONE, message.id, struct.pack("<i", os.getpid())))
    Machine(channel).serve(running=not message.data[1])


def run_fork_server(fd):
    channel = adopt(fd)
    while message := receive(channel):
        if message.data[0]:
            channel.close()
            run_clone(message)
            return
        hand_over(message.fds, run_clone, message)
        for fd in message.fds:
            os.close(fd)


def freeze(fds):
    for files, frozen, layer in zip(disks.values(), fds[::2], fds[1::2]):
        os.close(files.pop())
        files += [frozen, layer]


class Machine:
    def __init__(self, channel):
        self.channel = channel
        self.called = False
        self.arriving = []

    def take_layers(self, disk, last, fds):
        self.arriving += fds
        if last:
            old, disks[disk], self.arriving = disks.get(disk, []), self.arriving, []
            for fd in old:
                os.close(fd)

    def run(self):
        if not self.called:
            self.channel.sendall(frame(INCOMING, 1, struct.pack("<I", PORT_INIT)))
        self.called = True

    def save(self, fd, flat, note):
        write_snapshot(fd, flat, note)

    def handle(self, type, id, data, fds):
        if type in (CONNECT, ACCEPT, PREFAULT):
            port = id if type == CONNECT else PORT_INIT
            if fds and (type == CONNECT or os.path.exists(os.path.join(PORTS, str(port)))):
                in_thread(join, adopt(fds[0]), port)
            elif fds:
                in_thread(serve_init, adopt(fds[0]))
            return
        if type == SNAPSHOT:
            try:
                self.save(fds[0], data[0], data[3:])
            except OSError as failure:
                self.channel.sendall(frame(FAILED, id, failure.strerror.encode()))
                return
        if type == FORK:
            hand_over(fds, run_fork_server, fds[0])
        if type in (SNAPSHOT, FORK):
            for fd in fds:
                os.close(fd)
        self.channel.sendall(frame(DONE, id, bytes(8) if type == FORK else b""))
        if type in (BOOT, RESUME) or (type == RESTORE and not data[14]):
            self.run()

    def serve(self, running):
        if running:
            self.run()
        while message := receive(self.channel):
            if message.type == LAYERS:
                self.take_layers(*message.data, message.fds)
                continue
            if message.type in (SNAPSHOT, FORK):
                own = 2 if message.type == SNAPSHOT else 1
                freeze(message.fds[own:])
                del message.fds[own:]
            self.handle(*message)


if __name__ == "__main__":
    with suppress(ConnectionError):
        Machine(adopt(3)).serve(running=False)
