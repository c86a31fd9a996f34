#!/usr/bin/python3
"""A tree search over actions that cannot be undone. Two of Gitea's issues are adverts, and their
titles are masked, so each fork deletes one issue and asks its own database for the score."""

import argparse
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import carrel
from carrel.gym import Env
from gitea_site import SPEC, issues_in, volume_named
from tree_svg import Box, draw

MAX_WAIT_STEPS = 20


@dataclass(eq=False)
class Node:
    env: Env
    deleted: list[int]
    score: float = 0
    done: bool = False
    private_bytes: int = 0
    pruned: bool = False
    children: list["Node"] = field(default_factory=list)

    def measure(self) -> "Node":
        self.private_bytes = self.env.session.inspect()["private_bytes"] or 0
        return self


def find(env: Env, role: str, text: str | None = None) -> list[carrel.Node]:
    return env.view.find_all(role, text) if env.view else []


def wait_until(env: Env, has_happened: Callable[[], object], what: str) -> None:
    """A page on a busy host may still be changing when an action returns."""
    for _ in range(MAX_WAIT_STEPS):
        if has_happened():
            return
        env.step("noop(500)")
    raise carrel.Error(f"the page never showed {what}")


def click(env: Env, role: str, text: str | None = None, place: int = 0) -> None:
    wait_until(env, lambda: find(env, role, text), text or f"a {role}")
    observation, *_, info = env.step(f"click('{find(env, role, text)[place].handle}')")
    if info["status"] != "ok":
        raise carrel.Error(f"a click on a {role} gave {observation['outcome']}")


def delete_issue(parent: Node, fork: Env, number: int) -> Node:
    """One move, in the list of issues, which ends with the oldest. Put your own policy here."""
    before = len(find(fork, "checkbox"))
    click(fork, "checkbox", place=-1 - issues_in(fork.session).index(number))
    click(fork, "button", "Delete")
    click(fork, "button", "Confirm")
    wait_until(fork, lambda: len(find(fork, "checkbox")) == before - 1, "the shorter list")
    _, score, done, _, _ = fork.step("noop(0)")
    return Node(fork, [*parent.deleted, number], score, done).measure()


def expand(node: Node, options: argparse.Namespace, cleanup: ExitStack) -> None:
    numbers = issues_in(node.env.session)[:options.branches]
    forks = [cleanup.enter_context(fork) for fork in node.env.fork(len(numbers))]
    with ThreadPoolExecutor(options.jobs) as pool:
        node.children = list(pool.map(delete_issue, [node] * len(forks), forks, numbers))


def search(root: Node, options: argparse.Namespace, cleanup: ExitStack) -> Node:
    """The best node of the last level, whose fork still runs."""
    beam = [root]
    for _ in range(options.depth):
        for node in beam:
            expand(node, options, cleanup)
        tried = sorted((child for node in beam for child in node.children),
                       key=lambda node: -node.score)
        beam = tried[:options.width]
        for node in tried[options.width:]:
            node.pruned = True
            node.env.close()
        if beam[0].done:
            break
    return beam[0]


def box_of(node: Node, best: Node) -> Box:
    on_path = node.deleted == best.deleted[:len(node.deleted)]
    return Box(f"Delete #{node.deleted[-1]}" if node.deleted else "Start", f"{node.score:g}",
               node.private_bytes, "best" if on_path else "pruned" if node.pruned else "kept",
               [box_of(child, best) for child in node.children])


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("template", help="from gitea_site.py")
    parser.add_argument("svg", type=Path)
    parser.add_argument("--volume", help="a new one, to keep the best fork's database on")
    parser.add_argument("--width", type=positive, default=1, help="forks kept at each level")
    parser.add_argument("--depth", type=positive, default=2, help="issues deleted in a row")
    parser.add_argument("--branches", type=positive, default=8, help="issues tried at a node")
    parser.add_argument("--jobs", type=positive, default=os.cpu_count(), help="moves at once")
    options = parser.parse_args()
    spec = SPEC | (volume_named(options.volume) if options.volume else {})
    with ExitStack() as cleanup:
        env = cleanup.enter_context(
            Env(options.template, ["site", "score"], spec, screenshots=False))
        env.reset()
        root = Node(env, []).measure()
        best = search(root, options, cleanup)
        picture = draw(box_of(root, best), "Which issues are adverts?",
                       env.session.inspect()["memory"])
        options.svg.write_text(picture, "utf-8")
        best.env.session.promote(only=True)  # The volume now follows this fork.
    print("deleted", *(f"#{number}" for number in best.deleted), f"for a score of {best.score:g}")


if __name__ == "__main__":
    try:
        main()
    except (carrel.Error, OSError) as error:
        sys.exit(f"gitea_search: {error}")
