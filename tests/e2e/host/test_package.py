"""The Debian package, made from this build and unpacked elsewhere. vm/test_installed.py runs an
installed Carrel's sessions."""

import gzip
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from support.common import BUILD, CHECKOUT


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def owners_of(paths):
    return {line.split(":")[0] for line in output("dpkg-query", "--search", *paths).splitlines()}


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return output(CHECKOUT / "tools/package/deb", "--build", BUILD, "--output",
                  tmp_path_factory.mktemp("package")).strip()


@pytest.fixture(scope="module")
def usr(package, tmp_path_factory):
    root = tmp_path_factory.mktemp("root with spaces")
    output("dpkg-deb", "--extract", package, root)
    return root / "usr"


@pytest.fixture
def installed(carrel, usr):
    carrel.program = usr / "bin/carrel"
    carrel.env = {"PATH": os.defpath, "HOME": str(carrel.folder)}
    return carrel


def test_it_finds_its_own_programs_and_names_the_next_steps(installed, usr):
    checks = installed("doctor", "--json", status=1).json()["checks"]
    helpers = {path.name for path in BUILD.glob("carrel-*") if os.access(path, os.X_OK)
               and path.is_file()} - {"carrel-init", "carrel-page"}
    for name in [*helpers, "initramfs"]:
        assert checks[name]["ok"] and Path(checks[name]["detail"]).parent == usr / "libexec/carrel"
    report = installed("doctor", status=1).text
    for step in ["kernel fetch", "image build base", "image build browser"]:
        assert f"carrel {step}" in report
    assert "tools/" not in report


@pytest.mark.parametrize("variable, below", [
    ("HOME", ".local/share/carrel/assets"), ("XDG_DATA_HOME", "carrel/assets"),
    ("CARREL_ASSETS", "")])
def test_images_are_looked_for_in_the_users_own_folder(installed, tmp_path, variable, below):
    (tmp_path / below / "images").mkdir(parents=True)
    (tmp_path / below / "images/mine.erofs").touch()
    listed = installed("image", "ls", "--json", env={variable: str(tmp_path)}).json()
    assert [image["name"] for image in listed] == ["mine"]


def test_every_script_has_all_that_it_imports(usr):
    tools = usr / "share/carrel/tools"
    modules = [".".join(path.relative_to(tools).with_suffix("").parts).removeprefix("python.")
               for path in tools.rglob("*.py") if not path.name.startswith("__")]
    assert "support.kernels" in modules and "carrel.session" in modules
    packages = usr / "lib/python3/dist-packages"
    extra = [name for name in modules if name.startswith("carrel.gym.")]
    for names, path in (set(modules) - set(extra), packages), (extra, f"{packages}:{BUILD}/pypi"):
        output("/usr/bin/python3", "-B", "-c", f"import {', '.join(names)}", cwd=tools,
               env={"PYTHONPATH": str(path)})


def test_a_command_reaches_its_script(installed, tmp_path):
    (tmp_path / "text").write_text("no kernel")
    refusal = installed("kernel", "unpack", tmp_path / "text", tmp_path / "out", status=1)
    assert "bzImage" in refusal.error


def test_no_file_names_the_checkout_and_no_link_dangles(usr):
    for path in usr.rglob("*"):
        assert path.exists(), path
        assert path.is_dir() or f"{CHECKOUT}/".encode() not in path.read_bytes(), path


def test_it_depends_on_each_library_that_it_loads(package, usr):
    depends = output("dpkg-deb", "--field", package, "Depends")
    headers = output("sh", "-c", "find . -type f -executable -exec objdump -p {} +",
                     cwd=usr / "libexec/carrel")
    libraries = set(re.findall(r"NEEDED +(\S+)", headers))
    assert "libslirp.so.0" in libraries
    for owner in owners_of(f"*/x86_64-linux-gnu/{library}" for library in libraries):
        assert f"{owner} (" in depends


def test_it_carries_the_notice_of_each_library_that_is_linked_in(usr):
    notices = (usr / "share/doc/carrel/copyright").read_text()
    rules = re.findall(r"^build carrel[\w-]*: c_LINKER .*\n LINK_ARGS = (.*)",
                       (BUILD / "build.ninja").read_text(), re.MULTILINE)
    archives = {word for rule in rules for word in rule.split() if re.fullmatch(r"/.*\.a", word)}
    assert archives
    for owner in owners_of(map(os.path.realpath, archives)):
        assert Path("/usr/share/doc", owner, "copyright").read_text() in notices, owner


def test_each_command_and_flag_is_in_a_man_page_that_formats_cleanly(usr):
    pages = {}
    for page in (usr / "share/man/man1").iterdir():
        done = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou"],
                              input=gzip.decompress(page.read_bytes()).decode(), text=True,
                              capture_output=True)
        assert (done.returncode, done.stderr) == (0, ""), page
        pages[page.name.removesuffix(".1.gz")] = done.stdout
    for command in json.loads(output(BUILD / "carrel", "help", "--json"))["commands"]:
        name = f"carrel-{command['name'].split()[0]}"
        assert f"{name}(1)" in pages["carrel"] and f"carrel {command['name']}" in pages[name]
        assert all(f"--{flag['name']}" in pages[name] for flag in command["flags"])
