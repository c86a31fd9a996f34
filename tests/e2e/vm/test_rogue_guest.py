"""Sessions whose kernel is tests/rogue/, which breaks each rule that a driver can.

Each misdeed runs in a fresh fork. Its parent, a sibling fork and a Linux session stand by."""

import pytest
from harness import BUILD, Session, wait_until
from harness.usage import descriptor_count
from survival import Life, children_of, kib, states, vmm_of

ROGUE = ["--kernel", BUILD / "tests/rogue/rogue", "--cpus", 2, "--memory", "64M"]
DEVICES = ["net", "rng", "balloon", "blk"]
LOG_LIMIT = 256 << 10
AUDIT_LIMIT = 64 << 10
GROWTH_KIB = 4 << 10

BAD_RING = "a ring is misaligned or outside memory"
TRICKS = {
    "loop": "a chain loops or has too many buffers",
    "loop of empty buffers": "a chain loops or has too many buffers",
    "loop of tables": "an indirect table is nested or chained",
    "table over the end": "an indirect table is cut off or outside memory",
    "next outside": "a descriptor is outside its table",
    "head outside": "a descriptor is outside its table",
    "index that leaps": "more chains are offered than the ring holds",
    "buffer that wraps": "a buffer is outside memory",
    "buffer over the end": "a buffer is outside memory",
    "total that wraps": "a chain is longer than 4 GiB",
    "ring outside": BAD_RING,
    "ring over the end": BAD_RING,
    "ring that wraps": BAD_RING,
    "ring on a device": BAD_RING,
    "huge ring": "a queue has an impossible size",
}
# Steps enough to pass GROWTH_KIB, LOG_LIMIT or AUDIT_LIMIT, were each to be kept.
FLOODS = {"kicks": 100, "frames": 40, "refused connections": 1500, "mapped connections": 1000,
          "output": 128}
ENDS = {
    ("end", "triple fault"): "the guest had a triple fault",
    ("end", "triple fault on the second vCPU"): "the guest had a triple fault",
    ("end", "jump into a device"): "KVM could not emulate one of the guest's instructions",
    ("end", "vsock reset"): "carrel-init in the guest has hung up",
    ("break", "vsock", "loop"): "carrel-init in the guest has hung up",
    ("end", "huge message"): "a message is longer than its limit",
    ("end", "unknown message"): "the guest broke the rules",
    ("end", "output past the window"): "the guest broke the rules",
}


class Tree:
    """A tree of rogues, reached through its first session's socket, and one session outside it."""

    def __init__(self, carrel, template, control, first):
        self.carrel, self.control, self.first = carrel, control, first
        self.supervisor = control.call("inspect")["pid"]
        self.sibling = self.fork()
        self.stranger = carrel.restore(template)
        self.life = Life.start(self.stranger)

    def fork(self):
        return Session(self.carrel, *self.control.call("fork")["ids"])

    def call(self, session, method, **params):
        return self.control.call(method, id=session.id, **params)

    def do(self, session, *words):
        result = self.call(session, "exec", argv=words)
        assert result["status"] == 0, result
        return result["stdout"]

    def check_relatives(self):
        assert [self.do(each, "health") for each in (self.first, self.sibling)] == ["well"] * 2

    def check_neighbours(self):
        self.check_relatives()
        self.life.check(self.stranger)

    def wait_for_flood(self, rogue, kind, steps):
        goal = int(self.do(rogue, "flood", kind), 16) + steps
        wait_until(lambda: int(self.do(rogue, "steps"), 16) > goal, f"the flood of {kind} is high")


@pytest.fixture(scope="module")
def tree(shared_carrel, base_template):
    first = shared_carrel.start(*ROGUE, spec={"vsock": {5000: "nobody-listens"},
                                              "writable_forks": True,
                                              "limits": {"audit_log": AUDIT_LIMIT}})
    with first.control() as control:
        yield Tree(shared_carrel, base_template, control, first)


@pytest.fixture
def rogue(tree):
    rogue = tree.fork()
    yield rogue
    tree.call(rogue, "stop")
    tree.check_relatives()


@pytest.mark.parametrize("trick", TRICKS)
def test_a_malformed_ring_stops_one_device_until_it_is_reset(tree, rogue, trick):
    def notes():
        return tree.control.call("logs")["carrel"]

    before = len(notes())
    for device in DEVICES:
        assert tree.do(rogue, "break", device, trick) == "refused until reset"
    assert tree.do(rogue, "health") == "well"
    assert notes()[before:].splitlines() == [
        f"carrel-vmm: the guest broke its {device} device: {TRICKS[trick]}" for device in DEVICES]


