"""`fill --credential` with a `totp` credential, judged by what the site gets."""

import json
import re
import time

import pytest
from gateway_rig import credential, placeholder
from harness import WebServer, wait_until
from harness.planner import Planner, resolver_rules
from harness.scripted_page import ANSWERER_PORT, answerer
from harness.standin import StandIn
from harness.totp import code_at, codes_since, new_seed

pytest_plugins = ["gateway_fixtures"]

FORM = "<form method=post action=/check>{}<button>Verify</button></form>"
BOXES = "".join(f"<input name=d{number} maxlength=1 size=1>" for number in range(6))
ADVANCE = """<script>oninput = ({target}) => {
    target.setAttribute("value", target.value);
    target.nextElementSibling.focus();
}</script>"""
DRAWN = """<p id=slots></p><script>oninput = ({target}) =>
    slots.innerHTML = [...target.value].map((digit) => `<b>${digit}</b>`).join("")</script>"""
SPACED = r"""<input name=code oninput="value = value.replace(/^\d{3}\B/, '$& ')">"""
ROUTES = {
    "/one": FORM.format("<input name=code>"),
    "/six": FORM.format(BOXES) + ADVANCE,
    "/drawn": FORM.format("<input name=code maxlength=6>") + DRAWN,
    "/named": FORM.format("<input name=code><input type=checkbox aria-labelledby=slots>") + DRAWN,
    "/spaced": FORM.format(SPACED),
    "/check": lambda request: f"<p>Code {''.join(request.form.values())} is wrong</p>",
}


@pytest.fixture(scope="module")
def sites():
    with WebServer(ROUTES) as site, WebServer(ROUTES, host="other.test") as other:
        yield site, other


@pytest.fixture(scope="module")
def carrel(sites):
    with StandIn() as carrel:
        carrel.start_page(resolver_rules(*sites))
        yield carrel


@pytest.fixture
def boot(carrel, sites):
    """boot(secret) gives a Planner."""
    def start(secret, **more):
        session = carrel.boot(env={"SEED": secret}, spec={
            "egress": [site.egress() for site in sites], "copy_masked": True,
            "trust": [{"origin": site.origin, "trusted": ["body"]} for site in sites],
            "credentials": [{"name": "OTP", "host": "site.test", "env": "SEED", "totp": True}]}
            | more)
        planners.append(Planner(session))
        return planners[-1]

    planners = []
    yield start
    for planner in planners:
        planner.client.close()
        planner.session.stop()


def url_of(seed, **settings):
    return f"otpauth://totp/Shop:ann?secret={seed}" + "".join(
        f"&{key}={value}" for key, value in settings.items())


def fill(planner, url, **options):
    planner.do("open", url=url)
    planner.do("fill", selector="input:first-child", credential="OTP", **options)


def submitted(planner, site):
    planner.do("click", selector="button")
    request = [request for request in site.requests if request.method == "POST"][-1]
    return "".join(request.form.values()).replace(" ", "")


@pytest.mark.parametrize("disclosure", ["masked", "open"])
@pytest.mark.parametrize("path", ["/one", "/six", "/drawn", "/spaced"])
def test_the_site_gets_the_code_and_the_planner_does_not(boot, sites, path, disclosure):
    seed, began = new_seed(), time.time()
    planner = boot(url_of(seed, period=3), disclosure=disclosure)
    fill(planner, sites[0].origin + path)
    shown = [node.get("text", "") + node.get("value", "") for node in planner.find_all()]
    assert "Verify" in shown and not re.search(r"\d", "".join(shown))
    kept = planner.do("keep", selector="body")["handle"]
    assert planner.session.command("reveal", kept).text == "Verify"
    for digit in range(10):
        planner.do("hover", selector=f"[name=d0][value='{digit}']", expect="no_match")

    code = submitted(planner, sites[0])
    assert code in codes_since(seed, began, period=3)
    told = [json.dumps(planner.do("view")), planner.session.command("logs").text,
            planner.session.command("audit").text]
    assert not [text for text in told if re.search(rf"\b{code}\b|{seed}", text)]


