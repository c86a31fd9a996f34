"""User ids and limits, with real VMs."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from harness import BUILD, scaled

NOBODY = 65534
CGROUPS = Path("/sys/fs/cgroup")


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.split() for key, _, value in (line.partition(":") for line in lines)}


def children_of(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def test_each_tenants_helpers_run_confined_as_its_own_user(carrel, base_template, serve):
    site = serve({"/": "hello"})
    for name in ["a", "b"]:
        carrel("tenant", "create", name)
    users = {row["name"]: row["uid"] for row in carrel("tenant", "ls", "--json").json()}
    assert 0 < users["a"] != users["b"]
    session = carrel.restore(base_template, spec={"tenant": "b", "egress": [site.egress()]})
    (fork,) = session.fork()
    assert fork.sh(f"curl -s {site.origin}/") == "hello"
    fork.command("snapshot create", "mine")

    helpers = [status_of(pid) for pid in children_of(session.inspect()["pid"])]
    assert len(helpers) == 4  # two VMMs, the fork's carrel-net, and the gateway
    for helper in helpers:
        assert {*helper["Uid"], *helper["Gid"], *helper["Groups"]} == {str(users["b"])}
        assert (helper["Seccomp"], helper["NoNewPrivs"]) == (["2"], ["1"])
        assert int(helper["CapEff"][0], 16) == 0


def test_a_tenants_vmms_share_a_bound_on_their_threads_and_processes(carrel, base_template):
    def start(inherited):
        return subprocess.run(["prlimit", f"--nproc={inherited}", carrel.program, "run", "--detach",
                               "--tenant", "a", "--from", carrel.add_template(base_template, "a")],
                              env=carrel.env, capture_output=True, text=True)

    carrel("tenant", "create", "a")
    session = start(1 << 20).stdout.strip()
    vmm = carrel("inspect", "--tenant", "a", session, "--json").json()["vmm_pid"]
    assert re.search(r"Max processes +32768 +32768", Path(f"/proc/{vmm}/limits").read_text())
    assert "Resource temporarily unavailable" in start(3).stderr


def test_a_suspended_session_pins_the_pools_template(carrel, base_template):
    name = carrel.add_template(base_template, "pool")
    carrel("tenant", "create", "t", "--sharing", "pool")
    session = carrel.start("--tenant", "t", "--from", name)
    session.sh("echo mine >/mark")
    session.command("suspend")
    assert "tenant 't'" in carrel("snapshot", "rm", "--tenant", "pool", name, status=1).error
    session.command("resume")
    assert session.sh("cat /mark") == "mine"


def test_an_ordinary_user_with_access_to_kvm_needs_nothing_more(carrel, base_template):
    programs = carrel.folder / "bin"
    (programs / "assets/images").mkdir(parents=True)
    for name in ["carrel", "carrel-vmm", "assets/images/base.erofs"]:
        shutil.copy(BUILD / name, programs / name)
    template = carrel.home / "tenants/default/snapshots/ready"
    template.parent.mkdir(parents=True)
    subprocess.run(["cp", "--sparse=always", base_template, template], check=True)
    subprocess.run(["chown", "-R", f"{NOBODY}", carrel.folder], check=True)
    script = """carrel run --from ready --name a --detach && carrel exec a -- touch /mark &&
                id=$(carrel fork a) && carrel suspend $id && carrel resume $id &&
                carrel exec $id -- ls /mark && carrel stop a $id"""
    done = subprocess.run(["/bin/sh", "-c", script], user=NOBODY, group=NOBODY, cwd="/",
                          extra_groups=[os.stat("/dev/kvm").st_gid], timeout=scaled(30),
                          env=carrel.env | {"PATH": str(programs)}, stdin=subprocess.DEVNULL,
                          capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()[-1:]) == (0, ["/mark"]), done.stderr


def test_limits_hold_in_a_cgroup_that_goes_with_the_tree(carrel, base_template):
    limits = {"cpu": 1.5, "memory": "48M", "processes": 12, "disk_rate": "100M", "required": True}
    name = carrel.add_template(base_template)
    run = carrel.spawn("run", "--from", name, "--name", "a", "--ready-fd", 1, "--spec",
                       carrel.write_spec({"limits": limits}), env={"CARREL_CGROUP": str(CGROUPS)})
    assert run.stdout.readline() == b"a\n", run.stderr.read()
    cgroup = CGROUPS / f"carrel-{run.pid}"
    assert (cgroup / "cgroup.procs").read_text().split() == children_of(run.pid)
    assert (cgroup / "cpu.max").read_text() == "150000 100000\n"
    assert f"wbps={100 << 20}" in (cgroup / "io.max").read_text()
    assert "cannot fork" in carrel("fork", "a", "--count", 12, status=1).error

    carrel("exec", "a", "--", "dd", "if=/dev/zero", "of=/big", "bs=1M", "count=100", status=125)
    assert run.wait(scaled(20)) == 125 and b"at limits.memory" in run.stderr.read()
    assert not cgroup.exists()
