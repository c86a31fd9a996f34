"""How tools/bench/run turns samples into ratios, tables and a plot."""

import json
import subprocess
from xml.etree import ElementTree

import pytest
from support.common import CHECKOUT

WHERE = {"kvm_host": "inner", "host": "outer", "emulated": True, "quick": False}
MEASUREMENTS = {
    "boot": WHERE | {"figures": {"boot.carrel": {"ms": [900, 10, 30]},
                                 "boot.qemu": {"ms": list(range(1, 200))}}},
    "net": WHERE | {"figures": {"net.carrel": {"ms": [50]}, "net.qemu": {"ms": [2]}}},
    "run": WHERE | {"unavailable": "microsandbox is not in the cache"},
}


def bench(*arguments):
    return subprocess.run([CHECKOUT / "tools/bench/run", *arguments], capture_output=True,
                          text=True)


@pytest.fixture
def report(tmp_path):
    def report(*arguments, **more):
        path = tmp_path / "results.json"
        path.write_text(json.dumps({"measurements": MEASUREMENTS | more}))
        return bench("--no-measure", "--results", path, *arguments)

    return report


def test_a_ratio_is_of_medians_and_a_missing_peer_gets_none(report):
    done = report("--json")
    result = json.loads(done.stdout)
    assert done.returncode == 0
    assert result["ratios"] == {"boot_vs_qemu": 0.3, "net_vs_qemu": 25}
    assert result["figures"]["ms"]["boot.qemu"] == {"p50": 100, "p99": 198, "runs": 199}
    assert result["figures"]["ms"]["boot.carrel"]["p99"] == 900
    assert "microsandbox is not in the cache" in done.stderr


def test_the_table_and_the_plot_say_which_targets_are_missed(report, tmp_path):
    table = report("--plot", tmp_path / "plot.svg", blk=WHERE | {"figures": {
        "blk.carrel": {"ms": [1]}, "blk.qemu": {"ms": [2]}}}).stdout
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]
    assert {row[0]: row[-1] for row in rows if row and "_vs_" in row[0]} == {
        "`boot_vs_qemu`": "**no**", "`blk_vs_qemu`": "yes", "`net_vs_qemu`": "**no**"}
    assert "lab figures" in table
    words = set(ElementTree.parse(tmp_path / "plot.svg").getroot().itertext())
    assert {"boot_vs_qemu", "0.300", "> 0.25", "net_vs_qemu", "25.0", "> 1", "≤ 1"} <= words


def test_two_clocks_stay_apart_and_instructions_decide(tmp_path):
    path = tmp_path / "results.json"
    counted = WHERE | {"figures": {"boot.carrel": {"ms": [1]}, "boot.qemu": {"ms": [5]}}}
    path.write_text(json.dumps({"measurements": MEASUREMENTS,
                                "by_instructions": {"boot": counted}}))
    table = bench("--no-measure", "--results", path, "--plot", tmp_path / "plot.svg").stdout
    (row,) = [line for line in table.splitlines() if "boot_vs_qemu" in line]
    assert [cell.strip() for cell in row.split("|")[3:-1]] == ["0.200", "0.300", "≤ 0.25", "yes"]
    assert {"0.200", "0.300"} <= set(ElementTree.parse(tmp_path / "plot.svg").getroot().itertext())
    done = bench("--no-measure", "--results", path, "--clock", "instructions", "--json")
    assert json.loads(done.stdout)["ratios"] == {"boot_vs_qemu": 0.2}
    assert "needs --clock wall" in bench("--clock", "instructions", "--only", "blk").stderr


def test_a_failed_measurement_fails_the_run(report):
    done = report(blk=WHERE | {"failed": "no disk"})
    assert done.returncode == 1 and "no figures for blk: no disk" in done.stderr


def test_a_quick_run_is_not_published(report):
    page = CHECKOUT / "docs/performance.md"
    before = page.read_text()
    done = report("--publish", boot=MEASUREMENTS["boot"] | {"quick": True})
    assert done.returncode == 1 and "quick run" in done.stderr
    assert page.read_text() == before


def test_the_manual_shows_what_its_samples_give():
    docs = CHECKOUT / "docs"
    done = bench("--no-measure", "--results", docs / "performance.json")
    assert done.returncode == 0 and "boot_vs_qemu" in done.stdout
    assert done.stdout in (docs / "performance.md").read_text()


@pytest.mark.parametrize("text", ["", "[]", '{"measurements": {"boot": {"figures": {}}}}'])
def test_another_file_is_refused_and_left_alone(tmp_path, text):
    path = tmp_path / "notes.json"
    path.write_text(text)
    done = bench("--results", path)
    assert done.returncode == 1
    assert done.stderr == f"bench: {path} does not hold the results of tools/bench/run\n"
    assert path.read_text() == text


@pytest.mark.parametrize("arguments", [["--runs", "0"], ["--only", "speed"], ["--no-measure"],
                                       ["--plot", "/nowhere/plot.svg"]])
def test_bad_usage_is_refused_before_anything_is_measured(arguments):
    done = bench(*arguments)
    assert done.returncode == 2 and "error:" in done.stderr.splitlines()[-1]
