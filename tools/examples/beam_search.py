#!/usr/bin/python3
"""A beam search for the lowest price on a site. Each link is tried in a read-only fork of the
running browser, and only the best forks go on. The tree is written as an SVG."""

import argparse
import asyncio
import sys
from dataclasses import dataclass, field
from pathlib import Path

import carrel
from carrel.aio import Session
from tree_svg import Box, draw


@dataclass
class Step:
    session: Session
    name: str
    price: float | None = None
    trouble: str = ""  # Why there is no price.
    private_bytes: int = 0
    links: list[carrel.Node] = field(default_factory=list)
    children: list["Step"] = field(default_factory=list)
    pruned: bool = False

    def path_to(self, goal: "Step") -> list["Step"]:
        if self is goal:
            return [self]
        return next(([self, *rest] for child in self.children if (rest := child.path_to(goal))), [])


def price_of(step: Step) -> float:
    assert step.price is not None
    return step.price


async def look(step: Step, options: argparse.Namespace) -> None:
    step.links = (await step.session.page.view()).find_all("link")[:options.branches]
    step.private_bytes = (await step.session.inspect())["private_bytes"] or 0


async def follow(fork: Session, link: carrel.Node, options: argparse.Namespace) -> Step:
    step = Step(fork, link.text or f"[{link.handle}]")
    try:
        await fork.page.click(link)  # A handle is good in every fork.
        await look(step, options)
        step.price = (await fork.ask("What is the price?", float, min=0, max=100_000,
                                     selector=options.selector)).value
    except (carrel.PageError, carrel.NoAnswer) as error:
        step.trouble = error.status
    return step


async def expand(step: Step, options: argparse.Namespace) -> None:
    forks = await step.session.fork(len(step.links), read_only=True)
    step.children = await asyncio.gather(*(follow(fork, link, options)
                                           for fork, link in zip(forks, step.links)))


async def search(root: Step, options: argparse.Namespace) -> Step | None:
    """The cheapest page where the search ended, still open in its fork."""
    beam = [root]
    for _ in range(options.depth):
        growing = [step for step in beam if step.links]
        await asyncio.gather(*(expand(step, options) for step in growing))
        tried = [inner for step in beam for inner in step.children or [step]]
        beam = sorted((step for step in tried if step.price is not None), key=price_of)
        del beam[options.width:]
        for step in tried:
            if step is not root and not any(step is kept for kept in beam):
                step.pruned = True
                await step.session.stop()
    return beam[0] if beam else None


def box_of(step: Step, best: list[Step]) -> Box:
    fate = "best" if any(step is one for one in best) else "pruned" if step.pruned else "kept"
    score = step.trouble if step.price is None else f"{step.price:.2f}"
    return Box(step.name, score, step.private_bytes, fate,
               [box_of(child, best) for child in step.children])


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec")
    parser.add_argument("url")
    parser.add_argument("svg", type=Path)
    parser.add_argument("--selector", default=".price", help="of a page's price")
    parser.add_argument("--width", type=int, default=2, help="forks kept at each level")
    parser.add_argument("--depth", type=int, default=3, help="links followed in a row")
    parser.add_argument("--branches", type=int, default=4, help="links tried on a page")
    parser.add_argument("--title", default="Beam search for the lowest price")
    options = parser.parse_args()
    async with carrel.aio.run(options.spec) as session:
        root = Step(session, "Start")
        await session.page.open(options.url)
        await look(root, options)
        best = await search(root, options)
        path = root.path_to(best) if best else []
        guest_bytes = (await session.inspect())["memory"]
        options.svg.write_text(draw(box_of(root, path), options.title, guest_bytes), "utf-8")
        if not best:
            raise carrel.Error(f"no link led to a price at '{options.selector}'")
        await best.session.promote()  # From here it could place the order.
    print(" > ".join(repr(step.name) for step in path[1:]), f"{best.price:.2f}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except (carrel.Error, OSError) as error:
        sys.exit(f"beam_search: {error}")
