"""The tables of docs/limits.md. A test at a limit's edge takes the figure from there."""

import re
from functools import cache

from support.common import CHECKOUT

BYTES = {"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "TiB": 1 << 40}
SECONDS = {"s": 1, "min": 60, "h": 3600, "days": 86400}
PER_SECOND = {"_MS": 10**3, "_NS": 10**9}
FIGURE = re.compile(rf"(\d+(?:,\d{{3}})*)(?: ({'|'.join(BYTES | SECONDS)})\b)?")


def amount(digits, unit, expression):
    """In the constant's own unit."""
    per_second = PER_SECOND.get(expression[-3:], 1) if unit in SECONDS else 1
    return int(digits.replace(",", "")) * (BYTES | SECONDS).get(unit, 1) * per_second


@cache
def stated():
    """Each figure in the tables, as (the expression of constants that should give it, amount)."""
    found = []
    for line in (CHECKOUT / "docs/limits.md").read_text().splitlines():
        cells = line.split(" | ")
        if len(cells) == 4 and cells[3].startswith("`"):
            figures, constants = FIGURE.findall(cells[1]), re.findall(r"`(.*?)`", cells[3])
            assert len(figures) == len(constants), f"a constant for each figure: {line}"
            found += [(expression, amount(*figure, expression))
                      for figure, equals in zip(figures, constants)
                      for expression in equals.split(" = ")]
    return found


def limit(expression):
    return dict(stated())[expression]
