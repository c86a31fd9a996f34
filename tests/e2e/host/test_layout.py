"""The include-order check finds what it is meant to."""

from pathlib import Path

import pytest
from support.checks import layout


def problems(root, source, text=""):
    (root / source).parent.mkdir(parents=True, exist_ok=True)
    (root / source).write_text(text)
    return list(layout.problems(root, [Path(source)]))


@pytest.mark.parametrize("source, header", [
    ("devices/blk.c", '"base/error.h"'),
    ("devices/blk.c", "<linux/virtio_blk.h>"),
    ("vmm/session/audit/log.c", '"vmm/session/page/page.h"'),
    ("vmm/gateway/net/dns.c", '"vmm/protocol/egress/rules.h"'),
    ("tests/base/file.c", '"tools/cli/cli.h"'),
])
def test_an_include_may_point_down_or_stay_in_its_folder(tmp_path, source, header):
    assert problems(tmp_path, source, f"#include {header}\n") == []


@pytest.mark.parametrize("source, header", [
    ("base/log.h", '"devices/bus.h"'),
    ("snapshot/state.c", "<devices/bus.h>"),
    ("guest/page/view.c", '"vmm/broker/decode.h"'),
    ("vmm/kvm/x86/boot.c", '"vmm/qmodel/builtin.h"'),
    ("devices/blk.c", '"base/../vmm/kvm/vm.h"'),
])
def test_an_include_may_not_point_up_or_sideways(tmp_path, source, header):
    (problem,) = problems(tmp_path, source, f"\n#  include {header}\n")
    assert problem.startswith(f"{source}:2: ")


def test_a_relative_include_is_followed(tmp_path):
    problems(tmp_path, "devices/bus.h")
    assert problems(tmp_path, "base/log.c", '#include "../devices/bus.h"') == [
        "base/log.c:1: base/ may not include from devices/"]


def test_only_the_listed_names_stand_at_the_top(tmp_path):
    assert problems(tmp_path, "NOTES.md") and problems(tmp_path, "scripts/run")
    assert problems(tmp_path, "vmm/stray.c")
    assert not problems(tmp_path, ".ci/run") and not problems(tmp_path, "docs/testing.md")
