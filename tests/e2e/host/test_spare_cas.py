"""CAs that are made ahead of time. vm/test_network.py has a guest use one."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from gateway_rig import READY
from harness import wait_until
from harness.channel import frame
from harness.helpers import helpers
from harness.standin import StandIn

SPARE = 106
SPEC = {"egress": [{"host": "shop.test"}]}


@pytest.fixture
def carrel():
    with StandIn() as carrel:
        carrel.boot(spec=SPEC).stop()
        yield carrel


def stock(carrel):
    return set((carrel.home / "tenants/default/spare-cas").iterdir())


def saved_state(carrel, session):
    session.command("suspend")
    (record,) = (carrel.home / "tenants/default/sessions" / session.id).glob("*.json")
    return bytes.fromhex(json.loads(record.read_text())["gateway"])


def test_each_goes_to_one_tree_which_then_starts_no_gateway(carrel):
    spares = [file.read_bytes().partition(b"\0") for file in stock(carrel)]
    assert len({certificate for certificate, _, _ in spares}) == len(spares) > 8
    assert not any(b"PRIVATE" in b"".join(spare) for spare in spares)
    with ThreadPoolExecutor(8) as pool:
        sessions = list(pool.map(lambda _: carrel.boot(spec=SPEC), range(8)))
    assert not helpers(carrel, "carrel-gateway")
    taken = {saved_state(carrel, session) for session in sessions}
    left = {file.read_bytes().partition(b"\0")[2] for file in stock(carrel)}
    assert len(taken) == 8 and taken ^ left == {state for _, _, state in spares}


@pytest.mark.parametrize("change", ["torn", "another key"])
def test_a_stock_that_cannot_be_trusted_is_replaced(carrel, change):
    old = stock(carrel)
    for file in old if change == "torn" else []:
        file.write_bytes(file.read_bytes()[:-1])
    if change == "another key":
        (carrel.home / "tenants/default/key").unlink()
    carrel.boot(spec=SPEC)
    assert helpers(carrel, "carrel-gateway")
    assert len(stock(carrel) - old) == len(stock(carrel)) == len(old)


def test_a_missing_ca_file_still_stops_the_start(carrel):
    spec = {"egress": [{"host": "shop.test", "ca_file": "/nonexistent/ca.pem"}]}
    failed = carrel("run", "--spec", carrel.write_spec(spec), status=125)
    assert "/nonexistent/ca.pem" in failed.error


def test_a_gateway_that_may_have_met_a_guest_cannot_add_to_the_stock():
    with StandIn() as carrel:
        said = carrel.programs / "said"
        said.write_bytes(frame(SPARE, data=b"early\0") + frame(READY, data=b"ours")
                         + frame(SPARE, data=b"late\0"))
        carrel.replace_helper("carrel-gateway", f"/bin/cat {said} >&3")
        carrel.boot(spec=SPEC)
        wait_until(lambda: not helpers(carrel, "cat"), "the gateway has ended")
        assert [file.read_bytes() for file in stock(carrel)] == [b"early\0"]
