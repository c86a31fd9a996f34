"""The results as Markdown, aligned so that a terminal can show it too."""

from collections.abc import Iterator

from .results import MEMORY, OTHERS, RATIOS, Report, Results, Target

COUNTS = ["system_calls", "vm_exits", "guest_page_faults", "host_page_faults"]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}" if value >= 0.1 else f"{value:.3f}"


def table(heading: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(heading, *rows)]
    lines = [heading, ["-" * width for width in widths], *rows] if rows else []
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def target_table(report: Report, heading: str, targets: list[Target]) -> str:
    rows = []
    for target in targets:
        if not (values := report.values(target)):
            continue
        verdict = ["", ""] if target.most is None else [
            f"≤ {target.most:g}", "yes" if next(iter(values.values())) <= target.most else "**no**"]
        rows.append([f"`{target.name}`", target.what,
                     *(number(values[each.clock]) if each.clock in values else ""
                       for each in report.used()), *verdict])
    return table([heading, "what", *(each.clock for each in report.used()), "target", "met"], rows)


def time_table(report: Report) -> str:
    columns = [results.summaries("ms") for results in report.used()]
    return table(["ms: p50 / p99 (runs)", *(results.clock for results in report.used())],
                 [[f"`{figure}`", *(f"{number(each.p50)} / {number(each.p99)} ({each.runs})"
                                    if (each := column.get(figure)) else "" for column in columns)]
                  for figure in dict.fromkeys(name for each in columns[::-1] for name in each)])


def count_table(results: Results) -> str:
    columns = [results.summaries(unit) for unit in COUNTS]
    return table(["to first reply", "system calls", "VM exits", "guest page faults",
                  "host page faults"],
                 [[f"`{figure}`", *(f"{column[figure].p50:,.0f}" for column in columns)]
                  for figure in columns[0]])


def paragraphs(report: Report) -> Iterator[str]:
    for hardware in sorted({each for results in report.used() for each in results.hardware()}):
        yield f"Measured on {hardware}."
    if report.any("emulated"):
        yield "These are lab figures. Emulation distorts time, so compare only within a ratio."
    if report.clocks["instructions"].measurements:
        yield ("By instructions, a millisecond is a million of them, or a real one in which the "
               "host is idle. Where both clocks are given, the target is for that one.")
    if report.any("quick"):
        yield "This was a quick run, with small loads. Its figures mean nothing."
    yield target_table(report, "ratio", RATIOS)
    yield target_table(report, "figure", MEMORY + OTHERS)
    yield time_table(report)
    yield count_table(report.clocks["wall"])
    for kind in ("unavailable", "failed"):
        for name, reason in report.reasons(kind).items():
            yield f"No figures for `{name}` ({kind}): {reason}"


def render(report: Report) -> str:
    return "\n\n".join(filter(None, paragraphs(report))) + "\n"
