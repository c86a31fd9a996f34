"""docs/limits.md and the code's constants say the same."""

import ast
import operator
import re
from collections import defaultdict

import pytest
from harness import CHECKOUT
from harness.limits import stated

PRODUCT = ["base", "snapshot", "devices", "vmm", "host", "guest"]
DEFINITION = re.compile(
    r"(?m)^(?:#define |(?:const | +)(?=\w+ = ))([A-Z][A-Z_0-9]+)(?: = | +)([^,;/\n]+)")
NAME = re.compile(r"(?:([\w/]+\.\w+):)?\b([A-Z][A-Z_0-9]+)\b")
OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
             ast.LShift: operator.lshift, ast.Pow: operator.pow}
STANDARD = {"UINT32_MAX": 2**32 - 1}
# These size a message or a table to fit what the limits let through, tune a step, come from a
# format, or belong to a setting, with which they stand.
INTERNAL = set("""
    WEB_MAX_MESSAGE CPUID_MAX_ENTRIES CPUID_MAX_LEAVES DECIMAL_MAX_DIGITS ESCAPE_MAX_GROWTH
    ESCAPE_MAX_READINGS GATEWAY_MAX_MESSAGE INTENT_MAX_WORD MAX_BACKOFF_MS MAX_COMMON_NAME
    MAX_DESCRIPTORS MAX_DETAILS MAX_EXACT MAX_FDS MAX_HTTP_STATUS MAX_KEY_FILE MAX_OTHERS
    MAX_PAYLOAD MAX_ROOM MAX_RUNS MAX_SCALED_DIGITS MAX_SHORT_LENGTH MAX_SLIPS MAX_STRETCHES
    MAX_STRETCH_GAP MAX_TRIED_RECTS MAX_TSC_KHZ MAX_UNITS MAX_VIRTIO MSRS_MAX
    NET_MAX_START PACKET_MAX_FRAME PAGE_MAX_HANDLE PAGE_MAX_VIEW_NODES QMODEL_MAX_REQUEST
    RPC_MAX_FDS SNAPSHOT_MAX_CPUS SOCKET_MAX_FDS STORE_MAX_MESSAGE VENDOR_DEFAULT_MAX_TOKENS
    VIRTIO_MAX_QUEUES VMM_MAX_MESSAGE MAX_NAME_WORDS MAX_REPLY_TOKENS REFUSES_MAX_TOKENS
    MAX_CONTROL_DEPTH MAX_ICON_SIDE MAX_LISTENING_GROUP MAX_PLACE_CLASSES MAX_PROBED_CONTROLS
    MAX_ROW_MARKS MAX_ROW_NODES PAGE_MAX_QUERY PAGE_MAX_QUERY_TEXTS MAX_DIGITS MAX_SPLIT_MAPPINGS
""".split())


@pytest.fixture(scope="module")
def definitions():
    """For each constant, the text that each file defines it as."""
    found = defaultdict(dict)
    for path in (path for folder in PRODUCT for path in (CHECKOUT / folder).rglob("*")):
        if path.suffix in (".c", ".h", ".js"):
            for name, text in DEFINITION.findall(path.read_text()):
                found[name][str(path)] = text
    for path in (CHECKOUT / "tools/images").glob("*.py"):
        for name, text in re.findall(r"(?m)^(MAX_\w+) = (.+)", path.read_text()):
            found[name][str(path)] = text
    return found


def calculate(node):
    if isinstance(node, ast.Constant):
        return node.value
    return OPERATORS[type(node.op)](calculate(node.left), calculate(node.right))


def value_of(expression, definitions):
    def substitute(match):
        file, name = match.groups()
        if name in STANDARD:
            return str(STANDARD[name])
        texts = [text for path, text in definitions[name].items()
                 if (path.endswith(f"/{file}") if file else not path.endswith(".py"))]
        assert len(texts) == 1, f"write one definition as FILE:{name}; it has {definitions[name]}"
        return str(value_of(texts[0], definitions))

    plain = NAME.sub(substitute, re.sub(r"(?<=\d)U?LL?\b", "", expression))
    return calculate(ast.parse(plain.strip(), mode="eval").body)


def test_each_figure_is_what_its_constant_says(definitions):
    assert len(stated()) > 100
    found = [(expression, value_of(expression, definitions)) for expression, _ in stated()]
    assert found == stated()


def test_each_maximum_in_the_code_is_listed(definitions):
    maxima = {name for name, files in definitions.items() if files and "MAX" in name.split("_")}
    listed = {name for expression, _ in stated() for _, name in NAME.findall(expression)}
    assert maxima - listed == INTERNAL
