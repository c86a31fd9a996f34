"""The limits of docs/limits.md that take a real guest."""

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


def test_groups_and_the_size_of_their_table(session):
    def groups():
        return session.command("exec", "--user", "nobody", "--", "id", "-G").text.split()

    most, size = limit("ACCOUNT_MAX_GROUPS"), limit("account.c:MAX_TABLE_SIZE")
    table = "".join(f"g{id}:x:{id}:nobody\n" for id in range(1, most + 1))
    session.sh(f"cat >/etc/group && truncate -s {size} /etc/group", input=table + "#")
    assert groups() == ["65534", *map(str, range(1, most))]
    session.sh("echo >>/etc/group")
    assert groups() == ["65534"]
