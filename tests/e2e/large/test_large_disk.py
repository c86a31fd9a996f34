"""A guest of 256 MiB with 2 GiB on its volume, through all that can happen to a disk."""

import hashlib
import os
import subprocess

from harness import Carrel
from harness.s3 import ObjectStore

FILES, FILE_SIZE, DEPTH = 128, 16 << 20, 50
BLOCK = 4096
TIMEOUT = 180
SPEC = {"image": "base", "memory": "256M", "volumes": [{"name": "data", "path": "/data",
                                                        "size": "3G"}]}


def line_of(number):
    """Of 29 bytes, so a file's blocks differ from their neighbours."""
    return f"this is a line of file {number:05}"


def digest_of(number, patch=None):
    data = bytearray((line_of(number) + "\n").encode() * (FILE_SIZE // 29 + 1))[:FILE_SIZE]
    if patch:
        data[BLOCK * number + 100:BLOCK * number + 100 + len(patch)] = patch.encode()
    return hashlib.md5(data).hexdigest()


def check(session, expected):
    found = session.sh("echo 3 >/proc/sys/vm/drop_caches; cd /data; md5sum file*", timeout=TIMEOUT)
    assert {line.split()[1]: line.split()[0] for line in found.splitlines()} == expected


def test_2_gib_are_forked_50_deep_rolled_back_and_resumed_on_another_host(tmp_path):
    with Carrel() as here, Carrel() as there, ObjectStore(tmp_path) as seaweed:
        seaweed.wait()
        key = tmp_path / "key"
        key.write_bytes(os.urandom(32))
        for host in here, there:
            host.env |= seaweed.environment
            host("tenant", "create", "default", "--key", key, "--uid", 0)
        store = {"store": f"http://127.0.0.1:{seaweed.port}/fleet/large"}
        session = here.start(spec=SPEC | store)
        expected = {f"file{number}": digest_of(number) for number in range(FILES)}
        for number in range(FILES):
            session.sh(f"yes '{line_of(number)}' | head -c {FILE_SIZE} >/data/file{number}")

        # Each ancestor stays, paused, so that no layer is merged.
        ancestors = []
        for depth in range(DEPTH):
            ancestors.append(session)
            (session,) = session.fork()
            ancestors[-1].command("pause")
            patch = f"written at depth {depth}"
            session.sh(f"printf '{patch}' | dd of=/data/file{depth} bs=1 conv=notrunc,fsync "
                       f"seek={BLOCK * depth + 100}", timeout=TIMEOUT)
            expected[f"file{depth}"] = digest_of(depth, patch)
            if depth == DEPTH // 2:
                session.command("snapshot create", "halfway", timeout=TIMEOUT)
                halfway = dict(expected)
        session.command("promote", timeout=TIMEOUT)
        assert len(list((here.home / "tenants/default/layers").iterdir())) > 2 * DEPTH
        check(session, expected)

        session.command("rollback", "halfway", timeout=TIMEOUT)
        here("stop", *ancestors, timeout=TIMEOUT)
        session.command("suspend", timeout=TIMEOUT)
        moved = there.start("--resume", session, spec=store, timeout=TIMEOUT)
        check(moved, halfway)
        moved.command("stop", "--destroy", timeout=TIMEOUT)
        subprocess.run(["/sbin/e2fsck", "-fn", there.home / "tenants/default/volumes/data"],
                       check=True)
