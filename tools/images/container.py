"""Finds the configuration and the layers in an OCI layout or a `docker save` archive."""

import hashlib
import json
import re
import stat
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from support.common import ARCH, Failure

from .tree import Node, Tree, quoted
from .unpack import naming

MAX_JSON = 4 << 20
MAX_LAYERS = 256
MAX_INDEXES = 64
DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}")
IMAGE_CONFIG = re.compile(r"application/(vnd\.(oci|docker\.container)\.image\..*|octet-stream)")
NAME_KEYS = ["io.containerd.image.name", "org.opencontainers.image.ref.name"]
PLATFORM = f"linux/{ARCH}"
KINDS = {dict: "an object", list: "a list", str: "a string", int: "a number"}

Json = dict[str, Any]
Kind = TypeVar("Kind")


@dataclass
class Blob:
    node: Node
    digest: str | None  # the older `docker save` gives none

    def verify(self) -> None:
        if self.digest:
            algorithm, _, wanted = self.digest.partition(":")
            with self.node.open() as file:
                found = hashlib.new(algorithm)
                while data := file.read(1 << 20):
                    found.update(data)
            if found.hexdigest() != wanted:
                raise Failure(f"it is damaged: its digest is not {self.digest}")


@dataclass
class Container:
    config: Json  # how to run it
    layers: list[tuple[Blob, str]]  # each with the digest that it has when unpacked


def member(document: Any, key: str, kind: type[Kind]) -> Kind:
    """An empty one if it is missing or null, as Go's tools write that."""
    if not isinstance(document, dict):
        raise Failure(f"what should hold '{key}' is not an object")
    value = document.get(key)
    if value is None:
        return kind()
    if not isinstance(value, kind):
        raise Failure(f"'{key}' must be {KINDS[kind]}")
    return value


def strings(document: Any, key: str) -> list[str]:
    found = member(document, key, list)
    if not all(isinstance(each, str) for each in found):
        raise Failure(f"'{key}' must be a list of strings")
    return found


def checked_digest(text: str) -> str:
    if not DIGEST.fullmatch(text):
        raise Failure(f"{quoted(text)} is not a SHA-256 or SHA-512 digest")
    return text


def file_at(files: Tree, path: str, digest: str | None = None) -> Blob:
    with naming(quoted(path)):
        node = files.find(path)
        if not node or not stat.S_ISREG(node.mode):
            raise Failure("it is missing from the source")
    return Blob(node, digest)


