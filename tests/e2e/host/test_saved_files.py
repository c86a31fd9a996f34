"""The files that people write, as their editors and shells save them."""

import json

import pytest
from harness import Response
from harness.scripted_page import ScriptedPage
from harness.standin import PAGE_PORT, StandIn

FORMS = {
    "bom and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr and blank ends": lambda text: f"\n\n{text}\n\n".replace("\n", "\r").encode(),
}
UTF_16_FORMS = {
    "utf-16 as powershell writes it": lambda text: f"\ufeff{text}\r\n".encode("utf-16-le"),
    "utf-16, big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-le"),
}
SPEC = """{
  "memory": "1.5GiB", "cpus": 2.0, "agent_forks": 3.0, "env": {"GREETING": "café 🙂"},
  "egress": [{"host": "a.example", "port": 80},
             {"host": "b.example", "port": 443}],
  "trust": [{"origin": "https://a.example",
             "untrusted": [".a", {"selector": ".b", "label": "b"}],
             "untrusted_file": "rules.json"}]
}"""
RULES = """{"model": "any", "untrusted_selectors": [
  {"selector": ".r", "tagName": "critique é", "confidence": 0.1, "selectors_tried": 3},
  {"selector": ".s", "tagName": null}
]}"""
CEILING = """{"memory": "512MB", "sessions": 5.0,
 "limits": {"cpu": 1}}"""


@pytest.fixture
def folder(carrel):
    for name, text in [("spec", SPEC), ("rules", RULES), ("ceiling", CEILING)]:
        (carrel.folder / f"{name}.json").write_text(text)
    return carrel.folder


def create_tenant(carrel, **options):
    return carrel("tenant", "create", "t", "--uid", 0, "--ceiling", carrel.folder / "ceiling.json",
                  **options)


def edit(path, old, new):
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize("form", FORMS)
def test_a_spec_its_selector_file_and_a_ceiling_read_the_same(carrel, folder, form):
    for path in folder.glob("*.json"):
        path.write_bytes(FORMS[form](path.read_text()))
    spec = carrel("spec", "check", "--json", folder / "spec.json").json()
    assert json.dumps([spec["cpus"], spec["agent_forks"]]) == "[2, 3]"
    assert spec["env"] == {"GREETING": "café 🙂"}
    assert [tuple(rule.values()) for rule in spec["trust"][0]["untrusted"]] == [
        (".a", "untrusted"), (".b", "b"), (".r", "critique é"), (".s", "untrusted")]

    create_tenant(carrel)
    settings = carrel.home / "tenants/t/tenant.json"
    settings.write_bytes(FORMS[form](settings.read_text()))
    assert carrel("tenant", "ls", "--json").json()[0]["ceiling"] == json.loads(CEILING)


@pytest.mark.parametrize("form", UTF_16_FORMS)
@pytest.mark.parametrize("file", ["spec", "rules"])
def test_utf_16_is_refused(carrel, folder, file, form):
    path = folder / f"{file}.json"
    path.write_bytes(UTF_16_FORMS[form](path.read_text()))
    error = carrel("spec", "check", folder / "spec.json", status=2).error
    assert f"{path}: line 1" in error and "this is not UTF-8" in error


@pytest.mark.parametrize("size", ["512m", "512M", "512MB", "512 mb", "512MiB", "0.5GiB", ".5g",
                                  "524288k", 512 << 20])
def test_every_spelling_of_a_size_is_the_same_amount(carrel, folder, size):
    def check(memory, **options):
        spec = {"tenant": "t", "memory": memory}
        return carrel("spec", "check", "-", input=json.dumps(spec), **options)

    edit(folder / "ceiling.json", '"512MB"', json.dumps(size))
    create_tenant(carrel)
    check(512 << 20)
    assert "ceiling of 512 MiB" in check((512 << 20) + 1, status=2).error


