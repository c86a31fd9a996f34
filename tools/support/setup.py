"""tools/setup, once the packages are installed: the build, the kernel and the images."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import cache, debian
from .common import ASSETS, BUILD, CHECKOUT, run, run_script, say
from .lab import boot_files

KERNEL_SOURCE = "linux-source-6.12"
KERNEL_RECIPE = CHECKOUT / "guest-kernel-config"
IMAGE_RECIPES = CHECKOUT / "tools/images"
# The packages of each environment, and the programs that the tests take from it.
CONDA_ENVIRONMENTS = [
    (["llama.cpp=*=cpu*", "seaweedfs"], ["llama-server", "weed"]),
    (["nomad=1.11.3"], ["nomad"]),
]
PROGRESS_SECONDS = 30


@contextmanager
def progress(doing: str) -> Iterator[None]:
    """Says what is being done, and then every so often that it still is."""
    start, done = time.monotonic(), threading.Event()

    def report() -> None:
        while not done.wait(PROGRESS_SECONDS):
            say(f"  still at it after {time.monotonic() - start:.0f} s")

    say(doing)
    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def link(path: Path, target: Path) -> None:
    if path.is_symlink() and path.readlink() == target:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    fresh = path.with_name(f".{path.name}.{os.getpid()}")
    fresh.symlink_to(target)
    fresh.replace(path)


def configure(folder: Path, *options: str) -> None:
    if not (folder / "build.ninja").exists():
        run("meson", "setup", *options, folder, CHECKOUT)


def build_carrel() -> None:
    BUILD.mkdir(exist_ok=True)
    with cache.locked(BUILD / "carrel"):
        configure(BUILD)
        if "no work to do" not in run("ninja", "-C", BUILD, "-n"):
            with progress("building Carrel"):
                run("ninja", "-C", BUILD)


def kernel() -> Path:
    def make(output: Path) -> None:
        with progress("building the guest kernel, which takes 5 to 10 minutes on two cores"):
            debian.unpack(KERNEL_SOURCE, output.parent / "source")
            run(KERNEL_RECIPE / "build", output.parent / f"source/usr/src/{KERNEL_SOURCE}.tar.xz",
                output)

    key = cache.digest(*debian.versions([KERNEL_SOURCE]),
                       *cache.significant_lines(KERNEL_RECIPE / "build"),
                       *sorted(cache.significant_lines(KERNEL_RECIPE / "options")))
    return cache.entry(f"vmlinux-{key}", make)


def image(name: str) -> Path:
    def make(output: Path) -> None:
        with progress(f"making the image {name}"):
            run(IMAGE_RECIPES / "build", name, output)

    packages = [package for recipe in dict.fromkeys(["base", name])
                for package in cache.significant_lines(IMAGE_RECIPES / f"{recipe}.packages")]
    key = cache.digest(*debian.versions(packages),
                       *cache.significant_lines(IMAGE_RECIPES / "build"))
    return cache.entry(f"{name}-{key}.erofs", make)


def link_conda_programs(packages: list[str], programs: list[str]) -> None:
    # An environment has its own path written into it, so it cannot be made aside and renamed.
    prefix = cache.directory() / f"conda-{cache.digest(*packages)}"
    complete = prefix / "complete"
    names = " and ".join(package.partition("=")[0] for package in packages)
    with cache.locked(prefix):
        if not complete.exists():
            if not shutil.which("micromamba"):
                say(f"micromamba is not installed, so the tests that need {names} will fail")
                return
            shutil.rmtree(prefix, ignore_errors=True)
            with progress(f"installing {names} from conda-forge"):
                run("micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
                    "--override-channels", "--channel", "conda-forge", *packages)
            complete.touch()
    # Only these: the environment's own openssl and curl must not hide the system's.
    for program in programs:
        link(BUILD / "conda/bin" / program, prefix / "bin" / program)


def main() -> int:
    for_tests = "--tests" in sys.argv
    if "assets" not in sys.argv:
        build_carrel()
    for name in ["base", "browser"] + (["clients"] if for_tests else []):
        link(ASSETS / "images" / f"{name}.erofs", image(name))
    link(ASSETS / "vmlinux", kernel())
    boot_files.kernel_and_initramfs()
    if for_tests:
        for packages, programs in CONDA_ENVIRONMENTS:
            link_conda_programs(packages, programs)
    # The lab has no network, so the benchmark's peer has to be here before it starts.
    run(CHECKOUT / "tools/bench/run", "--fetch")
    return 0


if __name__ == "__main__":
    run_script(main)
