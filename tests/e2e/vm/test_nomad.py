"""Twenty sessions of two tenants, dispatched to a real Nomad with two clients and SeaweedFS.

One run of the cluster serves all the tests. Ten sessions start on the node "a", which is then
drained, and the other ten on "b". Only "a" is given acme's template, so "b" has to fetch it."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field

import pytest
from harness import Carrel, WebServer, wait_until
from nomad.api import ENDED
from nomad.draining import drain
from nomad.local import Cluster
from support.common import Failure
from support.warm import snapshot_path

pytestmark = pytest.mark.slow

TEMPLATE = "ready"
TIMEOUT = 60
AT_ONCE = 5
TIMED_OUT, REFUSED = 124, 125
# The process keeps a secret in its memory and a file on its disk, and shows both before and after.
MOVER = """secret=$(head -c 16 /dev/urandom | md5sum); head -c 1000000 /dev/urandom >/file
show() { echo $$ $secret $(md5sum </file); }
mkfifo /go; show; read word </go; show; exit 7"""


@dataclass
class Case:
    tenant: str
    name: str
    command: str
    status: int
    events: tuple = ("start", "exec", "end")
    spec: dict = field(default_factory=dict)
    job: str = ""


def cases_of(tenant, other, site):
    """The same names for both tenants, so that mixing them up would show."""
    return [
        Case(tenant, "fetches", f"curl -sf {site.origin}/{tenant}", 0,
             ("start", "exec", "egress.allowed", "end"), {"egress": [site.egress()]}),
        Case(tenant, "strays", "curl -s http://elsewhere.test/", 6,
             ("start", "exec", "egress.denied", "end")),
        Case(tenant, "poses", "true", 0, spec={"tenant": other}),
        Case(tenant, "pries", 'test -z "${AWS_SECRET_ACCESS_KEY}${NOMAD_TOKEN}"', 0),
        Case(tenant, "fails", f"exit {len(tenant)}", len(tenant)),
        Case(tenant, "lacks", "no-such-program", 127),
        Case(tenant, "dies", "kill -9 $$", 137),
        Case(tenant, "succeeds", "true", 0),
        Case(tenant, "greedy", "true", REFUSED, (), {"egress": ["elsewhere.test"]}),
    ]


class Fleet:
    def __init__(self, cluster):
        self.cluster, self.api, self.cases = cluster, cluster.api, []

    def dispatch(self, *cases):
        for case in cases:
            spec = {"name": case.name, "from": TEMPLATE} | case.spec
            case.job = self.cluster.dispatch(case.tenant, spec, case.command)

    def allocations(self, case):
        found = self.api.get(f"job/{case.job}/allocations", namespace=case.tenant)
        return sorted(found, key=lambda allocation: allocation["CreateIndex"])

    def wait(self, *cases):
        """Nomad holds each request until something changes, which spares the lab's one CPU."""
        index = 0

        def all_ended():
            nonlocal index
            found = self.api.get("allocations", namespace="*", task_states="false", wait="5s",
                                 index=str(index))
            index = max([index, *(allocation["ModifyIndex"] for allocation in found)])
            return {case.job for case in cases} <= {
                allocation["JobID"] for allocation in found
                if allocation["ClientStatus"] in ENDED and allocation["DesiredStatus"] == "run"}

        wait_until(all_ended, "the sessions have ended", TIMEOUT)

    def run(self, cases):
        """A few at a time: Nomad gives up on a task whose processes take a minute to start."""
        for first in range(0, len(cases), AT_ONCE):
            self.dispatch(*cases[first:first + AT_ONCE])
            self.wait(*cases[first:first + AT_ONCE])

    def file(self, allocation, name):
        path = self.cluster.folder / allocation["NodeName"] / "nomad/alloc" / allocation["ID"]
        return (path / "alloc" / name).read_text() if (path / "alloc" / name).exists() else ""

    def output(self, allocation, stream="stdout"):
        return self.file(allocation, f"logs/run.{stream}.0")

    def audit(self, node, case):
        """The command fails if the log's chain is broken."""
        lines = self.cluster.carrel(node, "audit", "--tenant", case.tenant, case.name, "--json")
        return [json.loads(line) for line in lines.splitlines()]

    def give_template(self, template, node, tenant):
        path = snapshot_path(self.cluster.home(node), TEMPLATE, tenant)
        path.parent.mkdir(exist_ok=True)
        os.link(template, path)

    def set_eligibility(self, name, eligibility):
        (node,) = [node for node in self.api.get("nodes") if node["Name"] == name]
        self.api.post(f"node/{node['ID']}/eligibility", {"Eligibility": eligibility})

    def move(self, mover):
        (first,) = self.allocations(mover)
        wait_until(lambda: self.output(first), "the mover has begun", TIMEOUT)
        self.set_eligibility("b", "eligible")
        assert drain(self.api, "a") == [mover.job]
        wait_until(lambda: len(self.allocations(mover)) == 2, "it is replaced", TIMEOUT)
        second = self.allocations(mover)[1]
        wait_until(lambda: '"ready"' in self.file(second, "events.jsonl")
                   or self.output(second, "stderr"), "it has resumed", TIMEOUT)
        with suppress(Failure):  # The session may end before this command has reported back.
            self.cluster.carrel("b", "exec", "--tenant", mover.tenant, mover.name, "--",
                                "sh", "-c", "echo go >/go")


