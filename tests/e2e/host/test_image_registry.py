"""carrel image import, from Docker's own registry on loopback, which asks for a login."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import carrel as client
import pytest
from erofs_reader import Image
from harness import BUILD, CHECKOUT, free_port, wait_until
from harness.archives import AMD64, Layout, entry, tar
from harness.peers import aim_client
from harness.web import is_listening

LOGIN = "reader:sesame"
HTPASSWD = "reader:$2b$04$4jhW36tHAI8Cu7jvgy6PTul5AMHPCLQT4x6M/NfTejuxxhYtd7fe2"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("registry")


@pytest.fixture(scope="module")
def registry(store):
    """Its address."""
    port = free_port()
    (store / "users").write_text(f"{HTPASSWD}\n")
    (store / "settings").write_text(json.dumps({
        "version": "0.1", "log": {"level": "error", "accesslog": {"disabled": True}},
        "storage": {"filesystem": {"rootdirectory": str(store)}},
        "http": {"addr": f"127.0.0.1:{port}"},
        "auth": {"htpasswd": {"realm": "test", "path": str(store / "users")}}}))
    with subprocess.Popen([BUILD / "registry", "serve", store / "settings"]) as server:
        try:
            wait_until(lambda: is_listening(port), "the registry listens")
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture(scope="module")
def pushed(registry, tmp_path_factory):
    """team/app:1 is an index that starts with an attestation which claims our platform. team/app:2
    has Docker's kind of manifest. Returns the layout, with the descriptor of the real image."""
    layout = Layout(tmp_path_factory.mktemp("pushed") / "oci")
    foreign = layout.image(tar(entry("which", b"other")),
                           platform=AMD64 | {"architecture": "s390x"})
    image = layout.image(tar(entry("which", b"real")), config={"Cmd": ["/which"]})
    index = layout.index(layout.attestation() | {"platform": AMD64}, foreign, image)
    for tag, top, flags in ("1", index, ["--all"]), ("2", image, ["--format=v2s2"]):
        subprocess.run(["skopeo", "copy", "-q", "--dest-tls-verify=false", f"--dest-creds={LOGIN}",
                        *flags, f"oci:{layout.publish(top)}",
                        f"docker://{registry}/team/app:{tag}"], check=True)
    return layout, image


@pytest.fixture
def user(carrel, registry, pushed):
    """One who has logged in as Docker does, and whose settings allow this registry plain HTTP."""
    home = carrel.folder / "user"
    (home / ".config/containers").mkdir(parents=True)
    (home / ".config/containers/registries.conf").write_text(
        f'[[registry]]\nlocation = "{registry}"\ninsecure = true\n')
    carrel.env = {name: value for name, value in carrel.env.items()
                  if not name.startswith(("XDG_", "REGISTRY_", "DOCKER_"))}
    carrel.env |= {"HOME": str(home), "XDG_RUNTIME_DIR": str(home)}
    name, password = LOGIN.split(":")
    subprocess.run(["skopeo", "login", "--authfile", home / ".docker/config.json", "-u", name, "-p",
                    password, registry], env=carrel.env, check=True, stdout=subprocess.DEVNULL)
    return home


def test_each_form_of_reference_gives_the_same_image_as_its_layout(carrel, user, registry, pushed):
    layout, image = pushed
    carrel("image", "import", "saved", layout.publish(image))
    app = f"{registry}/team/app"
    for source in (f"{app}:1", f"docker://{app}:2", f"{app}:moved@{image['digest']}"):
        carrel("image", "import", "app", source)
        rows = {row["name"]: row for row in carrel("image", "ls", "--json").json()}
        assert (rows["app"]["id"], rows["app"]["command"]) == (rows["saved"]["id"], ["/which"])
        assert Image(carrel, "app").text("which") == "real"
        carrel("image", "rm", "app")


def test_python_takes_a_string_for_a_reference_and_a_path_for_a_file(carrel, user, registry,
                                                                     monkeypatch):
    aim_client(monkeypatch, carrel)
    monkeypatch.setenv("REGISTRY_AUTH_FILE", str(user / ".docker/config.json"))
    monkeypatch.setenv("HOME", str(user))
    reference = f"{registry}/team/app:1"
    with pytest.raises(client.Error, match="o such file"):
        client.Tenant().import_image("app", Path(reference))
    client.Tenant().import_image("app", reference)
    assert Image(carrel, "app").text("which") == "real"


def test_the_first_commands_of_the_page_for_researchers(carrel, user, registry, pushed):
    """Docker Hub's name leads to our registry, and pip finds Gymnasium installed."""
    (script,) = re.findall(r"(?s)```sh\n(.*?)```", (CHECKOUT / "docs/research.md").read_text())
    subprocess.run(["skopeo", "copy", "-q", f"docker://{registry}/team/app:2",
                    f"docker://{registry}/gitea/gitea:1.25"], env=carrel.env, check=True)
    with open(user / ".config/containers/registries.conf", "a") as settings:
        settings.write(f'[[registry]]\nprefix = "docker.io"\nlocation = "{registry}"\n'
                       'insecure = true\n')
    shutil.copytree(CHECKOUT / "tools/python", user / "tools/python")
    subprocess.run([sys.executable, "-m", "venv", "--system-site-packages", user / "v"], check=True)
    variables = {"PATH": f"{user}/v/bin:{BUILD}:{carrel.env['PATH']}", "PIP_NO_INDEX": "1",
                 "PIP_NO_BUILD_ISOLATION": "0", "PYTHONPATH": str(BUILD / "pypi")}
    subprocess.run(["sh", "-ec", f"{script}python3 -c 'import carrel.gym'"], cwd=user, check=True,
                   env=carrel.env | variables)
    image = Image(carrel, "gitea")
    assert image.text("which") == "real" and "usr" in image.names(".carrel-browser")


def test_a_refusal_is_one_line_and_leaves_nothing(carrel, user, registry):
    def refusal(source, *flags):
        return carrel("image", "import", "app", source, *flags, status=1).error

    assert "manifest unknown" in refusal(f"{registry}/team/app:3")
    assert "no such file" in refusal(f"{registry}/team/app")
    assert "not a reference" in refusal("docker://--help")
    assert "--ref" in refusal(f"{registry}/team/app:1", "--ref", "1")
    policy = user / ".config/containers/policy.json"
    policy.write_text('{"default": [{"type": "reject"}]}')
    assert "rejected by policy" in refusal(f"{registry}/team/app:1")
    policy.unlink()
    (user / ".docker/config.json").unlink()
    assert "docker login" in refusal(f"{registry}/team/app:1")
    (user / ".config/containers/registries.conf").write_text("")
    assert "HTTPS" in refusal(f"{registry}/team/app:1")
    assert list(carrel.home.glob("tenants/*/images/*")) == []


def test_a_layer_that_the_registry_has_altered_is_refused(carrel, user, registry, pushed, store):
    digest = pushed[0].layers[0]["digest"].removeprefix("sha256:")
    (blob,) = store.glob(f"**/blobs/sha256/*/{digest}/data")
    sound = blob.read_bytes()
    blob.write_bytes(sound[:-1] + b"\1")
    try:
        line = carrel("image", "import", "app", f"{registry}/team/app:1", status=1).error
    finally:
        blob.write_bytes(sound)
    assert "digest" in line.lower()
