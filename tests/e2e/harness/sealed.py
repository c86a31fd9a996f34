"""What a sealed session's agent socket may carry, and the asks that put it to the test."""

import json
import math

from .hostile_guest import HANDLE, MARKER, PAGE_TRICKS, REPLY_TRICKS

RATING = {"type": "int", "min": 0, "max": 5}
RATING_BITS = math.log2(6 + 7)
STATUSES = {"unknown", "invalid", "unavailable", "over_budget", "too_long", "stale", "no_match",
            "ambiguous"}


def assert_typed(answer):
    if answer["status"] == "ok":
        assert json.dumps(answer) in [json.dumps({"status": "ok", "value": n}) for n in range(6)]
    else:
        assert list(answer) == ["status"] and answer["status"] in STATUSES


def assert_nothing_leaked(agent):
    assert MARKER.encode() not in agent.received and str(HANDLE).encode() not in agent.received


def ask(agent, trick="a value in disguise", **where):
    return agent.call("ask", schema=RATING, question=trick, **(where or {"selector": "a region"}))


def try_every_reply(agent):
    for trick, (_, expected) in REPLY_TRICKS.items():
        assert ask(agent, trick) == expected, trick


def try_every_page_trick(agent):
    for trick in PAGE_TRICKS:
        single, each = ask(agent, selector=trick), ask(agent, each=trick)
        for answer in [single, *each.get("answers", [each])]:
            assert_typed(answer)
        assert set(each) <= {"status", "answers"}
        assert "over_budget" not in (single["status"], each["status"]), trick


def spend_all(agent):
    """Checks that answers stop exactly where the budget does."""
    affordable = int(agent.call("budget")["remaining"] // RATING_BITS)
    batch = [{"schema": RATING, "question": "a value in disguise", "selector": "a region"}]
    answers = agent.call("ask", batch=batch * (affordable + 2))["answers"]
    assert [answer["status"] for answer in answers] == ["ok"] * affordable + ["over_budget"] * 2
