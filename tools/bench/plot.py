"""The ratios as an SVG: a bar for each from parity, on a log scale, and a mark at its target.
Where there are two clocks, the wall clock has a thin bar under the other's."""

import math
from collections.abc import Iterator

from .results import RATIOS, Report, Target
from .tables import number

WIDTH, ROW = 900, 28
TOP, BOTTOM, LEFT, RIGHT = 84, 52, 220, 180
MET, MISSED, SECOND, INK, GRID = "#2a78b8", "#d9730d", "#8c959f", "#24292f", "#d8dee4"


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" dy="0.35em" {style}>{words}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    """Centred on y."""
    return (f'<rect x="{x:.1f}" y="{y - height / 2:.1f}" width="{width:.1f}" height="{height}" '
            f'fill="{colour}"/>')


class Axis:
    """Spans whole powers of ten."""

    def __init__(self, values: list[float]):
        self.low = math.floor(math.log10(min(*values, 0.1)))
        self.high = math.ceil(math.log10(max(*values, 10)))

    def x(self, value: float) -> float:
        share = (math.log10(value) - self.low) / (self.high - self.low)
        return LEFT + share * (WIDTH - LEFT - RIGHT)

    def draw(self, height: int) -> Iterator[str]:
        for power in range(self.low, self.high + 1):
            x = self.x(10 ** power)
            yield box(x - 0.5, TOP + height / 2, 1, height, GRID if power else INK)
            yield text(x, TOP + height + 12, f"{10 ** power:g}", 'text-anchor="middle"')
        yield text((LEFT + WIDTH - RIGHT) / 2, TOP + height + 34,
                   "ratio of median times (log scale; left is faster)", 'text-anchor="middle"')


def heading(report: Report) -> Iterator[str]:
    where = "lab figures" if report.any("emulated") else "on hardware"
    if report.clocks["instructions"].measurements:
        where += ", by instructions"
    yield text(16, 24, f"Carrel against its peers and itself: {where}",
               'font-size="16" font-weight="bold"')
    legend = [(LEFT, 14, 14, MET, "target met"), (LEFT + 120, 14, 14, MISSED, "target missed"),
              (LEFT + 262, 3, 20, INK, "target"), (LEFT + 340, 14, 5, SECOND, "wall clock")]
    for x, width, height, colour, words in legend[:2 + len(report.used())]:
        yield box(x, 58, width, height, colour) + text(x + width + 6, 58, words)


def bar(axis: Axis, y: float, value: float, height: int, colour: str) -> str:
    start, end = sorted((axis.x(1), axis.x(value)))
    return box(start, y, max(end - start, 1), height, colour)


def row(axis: Axis, y: float, target: Target, values: list[float]) -> Iterator[str]:
    most = target.most or 1
    met = values[0] <= most
    yield text(LEFT - 12, y, target.name, 'text-anchor="end"')
    yield bar(axis, y - 3 * (len(values) - 1), values[0], 12, MET if met else MISSED)
    for value in values[1:]:
        yield bar(axis, y + 7, value, 5, SECOND)
        yield text(WIDTH - 12, y, number(value), f'text-anchor="end" fill="{SECOND}"')
    yield box(axis.x(most) - 1.5, y, 3, 22, INK)
    yield text(WIDTH - RIGHT + 56, y, number(values[0]), 'text-anchor="end" font-weight="bold"')
    yield text(WIDTH - RIGHT + 62, y, f"{'≤' if met else '&gt;'} {most:g}")


def render(report: Report) -> str:
    measured = [(target, values) for target in RATIOS
                if (values := list(report.values(target).values()))]
    axis = Axis([1, *(value for target, values in measured
                      for value in (*values, target.most or 1))])
    height = TOP + ROW * len(measured) + BOTTOM
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
             f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" '
             f'fill="{INK}">',
             box(0, height / 2, WIDTH, height, "white"), *heading(report),
             *axis.draw(ROW * len(measured))]
    for place, (target, values) in enumerate(measured):
        parts += row(axis, TOP + ROW * (place + 0.5), target, values)
    return "\n".join([*parts, "</svg>\n"])
