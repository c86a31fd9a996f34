"""The targets in tests/fuzz: fuzzing them with libFuzzer, and replaying the corpus that is kept."""

import argparse
import io
import os
import re
import shutil
import signal
import subprocess
import tarfile
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..common import CHECKOUT, Failure, Word, last_lines, run, say
from . import builds
from .tally import Tally

SOURCES = CHECKOUT / "tests/fuzz"
KEPT = SOURCES / "corpus.tar.xz"
KEPT_BYTES = 64 * 1024  # for each target, before compression
FOUND = builds.LIBFUZZER.folder / "corpus"
LONGEST_INPUT = 8192
REPLAY_SECONDS = 300
POLL_SECONDS = 0.5
SAYING = threading.Lock()  # targets end together, and their lines must not mix


def targets(wanted: list[str]) -> list[str]:
    known = sorted(source.stem for source in (SOURCES / "targets").glob("*.c"))
    if unknown := [name for name in wanted if name not in known]:
        raise Failure(f"there is no fuzz target '{unknown[0]}'; there are {', '.join(known)}")
    return wanted or known


def subjects(target: str) -> list[Path]:
    """The files that a target is for, which its opening comment lists after "Covers:"."""
    listed = re.search(r"Covers:(.*?)\*/", (SOURCES / f"targets/{target}.c").read_text(), re.DOTALL)
    patterns = [word for word in listed[1].split() if word != "*"] if listed else []
    files = [file for pattern in patterns for file in
             (sorted((CHECKOUT / pattern).glob("*.c")) if pattern.endswith("/")
              else [CHECKOUT / pattern])]
    if not files:
        raise Failure(f"the fuzz target '{target}' does not say what it covers")
    return files


def program(build: builds.Build, target: str) -> Path:
    return build.folder / "tests/fuzz" / target


def libfuzzer(target: str) -> list[Word]:
    return [*builds.fixed_addresses(), program(builds.LIBFUZZER, target)]


def build_targets(build: builds.Build, names: list[str]) -> None:
    build.make("building the fuzz targets", *(f"tests/fuzz/{name}" for name in names))


def environment(scratch: str) -> dict[str, str]:
    """One input frees far less than this quarantine holds, and a larger one costs page faults."""
    options = builds.SANITIZER_OPTIONS["ASAN_OPTIONS"] + ":quarantine_size_mb=16"
    return os.environ | builds.SANITIZER_OPTIONS | {"ASAN_OPTIONS": options, "TMPDIR": scratch}


def unpack_corpus(folder: Path) -> None:
    """Fills folder/TARGET with the seeds and the kept inputs."""
    run("/usr/bin/python3", SOURCES / "seeds.py", folder)
    if KEPT.exists():
        run("tar", "--extract", "--no-same-owner", "--file", KEPT, "--directory", folder)


def dictionary(target: str) -> str:
    """The short strings of the code under test, and the words of its lists."""
    code = "".join(re.sub(r"(?m)^#include.*", "", file.read_text()) for file in subjects(target))
    strings = re.findall(r'"((?:[^"\\\n]|\\.)*)"', code)
    plain = [text for text in strings if text.isascii() and "\\" not in text and "%s" not in text]
    words = {word for text in plain for word in [text, *text.split()] if 2 <= len(word) <= 40}
    return "".join(f'"{word}"\n' for word in sorted(words))


def processor_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def give_processor_time(child: "subprocess.Popen[bytes]", seconds: int) -> float:
    """Returns how much it took. libFuzzer's own limit is by the clock, so on a busy machine it
    would search less."""
    used = 0.0
    while child.poll() is None:
        if (used := processor_seconds(child.pid)) >= seconds:
            child.send_signal(signal.SIGUSR1)  # It stops after the input that it is running.
        time.sleep(POLL_SECONDS)
    return used