def test_the_request_that_the_tricks_spoil_is_sound(tree, rogue):
    for device in reversed(DEVICES):  # The disk's zeros would cover the random marks.
        assert tree.do(rogue, "break", device, "none") == "served"
    assert tree.do(rogue, "health") == "well, with marks"


@pytest.mark.parametrize("device", ["rng", "blk"])
def test_a_ring_that_changes_while_it_is_read_is_served_or_refused(tree, rogue, device):
    assert tree.do(rogue, "race", device) == "served some and refused some"
    assert tree.do(rogue, "health").startswith("well")


def test_a_device_lets_go_of_its_buffers_when_reset_in_mid_request(tree, rogue):
    assert tree.do(rogue, "reset") == "untouched after each reset"


def test_registers_poked_at_random_leave_a_machine_that_forks(tree, rogue):
    tree.do(rogue, "poke")
    (fork,) = rogue.fork()
    assert [tree.do(each, "health") for each in (rogue, fork)] == ["well"] * 2
    fork.stop()


def holdings(pid):
    return kib(pid, "RssAnon"), descriptor_count(pid)


@pytest.mark.parametrize("kind", FLOODS)
def test_a_flood_takes_bounded_memory_and_disk_and_holds_nobody_up(tree, rogue, kind):
    pids = [tree.supervisor, vmm_of(rogue)]
    before = [holdings(pid) for pid in pids]
    tree.wait_for_flood(rogue, kind, FLOODS[kind])
    tree.check_neighbours()
    assert tree.call(rogue, "pause")["state"] == "paused"
    for pid, (memory, descriptors) in zip(pids, before):
        assert holdings(pid)[0] - memory < GROWTH_KIB and holdings(pid)[1] - descriptors < 8
    logs = tree.call(rogue, "logs")
    assert len(logs["guest"]) == (LOG_LIMIT if kind == "output" else 0)
    assert len(logs["carrel"]) <= LOG_LIMIT
    audit = tree.carrel.home / f"tenants/default/audit/{rogue}.jsonl"
    # Only this test's own commands may be recorded past the limit.
    assert sum(len(line) for line in audit.read_text().splitlines()
               if '"event":"exec"' not in line) < AUDIT_LIMIT + 8192
    assert ('"denials.counted"' in audit.read_text()) == (kind not in ("kicks", "output"))


def test_a_command_that_will_not_die_is_not_listened_to_once_its_caller_has_gone(tree, rogue):
    with rogue.control() as caller:
        caller.send("exec", argv=["linger"])
        caller.call("exec", argv=["steps"])
    before = kib(tree.supervisor, "RssAnon")
    tree.wait_for_flood(rogue, "output", FLOODS["output"])
    assert kib(tree.supervisor, "RssAnon") - before < GROWTH_KIB


def test_a_flood_on_the_console_pushes_out_older_text_and_stays_text(tree, rogue):
    tree.wait_for_flood(rogue, "output", 5)
    tree.wait_for_flood(rogue, "console", 5000)
    tree.check_neighbours()
    tree.call(rogue, "pause")
    log = tree.call(rogue, "logs")["guest"]
    assert len(log) == LOG_LIMIT and log.endswith("\x1b" * 4000)
    assert b"\x1b" not in rogue.command("logs").stdout


def test_a_guest_that_cannot_go_on_ends_its_session_alone_with_the_cause(tree):
    before = states(tree.carrel), children_of(tree.supervisor)
    doomed = {words: tree.fork() for words in ENDS}
    # Nobody reads these commands' output until they have ended.
    commands = {words: tree.carrel.spawn("exec", doomed[words], "--", *words) for words in ENDS}
    for words, cause in ENDS.items():
        wait_until(lambda: commands[words].poll() is not None, f"{words} has ended")
        (line,) = commands[words].stderr.read().decode().splitlines()
        assert commands[words].returncode == 125 and cause in line, words
        last = doomed[words].command("audit", "--json").json_lines()[-1]
        assert last["reason"] == "failure" and cause in last["cause"]
    wait_until(lambda: (states(tree.carrel), children_of(tree.supervisor)) == before,
               "the rogues and their processes have gone")
    tree.check_neighbours()
