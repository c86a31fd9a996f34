"""Imported images, in real sessions."""

import shutil
import struct
from pathlib import Path

import pytest
from harness import Carrel, Session, scaled
from harness.archives import entry, layout_of, tar

BUSYBOX = Path("/bin/busybox").read_bytes()
PASSWD = b"root:x:0:0::/root:/bin/sh\n\napp:x:1000:1000::/home/app:/bin/sh\n"
GROUP = b"root:x:0:\napp:x:1000:\nstaff:x:50:other,app\naudio:x:29:other\n"
ENTRY = b"""#!/bin/sh
echo "$(id -un) in $PWD: $GREETING $*" >/dev/stdout
[ "$1" != wait ] || until [ -e /tmp/go ]; do sleep 0.2; done
exit 7
"""
MAY_CHOWN = struct.pack("<5I", 0x02000001, 1, 0, 0, 0).decode()
WHO = "echo $(id -u) $(id -G) $HOME $PWD $GREETING"
APP = "1000 1000 50 /home/app /srv hello"


@pytest.fixture(scope="module")
def app(shared_carrel):
    layer = tar(
        entry("bin/busybox", BUSYBOX), entry("etc/passwd", PASSWD), entry("etc/group", GROUP),
        *(entry(f"bin/{name}", kind="link", to="bin/busybox") for name in ("sh", "id", "stat")),
        entry("opt/entry", ENTRY), entry("opt/marked", mode=0o6750, uid=70000, gid=50),
        entry("opt/chown", BUSYBOX, pax_headers={"SCHILY.xattr.security.capability": MAY_CHOWN}),
        entry("data", kind="dir", uid=1000))
    config = {"Entrypoint": ["entry"], "Cmd": ["world"], "User": "app",
              "WorkingDir": "/srv", "Env": ["PATH=/opt:/bin", "GREETING=hello"]}
    source = layout_of(shared_carrel.folder / "app", layer, config=config, pack=bytes)
    shared_carrel("image", "import", "app", source)
    return shared_carrel.home / "tenants/default/images/app.erofs"


def test_the_entry_point_runs_as_the_image_says(shared_carrel, app):
    result = shared_carrel("run", "--image", "app", "--memory", "64M", status=7)
    assert (result.text, result.stderr) == ("app in /srv: hello world", b"")


def test_a_files_capabilities_take_effect(shared_carrel, app):
    script = "cd /tmp; >a; busybox chown 5 a; stat -c %u a; /opt/chown 5 a; stat -c %u a"
    result = shared_carrel("run", "--image", "app", "--memory", "64M", "--entrypoint", "sh", "--",
                           "-c", script)
    assert result.text.split() == ["1000", "5"]


def test_the_settings_hold_for_exec_after_a_fork_and_on_another_host(shared_carrel, app):
    session = shared_carrel.start("--image", "app", "--memory", "64M", "--", "wait")
    assert session.sh("stat -c '%a %u %g' /opt/marked; stat -c %h /bin/sh; stat -c %a /tmp") == (
        "6750 70000 50\n4\n1777")
    with session.control() as control:
        for params, expected in [
            ({}, APP), ({"user": "1000"}, APP), ({"user": "root"}, "0 0 /root /srv hello"),
            ({"user": "app:audio", "cwd": "../opt"}, "1000 29 /home/app /opt hello"),
            ({"user": "7:8", "env": {"GREETING": "hi", "HOME": "/h"}}, "7 8 /h /srv hi"),
        ]:
            result = control.call("exec", argv=["sh", "-c", WHO], **params)
            assert result["stdout"].strip() == expected
        for user in "absent", "app:absent":
            assert "no such user" in control.call("exec", argv=["id"], user=user)["error"]
    assert session.fork()[0].sh(WHO) == APP
    session.command("suspend")

    with Carrel() as other:
        other("image", "import", "app", app)
        kept = f"tenants/default/sessions/{session}"
        shutil.copytree(shared_carrel.home / kept, other.home / kept, symlinks=True)
        resumed = other.spawn("run", "--resume", session, "--ready-fd", 1)
        assert resumed.stdout.readline().strip() == session.id.encode()
        moved = Session(other, session.id)
        assert moved.sh(WHO) == APP
        moved.command("snapshot create", "ready")
        moved.exec("sh", "-c", ": >/tmp/go", status=None)
        assert resumed.wait(scaled(30)) == 7
        assert other("run", "--from", "ready", "--", "again", status=7).text == (
            "app in /srv: hello again")


def test_an_image_of_one_program_runs_with_a_volume_and_a_ca(carrel):
    """It has no shell of its own, no /etc and no /tmp. BusyBox runs its applets by itself."""
    script = "id -u; cat /etc/hosts; touch /tmp/a /var/data/b && test -s $SSL_CERT_FILE"
    layer = tar(entry("busybox", BUSYBOX), entry("var/data", kind="dir", uid=65532))
    config = {"Entrypoint": ["/busybox", "sh", "-c", script], "User": "65532:65532"}
    carrel("image", "import", "bare", layout_of(carrel.folder / "oci", layer, config=config,
                                                pack=bytes))
    spec = {"image": "bare", "memory": "64M", "egress": [{"host": "a.test", "methods": ["GET"]}],
            "volumes": [{"name": "data", "path": "/var/data", "size": "16M"}]}
    assert carrel("run", "--spec", carrel.write_spec(spec)).text == (
        "65532\n127.0.0.1 localhost carrel")


def test_the_ca_reaches_a_bundle_where_fedora_keeps_it(carrel):
    real = "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"
    layer = tar(entry("busybox", BUSYBOX), entry(real, b"the image's own CAs\n"),
                entry("etc/pki/tls/certs/ca-bundle.crt", kind="symlink", to=f"/{real}"),
                entry("etc/ssl/certs", kind="symlink", to="../pki/tls/certs"))
    carrel("image", "import", "fedora", layout_of(carrel.folder / "oci", layer, pack=bytes))
    script = f"""for file in /{real} /etc/pki/tls/certs/ca-bundle.crt "$GIT_SSL_CAINFO"; do
                     grep -c -e "own CAs" -e "$(sed -n 4p /etc/ssl/carrel-ca.crt)" "$file"; done"""
    assert carrel("run", "--image", "fedora", "--memory", "64M", "--allow", "a.test", "--",
                  "/busybox", "sh", "-c", script).text.split() == ["2"] * 3
