"""The messages of base/channel.h, on a blocking socket."""

import socket
import struct
from collections import namedtuple

HEADER = struct.Struct("<IHHI")  # length, type, descriptors, id
MAX_FDS = 16

Message = namedtuple("Message", "type id data fds")


def frame(type, id=0, data=b""):
    return HEADER.pack(len(data), type, 0, id) + data


def receive(stream):
    """The next Message, or None once the peer has hung up."""
    fds = []

    def read(length):
        data = bytearray()
        while len(data) < length:
            wanted = min(length - len(data), 1 << 18)
            more, new_fds, _, _ = socket.recv_fds(stream, wanted, MAX_FDS)
            if not more:
                raise ConnectionResetError
            data += more
            fds.extend(new_fds)
        return bytes(data)

    try:
        length, type, _, id = HEADER.unpack(read(HEADER.size))
        return Message(type, id, read(length), fds)
    except ConnectionResetError:
        return None
