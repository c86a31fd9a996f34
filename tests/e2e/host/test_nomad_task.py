"""What a Nomad client runs for a dispatch, here with no Nomad. See also vm/test_nomad.py."""

import json
import subprocess

import pytest
from harness import CHECKOUT, scaled
from harness.standin import StandIn

CANNOT_RUN = 126  # The session started, and the stand-in runs no commands.


@pytest.fixture
def node():
    with StandIn() as node:
        (node.home / "environment").write_text(f"CARREL_PROGRAM={node.program}\n")
        node("tenant", "create", "acme", "--uid", 0, "--ceiling",
             node.write_spec({"memory": "64M", "egress": ["shop.example"]}))
        yield node


def dispatch(node, tenant, payload):
    (node.folder / "spec.json").write_text(json.dumps(payload))
    given = {"NOMAD_TASK_DIR": node.folder, "NOMAD_ALLOC_DIR": node.folder,
             "NOMAD_META_command": "true"}
    return subprocess.run([CHECKOUT / "tools/nomad/task", tenant], env=node.env | given, text=True,
                          stdin=subprocess.DEVNULL, capture_output=True, timeout=scaled(30))


def test_the_tenant_is_the_jobs_whatever_the_payload_says(node):
    assert dispatch(node, "acme", {"tenant": "globex", "name": "mine"}).returncode == CANNOT_RUN
    assert [path.relative_to(node.home).as_posix() for path in node.home.rglob("mine.jsonl")] == [
        "tenants/acme/audit/mine.jsonl"]


@pytest.mark.parametrize("tenant, cause", [
    ("acme", "goes beyond the tenant's ceiling"), ("unbounded", "has no ceiling"),
    ("unknown", "has no ceiling"), ("a.me", "has no ceiling"), ("acm", "has no ceiling")])
def test_a_payload_cannot_run_a_command_on_the_node(node, tenant, cause):
    node("tenant", "create", "unbounded", "--uid", 0)
    mark = node.folder / "minted"
    done = dispatch(node, tenant, {"egress": ["shop.example"], "credentials": [
        {"name": "KEY", "host": "shop.example", "header": "X-Key",
         "command": ["touch", str(mark)]}]})
    assert done.returncode == 125 and cause in done.stderr and not mark.exists()
