"""What an image holds, according to erofs-utils."""

import os
import re
import struct
import subprocess
import tempfile
from pathlib import Path


class Image:
    def __init__(self, carrel, name, tenant="default"):
        self.file = carrel.home / "tenants" / tenant / "images" / f"{name}.erofs"
        self.root = Path(tempfile.mkdtemp(dir=carrel.folder)) / "root"
        subprocess.run(["fsck.erofs", f"--extract={self.root}", "--no-preserve", self.file],
                       check=True)

    def names(self, folder=""):
        """Every path below the folder."""
        top = self.root / folder
        return {os.path.relpath(f"{parent}/{name}", top)
                for parent, folders, files in os.walk(top) for name in folders + files}

    def text(self, path):
        return (self.root / path).read_text()

    def inode(self, path):
        shown = subprocess.run(["dump.erofs", f"--path=/{path}", self.file], check=True,
                               capture_output=True, text=True, env=os.environ | {"TZ": "UTC"})
        return dict(re.findall(r"(NID|Links|Uid|Gid|Access|Timestamp): (\d[-\d]*)", shown.stdout))

    def _read(self, block_field, offset, length):
        """From the area that starts at the block which that field of the superblock names."""
        with open(self.file, "rb") as file:
            (block,) = struct.unpack("<I", os.pread(file.fileno(), 4, 1024 + block_field))
            return os.pread(file.fileno(), length, 4096 * block + offset)

    def _raw_inode(self, path):
        return self._read(40, 32 * int(self.inode(path)["NID"]), 8192)

    def mode(self, path):
        """With the set-id bits, which dump.erofs leaves out. It is the third field of an inode."""
        return struct.unpack_from("<4xH", self._raw_inode(path))[0] & 0o7777

    def attributes(self, path):
        """The extended ones, which erofs-utils 1.5 cannot show. They follow the inode, as the
        numbers of those that files share, and then its own."""
        def take(data):
            length, prefix, size = struct.unpack_from("<BBH", data)
            name = {1: "user.", 4: "trusted.", 6: "security."}[prefix] + data[4:4 + length].decode()
            found[name] = data[4 + length:4 + length + size]
            return data[-(-(4 + length + size) // 4) * 4:]

        inode, found = self._raw_inode(path), {}
        form, words = struct.unpack_from("<HH", inode)
        if not words:
            return found
        area = inode[64 if form & 1 else 32:][:8 + 4 * words]
        for number in struct.unpack_from(f"<{area[4]}I", area, 12):
            take(self._read(44, 4 * number, 4096))
        own = area[12 + 4 * area[4]:]
        while own:
            own = take(own)
        return found

    def ownership(self, path):
        inode = self.inode(path)
        return int(inode["Uid"]), int(inode["Gid"]), int(inode["Access"], 8)
