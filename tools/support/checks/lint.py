"""Format, lint and layout. Each tool counts as one check."""

import json
import os
import re
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..common import BUILD, CHECKOUT, Failure, Word, run
from ..setup import configure, install_node_peers
from . import layout
from .tally import Tally

HERE = Path(__file__).parent
PYTHON = "/usr/bin/python3"
ARM64_FLAGS = ["--extra-arg=--target=aarch64-linux-gnu", "--extra-arg=-Qunused-arguments",
               "--extra-arg=-isystem/usr/aarch64-linux-gnu/include"]
# These are older than the use of ESLint.
UNLINTED_SCRIPTS = [
    *(f"guest/page/script/{name}.js"
      for name in "actions cover dom entry fields handles model paint policy regions roles view"
      .split()),
    "tests/e2e/peers/mcp_client.cjs", "tests/e2e/peers/playwright_tour.cjs",
    "tools/examples/playwright.cjs"]


def project_files(wanted: list[str]) -> list[Path]:
    """What is committed or could be, under the wanted paths, relative to the checkout."""
    paths = [os.path.abspath(path) for path in wanted]
    listed = run("git", "-c", f"safe.directory={CHECKOUT}", "ls-files", "-z", "--cached",
                 "--others", "--exclude-standard", "--", *paths, cwd=CHECKOUT)
    files = [Path(name) for name in listed.split("\0") if (CHECKOUT / name).is_file()]
    if not files:
        raise Failure(f"no file of the project is at {' '.join(wanted)}")
    return files


def written_in(files: list[Path], suffix: str, interpreter: bytes) -> list[Path]:
    def is_script(file: Path) -> bool:
        with open(CHECKOUT / file, "rb") as contents:
            return bool(re.match(rb"#!.*\b" + interpreter + rb"\b", contents.readline(100)))

    return [file for file in files if file.suffix == suffix or is_script(file)]


def complaints(command: list[Word], files: list[Path]) -> str:
    if not files:
        return ""
    done = subprocess.run(["nice", *command, *files], cwd=CHECKOUT, text=True, errors="replace",
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return "" if done.returncode == 0 else done.stdout or f"exit status {done.returncode}"


def clang_tidy(sources: list[Path]) -> str:
    if not sources:
        return ""
    configure(BUILD)
    run("ninja", "-C", BUILD, "build.ninja")
    # A file that is built into several programs would be checked once for each.
    commands = {(BUILD / entry["file"]).resolve(): entry
                for entry in json.loads((BUILD / "compile_commands.json").read_text())}
    database = BUILD / "lint"
    database.mkdir(exist_ok=True)
    (database / "compile_commands.json").write_text(json.dumps(list(commands.values())))

    def check(source: Path) -> str:
        flags = ARM64_FLAGS if source.is_relative_to("vmm/arm64") else []
        found = complaints(["clang-tidy", "--quiet", "-p", database, *flags], [source])
        return re.sub(r"(?m)^\d+ warnings? generated\.\n", "", found)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return "".join(pool.map(check, sources))


def node_tool(name: str) -> list[Word]:
    install_node_peers()
    path = f"PATH={BUILD}/conda/bin:{os.environ['PATH']}"
    return ["env", path, BUILD / "node_modules/.bin" / name]


def eslint(scripts: list[Path]) -> str:
    if not scripts:
        return ""
    return complaints([*node_tool("eslint"), "--config", HERE / "eslint.config.cjs"], scripts)


def tsc(sources: list[Path]) -> str:
    """Any one of the client's files stands for them all."""
    return complaints([*node_tool("tsc"), "--project"], [HERE / "tsconfig.json"]) if sources else ""


def run_stage(wanted: list[str]) -> Tally:
    files = project_files(wanted)
    c_files = [file for file in files if file.suffix in (".c", ".h")]
    python = written_in(files, ".py", b"python3")
    typed = [file for file in python if file.parts[0] != "tests"]
    checks: dict[str, Callable[[], str]] = {
        "layout": lambda: "\n".join(layout.problems(CHECKOUT, files)),
        "clang-format": lambda: complaints(["clang-format", "--dry-run", "--Werror"], c_files),
        "shellcheck": lambda: complaints(["shellcheck"], written_in(files, ".sh", b"(ba)?sh")),
        "flake8": lambda: complaints([PYTHON, "-m", "flake8"], python),
        "mypy": lambda: complaints([PYTHON, "-m", "mypy"], typed),
        "eslint": lambda: eslint([file for file in files if str(file) not in UNLINTED_SCRIPTS
                                  and file.suffix in (".js", ".jsx", ".cjs", ".mjs", ".ts")]),
        "tsc": lambda: tsc([file for file in files if file.suffix == ".ts"]),
        "clang-tidy": lambda: clang_tidy([file for file in c_files if file.suffix == ".c"]),
    }
    tally = Tally()
    for name, check in checks.items():
        if found := check():
            tally.fail(name, found)
        else:
            tally.passed += 1
    return tally
