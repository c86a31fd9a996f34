"""Files from Debian's packages, by way of the host's own apt sources, without installing them."""

import functools
import os
import re
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path

from . import cache
from .common import ARCH, NATIVE_ARCH, Failure, run
from .progress import progress

PRIVATE_LISTS_SECONDS = 24 * 3600
FINDING_LISTS = threading.Lock()
FOREIGN_SETTINGS = (f'APT::Architecture "{ARCH}";\nAPT::Architectures "{ARCH}";\n'
                    'Dir::State::status "/dev/null";\n')


def has_lists() -> bool:
    return bool(run("apt-get", "indextargets", "Origin: Debian"))


@functools.cache
def find_lists_once() -> None:
    """A container often comes with its package lists removed, and only root can fetch the host's.
    Then, and for another architecture, this process and its children use lists of their own, in the
    cache."""
    if not shutil.which("apt-get"):
        raise Failure("this takes its packages from Debian's apt, which is not installed")
    if ARCH == NATIVE_ARCH and has_lists():
        return
    folder = cache.directory() / ("apt" if ARCH == NATIVE_ARCH else f"apt-{ARCH}")
    settings = folder / "apt.conf"
    with cache.locked(folder):
        (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
        own = os.environ.get("APT_CONFIG")
        if own != str(settings):
            fresh = settings.with_suffix(".new")
            fresh.write_text((f'#include "{own}";\n' if own else "")
                             + f'Dir::State::lists "{folder}/lists";\nDir::Cache "{folder}";\n'
                             + ("" if ARCH == NATIVE_ARCH else FOREIGN_SETTINGS))
            fresh.replace(settings)
        os.environ["APT_CONFIG"] = str(settings)
        stamp = folder / "updated"
        if not stamp.exists() or time.time() - stamp.stat().st_mtime > PRIVATE_LISTS_SECONDS:
            stamp.unlink(missing_ok=True)
            # A source that does not answer is no reason to stop, unless it is Debian's.
            with progress("fetching Debian's package lists"), suppress(Failure):
                run("apt-get", "update")
        if not has_lists():
            raise Failure("apt reaches none of Debian's archives; see what apt-get update says")
        if not stamp.exists():
            stamp.touch()


def find_lists() -> None:
    with FINDING_LISTS:
        find_lists_once()


def not_installed(packages: list[str]) -> list[str]:
    known = run("dpkg-query", "--show", "--showformat", "${db:Status-Status} ${Package}\n")
    return [name for name in packages if f"installed {name}" not in known.splitlines()]


def unpack(package: str, into: Path) -> None:
    find_lists()
    into.mkdir(exist_ok=True)
    try:
        run("apt-get", "download", package, cwd=into)
    except Failure as failure:
        cause = str(failure).splitlines()[-1].removeprefix("E: ")
        raise Failure(f"cannot download {package}; apt-get update may help: {cause}") from None
    (archive,) = into.glob("*.deb")
    run("dpkg-deb", "--extract", archive, into)
    archive.unlink()


def unsigned_kernel(*metapackages: str) -> str:
    """The kernel package that the first known metapackage stands for today."""
    find_lists()
    for metapackage in metapackages:
        with suppress(Failure):
            # apt takes a name that it does not know for a pattern, so the answer's name counts.
            if found := re.match(rf"{re.escape(metapackage)}\n +Depends: (\S+)",
                                 run("apt-cache", "depends", metapackage)):
                return f"{found[1]}-unsigned"
    raise Failure(f"apt does not know {metapackages[0]}; run apt-get update")


def versions(packages: list[str]) -> list[str]:
    """NAME=VERSION for what apt would fetch today."""
    find_lists()
    try:
        records = run("apt-cache", "show", "--no-all-versions", *packages)
    except Failure:
        raise Failure(f"apt does not know {' or '.join(packages)}; run apt-get update") from None
    fields = re.findall(r"^(?:Package|Version): (\S+)$", records, re.MULTILINE)
    return sorted(f"{name}={version}" for name, version in zip(fields[::2], fields[1::2]))
