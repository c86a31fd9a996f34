"""The README's first session as an ordinary user: from the OCI image, and from roots whose apt
knows no Debian. This needs root. It starts its own labs, with Linux 6.1, whose overlayfs has no
O_TMPFILE."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from docker_defaults import configuration
from harness import BUILD, CHECKOUT
from harness.mirror import Mirror, publish
from support import cache, debian

FIRST_SESSION = (CHECKOUT / "tools/package/first_session.py").read_bytes()
IN_LAB = """
mkdir /tmp/upper /tmp/work /tmp/root
mount -t overlay -o "lowerdir=$1,upperdir=/tmp/upper,workdir=/tmp/work" overlay /tmp/root
exec crun run --bundle "$2" job
"""
IN_ROOT = """
user=$1 && shift
mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev"
exec chroot --userspec="$user" --groups= "$0" env -i -C /home/carrel "$@"
"""
SHOW_CONFINEMENT = """
grep -E '^(Uid|CapBnd|Seccomp):' /proc/self/status | tr -s '\t' ' '
python3 -c 'import os; os.open("/state", os.O_TMPFILE | os.O_RDWR)' 2>&1 | tail -n 1
"""


def output_of(*command, **options):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
    print(text := done.stdout.decode(errors="replace"))
    assert done.returncode == 0
    return text


@pytest.fixture(scope="module")
def folder():
    """In the checkout, where a lab sees it."""
    with tempfile.TemporaryDirectory(prefix="packaged-", dir=BUILD) as path:
        yield Path(path)


@pytest.fixture(scope="module")
def bundle(folder):
    """The image, by way of skopeo and umoci."""
    archive = subprocess.check_output([CHECKOUT / "tools/package/oci", "--build", BUILD, "--output",
                                       folder], text=True).strip()
    output_of("skopeo", "copy", "-q", f"oci-archive:{archive}", f"oci:{folder}/layout:it")
    output_of("umoci", "unpack", "--image", f"{folder}/layout:it", folder / "bundle")
    return folder / "bundle"


def run_in_lab(bundle, root, script, as_root=False, input=b""):
    """In a container with the image's settings, over `root`."""
    process = json.loads((bundle / "config.json").read_text())["process"]
    process["env"].append("CARREL_TIME_SCALE=10")
    job = Path(tempfile.mkdtemp(dir=bundle.parent))
    settings = configuration(process, "/tmp/root", script, as_root)
    (job / "config.json").write_text(json.dumps(settings))
    lab = {"CARREL_LAB_KERNEL": "6.1", "CARREL_LAB_KEEP": "0", "CARREL_LAB_TIMEOUT": "1500"}
    return output_of(CHECKOUT / "tools/lab", "sh", "-ec", IN_LAB, "sh", root, job, input=input,
                     env=os.environ | lab)


def run_here(root, script, user=1000, **env):
    """With no KVM, but with the loopback that the mirror is on."""
    env |= {"HOME": "/home/carrel", "PATH": "/usr/bin", "CARREL_HOME": "/state"}
    return output_of("unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", IN_ROOT, root,
                     f"{user}:{user}", *(f"{name}={value}" for name, value in env.items()), "sh",
                     "-ec", script, stdin=subprocess.DEVNULL)


def test_the_image_holds_nothing_of_the_host_that_made_it(bundle):
    etc = bundle / "rootfs/etc"
    assert not any((etc / name).exists()
                   for name in ("hostname", "resolv.conf", "apt/apt.conf.d/99mmdebstrap"))
    assert {line.split("/")[2] for line in (etc / "apt/sources.list").open()} == {"deb.debian.org"}


def test_an_ordinary_user_types_the_first_session_in_the_image(bundle):
    said = run_in_lab(bundle, bundle / "rootfs", SHOW_CONFINEMENT + "python3 - /usr",
                      input=FIRST_SESSION)
    assert "Uid: 1000 1000 1000 1000\nCapBnd: 00000000a80425fb\nSeccomp: 2\n" in said
    assert "Operation not supported" in said and '{"status":"ok","value":4}' in said


def test_root_in_the_image_saves_and_forks_a_tenants_session(bundle):
    said = run_in_lab(bundle, bundle / "rootfs", """
        carrel tenant create acme
        c() { carrel --tenant acme "$@"; }
        c run --name a --memory 128M --detach && c exec a -- touch /mark
        c snapshot create a ready && c stop a
        c run --name b --from ready --detach
        fork=$(c fork b) && c suspend "$fork" && c resume "$fork"
        c exec "$fork" -- ls /mark
        c inspect b --json
        ps=$(c inspect b --json | python3 -c 'import json; print(json.loads(input())["vmm_pid"])')
        stat -c %u "/proc/$ps"
        """, as_root=True).splitlines()
    assert said[-3] == "/mark" and json.loads(said[-2])["private_bytes"] > 0 and int(said[-1]) > 0


