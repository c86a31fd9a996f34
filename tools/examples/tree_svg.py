"""Draws a search tree from left to right, with each fork's score and memory."""

from collections.abc import Iterator
from html import escape
from typing import NamedTuple

WIDTH, HEIGHT, COLUMN, ROW = 176, 46, 216, 54
MARGIN, TOP, LEAST_WIDTH = 20, 92, 720
BAR = 92
LONGEST_NAME = 14
MIB = 1 << 20
STYLE = """
text { font: 13px sans-serif; fill: #1f2328 }
.small { font-size: 11px; fill: #57606a }
.title { font-size: 16px; font-weight: bold }
.score { font-weight: bold; text-anchor: end }
.size { text-anchor: end }
.box { fill: #fff; stroke: #57606a }
.bar { fill: #8c959f }
path { fill: none; stroke: #57606a }
.best > .box { fill: #ddf4ff; stroke: #0969da; stroke-width: 2 }
.best > .bar { fill: #0969da }
.best > path { stroke: #0969da; stroke-width: 2 }
.pruned > .box { fill: #f6f8fa }
.pruned > .box, .pruned > path { stroke: #8c959f; stroke-dasharray: 4 3 }
.pruned > text { fill: #57606a }
"""
FATES = {"best": "the best path", "kept": "kept in the beam", "pruned": "stopped"}


class Box(NamedTuple):
    name: str
    score: str
    private_bytes: int
    fate: str
    children: list["Box"]


def walk(box: Box) -> Iterator[Box]:
    yield box
    for child in box.children:
        yield from walk(child)


def rows_of(box: Box) -> int:
    return sum(map(rows_of, box.children)) or 1


def columns_of(box: Box) -> int:
    return 1 + max(map(columns_of, box.children), default=0)


def text(x: float, y: float, words: str, kind: str = "") -> str:
    printable = "".join(c if c.isprintable() else " " for c in words)
    return f'<text x="{x:g}" y="{y:g}" class="{kind}">{escape(printable)}</text>'


def shapes(box: Box, column: int, row: int, parent_y: float, most: int) -> Iterator[str]:
    x, y = MARGIN + column * COLUMN, TOP + (row + (rows_of(box) - 1) / 2) * ROW
    name = box.name if len(box.name) <= LONGEST_NAME else box.name[:LONGEST_NAME - 1] + "…"
    yield f'<g class="fork {box.fate}">'
    if column:
        start, bend = x - COLUMN + WIDTH, x - (COLUMN - WIDTH) / 2
        y0, y1 = parent_y + HEIGHT / 2, y + HEIGHT / 2
        yield f'<path d="M{start} {y0:g}C{bend:g} {y0:g} {bend:g} {y1:g} {x} {y1:g}"/>'
    yield f'<rect class="box" x="{x}" y="{y:g}" width="{WIDTH}" height="{HEIGHT}" rx="5"/>'
    yield text(x + 10, y + 19, name, "name") + text(x + WIDTH - 10, y + 19, box.score, "score")
    yield (f'<rect class="bar" x="{x + 10}" y="{y + 30:g}" height="6" '
           f'width="{BAR * box.private_bytes / most:.1f}"/>')
    yield text(x + WIDTH - 10, y + 37, f"{box.private_bytes / MIB:.1f} MiB", "small size") + "</g>"
    for child in box.children:
        yield from shapes(child, column + 1, row, y, most)
        row += rows_of(child)


def legend() -> Iterator[str]:
    for place, (fate, meaning) in enumerate(FATES.items()):
        x = MARGIN + place * 140
        yield (f'<g class="{fate}"><rect class="box" x="{x}" y="62" width="22" height="14" rx="3"/>'
               f'{text(x + 28, 73, meaning, "small")}</g>')


def draw(root: Box, title: str, guest_bytes: int) -> str:
    sizes = [box.private_bytes for box in walk(root)]
    width = max(2 * MARGIN + (columns_of(root) - 1) * COLUMN + WIDTH, LEAST_WIDTH)
    height = TOP + rows_of(root) * ROW + MARGIN - (ROW - HEIGHT)
    note = (f"{len(sizes) - 1} forks of a {guest_bytes // MIB:,} MiB guest. Each shows its score, "
            "and the memory that was private to it once its page had loaded.")
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}">',
        f'<style>{STYLE}</style><rect width="100%" height="100%" fill="#fff"/>',
        text(MARGIN, 30, title, "title"), text(MARGIN, 49, note, "small"), *legend(),
        *shapes(root, 0, 0, 0, max(sizes) or 1), "</svg>\n"])