def parse(text: bytes, what: str) -> Any:
    with naming(what):
        if len(text) > MAX_JSON:
            raise Failure(f"it is larger than {MAX_JSON >> 20} MiB")
        try:
            return json.loads(text.decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise Failure("this is not UTF-8") from None
        except (ValueError, RecursionError):
            raise Failure("it is not JSON") from None


def load(blob: Blob, what: str) -> Any:
    with naming(what), blob.node.open() as file:
        if blob.node.size <= MAX_JSON:
            blob.verify()
        text = file.read(MAX_JSON + 1)
    return parse(text, what)


def blob_path(descriptor: Any) -> str:
    return "blobs/" + checked_digest(member(descriptor, "digest", str)).replace(":", "/")


def described(files: Tree, descriptor: Any) -> Blob:
    path = blob_path(descriptor)
    blob = file_at(files, path, descriptor["digest"])
    if blob.node.size != member(descriptor, "size", int):
        raise Failure(f"'{path}' is damaged: it has not the size that its manifest says")
    return blob


def platform_of(document: Any) -> str:
    """One that says nothing is taken to be ours."""
    system, processor = (member(document, key, str) for key in ("os", "architecture"))
    processor = processor.replace("x86_64", "amd64").replace("aarch64", "arm64")
    return f"{system or 'linux'}/{processor or ARCH}"


def is_called(names: list[str], ref: str) -> bool:
    """A name may leave out its registry, or the tag `latest`."""
    return any(name == wanted or name.endswith(f"/{wanted}")
               for name in names for wanted in (ref, f"{ref}:latest"))


def listing(names: list[str]) -> str:
    shown = [quoted(name) for name in dict.fromkeys(names)]
    return ", ".join(shown[:8] + ["..."] * (len(shown) > 8)) or "none"


def choose(named: list[tuple[list[str], str, Any]], ref: str | None) -> list[Any]:
    """From each image's names, identity and entry, the entries that `ref` means."""
    tags = listing([name for names, _, _ in named for name in names])
    chosen = [each for each in named if ref is None or is_called(each[0], ref) or each[1] == ref]
    if not chosen:
        raise Failure(f"it has no image {quoted(ref)}; its tags are: {tags}" if ref is not None
                      else "it holds no image")
    if len({identity for _, identity, _ in chosen}) > 1 and (
            len({tuple(names) for names, _, _ in chosen}) > 1):
        raise Failure(f"it holds several images; choose one with --ref: {tags}")
    return [entry for _, _, entry in chosen]


class Manifests(Protocol):
    def has(self, descriptor: Any, /) -> bool: ...

    def manifest(self, descriptor: Any, /) -> Any: ...


@dataclass
class Layout:
    files: Tree

    def has(self, descriptor: Any) -> bool:
        return bool(self.files.find(blob_path(descriptor)))

    def manifest(self, descriptor: Any) -> Any:
        return load(described(self.files, descriptor), "a manifest")


def is_about_another(entry: Any) -> bool:
    """Whether a descriptor or a manifest is an attestation, a signature or the like. Builders mark
    them in several ways, and not all give them the platform "unknown"."""
    annotations = member(entry, "annotations", dict)
    kinds = [member(entry, "artifactType", str),
             member(member(entry, "config", dict), "mediaType", str)]
    return (annotations.get("vnd.docker.reference.type") == "attestation-manifest"
            or any(kind and not IMAGE_CONFIG.fullmatch(kind) for kind in kinds)
            or any("json" in member(layer, "mediaType", str)
                   for layer in member(entry, "layers", list)))


def find_manifest(source: Manifests, descriptors: list[Any]) -> tuple[Any, Any]:
    """The descriptor and the manifest of the image for our platform with the plainest processor."""
    left, others = list(descriptors), []
    for _ in range(MAX_INDEXES):
        platforms = [(member(each, "platform", dict), each) for each in left
                     if not is_about_another(each)]
        others += [platform_of(stated) for stated, _ in platforms]
        ours = [pair for pair in platforms if platform_of(pair[0]) == PLATFORM]
        left = [each for _, each in sorted(ours, key=lambda pair: member(pair[0], "variant", str))]
        if not left:
            known = [each for each in others if each not in (PLATFORM, "unknown/unknown")]
            raise Failure(f"it has no image for {PLATFORM}, only for: {listing(known)}")
        descriptor = left.pop(0)
        # An archive of one platform may still list the others' variants.
        if left and not source.has(descriptor):
            continue
        document = source.manifest(descriptor)
        if isinstance(document, dict) and "manifests" in document:
            left = member(document, "manifests", list) + left
        elif not is_about_another(document):
            return descriptor, document
    raise Failure(f"it has more than {MAX_INDEXES} indexes")


def assemble(config: Blob, layers: list[Blob]) -> Container:
    document = load(config, "its configuration")
    with naming("its configuration"):
        diff_ids = [checked_digest(each)
                    for each in strings(member(document, "rootfs", dict), "diff_ids")]
    if platform_of(document) != PLATFORM:
        raise Failure(f"it is for {quoted(platform_of(document))}, and a guest is {PLATFORM}")
    if len(diff_ids) != len(layers) or "rootfs" not in document:
        raise Failure("its configuration does not describe its layers; is it a container image?")
    return Container(member(document, "config", dict), list(zip(layers, diff_ids)))


def few_enough(layers: list[Any]) -> list[Any]:
    if len(layers) > MAX_LAYERS:
        raise Failure(f"it has more than {MAX_LAYERS} layers")
    return layers


def from_oci(files: Tree, descriptors: list[Any], ref: str | None) -> Container:
    named = [([name for key in NAME_KEYS
               if (name := member(member(each, "annotations", dict), key, str))],
              member(each, "digest", str), each) for each in descriptors
             if not is_about_another(each)]
    _, manifest = find_manifest(Layout(files), choose(named, ref))
    layers = few_enough(member(manifest, "layers", list))
    if any("encrypted" in member(layer, "mediaType", str) for layer in layers):
        raise Failure("its layers are encrypted")
    return assemble(described(files, member(manifest, "config", dict)),
                    [described(files, layer) for layer in layers])


def from_docker(files: Tree, images: list[Any], ref: str | None) -> Container:
    def blob(path: str) -> Blob:
        digest = re.fullmatch(r"(?:blobs/sha256/|sha256:)?([0-9a-f]{64})(?:\.json)?", path)
        return file_at(files, path, f"sha256:{digest[1]}" if digest else None)

    image = choose([(strings(each, "RepoTags"), member(each, "Config", str), each)
                    for each in images], ref)[0]
    return assemble(blob(member(image, "Config", str)),
                    [blob(path) for path in few_enough(strings(image, "Layers"))])


def docker_images(files: Tree) -> list[Any]:
    """A root directory may have a manifest.json of its own, and then this is empty."""
    try:
        found = load(file_at(files, "manifest.json"), "manifest.json")
    except Failure:
        return []
    is_docker = isinstance(found, list) and all(
        isinstance(each, dict) and "Layers" in each for each in found)
    return list(found) if is_docker else []


def find(files: Tree, ref: str | None) -> Container | None:
    """None if the files are not a container image, and so may be a root directory."""
    top = files.root.entries
    is_oci = "oci-layout" in top or {"index.json", "blobs"} <= top.keys()
    index = load(file_at(files, "index.json"), "index.json") if is_oci else {}
    descriptors = member(index, "manifests", list)
    if not descriptors and (images := docker_images(files)):
        return from_docker(files, images, ref)
    return from_oci(files, descriptors, ref) if is_oci else None
