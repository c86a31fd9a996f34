"""carrel reply: the broker, with no session."""

import json

import pytest
from harness import CHECKOUT

EXAMPLES = (CHECKOUT / "tests/broker/replies.jsonl").read_text().splitlines()


def test_every_example_gives_its_answer_to_the_byte(carrel):
    assert len(EXAMPLES) > 100
    for example in map(json.loads, EXAMPLES):
        answer = example["answer"]
        result = carrel("reply", "--schema", json.dumps(example["schema"]), input=example["reply"],
                        status=0 if answer["status"] == "ok" else 1)
        expected = json.dumps(answer, separators=",:", ensure_ascii=False) + "\n"
        assert (result.stdout.decode(), result.stderr) == (expected, b""), example


@pytest.mark.parametrize("flags, reply, value", [
    ("--type bool", "true", True),
    ("--type int --min -5 --max 5", "-4", -4),
    ("--type int --min 0 --max 9007199254740991", "9007199254740991", 9007199254740991),
    ("--type float --min 0 --max 9.5 --decimals 1", "1.25", 1.3),
    ("--type float --min .5 --max +9", "1", 1.0),
    ("--type enum --option Low --option 7", '"low"', "Low"),
    ("--option low --option high", '"HIGH"', "high"),
    ("--type date --min 2027-01-01 --max 2027-12-31", '"2027-03-03"', "2027-03-03"),
])
def test_flags_stand_for_a_schema(carrel, flags, reply, value):
    assert carrel("reply", *flags.split(), input=reply).json() == {"status": "ok", "value": value}


@pytest.mark.parametrize("flags, cause", [
    ("", "--schema"),
    ("--schema {", "line 1"),
    ('--schema {"type":"string"}', "'type' must be"),
    ('--schema {"type":"bool","type":"bool"}', "duplicate"),
    ('--schema {"type":"bool"} --min 0', "not both"),
    ("--type int --min 0", "'max' is missing"),
    ("--type int --min 0 --max five", "max: must be a number"),
    ("--type int --min 0 --max inf", "max: must be a number"),
    ("--type enum --option a --option A", "twice"),
    ("--type bool extra", "usage"),
])
def test_a_bad_schema_is_refused_before_the_reply_is_read(carrel, flags, cause):
    child = carrel.spawn("reply", *flags.split())  # Its input stays open.
    assert child.wait(30) == 2
    (line,) = child.stderr.read().decode().splitlines()
    assert cause in line and child.stdout.read() == b""


def test_an_endless_reply_is_invalid_at_once(carrel):
    with open("/dev/zero") as zeros:
        child = carrel.spawn("reply", "--type", "bool", stdin=zeros)
    assert child.wait(30) == 1
    assert child.stdout.read() == b'{"status":"invalid"}\n'
