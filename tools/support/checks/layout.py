"""Checks the shape of the tree: what stands where, and which folder may include which."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

PROGRAMS = ["vmm", "host/net", "host/gateway", "host/qmodel", "host/store", "host/watch",
            "host/websocket", "guest/init", "guest/page"]
# The only way into another program's folder. Each includes nothing but base/.
MESSAGES = [f"{program}/messages.h" for program in PROGRAMS]

SUPERVISOR_NEEDS = ["host/spec", "host/state", "host/audit", "host/broker", "snapshot", *MESSAGES]
CORE = ["host/supervisor", "host/supervisor/children", *SUPERVISOR_NEEDS]
MODULES = [f"host/supervisor/{module}"
           for module in ("ask", "page", "network", "cdp", "person", "login")]

# What each unit may include, beside itself and base/. A file is in the deepest unit that holds it.
MAY_INCLUDE: dict[str, list[str]] = {
    "base": [],
    "snapshot": [],
    "devices": ["snapshot"],
    "vmm": ["devices", "snapshot"],
    "vmm/x86": ["vmm", "devices", "snapshot"],
    "vmm/arm64": ["vmm", "devices", "snapshot"],
    "host/http": [],
    "host/audit": [],
    "host/broker": MESSAGES,
    "host/spec": MESSAGES,
    "host/state": ["host/spec", "host/audit", "snapshot", *MESSAGES],
    "host/net": ["host/spec", *MESSAGES],
    "host/gateway": ["host/spec", "host/http"],
    "host/qmodel": ["host/spec", "host/broker"],
    "host/store": ["host/spec"],
    "host/websocket": ["host/http"],
    "host/cdp": ["host/websocket", "host/http", *MESSAGES],
    "host/watch": ["host/websocket", "host/http"],
    "host/supervisor/children": SUPERVISOR_NEEDS,
    "host/supervisor": CORE,
    "host/supervisor/module_list.c": CORE + MODULES,
    **{module: CORE + MODULES for module in MODULES},
    "host/cli": CORE + MODULES,
    "guest/init": [],
    "guest/page/transport": ["guest/page/messages.h"],
    "guest/page/model": ["guest/page/transport", "guest/page/messages.h"],
    "guest/page/verbs": ["guest/page/transport", "guest/page/model", "guest/page/messages.h"],
    "guest/page": ["guest/page/transport", "guest/page/model", "guest/page/verbs"],
}
UNRESTRICTED = ["tools", "tests"]
UNITS = sorted([*MAY_INCLUDE, *UNRESTRICTED], key=len, reverse=True)
TOP = {unit.split("/")[0] for unit in UNITS} | {
    "guest-kernel-config", "docs", "meson.build", "meson_options.txt", "README.md", "COPYING"}

WITHOUT_CIRCLES = "guest/page"
MOST_C_FILES = 25
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def unit_of(path: Path) -> str | None:
    return next((unit for unit in UNITS if path.is_relative_to(unit)), None)


def includes(root: Path, source: Path) -> Iterator[tuple[int, Path]]:
    """The project's headers that it includes, each with its line."""
    for number, line in enumerate((root / source).read_text().splitlines(), start=1):
        if found := INCLUDE.match(line):
            beside = source.parent / found[1]
            header = Path(os.path.normpath(beside if (root / beside).exists() else found[1]))
            if header.parts[0] in TOP:
                yield number, header


def may_include(source: Path, header: Path) -> bool:
    own, other = unit_of(source), unit_of(header)
    if own in UNRESTRICTED or other == "base":
        return True
    if own is None or str(source) in MESSAGES:
        return False
    return other == own or other in MAY_INCLUDE[own] or str(header) in MAY_INCLUDE[own]


def include_problems(root: Path, source: Path) -> Iterator[str]:
    own = unit_of(source)
    if own is None:
        yield f"{source}: C code belongs in a folder that {Path(__file__).name} lists"
        return
    for number, header in includes(root, source):
        if not may_include(source, header):
            who = source.name if str(source) in MESSAGES else f"{own}/"
            yield f"{source}:{number}: {who} may not include from {header.parent}/"


def circle_problems(root: Path, sources: Iterable[Path]) -> Iterator[str]:
    """A .c file and its header count as one."""
    needs: dict[Path, set[Path]] = defaultdict(set)
    for source in sources:
        own = source.with_suffix("")
        needs[own] |= {header.with_suffix("") for _, header in includes(root, source)} - {own}
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as circle:
        yield f"these include each other in a circle: {', '.join(map(str, circle.args[1][1:]))}"


def crowding_problems(sources: Iterable[Path]) -> Iterator[str]:
    counts = Counter(source.parent for source in sources
                     if source.suffix == ".c" and unit_of(source) not in UNRESTRICTED)
    for folder, count in counts.items():
        if count > MOST_C_FILES:
            yield f"{folder}/ has {count} C files, and may have {MOST_C_FILES}"


def problems(root: Path, files: Iterable[Path]) -> Iterator[str]:
    sources = []
    for file in files:
        if file.parts[0] not in TOP and not file.parts[0].startswith("."):
            yield f"{file}: {file.parts[0]} may not stand at the top of the tree"
        elif file.suffix in (".c", ".h"):
            sources.append(file)
            yield from include_problems(root, file)
    yield from circle_problems(root, (s for s in sources if s.is_relative_to(WITHOUT_CIRCLES)))
    yield from crowding_problems(sources)
