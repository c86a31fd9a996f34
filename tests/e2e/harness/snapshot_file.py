"""Reads and writes snapshot files by docs/snapshots.md, sharing no code with Carrel."""

import json
import os
import struct
import zlib

from support.common import ARCH

PAGE = 4096
ZEROS = bytes(PAGE)
HEADER_SIZE = 256
FIELDS_AT = 36
FIELDS = struct.Struct("<IHH16s16sQQ9I")
STATE_CRC_AT = FIELDS_AT + 80
ZERO_PAGE = 1 << 31
ARCHITECTURES = ["amd64", "arm64"]


def write_snapshot(path, memory_size, note, pages, template=None, architecture=ARCH):
    """`pages` maps numbers to bytes. It is a diff if it has a template. Its state is empty."""
    note = json.dumps(note).encode()
    numbers = sorted(pages)
    index = b"".join(struct.pack("<II", page, zlib.crc32(pages[page])) for page in numbers)
    fields = FIELDS.pack(2 if template else 1, 1, ARCHITECTURES.index(architecture),
                         os.urandom(16), template.id if template else b"",
                         memory_size, 0, len(note), 0, len(pages), len(pages), 0, zlib.crc32(note),
                         0, zlib.crc32(index), 0)
    section = struct.pack("<16sII", b"header", 1, FIELDS.size) + fields
    header = b"CARRELSN" + struct.pack("<I", 1) + section + struct.pack("<I", zlib.crc32(section))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(header.ljust(HEADER_SIZE, b"\0") + note + index)
    file = SnapshotFile(path)
    os.truncate(path, file.pages_at + (0 if template else memory_size))
    for position, page in enumerate(numbers):
        file.write(file.pages_at + (position if template else page) * PAGE, pages[page])
    return file


class SnapshotFile:
    def __init__(self, path):
        self.path = path
        (kind, self.cpus, _, self.id, self.template_id, self.memory_size, _, note_length,
         self.state_length, self.index_count, *_) = FIELDS.unpack(self.read(FIELDS_AT, FIELDS.size))
        self.flat = kind == 1
        self.state_at = HEADER_SIZE + note_length
        self.index_at = self.state_at + self.state_length
        alignment = 2 << 20 if self.flat and self.memory_size >= 2 << 20 else PAGE
        self.pages_at = -(-(self.index_at + self.memory_size // PAGE * 8) // alignment) * alignment

    def read(self, offset, length):
        with open(self.path, "rb") as file:
            return os.pread(file.fileno(), length, offset)

    def write(self, offset, data):
        with open(self.path, "r+b") as file:
            os.pwrite(file.fileno(), data, offset)

    def flip(self, offset):
        self.write(offset, bytes([self.read(offset, 1)[0] ^ 1]))

    def pages(self):
        """Yields the number and the bytes of each page that the index lists."""
        index = self.read(self.index_at, self.index_count * 8)
        stored = 0
        with open(self.path, "rb") as file:
            for page, _ in struct.iter_unpack("<II", index):
                if page & ZERO_PAGE:
                    yield page ^ ZERO_PAGE, ZEROS
                    continue
                slot = page if self.flat else stored
                yield page, os.pread(file.fileno(), PAGE, self.pages_at + slot * PAGE)
                stored += 1

    def working_set(self):
        """Each run's first page, count, whether it is written, and stage."""
        runs = self.read(self.pages_at + self.memory_size, 1 << 20)
        return list(struct.iter_unpack("<IIHH", runs))

    def rewrite_section(self, name, change):
        """Lets change(bytearray) alter the fields of a state section, and mends the checksums."""
        state = bytearray(self.read(self.state_at, self.state_length))
        start = state.index(name.encode().ljust(16, b"\0"))
        end = start + 24 + struct.unpack_from("<I", state, start + 20)[0]
        fields = state[start + 24:end]
        change(fields)
        state[start + 24:end] = fields
        struct.pack_into("<I", state, end, zlib.crc32(state[start:end]))
        self.write(self.state_at, state)
        self.write(STATE_CRC_AT, struct.pack("<I", zlib.crc32(state)))
        section = self.read(12, 24 + FIELDS.size)
        self.write(12 + len(section), struct.pack("<I", zlib.crc32(section)))