def fuzz_target(target: str, seconds: int) -> Tally:
    """What it finds stays in FOUND, and the next run starts from there."""
    work = builds.LIBFUZZER.folder / "runs"
    work.mkdir(exist_ok=True)
    words, log = work / f"{target}.dict", work / f"{target}.log"
    words.write_text(dictionary(target))
    command: list[Word] = [
        *libfuzzer(target), "-timeout=120", f"-max_len={LONGEST_INPUT}", "-print_final_stats=1",
        "-report_slow_units=120", f"-artifact_prefix={work}/{target}-",
        *([f"-dict={words}"] if words.read_text() else []), FOUND / target]
    with open(log, "w") as file, tempfile.TemporaryDirectory() as scratch:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file,
                                 env=environment(scratch))
        used = give_processor_time(child, seconds)
    output = log.read_text(errors="replace")
    runs = re.findall(r"number_of_executed_units: (\d+)", output) or ["0"]
    edges = re.findall(r" cov: (\d+)", output) or ["0"]
    with SAYING:
        say(f"{target}: {runs[-1]} inputs, {edges[-1]} edges, {used:.0f} s of CPU")
    tally = Tally(int(child.returncode == 0))
    if child.returncode != 0:
        tally.fail(f"fuzz target {target}", f"{last_lines(output, 80)}\nThe whole log is {log}")
    return tally


def minimised(target: str) -> list[Path]:
    """The inputs that each reach an edge that no shorter one does, as far as KEPT_BYTES goes."""
    folder = builds.LIBFUZZER.folder / "minimised" / target
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    run(*libfuzzer(target), "-merge=1", "-use_counters=0", folder, FOUND / target)
    inputs = sorted(folder.iterdir(), key=lambda file: (file.stat().st_size, file.name))
    while sum(file.stat().st_size for file in inputs) > KEPT_BYTES:
        inputs.pop()
    return inputs


def keep_corpus() -> None:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:xz") as out:
        for target in targets([]):
            for number, file in enumerate(minimised(target)):
                entry = tarfile.TarInfo(f"{target}/kept-{number}")
                entry.size = file.stat().st_size
                out.addfile(entry, io.BytesIO(file.read_bytes()))
    KEPT.write_bytes(archive.getvalue())


def run_stage(arguments: list[str]) -> Tally:
    parser = argparse.ArgumentParser(prog="tools/test fuzz")
    parser.add_argument("--minutes", type=float, default=10,
                        help="of processor time for each target (default 10)")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="targets at a time")
    parser.add_argument("--keep", action="store_true", help=f"then rewrite {KEPT.name}")
    parser.add_argument("target", nargs="*")
    options = parser.parse_intermixed_args(arguments)
    if not 0 < options.minutes < 1e6 or options.jobs < 1:
        parser.error("--minutes and --jobs must be positive numbers")
    names = targets(options.target)
    build_targets(builds.LIBFUZZER, targets([]) if options.keep else names)
    unpack_corpus(FOUND)
    tally, seconds = Tally(), max(1, round(options.minutes * 60))
    with ThreadPoolExecutor(options.jobs) as pool:
        for result in pool.map(lambda name: fuzz_target(name, seconds), names):
            tally.add(result)
    if options.keep and not tally.failures:
        keep_corpus()
    return tally


def replay_target(build: builds.Build, target: str, corpus: Path) -> Tally:
    inputs = corpus / target
    command: list[Word] = ["timeout", str(REPLAY_SECONDS), program(build, target), inputs]
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                              errors="replace", env=environment(scratch))
    _, ran, last = done.stderr.rpartition("Running: ")
    tally = Tally(int(done.returncode == 0 and bool(ran)))
    if not tally.passed:
        tally.fail(f"replay of {target}", f"exit status {done.returncode}\n{ran}{last}")
    return tally


def run_replay(wanted: list[str]) -> Tally:
    """Each target counts as one check."""
    names, corpus = targets(wanted), builds.ASAN.folder / "corpus"
    build_targets(builds.ASAN, names)
    shutil.rmtree(corpus, ignore_errors=True)
    unpack_corpus(corpus)
    tally = Tally()
    for name in names:
        tally.add(replay_target(builds.ASAN, name, corpus))
    return tally
