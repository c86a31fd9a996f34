"""tools/setup, once the packages are installed: the build, the kernel and the images."""

import os
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from images import recipes

from . import cache, conda, cross, debian, kernels
from .common import ARCH, BUILD, CHECKOUT, NATIVE_ARCH, Failure, Word, run, run_script, say
from .lab import boot_files
from .progress import progress

# The packages of each environment, and the programs that the tests take from it.
CONDA_ENVIRONMENTS = [
    (conda.LLAMA, ["llama-server"]),
    (["seaweedfs"], ["weed"]),
    (["nomad=1.11.3"], ["nomad"]),
    (["mcp=1.28.1", "python=3.12"], ["mcp"]),
    (["gitea=1.25", "--no-deps"], ["gitea"]),  # It uses the system's git.
]
MEDIAWIKI_PACKAGES = ["mediawiki", "mediawiki-classes"]
# Debian 12 has no Gymnasium. Pillow and the rest come from there.
PYPI_PACKAGES = ["gymnasium==1.4.0", "numpy==2.4.6"]
NODE_PEERS = CHECKOUT / "tests/e2e/peers"
OLDEST_NODE = 20


def configure(folder: Path, *options: str) -> None:
    if not (folder / "build.ninja").exists():
        run("meson", "setup", *cross.meson_options(), *options, folder, CHECKOUT)


def build_carrel(target: str) -> None:
    BUILD.mkdir(exist_ok=True)
    with cache.locked(BUILD / "carrel"):
        configure(BUILD)
        if "no work to do" not in run("ninja", "-C", BUILD, "-n", target):
            with progress("building Carrel"):
                run("ninja", "-C", BUILD, target)


def link_conda_programs(packages: list[str], programs: list[str]) -> None:
    try:
        prefix = conda.environment(packages)
    except conda.NoMicromamba as missing:
        say(f"{missing}; some tests will fail")
        return
    # Only these: the environment's own openssl and curl must not hide the system's.
    for program in programs:
        cache.link(BUILD / "conda/bin" / program, prefix / "bin" / program)


def install_sample_kernel() -> None:
    """Debian's default kernel as a host has it installed, for the tests of `--kernel`."""
    def make(output: Path) -> None:
        with progress(f"fetching {package}"):
            debian.unpack(package, output)
            (tree,) = output.glob("**/lib/modules/*")
            run("depmod", "--basedir", tree.parents[2], tree.name)

    package = debian.unsigned_kernel(f"linux-image-cloud-{ARCH}")
    cache.link(BUILD / "sample-kernel", cache.entry(package, make))


def install_mediawiki() -> None:
    """Unpacked, because installing it would bring a web server and start it."""
    def make(output: Path) -> None:
        with progress("fetching MediaWiki"):
            for package in MEDIAWIKI_PACKAGES:
                debian.unpack(package, output)

    key = cache.digest(*debian.versions(MEDIAWIKI_PACKAGES))
    cache.link(BUILD / "mediawiki", cache.entry(f"mediawiki-{key}", make) / "usr/share/mediawiki")


def install_conda_programs() -> None:
    for packages, programs in CONDA_ENVIRONMENTS:
        link_conda_programs(packages, programs)


def npm_command() -> list[Word]:
    """The host's own, which knows its registry. Debian 12 has a Node.js that is too old."""
    major = "parseInt(process.versions.node)"
    if shutil.which("npm") and int(run("node", "--print", major)) >= OLDEST_NODE:
        return ["npm"]
    link_conda_programs(["nodejs=24"], ["node", "npm"])
    return [BUILD / "conda/bin" / program for program in ("node", "npm")]


def install_node_peers() -> None:
    """Playwright, the current client of MCP and the linters, at the versions in the lock file. The
    downloads stay beside them, so that a test can install the TypeScript client offline."""
    def make(output: Path) -> None:
        with progress("installing the tests' packages from npm"):
            shutil.copytree(NODE_PEERS, output)
            run(*npm, "ci", "--ignore-scripts", "--no-audit", "--no-fund",
                f"--cache={output}/downloads", cwd=output)

    npm = npm_command()
    if shutil.which(npm[0]):  # Else it has said that micromamba is missing.
        key = cache.digest((NODE_PEERS / "package-lock.json").read_bytes())
        cache.link(BUILD / "node_modules", cache.entry(f"npm-{key}", make) / "node_modules")


def install_pypi_packages() -> None:
    """For the system's Python, which runs the tests, and apart from its own packages."""
    def make(output: Path) -> None:
        with progress("installing Gymnasium from PyPI"):
            run(sys.executable, "-m", "pip", "install", "--only-binary=:all:", "--target", output,
                *PYPI_PACKAGES)

    key = cache.digest(str(sys.implementation.cache_tag), *PYPI_PACKAGES)
    cache.link(BUILD / "pypi", cache.entry(f"pypi-{key}", make))


def side_by_side(steps: list[Callable[[], object]]) -> None:
    """While one step waits for a download, the others have the processor."""
    with ThreadPoolExecutor(len(steps)) as pool:
        for outcome in [pool.submit(step) for step in steps]:
            outcome.result()


def set_up_without_apt(steps: list[Callable[[], object]]) -> int:
    for step in steps:
        step()
    if not kernels.default().exists() or not recipes.shared_path("base").exists():
        raise Failure(f"{BUILD} has no kernel and images yet: {debian.NO_APT}")
    return 0


def install_registry() -> None:
    """Unpacked, because installing it would start it."""
    key = cache.digest(*debian.versions(["docker-registry"]))
    made = cache.entry(f"registry-{key}", partial(debian.unpack, "docker-registry"))
    cache.link(BUILD / "registry", made / "usr/bin/docker-registry")


def main() -> int:
    for_tests = "--tests" in sys.argv
    quick = "--quick" in sys.argv
    native = ARCH == NATIVE_ARCH
    steps: list[Callable[[], object]] = []
    if "assets" not in sys.argv:
        steps.append(partial(build_carrel, "programs" if quick else "all"))
    if not shutil.which("apt-get"):
        return set_up_without_apt(steps)
    images = ["base"] + ["browser"] * (native or not quick) + ["clients"] * for_tests
    steps += [partial(recipes.install, name) for name in images]
    # Where there is a /dev/kvm that turns out not to work, tools/lab fetches these itself.
    if not quick or not os.access("/dev/kvm", os.R_OK | os.W_OK):
        steps.append(boot_files.kernel_and_initramfs)
    if quick:
        steps.append(kernels.install_without_compiling if native else kernels.install_stock)
    elif ARCH == "amd64":
        # The lab has no network, so the benchmark's peer has to be here before it starts.
        steps.append(partial(run, CHECKOUT / "tools/bench/run", "--fetch"))
    if for_tests:
        steps += [kernels.install_stock, install_sample_kernel]
    if for_tests and native:
        steps += [install_conda_programs, install_mediawiki, install_node_peers, install_registry,
                  install_pypi_packages]
    side_by_side(steps)
    if not quick:  # Last, so that any other step's failure shows without this wait.
        kernels.install_tuned()
    return 0


if __name__ == "__main__":
    run_script(main)
