"""The state directory on overlayfs and on NFS, which have no O_TMPFILE. These run in the lab, with
an older kernel, and use that kernel's own NFS server."""

import os
import subprocess
import time
from pathlib import Path

import pytest
from harness.lasting import keep_and_bring_back
from support import warm

# NFSEXP_FSID, NFSEXP_NOSUBTREECHECK and NFSEXP_ASYNC
EXPORT_FLAGS = 0x2000 | 0x400 | 0x10


def mount_overlay(folder, target):
    for name in ("lower", "upper", "work"):
        (folder / name).mkdir()
    options = f"lowerdir={folder}/lower,upperdir={folder}/upper,workdir={folder}/work"
    subprocess.run(["mount", "-t", "overlay", "-o", options, "overlay", target], check=True)


def mount_nfs(folder, target):
    """With no mountd, this gives the server the answers that it would ask that for."""
    subprocess.run(["mount", "-t", "nfsd", "nfsd", "/proc/fs/nfsd"], check=True)
    until = int(time.time()) + 3600
    for name, line in [
        ("net/rpc/auth.unix.ip/channel", f"nfsd 127.0.0.1 {until} lab"),
        ("net/rpc/auth.unix.gid/channel", f"0 {until} 1 0"),
        ("net/rpc/nfsd.export/channel", f"lab {folder} {until} {EXPORT_FLAGS} 65534 65534 0"),
        ("net/rpc/nfsd.fh/channel", f"lab 1 \\x00000000 {until} {folder}"),
        ("fs/nfsd/nfsv4gracetime", "10"), ("fs/nfsd/versions", "-2 -3 +4"),
        ("fs/nfsd/portlist", "tcp 2049"), ("fs/nfsd/threads", "4"),
    ]:
        Path("/proc", name).write_text(f"{line}\n")
    options = "vers=4.2,addr=127.0.0.1,clientaddr=127.0.0.1"
    subprocess.run(["mount", "-i", "-t", "nfs4", "-o", options, "127.0.0.1:/", target], check=True)


@pytest.mark.parametrize("mount", [mount_overlay, mount_nfs])
def test_sessions_are_kept_and_brought_back(carrel, base_template, tmp_path, mount):
    assert os.environ.get("CARREL_EMULATED") == "1", "this changes its host, so it needs the lab"
    assert os.uname().release.startswith(os.environ["CARREL_LAB_KERNEL"] + ".")
    mount(tmp_path, carrel.home)
    try:
        with pytest.raises(OSError, match="not supported"):
            os.open(carrel.home, os.O_TMPFILE | os.O_RDWR)
        warm.copy_sparse(base_template, warm.snapshot_path(carrel.home, base_template.name))
        keep_and_bring_back(carrel, base_template)
        carrel("gc")
        assert list(carrel.home.glob("tenants/default/sessions/*")) == []
    finally:
        subprocess.run(["umount", "--lazy", carrel.home], check=True)
