"""Files from Debian's packages, by way of the host's own apt sources, without installing them."""

import re
from pathlib import Path

from .common import Failure, run


def unpack(package: str, into: Path) -> None:
    into.mkdir()
    run("apt-get", "download", package, cwd=into)
    (archive,) = into.glob("*.deb")
    run("dpkg-deb", "--extract", archive, into)
    archive.unlink()


def dependency_of(metapackage: str) -> str:
    """The package that a metapackage stands for today."""
    found = re.search(r"Depends: (\S+)", run("apt-cache", "depends", metapackage))
    if not found:
        raise Failure(f"apt does not know {metapackage}; run apt-get update")
    return found[1]


def versions(packages: list[str]) -> list[str]:
    """NAME=VERSION for what apt would fetch today."""
    records = run("apt-cache", "show", "--no-all-versions", *packages)
    fields = re.findall(r"^(?:Package|Version): (\S+)$", records, re.MULTILINE)
    return sorted(f"{name}={version}" for name, version in zip(fields[::2], fields[1::2]))
