"""A plain run of tools/test is cut into pieces. Together they run each test file once."""

from collections import Counter

from support.checks import end_to_end, unit
from support.checks.test import PIECES, run_stage
from support.common import CHECKOUT

STAGES = [stage for piece in PIECES for stage in piece]
OWN_STAGES = ["apps", "hosts", "intel", "large", "logins", "research"]


def test_every_test_file_is_in_exactly_one_shard():
    selected = Counter()
    for shard in [*end_to_end.SHARDS, "host-rest", "vm-rest"]:
        assert STAGES.count(shard) == 1
        for word in end_to_end.selection_of(shard):
            if word.startswith("--ignore="):
                selected[CHECKOUT / word.removeprefix("--ignore=")] -= 1
            else:
                path = CHECKOUT / word
                selected.update(path.glob("test_*.py") if path.is_dir() else [path])
    files = (CHECKOUT / "tests/e2e").glob("*/test_*.py")
    assert selected == Counter(file for file in files if file.parent.name not in OWN_STAGES)
    assert "intel" in STAGES


def test_the_browsers_template_is_used_only_where_it_is_kept():
    users = {str(file.relative_to(CHECKOUT)) for file in CHECKOUT.glob("tests/e2e/vm/test_*.py")
             if "browser_template" in file.read_text()}
    assert users and users <= set(end_to_end.files_of(end_to_end.SHARD_WITH_KEPT_DISK))


def test_an_unknown_suite_is_refused_beside_a_known_one(monkeypatch, capsys):
    monkeypatch.setattr(unit.ASAN, "folder", CHECKOUT / "build")
    monkeypatch.setattr(unit.ASAN, "configure", lambda: None)
    assert run_stage("unit", ["base", "bsae"]).failures == ["the unit stage could not run"]
    assert "there is no unit suite 'bsae'; there are arm64, audit, base" in capsys.readouterr().out