def fill_from_debian(top):
    """This host's apt brings each file to the mirror as it is first asked for."""
    sources = subprocess.check_output(
        ["apt-get", "indextargets", "--format", "$(RELEASE) $(REPO_URI)", "Origin: Debian"],
        text=True)
    archives = {"debian-security" if release.endswith("-security") else "debian": address
                for release, address in map(str.split, sources.splitlines())}

    def fill(path):
        archive, *rest = path.relative_to(top).parts
        if archive in archives:
            path.parent.mkdir(parents=True, exist_ok=True)
            subprocess.run(["/usr/lib/apt/apt-helper", "download-file",
                            archives[archive] + "/".join(rest), path], capture_output=True)
    return fill


@pytest.fixture(scope="module")
def mirror(folder):
    """Debian's archives, and a small one that calls itself Ubuntu's."""
    with Mirror(folder / "mirror", fill_from_debian(folder / "mirror")) as mirror:
        publish(mirror.folder, "ubuntu/dists/noble", "Ubuntu", "1")
        yield mirror


def take_away_debian(root, mirror):
    (root / "etc/apt/sources.list").unlink()
    (root / "etc/apt/sources.list").write_text(
        f"deb [trusted=yes] {mirror.url}/ubuntu noble main\n")
    origins = run_here(root, "apt-get -qq update >/dev/null 2>&1; "
                       "apt-get indextargets --format '$(ORIGIN)' | sort -u", user=0)
    assert origins.split() == ["Ubuntu"]


def test_a_root_with_no_debian_source_packs_assets_that_run_with_no_apt(bundle, folder, mirror):
    root = folder / "foreign"
    output_of("cp", "--archive", "--link", bundle / "rootfs", root)
    shutil.rmtree(root / "usr/libexec/carrel/assets")
    take_away_debian(root, mirror)
    # With no setting it asks for Debian's own hosts, which this proxy serves.
    (root / "etc/apt/apt.conf.d/proxy").write_text(f'Acquire::http::Proxy "{mirror.url}";\n')
    run_here(root, "carrel kernel fetch; carrel image build base")
    assert {"deb.debian.org", "security.debian.org"} <= mirror.hosts
    (root / "etc/apt/apt.conf.d/proxy").unlink()
    run_here(root, "carrel image build browser; carrel assets pack pack.tar",
             CARREL_DEBIAN_MIRROR=f"{mirror.url}/debian")

    for program in root.glob("usr/bin/apt*"):
        program.unlink()
    run_here(root, "rm -r .cache .local; carrel assets install pack.tar; rm pack.tar")
    said = run_in_lab(bundle, root, "python3 - /usr; readlink .local/share/*/*/images/.homes/*",
                      input=FIRST_SESSION)
    assert '{"status":"ok","value":4}' in said
    assert said.endswith("\n/state\n") and "bench-" not in said  # The home of doctor's trial.


def test_a_newer_system_with_no_debian_source_sets_up_a_clone(bundle, folder, mirror):
    """Debian 13 stands for Ubuntu, with its newer compiler, Python, apt and erofs-utils. At the
    end it has no apt either."""
    root = folder / "newer"
    packages = " ".join(cache.significant_lines(CHECKOUT / "tools/support/packages")).split()
    output_of("mmdebstrap", "--quiet", "--variant=apt", f"--include=catatonit,{','.join(packages)}",
              "--customize-hook=chroot $1 useradd --create-home --uid 1000 carrel",
              "--customize-hook=chroot $1 install -d -m 700 -o carrel /state",
              "trixie", root, f"deb [signed-by={debian.KEYRING}] {mirror.url}/debian trixie main")
    take_away_debian(root, mirror)
    output_of("sh", "-ec", 'git ls-files -coz --exclude-standard | cpio -0pd -R 1000:1000 "$0"',
              root / "home/carrel/clone", cwd=CHECKOUT)
    run_here(root, """
        clone/tools/setup --quick
        ninja -C clone/build tools/package/man1
        meson install -C clone/build --no-rebuild --quiet --destdir "$PWD/staged"
        clone/build/carrel assets pack pack.tar
        """, CARREL_DEBIAN_MIRROR=f"{mirror.url}/debian")
    (root / "usr/bin/apt-get").unlink()
    assert "carrel assets install" in run_here(root, """
        rm -r .cache clone/build/assets
        clone/tools/setup --quick && exit 1
        clone/build/carrel assets install pack.tar
        clone/tools/setup --quick""")
    said = run_in_lab(bundle, root, "CARREL_ASSETS=$PWD/clone/build/assets python3 - "
                      "staged/usr/local", input=FIRST_SESSION)
    assert '{"status":"ok","value":4}' in said
