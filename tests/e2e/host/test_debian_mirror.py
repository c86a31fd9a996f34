"""Hosts whose apt has no Debian among its sources, such as Ubuntu's. A small archive on loopback
stands for Debian's, and a key of the test's own for Debian's keys."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import CHECKOUT
from harness.mirror import Mirror, publish
from support import debian

SUITES = ["debian/dists/bookworm", "debian/dists/bookworm-updates",
          "debian-security/dists/bookworm-security"]
FETCH = ("import pathlib, sys; from support import common, debian; sys.argv[0] = 'fetch';"
         "common.run_script(lambda: debian.unpack('sample', pathlib.Path('got')))")


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """A home of GnuPG's for each of two signers."""
    homes = {name: tmp_path_factory.mktemp(name) for name in ("debian", "stranger")}
    for name, home in homes.items():
        gpg = ["gpg", "--homedir", home, "--batch", "--quiet", "--passphrase", ""]
        subprocess.run([*gpg, "--quick-generate-key", name, "ed25519", "sign"], check=True)
        subprocess.run([*gpg, "--output", home / "keyring.gpg", "--export"], check=True)
    yield homes
    for home in homes.values():
        subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=True)


class Host:
    """Its own archive and its installed packages both have a newer `sample` than Debian. Its
    settings would accept anything, and send all HTTP to the mirror."""

    def __init__(self, folder, keys, mirror):
        self.folder, self.keys, self.mirror = folder, keys, mirror
        for suite in SUITES:
            publish(mirror.folder, suite, "Debian", "2" if "security" in suite else "1",
                    keys["debian"])
        publish(mirror.folder, "ubuntu/dists/noble", "Ubuntu", "9")
        for name in ("lists/partial", "parts"):
            (folder / name).mkdir(parents=True)
        (folder / "sources").write_text(f"deb [trusted=yes] {mirror.url}/ubuntu noble main\n")
        (folder / "status").write_text(
            "Package: sample\nStatus: install ok installed\nVersion: 9\nArchitecture: all\n")
        (folder / "parts/lax").write_text(f"""
            Acquire::AllowInsecureRepositories "true"; APT::Get::AllowUnauthenticated "true";
            Acquire::http::Proxy "{mirror.url}";""")
        (folder / "apt.conf").write_text(f"""
            Dir::Etc::SourceList "{folder}/sources"; Dir::Etc::SourceParts "/dev/null";
            Dir::Etc::Parts "{folder}/parts"; Dir::State::lists "{folder}/lists";
            Dir::State::status "{folder}/status"; Dir::Cache "{folder}";""")
        self.env = {"PATH": "/usr/bin", "PYTHONPATH": str(CHECKOUT / "tools"),
                    "APT_CONFIG": str(folder / "apt.conf"), "CARREL_CACHE": str(folder / "cache")}

    def fetch(self, **settings):
        """The version that it got, or else the last line of the complaint."""
        shutil.rmtree(self.folder / "got", ignore_errors=True)
        done = subprocess.run(
            ["unshare", "--mount", *["--map-root-user"] * bool(os.geteuid()),
             "sh", "-c", 'mount --bind "$0" "$1" && shift && exec "$@"',
             self.keys["debian"] / "keyring.gpg", debian.KEYRING, sys.executable, "-c", FETCH],
            cwd=self.folder, env=self.env | settings, capture_output=True, text=True, timeout=60)
        got = Path(self.folder, "got/version")
        return done.stderr.splitlines()[-1] if done.returncode else got.read_text()


@pytest.fixture
def host(carrel, keys):
    carrel.folder.chmod(0o755)  # apt reads the keys as a user of its own.
    with Mirror(carrel.folder / "mirror") as mirror:
        yield Host(carrel.folder, keys, mirror)


@pytest.mark.parametrize("has_lists", [True, False])
def test_debians_default_archive_is_the_fallback(host, has_lists):
    if has_lists:
        subprocess.run(["apt-get", "-qq", "update"], env=host.env, check=True)
    assert host.fetch() == "2"
    assert {"deb.debian.org", "security.debian.org"} <= host.mirror.hosts


def test_a_mirror_can_be_named_and_so_can_its_security_archive(host):
    assert host.fetch(CARREL_DEBIAN_MIRROR="http://near.test/debian/") == "2"
    assert host.mirror.hosts == {"near.test"}
    (host.mirror.folder / "debian-security").rename(host.mirror.folder / "fixes")
    assert "debian-security" in host.fetch(CARREL_DEBIAN_MIRROR="http://other.test/debian")
    assert host.fetch(CARREL_DEBIAN_MIRROR="http://other.test/debian",
                      CARREL_DEBIAN_SECURITY_MIRROR="http://other.test/fixes") == "2"
    assert host.fetch(CARREL_DEBIAN_MIRROR=f"file:{host.mirror.folder}/debian",
                      CARREL_DEBIAN_SECURITY_MIRROR=f"file:{host.mirror.folder}/fixes") == "2"
    assert "must be one" in host.fetch(CARREL_DEBIAN_MIRROR="[trusted=yes] http://near.test/debian")


@pytest.mark.parametrize("signer", ["stranger", None])
def test_an_archive_that_debian_did_not_sign_is_refused(host, keys, signer):
    publish(host.mirror.folder, SUITES[-1], "Debian", "3", keys.get(signer))
    assert "is not signed" in host.fetch()
    assert not (host.folder / "got/version").exists()
