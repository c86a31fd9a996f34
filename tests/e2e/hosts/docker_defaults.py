"""Runs a root directory under crun as `docker run --device /dev/kvm` would, with the capabilities
and the seccomp profile in Docker's own source."""

import json
import re

from support import cache, debian
from support.common import ARCH

SOURCE = "golang-github-docker-docker-dev"
KVM_GROUP = 107
NAMESPACES = ["mount", "pid", "ipc", "uts", "network", "cgroup"]
MOUNTS = [("/proc", "proc", "nosuid noexec nodev"), ("/dev", "tmpfs", "nosuid mode=755"),
          ("/dev/pts", "devpts", "nosuid noexec newinstance ptmxmode=0666"),
          ("/dev/shm", "tmpfs", "nosuid noexec nodev mode=1777"),
          ("/sys", "sysfs", "nosuid noexec nodev ro"),
          ("/sys/fs/cgroup", "cgroup", "nosuid noexec nodev ro")]


def docker_source(name):
    key = cache.digest(*debian.versions([SOURCE]))
    folder = cache.entry(f"docker-{key}", lambda output: debian.unpack(SOURCE, output))
    return (folder / "usr/share/gocode/src/github.com/docker/docker" / name).read_text()


def seccomp(capabilities):
    def applies(rule):
        only, never = rule.get("includes") or {}, rule.get("excludes") or {}
        return (ARCH in only.get("arches", [ARCH]) and ARCH not in never.get("arches", [])
                and set(only.get("caps", [])) <= set(capabilities)
                and not set(never.get("caps", [])) & set(capabilities))

    profile = json.loads(docker_source("profiles/seccomp/default.json"))
    return {"defaultAction": profile["defaultAction"], "syscalls": [
        {key: rule[key] for key in ("names", "action", "args", "errnoRet") if rule.get(key)}
        for rule in profile["syscalls"] if applies(rule)]}


def paths(field):
    listed = re.search(rf"(?s){field}: \[\]string{{(.*?)}}", docker_source("oci/defaults.go"))
    return re.findall(r'"(.*?)"', listed[1])


def configuration(process, root, script, as_root):
    """`process` is what umoci makes of the image's settings."""
    capabilities = re.findall(r'"(CAP_\w+)"', docker_source("oci/caps/defaults.go"))
    assert "CAP_SETUID" in capabilities and "CAP_SYS_PTRACE" not in capabilities
    user = {"uid": 0, "gid": 0} if as_root else process["user"]
    sets = ["bounding", *["permitted", "effective"] * as_root]
    kvm = {"path": "/dev/kvm", "type": "c", "major": 10, "minor": 232, "fileMode": 0o660, "uid": 0,
           "gid": KVM_GROUP}
    entrypoint = process["args"][:process["args"].index("--") + 1]
    return {
        "ociVersion": "1.0.2", "root": {"path": str(root)},
        "process": {"args": [*entrypoint, "sh", "-ec", script], "cwd": process["cwd"],
                    "env": process["env"], "user": user | {"additionalGids": [KVM_GROUP]},
                    "capabilities": dict.fromkeys(sets, capabilities)},
        "mounts": [{"destination": path, "type": kind, "source": kind, "options": options.split()}
                   for path, kind, options in MOUNTS],
        "linux": {"namespaces": [{"type": kind} for kind in NAMESPACES],
                  "devices": [kvm], "seccomp": seccomp(capabilities),
                  "maskedPaths": paths("MaskedPaths"), "readonlyPaths": paths("ReadonlyPaths")}}