def status_of(allocation):
    (status,) = [event["ExitCode"] for event in allocation["TaskStates"]["run"]["Events"]
                 if event["Type"] == "Terminated"]
    return status


@pytest.fixture(scope="module")
def fleet(base_template):
    with (Carrel() as scratch, WebServer({"/acme": "for acme", "/globex": "for globex"}) as site,
          Cluster(scratch.folder, {"a": "default", "b": "default"}) as cluster):
        fleet = Fleet(cluster)
        ceiling = {"memory": "256M", "max_forks": 0, "egress": [site.egress()]}
        cluster.add_tenant("acme", ceiling, guest_mib=256)
        cluster.add_tenant("globex", ceiling, guest_mib=256, logs=False)
        for node, tenant in [("a", "acme"), ("a", "globex"), ("b", "globex")]:
            fleet.give_template(base_template, node, tenant)

        acme, globex = cases_of("acme", "globex", site), cases_of("globex", "acme", site)
        fleet.mover = Case("acme", "moves", MOVER, 7, spec={"on_exit": "suspend"})
        late = Case("globex", "late", "sleep 9999", TIMED_OUT, (), {"timeout": "5s"})
        early, later = acme[:4] + globex[:5], acme[4:] + globex[5:] + [late]
        fleet.cases = {"a": early, "b": later}
        fleet.set_eligibility("b", "ineligible")
        fleet.dispatch(fleet.mover)
        # The mover's output alone is kept: that takes a second Nomad process for each session.
        cluster.register("acme", guest_mib=256, logs=False)
        fleet.run(early)
        fleet.move(fleet.mover)
        fleet.wait(fleet.mover)
        cluster.store.process.kill()  # A host that has the template needs the store no more.
        fleet.run(later)
        fleet.site = site
        yield fleet


def each_case(fleet):
    return [(node, case) for node, cases in fleet.cases.items() for case in cases]


def test_each_session_runs_once_and_ends_with_its_status(fleet):
    assert len([fleet.mover, *each_case(fleet)]) == 20
    for node, case in each_case(fleet):
        (allocation,) = fleet.allocations(case)
        assert (allocation["NodeName"], status_of(allocation), allocation["ClientStatus"]) == (
            node, case.status, "failed" if case.status else "complete"), case
        told = [json.loads(line) for line in fleet.file(allocation, "events.jsonl").splitlines()]
        assert [(last["event"], last["tenant"], last["status"]) for last in told[-1:]] == (
            [] if case.status == REFUSED else [("exit", case.tenant, case.status)])
    assert sorted(request.path for request in fleet.site.requests) == ["/acme", "/globex"]


def test_each_audit_log_is_whole_and_under_the_jobs_tenant(fleet):
    for node, case in each_case(fleet):
        if case.status == REFUSED:
            assert not list(fleet.cluster.home(node).rglob(f"{case.name}.jsonl"))
            continue
        records = fleet.audit(node, case)
        assert {(record["tenant"], record["session"]) for record in records} == {
            (case.tenant, case.name)}
        if case.status == TIMED_OUT:  # On a busy host it may time out before its command starts.
            assert records[-1]["reason"] == "timeout"
        else:
            events = [record["event"] for record in records if record["event"] != "denials.counted"]
            assert tuple(dict.fromkeys(events)) == case.events, case


def test_a_drained_session_resumes_on_the_other_node_with_its_process_and_files(fleet):
    first, second = fleet.allocations(fleet.mover)
    assert [(each["NodeName"], status_of(each)) for each in (first, second)] == [("a", 0), ("b", 7)]
    assert len(fleet.output(first).split()) == 5 and fleet.output(second) == fleet.output(first)
    assert [record["event"] for record in fleet.audit("b", fleet.mover)] == [
        "start", "exec", "suspend", "end", "resume", "exec", "suspend", "end"]
    assert not list(fleet.cluster.home("a").glob("tenants/acme/sessions/moves/memory-*"))


def test_a_silo_waits_for_a_node_of_its_own_pool(fleet):
    fleet.cluster.add_tenant("bank", {}, sharing="silo")
    case = Case("bank", "apart", "true", 0)
    fleet.dispatch(case)
    wait_until(lambda: any(evaluation["Status"] == "blocked" for evaluation in
                           fleet.api.get(f"job/{case.job}/evaluations", namespace="bank")),
               "Nomad finds no node for it")
    assert fleet.api.get(f"job/{case.job}", namespace="bank")["NodePool"] == "bank"
    assert fleet.allocations(case) == []
