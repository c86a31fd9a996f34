"""Container images put together by hand, for what no real tool would write."""

import gzip
import hashlib
import io
import json
import tarfile

KINDS = {"dir": tarfile.DIRTYPE, "symlink": tarfile.SYMTYPE, "link": tarfile.LNKTYPE,
         "fifo": tarfile.FIFOTYPE, "char": tarfile.CHRTYPE, "block": tarfile.BLKTYPE}
AMD64 = {"os": "linux", "architecture": "amd64"}


def entry(name, content=b"", kind=None, to="", **fields):
    """A file, or a `kind` of KINDS. `fields` are TarInfo's."""
    header = tarfile.TarInfo(name)
    header.type, header.linkname, header.size = KINDS.get(kind, tarfile.REGTYPE), to, len(content)
    header.mode = 0o755
    for key, value in fields.items():
        setattr(header, key, value)
    return header.tobuf(tarfile.PAX_FORMAT) + content + bytes(-len(content) % 512)


def tar(*entries):
    return b"".join(entries) + bytes(1024)


def digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


class Layout:
    """An OCI layout in a folder. The methods that add to it return a descriptor."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "blobs/sha256").mkdir(parents=True)
        (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')

    def path(self, descriptor):
        return self.folder / "blobs" / descriptor["digest"].replace(":", "/")

    def blob(self, data, kind):
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        descriptor = {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest(data),
                      "size": len(data)}
        self.path(descriptor).write_bytes(data)
        return descriptor

    def image(self, *layers, config=None, platform=AMD64, diff_ids=None, pack=gzip.compress):
        self.layers = [self.blob(pack(layer), "layer.v1.tar+gzip") for layer in layers]
        rootfs = {"type": "layers", "diff_ids": diff_ids or [digest(layer) for layer in layers]}
        self.config = self.blob({**platform, "config": config, "rootfs": rootfs}, "config.v1+json")
        manifest = {"schemaVersion": 2, "config": self.config, "layers": self.layers}
        return self.blob(manifest, "manifest.v1+json") | {"platform": platform}

    def attestation(self):
        """As BuildKit writes one. The descriptor says nothing of what it is."""
        statement = self.blob({"_type": "https://in-toto.io/Statement/v0.1"}, "") | {
            "mediaType": "application/vnd.in-toto+json"}
        rootfs = {"type": "layers", "diff_ids": [statement["digest"]]}
        config = self.blob({"os": "unknown", "architecture": "unknown", "rootfs": rootfs},
                           "config.v1+json")
        return self.blob({"schemaVersion": 2, "config": config, "layers": [statement]},
                         "manifest.v1+json")

    def index(self, *descriptors):
        return self.blob({"schemaVersion": 2, "manifests": descriptors}, "index.v1+json")

    def publish(self, *descriptors):
        index = {"schemaVersion": 2, "manifests": descriptors}
        (self.folder / "index.json").write_text(json.dumps(index))
        return self.folder

    def as_tar(self):
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            archive.add(self.folder, ".")
        return packed.getvalue()


def layout_of(folder, *layers, **options):
    layout = Layout(folder)
    return layout.publish(layout.image(*layers, **options))
