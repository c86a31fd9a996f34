"""Files from Debian's packages, without installing them. They come by way of the host's own apt
sources if those have Debian's archive, and otherwise from a mirror of it."""

import functools
import os
import re
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path

from . import cache
from .common import ARCH, NATIVE_ARCH, Failure, Word, printable, run
from .progress import progress

PRIVATE_LISTS_SECONDS = 24 * 3600
FINDING_LISTS = threading.Lock()
# What this host has installed plays no part then.
OTHER_SYSTEM = (f'APT::Architecture "{ARCH}";\nAPT::Architectures "{ARCH}";\n'
                'Dir::State::status "/dev/null";\n')
RELEASE = "bookworm"
# The two that mmdebstrap takes when it is given none.
MIRROR = "http://deb.debian.org/debian"
SECURITY_MIRROR = "http://security.debian.org/debian-security"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
NO_APT = ("this takes its packages from Debian's apt, which is not installed; run `carrel assets "
          "pack` on a host that has it, and `carrel assets install` here")


def apt(settings: Path | None, *command: Word, cwd: Path | None = None) -> str:
    return run(*(["env", f"APT_CONFIG={settings}"] if settings else []), *command, cwd=cwd)


def require_apt() -> None:
    if not shutil.which("apt-get"):
        raise Failure(NO_APT)


def has_lists(settings: Path | None = None) -> bool:
    return bool(apt(settings, "apt-get", "indextargets", "Origin: Debian"))


def cause_of(failure: Failure) -> str:
    lines = str(failure).splitlines()
    return printable(next((line[3:] for line in lines if line.startswith("E: ")), lines[-1]))


def write_privately(path: Path, text: str) -> None:
    """The address of a mirror or a proxy may hold a password."""
    fresh = path.with_suffix(".new")
    fresh.unlink(missing_ok=True)
    fresh.touch(0o600)
    fresh.write_text(text)
    fresh.replace(path)


def private_lists(name: str, text: str, sources: str = "") -> tuple[Path, str | None]:
    """apt's settings for lists of our own, in the cache, since only root can fetch the host's.
    Returns them with what went wrong in bringing the lists up to date, if anything did."""
    folder = cache.directory() / name
    settings, stamp = folder / "apt.conf", folder / "updated"
    with cache.locked(folder):
        (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
        if os.environ.get("APT_CONFIG") != str(settings):
            text += f'Dir::State::lists "{folder}/lists";\nDir::Cache "{folder}";\n'
            if sources:
                write_privately(folder / "sources.list", sources)
                text += f'Dir::Etc::SourceList "{folder}/sources.list";\n'
            write_privately(settings, text)
        if stamp.exists() and time.time() - stamp.stat().st_mtime < PRIVATE_LISTS_SECONDS:
            return settings, None
        trouble = None
        try:
            with progress("fetching Debian's package lists"):
                apt(settings, "apt-get", "update", "-oAPT::Update::Error-Mode=any")
        except Failure as failure:
            trouble = cause_of(failure)
        # Of the host's own sources, one that does not answer matters only if it is Debian's.
        if not trouble or not sources and has_lists(settings):
            stamp.touch()
        return settings, trouble


def address_in(variable: str, otherwise: str) -> str:
    address = os.environ.get(variable) or otherwise
    if not re.fullmatch(r"(https?://|file:/)[!$-~]+", address):
        raise Failure(f"{variable} must be one http://, https:// or file:/ address")
    return re.sub("^file:", "copy:", address.rstrip("/"))  # So that apt has each package's file.


def mirror_settings(release: str) -> Path:
    """Of the host's settings only its way to the network counts, so none can turn off the check of
    signatures. An older release is there for tests, and has no updates."""
    mirror = address_in("CARREL_DEBIAN_MIRROR", MIRROR)
    security = address_in("CARREL_DEBIAN_SECURITY_MIRROR",
                          SECURITY_MIRROR if mirror == MIRROR else f"{mirror}-security")
    if not KEYRING.exists():
        raise Failure("checking Debian's signatures needs: apt-get install debian-archive-keyring")
    suites = [(mirror, release)]
    if release == RELEASE:
        suites += [(mirror, f"{release}-updates"), (security, f"{release}-security")]
    sources = "".join(f"deb [signed-by={KEYRING}] {address} {suite} main\n"
                      for address, suite in suites)
    network = re.findall(r"(?m)^Acquire::(?:https?::|Check-).*\n", run("apt-config", "dump"))
    ignored = [f'Dir::Etc::{part} "/dev/null";\n'
               for part in ("Main", "Parts", "SourceParts", "Preferences", "PreferencesParts")]
    text = "".join([*network, *ignored, OTHER_SYSTEM, 'Acquire::Languages "none";\n'])
    settings, trouble = private_lists(f"apt-{cache.digest(ARCH, sources)}", text, sources)
    if trouble:
        raise Failure(f"cannot use Debian's archive; CARREL_DEBIAN_MIRROR names another: {trouble}")
    return settings


def settings_from_host() -> Path | None:
    """With the host's own sources. None if Debian's archive is not among them. A container often
    comes with its lists removed, and then only fetching them tells."""
    if not has_lists() and run("apt-get", "indextargets"):
        return None
    own = os.environ.get("APT_CONFIG")
    settings, trouble = private_lists(
        "apt" if ARCH == NATIVE_ARCH else f"apt-{ARCH}",
        (f'#include "{own}";\n' if own else "") + ("" if ARCH == NATIVE_ARCH else OTHER_SYSTEM))
    if has_lists(settings):
        return settings
    if trouble:
        raise Failure(f"apt reaches none of Debian's archives; CARREL_DEBIAN_MIRROR names one: "
                      f"{trouble}")
    return None


@functools.cache
def find_lists_once() -> None:
    """Points apt at Debian's packages, for this process and its children."""
    require_apt()
    has_mirror = any(os.environ.get(f"CARREL_DEBIAN_{each}MIRROR") for each in ("", "SECURITY_"))
    if not has_mirror and ARCH == NATIVE_ARCH and has_lists():
        return
    settings = None if has_mirror else settings_from_host()
    os.environ["APT_CONFIG"] = str(settings or mirror_settings(RELEASE))


def find_lists(release: str | None = None) -> Path | None:
    """Returns the settings for an older `release`. The usual one needs none."""
    with FINDING_LISTS:
        find_lists_once()
    return mirror_settings(release) if release else None


def not_installed(packages: list[str]) -> list[str]:
    known = run("dpkg-query", "--show", "--showformat", "${db:Status-Status} ${Package}\n")
    return [name for name in packages if f"installed {name}" not in known.splitlines()]


def unpack(package: str, into: Path, release: str | None = None) -> None:
    settings = find_lists(release)
    into.mkdir(exist_ok=True)
    try:
        apt(settings, "apt-get", "download", package, cwd=into)
    except Failure as failure:
        cause = cause_of(failure)
        raise Failure(f"cannot download {package}; apt-get update may help: {cause}") from None
    (archive,) = into.glob("*.deb")
    run("dpkg-deb", "--extract", archive, into)
    archive.unlink()


def unsigned_kernel(*metapackages: str, release: str | None = None) -> str:
    """The kernel package that the first known metapackage stands for today."""
    settings = find_lists(release)
    for metapackage in metapackages:
        with suppress(Failure):
            # apt takes a name that it does not know for a pattern, so the answer's name counts.
            if found := re.match(rf"{re.escape(metapackage)}\n +Depends: (\S+)",
                                 apt(settings, "apt-cache", "depends", metapackage)):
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
