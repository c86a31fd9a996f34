"""Real guests on Intel's VT-x. The Intel lab has no Python, so one shell script runs there, and the
tests read what it printed."""

import os
import re
import struct
import subprocess

import pytest
from harness import CHECKOUT

ENTRY = 0x1000000
GENERATIONS = 4
SCRIPT = f"""
cat >/tmp/faulty
grep -m1 -o GenuineIntel /proc/cpuinfo | sed 's/^/vendor: /'
echo "fault: $(carrel run --kernel /tmp/faulty --memory 64M 2>&1)"
echo "v4: $(carrel run --cpu-baseline x86-64-v4 2>&1)"

id=$(carrel run --cpus 2 --memory 128M --cpu-baseline x86-64-v3 --detach)
carrel exec "$id" -- sh -c 'echo kept >/note; grep -m1 ^flags /proc/cpuinfo | sed "s/\\t*:/:/"'
for _ in $(seq {GENERATIONS}); do
    parent=$id
    id=$(carrel fork "$parent")
    carrel stop "$parent"
    carrel exec "$id" -- true
    pid=$(carrel inspect "$id" --json | sed 's/.*"vmm_pid": *\\([0-9]*\\).*/\\1/')
    echo "shared: $(grep -c ' rw-s .*/dev/zero' "/proc/$pid/maps")"
done
carrel suspend "$id"
echo "asleep: $(carrel inspect "$id" --json)"
carrel resume "$id" >/dev/null
carrel exec "$id" -- sh -c 'for cpu in 1 2; do
    taskset $cpu sleep 0.1 && sed "s/^/woke: /" /note
    done'
"""


def faulty_kernel():
    """An ELF file whose second instruction is undefined. It has no handler for that."""
    code = b"\x90\x0f\x0b"
    header = struct.pack("<4s3B9xHHIQQQI6H", b"\x7fELF", 2, 1, 1, 2, 62, 1, ENTRY, 64, 0, 0, 64, 56,
                         1, 0, 0, 0)
    linked_at = 0xffffffff80000000 + ENTRY
    segment = struct.pack("<II6Q", 1, 5, 120, linked_at, ENTRY, len(code), len(code), 1)
    return header + segment + code


@pytest.fixture(scope="module")
def said():
    """For each word that starts a line, the rests of those lines."""
    done = subprocess.run([CHECKOUT / "tools/lab", "sh", "-ec", SCRIPT], input=faulty_kernel(),
                          capture_output=True,
                          env=os.environ | {"CARREL_LAB_HOST": "intel", "CARREL_LAB_KERNEL": "",
                                            "CARREL_LAB_TIMEOUT": "600"})
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    lines = {}
    for word, rest in re.findall(r"(?m)^(\w+): (.*)", done.stdout.decode()):
        lines.setdefault(word, []).append(rest)
    return lines


def test_a_guest_with_two_vcpus_boots_forks_suspends_and_resumes(said):
    assert said["vendor"] == ["GenuineIntel"]
    assert re.search(r'"state": ?"suspended"', said["asleep"][0])
    assert said["woke"] == ["kept", "kept"]


def test_each_generation_of_forks_has_only_its_own_apic_access_page(said):
    assert said["shared"] == ["1"] * GENERATIONS


def test_a_triple_fault_shows_where_the_guest_was(said):
    assert f"triple fault (rip={ENTRY + 1:#x} " in said["fault"][0]


def test_a_haswell_offers_x86_64_v3_and_no_more(said):
    flags = set(said["flags"][0].split())
    assert {"avx2", "fma", "bmi2", "xsave"} <= flags and not {"rdrand", "erms", "pcid"} & flags
    assert "this host lacks: avx512bw" in said["v4"][0]
