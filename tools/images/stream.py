"""The bytes of a tar file, decompressed, hashed and within limits."""

import bz2
import gzip
import hashlib
import lzma
import tarfile
import zlib
from collections.abc import Callable
from typing import Any, BinaryIO

from support.common import Failure

from .tree import MAX_BYTES

CHUNK = 1 << 20
# What may follow the end of an archive, which some tools pad to a tape's block.
MAX_PADDING = 16 << 20
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class Source:
    """A file or a pipe whose start can be looked at, and which says how much has been read."""

    def __init__(self, file: BinaryIO, on_read: Callable[[int], None]) -> None:
        self.file, self.on_read = file, on_read
        self.start = file.read(tarfile.BLOCKSIZE)

    def read(self, size: int) -> bytes:
        data, self.start = self.start[:size], self.start[size:]
        data += self.file.read(size - len(data))
        self.on_read(len(data))
        return data


def zstd_reader(source: Source) -> tuple[Any, type[Exception]]:
    try:
        import zstandard
    except ImportError:
        raise Failure("it is compressed with zstd; install python3-zstandard") from None
    stream: Any = source
    reader = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
    return reader, zstandard.ZstdError


def decompressor(source: Source) -> tuple[Any, type[Exception]]:
    """A reader, and its own kind of error. Tools mislabel layers, so the first bytes decide."""
    start = source.start
    stream: Any = source
    if start[257:262] == b"ustar":
        return source, EOFError
    if start.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=stream, mode="rb"), zlib.error
    if start.startswith(ZSTD_MAGIC) or start[1:4] == b"\x2a\x4d\x18":  # or a skippable frame
        return zstd_reader(source)
    if start.startswith(b"\xfd7zXZ\0"):
        return lzma.LZMAFile(stream), lzma.LZMAError
    return (bz2.BZ2File(stream) if start.startswith(b"BZh") else source), EOFError


class Stream:
    """What tarfile reads from. It goes forward only, and as far as `allowance` says, so that no
    header can make tarfile loop or fill the memory."""

    def __init__(self, source: Source, algorithm: str | None, unpacked_before: int) -> None:
        self.reader, self.damage = decompressor(source)
        self.hash = hashlib.new(algorithm) if algorithm else None
        self.room = MAX_BYTES - unpacked_before
        self.length = 0  # that was really there
        self.position = 0
        self.allowance = 0

    def _fill(self, size: int) -> bytes:
        data = b""
        try:
            while len(data) < size and (more := self.reader.read(size - len(data))):
                data += more
        except EOFError:
            raise Failure("it is cut off") from None
        except (self.damage, OSError) as error:
            raise Failure(f"it is damaged: {error}") from None
        self.length += len(data)
        self.require(0)
        if self.hash:
            self.hash.update(data)
        return data

    def require(self, size: int) -> None:
        if self.length + size > self.room:
            raise Failure(f"it unpacks to more than {MAX_BYTES >> 30} GiB")

    def read(self, size: int) -> bytes:
        self.allowance -= size
        if size < 0 or self.allowance < 0:
            raise Failure("a header is too large, or malformed")
        data = self._fill(size)
        # Some tools leave the last file's last block short, and container engines accept that.
        data += bytes(min(size - len(data), -(self.position + len(data)) % tarfile.BLOCKSIZE))
        self.position += len(data)
        return data

    def seek(self, position: int) -> None:
        while self.position != position:
            if not self.read(min(position - self.position, CHUNK)):
                raise Failure("it is cut off")

    def tell(self) -> int:
        return self.position

    def finish(self) -> str:
        """Reads to the end, where a compressor has its checksum, and returns the digest."""
        end = self.length + MAX_PADDING
        while self._fill(CHUNK):
            if self.length > end:
                raise Failure(f"more than {MAX_PADDING >> 20} MiB follow the end of the archive")
        return f"{self.hash.name}:{self.hash.hexdigest()}" if self.hash else ""
