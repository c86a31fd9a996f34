"""One guest's life on arm64. It needs only what `tools/setup --quick` makes."""

import pytest
from harness import ASSETS

pytestmark = pytest.mark.arm64

# Sleeping shows that each vCPU's timer still interrupts it.
SIGNS = "for mask in 1 2; do taskset $mask sleep 0.1 && echo $mask; done; md5sum /tmp/kept"
RANDOM = "od -An -tx1 -N16 /dev/urandom"


def test_a_guest_with_two_vcpus_boots_forks_suspends_and_resumes(carrel, serve):
    site = serve({"/": "hello"})
    session = carrel.start("--kernel", ASSETS / "stock/vmlinux", "--cpus", 2,
                           spec={"egress": [site.egress()]})
    assert session.sh("head -c 262144 /dev/urandom >/tmp/kept; uname -m") == "aarch64"
    signs = session.sh(SIGNS)
    assert signs.split()[:2] == ["1", "2"]

    (fork,) = session.fork()
    assert fork.sh(SIGNS) == signs
    assert fork.sh(RANDOM) != session.sh(RANDOM)
    session.stop()

    fork.command("suspend")
    assert fork.inspect()["state"] == "suspended"
    fork.command("resume")
    assert fork.sh(SIGNS) == signs
    assert fork.sh(f"curl -sS {site.origin}/") == "hello"