def test_a_model_is_not_told_the_code_as_another_elements_name(carrel, boot, sites):
    told = []
    carrel.listen(ANSWERER_PORT, answerer(lambda _, text: told.append(text) or b'{"value": true}'))
    planner = boot(url_of(new_seed(), period=3), qmodel={"kind": "guest"})
    fill(planner, sites[0].origin + "/named")
    planner.session.ask({"type": "bool"}, "Is it ticked?", selector="form")
    assert b"checkbox" in told[0] and submitted(planner, sites[0]).encode() not in told[0]


@pytest.mark.parametrize("size, settings", [(100, {"digits": 8, "algorithm": "sha256"}),
                                            (200, {"digits": 10, "algorithm": "sha512"})])
def test_a_url_sets_the_digits_and_algorithm_for_a_seed_of_any_length(boot, sites, size, settings):
    seed, began = new_seed(size), time.time()
    planner = boot(url_of(seed, period=2, **settings))
    fill(planner, f"{sites[0].origin}/one")
    assert submitted(planner, sites[0]) in codes_since(seed, began, period=2, **settings)


def test_no_code_is_given_twice_even_to_another_session(boot, sites):
    secret = url_of(new_seed(), period=3)
    first, second = boot(secret), boot(secret.lower())
    codes = []
    for planner in first, second, first:
        fill(planner, f"{sites[0].origin}/one")
        codes.append(submitted(planner, sites[0]))
    assert len(set(codes)) == 3


def test_a_code_that_is_about_to_expire_is_passed_over(boot, sites):
    seed = new_seed()
    planner = boot(url_of(seed, period=6))
    planner.do("open", url=f"{sites[0].origin}/one")
    wait_until(lambda: 4 < time.time() % 6 < 5, "the period is in its last third", timeout=20)
    expiring = code_at(seed, time.time(), period=6)
    planner.do("fill", selector="input", credential="OTP")
    assert submitted(planner, sites[0]) != expiring


def test_a_refused_fill_does_not_use_up_the_code(boot, sites):
    wait_until(lambda: time.time() % 300 < 285, "the period has time left", timeout=20)
    seed = new_seed()
    planner = boot(url_of(seed, period=300))
    fill(planner, f"{sites[1].origin}/one", expect="wrong_origin")
    assert submitted(planner, sites[1]) == ""
    planner.do("open", url=f"{sites[0].origin}/one")
    planner.do("fill", selector="button", credential="OTP", expect="wrong_element")
    (fork,) = planner.session.fork()
    with Planner(fork) as reader:
        reader.do("fill", selector="input", credential="OTP", expect="blocked_write")
    fork.stop()
    wait_until(lambda: planner.do("view", expect=None)["status"] == "ok")

    planner.do("fill", selector="input", credential="OTP", timeout=5)
    planner.do("fill", selector="input", credential="OTP", timeout=1, expect="timeout")
    assert submitted(planner, sites[0]) == code_at(seed, time.time(), period=300)


def test_a_page_that_came_in_the_clear_gets_no_code(boot, sites):
    planner = boot(new_seed(), egress=["site.test"])
    fill(planner, f"{sites[0].origin}/one", expect="wrong_origin")


def test_a_bad_seed_stops_the_start(carrel):
    spec = carrel.write_spec({"egress": ["site.test"], "credentials": [
        {"name": "OTP", "host": "site.test", "env": "SEED", "totp": True}]})
    refusal = carrel("run", "--image", "base", "--spec", spec, env={"SEED": "hunter1000"},
                     status=125).error
    assert "OTP: its seed is not base32" in refusal and "hunter" not in refusal


def test_the_gateway_sends_a_code_and_lets_neither_it_nor_the_seed_back(start, serve):
    seed, began = new_seed(), time.time()
    site = serve({"/": lambda request: f"{request.headers['X-Otp']} {seed} {seed.lower()}"})
    gateway = start({"egress": [site.egress()], "credentials": [
        credential(site, "OTP", header="X-Otp", totp=True), credential(site, "TYPED", totp=True)]},
        {"OTP": url_of(seed), "TYPED": new_seed()})
    answer = gateway.attach().request(site.origin, headers={"X-Otp": placeholder("OTP")})
    assert site.requests[-1].headers["X-Otp"] in codes_since(seed, began)
    assert answer.body.decode().split() == [placeholder("OTP")] * 3
