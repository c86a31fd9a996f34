"""The limits of docs/limits.md that take a real guest."""

import re

from harness import wait_until
from harness.limits import limit


def test_commands_at_once(session):
    with session.control() as sleepers, session.control() as control:
        for _ in range(limit("GUEST_MAX_JOBS") - 1):
            sleepers.send("exec", argv=["sleep", "999"])
        sleepers.call("inspect")
        assert control.call("exec", argv=["true"])["status"] == 0
        control.send("exec", argv=["sleep", "999"])
        refused = control.call("exec", argv=["true"])
        assert refused["status"] == 126 and "too many commands" in refused["error"]


def test_output_in_a_result_and_in_the_log(carrel, base_template):
    size = limit("LOG_LIMIT")
    session = carrel.restore(base_template, "--", "sh", "-c",
                             f"printf a; printf %{size}s b; sleep 999")
    with session.control() as control:
        wait_until(lambda: control.call("logs")["guest"].endswith("b"), "all of it has come")
        assert control.call("logs")["guest"] == "b".rjust(size)
        size = limit("JOB_MAX_CAPTURE")
        result = control.call("exec", argv=["printf", f"%{size + 1}s"])
        assert result["truncated"] and len(result["stdout"]) == size


def groups_of(session, user):
    status = session.command("exec", "--user", user, "--", "cat", "/proc/self/status").text
    return [int(id) for id in re.search(r"Groups:(.*)", status)[1].split()]


def test_groups_and_the_size_of_their_table(session):
    most, size = limit("ACCOUNT_MAX_GROUPS"), limit("account.c:MAX_TABLE_SIZE")
    table = "".join(f"g{id}:x:{id}:nobody\n" for id in range(1, most + 1))
    session.sh(f"cat >/etc/group && truncate -s {size} /etc/group", input=table + "#")
    assert groups_of(session, "nobody") == [*range(1, most), 65534]
    session.sh("echo >>/etc/group")
    assert groups_of(session, "nobody") == [65534]


def test_a_user_and_a_group_with_very_long_lines(session):
    filler = "a," * (1 << 19)
    session.sh("cat >>/etc/passwd", input=f"wide:x:7001:7001:{filler}:/:\nnext:x:7002:7002::/:\n")
    session.sh("cat >/etc/group", input=f"wide:x:7003:{filler}next\nlast:x:7004:next\n")
    assert groups_of(session, "next") == [7002, 7003, 7004]
