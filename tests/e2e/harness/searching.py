"""Places where a secret must not be."""

import mmap
from contextlib import suppress
from pathlib import Path


def holds(path, texts):
    """Chromium keeps text as UTF-16 too."""
    if path.stat().st_size == 0:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        return any(data.find(text.encode(coding)) >= 0
                   for text in texts for coding in ("utf-8", "utf-16-le"))


def command_lines():
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            yield path.read_bytes().decode(errors="replace")
