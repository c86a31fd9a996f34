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

    def mode(self, path):
        """With the set-id bits, which dump.erofs leaves out. It is the third field of an inode."""
        with open(self.file, "rb") as file:
            (inodes_block,) = struct.unpack("<I", os.pread(file.fileno(), 4, 1024 + 40))
            at = 4096 * inodes_block + 32 * int(self.inode(path)["NID"])
            return struct.unpack("<4xH", os.pread(file.fileno(), 6, at))[0] & 0o7777

    def ownership(self, path):
        inode = self.inode(path)
        return int(inode["Uid"]), int(inode["Gid"]), int(inode["Access"], 8)
