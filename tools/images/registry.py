"""An image from a registry. skopeo speaks to it, with the user's own logins, certificates and
policy for signatures. What it brings is then read like any other OCI layout."""

import hashlib
import re
import subprocess
from pathlib import Path
from typing import Any

from support.common import ARCH, Failure, printable
from support.progress import progress

from . import container
from .container import member
from .programs import require
from .tree import MAX_BYTES, quoted

SCHEME = "docker://"
REFERENCE = re.compile(r"(?P<repository>(?P<host>(?:\w[\w.-]*|\[[\da-f:]+\])(?::\d+)?/)?\w[\w./-]*)"
                       r"(?P<tag>:\w[\w.-]*)?(?P<digest>@\w+:[\da-f]+)?", re.ASCII)


def reference_in(source: str) -> re.Match[str] | None:
    """For a source that is no file. A mistyped file's name must not fetch a stranger's image, so
    without the scheme it takes a tag or a digest."""
    found = REFERENCE.fullmatch(source.removeprefix(SCHEME))
    if source.startswith(SCHEME) and not found:
        raise Failure("it is not a reference such as registry.example/team/app:1.2")
    is_plain = found and not found["tag"] and not found["digest"]
    return None if is_plain and not source.startswith(SCHEME) else found


def skopeo(*arguments: str | Path, cwd: Path | None = None) -> bytes:
    done = subprocess.run(["skopeo", "--override-os=linux", f"--override-arch={ARCH}", *arguments],
                          stdin=subprocess.DEVNULL, capture_output=True, cwd=cwd)
    if done.returncode == 0:
        return done.stdout
    # A registry chooses some of these words.
    last = (done.stderr.decode(errors="replace").splitlines() or ["skopeo failed"])[-1]
    cause = re.sub(r'^time=.*? msg="(.*)"\s*$', r"\1", last).replace('\\"', "'")
    needs_login = re.search("unauthorized|authentication|denied", cause)
    advice = "; `skopeo login` or `docker login` may help" if needs_login else ""
    raise Failure(printable(cause[-400:]) + advice)


class Registry:
    """skopeo would choose from an index by itself, and may then take an attestation."""

    def __init__(self, repository: str) -> None:
        self.repository = repository

    def address_of(self, descriptor: Any) -> str:
        digest = container.checked_digest(member(descriptor, "digest", str))
        return f"{SCHEME}{self.repository}@{digest}"

    def has(self, _descriptor: Any) -> bool:
        return True

    def manifest(self, descriptor: Any) -> Any:
        text = skopeo("inspect", "--raw", self.address_of(descriptor))
        algorithm, _, wanted = descriptor["digest"].partition(":")
        if hashlib.new(algorithm, text).hexdigest() != wanted:
            raise Failure(f"the registry's manifest {quoted(descriptor['digest'])} is damaged")
        return container.parse(text, "a manifest")


def pull(reference: re.Match[str], scratch: Path) -> Path:
    """Returns an OCI layout in `scratch` with the one image."""
    require({"skopeo": "skopeo"})
    # skopeo takes a tag or a digest, and with both Docker goes by the digest.
    address = SCHEME + reference["repository"] + (reference["digest"] or reference["tag"] or "")
    with progress(f"fetching {reference[0]}", quiet=True):
        manifest = container.parse(skopeo("inspect", "--raw", address), "its manifest")
        if entries := member(manifest, "manifests", list):
            registry = Registry(reference["repository"])
            descriptor, manifest = container.find_manifest(registry, entries)
            address = registry.address_of(descriptor)
        layers = container.few_enough(member(manifest, "layers", list))
        if sum(max(member(layer, "size", int), 0) for layer in layers) > MAX_BYTES:
            raise Failure(f"its layers take more than {MAX_BYTES >> 30} GiB")
        # A colon in the layout's path would start a tag.
        skopeo("--tmpdir", scratch, "copy", "--quiet", "--remove-signatures", "--retry-times=2",
               address, "oci:pulled:image", cwd=scratch)
    return scratch / "pulled"