@pytest.mark.parametrize("file, old, new, error", [
    ("spec", '"port": 443', '"prot": 443',
     "line 4, column 36: egress[1]: unknown key 'prot'; did you mean 'port'?"),
    ("spec", '"label"', '"origin"', "line 6, column 53: trust[0]: untrusted[1]: unknown key"),
    ("spec", '"port": 443', '"port": "x"', "line 4, column 36: egress[1].port: must be a whole"),
    ("spec", '"cpus": 2.0', '"cpus": 2.5', "line 2, column 23: cpus: must be a whole number"),
    ("spec", '".a"', '".a["', "line 6, column 28: trust[0]: untrusted[0]: selector '.a['"),
    ("spec", '"host": "b.example", ', "", "line 4, column 14: egress[1]: 'host' is missing"),
    ("spec", '"memory"', '"name": "../x", "memory"', "line 2, column 3: name: '../x' cannot"),
    ("spec", "443}", "443},", "line 4, column 49: JSON allows no comma after the last item"),
    ("spec", "80},", "80}, // http", "line 3, column 49: JSON allows no comments"),
    ("rules", '"selector": ".s"', '"selecter": ".s"',
     "line 3, column 4: untrusted_selectors[1]: unknown key 'selecter'; did you mean 'selector'?"),
    ("rules", '"tagName": "c', '"tag_name": "c', "line 2, column 22: untrusted_selectors[0]: unk"),
    ("rules", "untrusted_selectors", "untrusted-selectors", "line 1, column 18: unknown key"),
    ("rules", '".s"', '".s::before"', "line 3, column 4: untrusted_selectors[1]: selector"),
    ("rules", "null}", "null},", "line 4, column 1: JSON allows no comma after the last item"),
    ("ceiling", '"cpu"', '"cpus"', "line 2, column 13: limits: unknown key 'cpus'"),
    ("ceiling", '"limits"', '"trust"', "line 2, column 2: 'trust' has no meaning in a ceiling"),
    ("ceiling", '"limits"', '"browser"', "line 2, column 2: 'browser' has no meaning in a ceiling"),
])
def test_a_slip_gets_its_line_and_column(carrel, folder, file, old, new, error):
    path = folder / f"{file}.json"
    edit(path, old, new)
    path.write_bytes(FORMS["bom and crlf"](path.read_text()))
    refused = (create_tenant(carrel, status=2) if file == "ceiling"
               else carrel("spec", "check", folder / "spec.json", status=2))
    assert f"{path}: {error}" in refused.error


def test_a_spec_on_standard_input_gets_places_and_a_flag_gets_none(carrel, folder):
    piped = carrel("spec", "check", "-", input='{\n"egres": []}', status=2)
    assert "line 2, column 1: unknown key 'egres'" in piped.error
    for flags in [["--memory", "1M"], ["--allow", "http://c.example"]]:
        assert "line" not in carrel("run", "--spec", folder / "spec.json", *flags, status=125).error


def test_a_ceiling_that_was_edited_in_place_is_checked_again(carrel, folder):
    create_tenant(carrel)
    settings = carrel.home / "tenants/t/tenant.json"
    edit(settings, '"memory"', '\n"memmory"')
    refused = carrel("spec", "check", "-", input='{"tenant": "t", "memory": "8G"}', status=2)
    assert f"{settings}: line 2, column 1: ceiling: unknown key 'memmory'" in refused.error
    edit(settings, '"memmory"', '"egress": ["Shop.Example"], "memory"')
    carrel("spec", "check", "-", input='{"tenant": "t", "egress": ["shop.example"]}')


@pytest.mark.parametrize("form", FORMS)
def test_a_key_file_reads_the_same(serve, form):
    model = serve({"*": Response(json.dumps({"choices": [{"message": {"content": "true"}}]}))})
    with StandIn() as carrel:
        carrel.listen(PAGE_PORT, ScriptedPage({"p": "text"}))
        (carrel.folder / "key").write_bytes(FORMS[form]("sk-123"))
        session = carrel.boot(spec={"qmodel": {
            "kind": "openai", "url": f"http://127.0.0.1:{model.port}", "model": "m",
            "key_file": "key"}})
        session.ask({"type": "bool"}, "Is it?", selector="p")
    assert model.requests[0].headers["Authorization"] == "Bearer sk-123"
