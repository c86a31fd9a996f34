"""A session's whole life on the disk, for the tests of file systems and of hosts that lack
something."""


def keep_and_bring_back(carrel, template, tenant="default"):
    """Through a template, a diff, a fork, a suspension and a volume, and then tidies up."""
    def command(*words, **options):
        return carrel("--tenant", tenant, *words, **options)

    first = carrel.restore(template, spec={"tenant": tenant})
    first.sh("echo one >/note")
    first.command("snapshot create", "diff")
    first.command("snapshot create", "flat", "--flat")
    first.stop()
    for name in ("diff", "flat"):
        command("snapshot", "verify", name)

    second = carrel.start("--from", "flat", "--tenant", tenant)
    assert "in use" in command("snapshot", "rm", "flat", status=1).error
    (fork,) = second.fork()
    fork.sh("echo two >>/note")
    assert fork.inspect()["private_bytes"] > 0
    fork.command("suspend")
    fork.command("resume")
    assert fork.sh("cat /note").split() == ["one", "two"]
    command("stop", "--destroy", second, fork)

    spec = carrel.write_spec({"memory": "128M",
                              "volumes": [{"name": "data", "path": "/data", "size": "1G"}]})
    command("run", "--spec", spec, "--", "sh", "-c", "echo kept >/data/file")
    holder = carrel.start("--tenant", tenant, "--spec", spec)
    (winner,) = holder.fork()
    winner.sh("echo promoted >>/data/file")
    winner.command("promote")
    command("stop", winner, holder)
    assert command("run", "--spec", spec, "--", "cat", "/data/file").text == "kept\npromoted"
    folder = carrel.home / "tenants" / tenant
    assert all(path.stat().st_blocks * 512 < 200 << 20 for path in folder.glob("volumes/*"))

    for name in ("diff", "flat"):
        command("snapshot", "rm", name)
    assert [row["name"] for row in command("snapshot", "ls", "--json").json()] == [template.name]
    assert list(folder.rglob(".draft-*")) == list(folder.glob("layers/*")) == []
