"""Forks of a guest whose vCPUs and devices are all busy. Only the arm64 lab runs those at once."""

import hashlib
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ASSETS, scaled, wait_until
from survival import Life

pytestmark = pytest.mark.arm64

GENERATIONS = 200
DISK_BYTES = 2 << 20
READ_DISK = f"dd if=/dev/vda iflag=direct bs=16k count={DISK_BYTES >> 14} status=none"
# One reader on each vCPU, for as long as every byte is right.
READERS = f"""
{READ_DISK} >/tmp/disk
for mask in 1 2; do
    : >/tmp/rounds$mask
    taskset $mask sh -c "while {READ_DISK} | cmp - /tmp/disk; do echo >>/tmp/rounds$mask; done
                         echo reader $mask ended" >>/tmp/faults 2>&1 &
done
md5sum </tmp/disk"""
# A fork inherits its parent's `cat`, and each one that stayed would slow every later wake.
ECHO = "[ -e /tmp/cat ] && read old </tmp/cat && kill $old; echo $$ >/tmp/cat; exec cat"
CHUNK = 1 << 16


def fork_in_mid_stream(carrel, session, seed):
    """The parent echoes random bytes from before the fork until after it."""
    echo = carrel.spawn("exec", session, "--", "sh", "-c", ECHO)
    forked = threading.Event()
    source = random.Random(seed)

    def write():
        sent = bytearray()
        with echo.stdin:
            while not forked.is_set():
                sent += source.randbytes(CHUNK)
                echo.stdin.write(sent[-CHUNK:])
        return sent

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        try:
            first = pool.submit(echo.stdout.read, CHUNK).result(scaled(30))
            rest = pool.submit(echo.stdout.read)
            (fork,) = session.fork()
            forked.set()
            received = first + rest.result(scaled(30))
            assert echo.wait(scaled(10)) == 0, echo.stderr.read()
        finally:
            forked.set()
            echo.kill()
        is_right = received == writing.result()
        assert is_right, f"generation {seed} echoed other bytes than it was sent"
    echo.stdout.close()
    echo.stderr.close()
    return fork, len(received)


def rounds(session):
    return [int(count) for count in session.sh("wc -l </tmp/rounds1; wc -l </tmp/rounds2").split()]


def test_200_forks_under_disk_and_vsock_load_have_no_wrong_byte(carrel):
    session = carrel.start("--cpus", 2)
    life = Life.start(session)
    with open(ASSETS / "images/base.erofs", "rb") as image:
        assert session.sh(READERS).split()[0] == hashlib.md5(image.read(DISK_BYTES)).hexdigest()

    echoed = 0
    for generation in range(GENERATIONS):
        parent = session
        session, count = fork_in_mid_stream(carrel, parent, generation)
        parent.stop()
        echoed += count

    # The round that the last fork cut in two has been compared once another has ended.
    before = rounds(session)
    wait_until(lambda: session.sh("cat /tmp/faults")
               or all(now > then for now, then in zip(rounds(session), before)),
               "both readers have finished a round", timeout=30)
    assert session.sh("cat /tmp/faults") == ""
    life.check(session)
    print(f"{echoed >> 20} MiB echoed, and {sum(before) * DISK_BYTES >> 20} MiB read from the disk")
