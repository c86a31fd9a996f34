"""Extended attributes: which ones an image keeps, and how they reach mkfs.erofs.

Run as a program under fakeroot, it sets those in the file that it is given and becomes the command
that follows. fakeroot only pretends, so no file of the host's gets a capability."""

import json
import os
import re
import sys

# fakeroot carries a name with its value, and a file's list of names, in one small message.
MAX_ATTRIBUTE = 1000
MAX_ALL_ATTRIBUTES = 256 << 20
# The guest's root is an overlay, which would obey its own. A label is of the host that built it.
KEPT = re.compile(r"(?!(user|trusted)\.overlay\.|security\.selinux\Z)"
                  r"((user|trusted|security)\.[^\0]+|system\.posix_acl_(access|default))")
MAX_ATTRIBUTE_NAME = 255


def select(offered: dict[str, bytes]) -> tuple[dict[str, bytes], int]:
    """Those to keep, and how many more would be but for their size."""
    wanted = sorted((name for name in offered if KEPT.fullmatch(name)),
                    key=lambda name: (name != "security.capability", name))
    kept, room = {}, MAX_ATTRIBUTE
    for name in wanted:
        length = len(os.fsencode(name))
        if length <= min(MAX_ATTRIBUTE_NAME, room - 1, MAX_ATTRIBUTE - len(offered[name])):
            kept[name] = offered[name]
            room -= length + 1
    return kept, len(wanted) - len(kept)


def line_for(path: str, attributes: dict[str, bytes]) -> str:
    return json.dumps([path, {name: value.hex() for name, value in attributes.items()}]) + "\n"


def main(listing: str, command: list[str]) -> None:
    if "FAKEROOTKEY" not in os.environ:
        sys.exit("E: extended attributes are set only under fakeroot")
    with open(listing) as lines:
        for path, attributes in map(json.loads, lines):
            for name, value in attributes.items():
                try:
                    os.setxattr(path, name, bytes.fromhex(value), follow_symlinks=False)
                except OSError as error:
                    sys.exit(f"E: cannot keep the attribute {name!r} of {path!r}: {error.strerror}")
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
