"""The Debian package that `tools/test arm64` has cross-compiled."""

import subprocess

import pytest
from harness import ASSETS, BUILD

pytestmark = pytest.mark.arm64


def test_the_package_names_its_libraries_and_runs_a_guest_with_a_gateway(carrel, serve):
    version = carrel("--version").text.split()[1]
    package = BUILD / f"carrel_{version}_arm64.deb"
    for action in ("-e", "-x"):
        subprocess.run(["busybox", "dpkg-deb", action, package, carrel.folder / "root"], check=True)
    control = (carrel.folder / "root/control").read_text()
    assert "\nArchitecture: arm64\n" in control
    assert all(f" {library} (>= " in control for library in ("libc6", "libslirp0", "libssl3"))

    carrel.program = carrel.folder / "root/usr/bin/carrel"
    carrel.env["CARREL_ASSETS"] = str(ASSETS)
    site = serve({"/": "hello"})
    session = carrel.start(spec={"egress": [site.egress()]})
    assert session.sh(f"uname -m; curl -sS {site.origin}/").split() == ["aarch64", "hello"]
