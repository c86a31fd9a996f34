"""Reads and writes a disk's files as docs/disks.md describes them, with none of Carrel's code."""

import os
import struct
from collections import namedtuple

BLOCK, CHUNK, MAP = 4096, 16 << 20, 512
TRAILER = struct.Struct("<8sIIQ16s40s")
NEW, FLUSHED, COMMITTED = range(3)
Trailer = namedtuple("Trailer", "magic version state size parent boot")


def trailer_of(fd):
    """None for a base."""
    end = os.fstat(fd).st_size
    if end % 512 == TRAILER.size:
        return Trailer(*TRAILER.unpack(os.pread(fd, TRAILER.size, end - TRAILER.size)))


def change_trailer(fd, **changes):
    os.pwrite(fd, TRAILER.pack(*trailer_of(fd)._replace(**changes)),
              os.fstat(fd).st_size - TRAILER.size)


def read_number(files):
    """The disk's first four bytes, which ext4 leaves alone. `files` are from the base up."""
    for fd in reversed(files):
        if not (trailer := trailer_of(fd)) or os.pread(fd, 1, trailer.size)[0] & 1:
            return struct.unpack("<I", os.pread(fd, 4, 0))[0]


def write_number(top, number, flush=True):
    """Over a base, this replaces the whole first block."""
    os.pwrite(top, struct.pack("<I", number), 0)
    if trailer := trailer_of(top):
        os.pwrite(top, b"\1", trailer.size)
        if flush:
            os.pwrite(top, b"\1", trailer.size + MAP)
            change_trailer(top, state=FLUSHED)


def files_of(tenant, head):
    """The paths, from the base up, of the disk whose top file is `head`."""
    with open(head, "rb") as file:
        trailer = trailer_of(file.fileno())
    below = trailer and files_of(tenant, tenant / "layers" / trailer.parent.rstrip(b"\0").decode())
    return [*(below or []), head]


def number_on(tenant, volume):
    files = [os.open(path, os.O_RDONLY) for path in files_of(tenant, tenant / "volumes" / volume)]
    try:
        return read_number(files)
    finally:
        for fd in files:
            os.close(fd)
