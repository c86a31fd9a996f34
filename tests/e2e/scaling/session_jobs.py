"""The supervisor, carrel-qmodel, and carrel-page with the host's Chromium. The VMM is the
stand-in, and is not counted."""

from harness import WebServer
from harness.helpers import helpers
from harness.planner import Planner, resolver_rules
from harness.processes import descendants
from harness.scripted_page import ScriptedPage
from harness.standin import PAGE_PORT, StandIn

from .cost import of_processes

PRICE = {"schema": {"type": "float", "min": 0, "max": 999}, "question": "What is the price?"}
STOCK = {"schema": {"type": "enum", "options": ["in stock", "sold out"]}, "question": "Stock?"}
FILLER = "It holds 1.7 litres, boils in 3 minutes and is not loud. "
SITE = "http://site.test"


def host_side(carrel):
    return carrel.processes() + helpers(carrel, "carrel-qmodel")


def ask(questions, text):
    def work():
        answers = agent.call("ask", batch=[{"selector": "p", **each} for each in questions])
        assert {answer["status"] for answer in answers["answers"]} == {"ok"}

    with StandIn() as carrel:
        carrel.listen(PAGE_PORT, ScriptedPage({"p": f"$19.99, in stock. {text}"}))
        with carrel.boot().agent() as agent:
            return of_processes(lambda: host_side(carrel), work)


def on_page(rows, work):
    html = "".join(f"<tr><td>{n}<td><a href=/>go</a><td class=u>${n % 999}" for n in range(rows))
    with WebServer({"/": f"<table>{html}</table>"}) as site, StandIn() as carrel:
        page = carrel.start_page(resolver_rules(site))
        spec = {"trust": [{"origin": SITE, "trusted": ["body"],
                           "untrusted": [{"selector": ".u", "label": "price"}]}]}
        with Planner(carrel.boot(spec=spec)) as planner:
            planner.do("open", url=f"{SITE}/")
            return of_processes(lambda: [*host_side(carrel), page.pid, *descendants(page.pid)],
                                lambda: work(planner))


def whole_view(planner):
    for part in range(2, planner.do("view")["parts"] + 1):
        planner.do("view", part=part)


def each_price(planner):
    answers = planner.client.call("ask", each="price", **PRICE)["answers"]
    assert {answer["status"] for answer in answers} == {"ok"}


def fork_and_list(count):
    def work():
        session.fork(count, timeout=300)
        assert len(carrel("ls", "--json").json()) == count + 1

    with StandIn() as carrel:
        session = carrel.boot()
        return of_processes(carrel.processes, work)


JOBS = [
    ("`ask`, a batch of N", 25, lambda count: ask([PRICE] * count, "")),
    ("`builtin`, 40 questions on N KiB", 6,
     lambda size: ask([PRICE, STOCK] * 20, FILLER * (size * 1024 // len(FILLER)))),
    ("`ask --each`, N regions of a page", 100, lambda rows: on_page(rows, each_price)),
    ("every part of a view, N elements", 5000, lambda size: on_page(size // 5, whole_view)),
    ("a screenshot, N elements", 5000, lambda size: on_page(size // 5, Planner.screenshot)),
    ("the supervisor in `fork --count N` and `ls`", 20, fork_and_list),
]
