"""The two commands. host/cli/commands/rules.c has checked their flags, and passes them as JSON."""

import json
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from support.common import Failure, run_script, say
from support.progress import progress

from . import catalogues
from .check import Checked, check_page, share_named
from .crawl import Crawl
from .learn import Learner
from .page import Marker, Page
from .report import report_of
from .surveyor import Surveyor

ABSENT_PATH = "/carrel-no-such-page"


@dataclass
class Job:
    command: str
    socket: str
    urls: list[str]
    pages: int
    out: str
    catalogues: list[str]
    marker: str | None = None


def escaped(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


@contextmanager
def replacing(path: Path, mode: int) -> Iterator[Callable[[str], object]]:
    """Fails before the crawl if the file cannot be written, and replaces it only at the end."""
    if path.exists() and not path.is_file():
        raise Failure(f"cannot write '{path}': it is not a regular file")
    target = path.resolve()
    try:
        draft = tempfile.NamedTemporaryFile("w", encoding="utf-8", errors="replace",
                                            dir=target.parent, prefix=".rules-")
    except OSError as error:
        raise Failure(f"cannot write '{path}': {error.strerror}") from None
    with draft:
        yield draft.write
        draft.flush()
        os.fchmod(draft.fileno(), mode)
        os.link(draft.name, f"{draft.name}.done")
        os.replace(f"{draft.name}.done", target)


def gather(job: Job, surveyor: Surveyor) -> tuple[list[Page], int]:
    urls = job.urls or [surveyor.current_url()]
    crawl, pages = Crawl(surveyor, urls, job.pages), []
    with progress(f"learning from up to {count(job.pages, 'page')}", job.pages) as bar:
        for page in crawl.pages():
            pages += [page, *crawl.opened_states(page)]
            bar.add()
        for origin in sorted(crawl.frontier.origins):
            if (absent := crawl.load(origin + ABSENT_PATH)[1]) and absent.failed:
                pages.append(absent)
    return pages, len(crawl.visited)


def learn(job: Job, surveyor: Surveyor) -> int:
    catalogue = {phrase for path in job.catalogues for phrase in catalogues.read(Path(path))}
    with replacing(Path(job.out), 0o644) as write:
        pages, visited = gather(job, surveyor)
        learner = Learner(pages, surveyor.marker, catalogue)
        found = learner.vocabulary()
        write(found.text())
    for origin in sorted({page.origin for page in pages} - learner.marked_origins):
        why = ("the marker is on no page of" if job.marker
               else "with no --marker, nothing is known of")
        say(f"{why} {escaped(origin)}, so its phrases are only candidates. To approve one, "
            'move its line to "phrases".')
    print(f"{job.out}: {count(len(found.phrases), 'phrase')}, {count(len(found.untrusted), 'rule')}"
          f" and {count(len(found.images), 'image')} from {count(visited, 'page')}"
          + (f"; {count(len(found.anywhere), 'phrase')} from catalogues" if catalogue else "")
          + (f"; {count(len(found.candidates), 'candidate')}" if found.candidates else ""))
    print("hosts for egress:", *map(escaped, sorted(found.hosts)))
    return 0


def check_all(job: Job, surveyor: Surveyor) -> list[Checked]:
    crawl, pages = Crawl(surveyor, job.urls, job.pages), []

    def check_shown(page: Page) -> Checked:
        view = surveyor.view()
        if view[0]["status"] != "ok":
            raise Failure(f"cannot check {escaped(page.url)}: its view gave "
                          f"'{view[0]['status']}'")
        return check_page(page, view, surveyor.marker)

    with progress(f"checking up to {count(job.pages, 'page')}", job.pages) as bar:
        for page in crawl.pages():
            checked = check_shown(page)
            checked.masked_picture = surveyor.picture(masked=True)
            checked.picture = surveyor.picture(masked=False)
            for opened in map(check_shown, crawl.opened_states(page)):
                checked.leaks += opened.leaks
                checked.nameless += opened.nameless
                checked.named += opened.named
            pages.append(checked)
            bar.add()
    return pages


def check(job: Job, surveyor: Surveyor) -> int:
    # The report has the pages unmasked.
    with replacing(Path(job.out), 0o600) as write:
        pages = check_all(job, surveyor)
        leaks = sum(len(set(page.leaks)) for page in pages)
        named, controls = share_named(pages)
        summary = (f"{count(len(pages), 'page')}, {count(leaks, 'leak')}; "
                   f"{named} of {count(controls, 'distinct control')} named")
        write(report_of(pages, summary))
    told = set()
    for page in pages:
        for found in dict.fromkeys(page.leaks):
            print(escaped(f"leak: {page.url}: {found.place}: {found.text[:200]}"))
        for found in page.nameless:
            if found not in told:
                told.add(found)
                print(escaped(f"nameless: {page.url}: {found.place}: {found.text}"))
    print(f"{summary}; the report is {job.out}")
    if not leaks and not any(page.has_marker for page in pages):
        raise Failure("the marker is on none of these pages, so no leak could have been found")
    return 1 if leaks else 0


def main() -> int:
    job = Job(**json.loads(sys.argv[1]))
    sys.argv[0] = "carrel"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Surveyor(job.socket, Marker(job.marker)) as surveyor:
        return {"learn": learn, "check": check}[job.command](job, surveyor)


if __name__ == "__main__":
    run_script(main)
