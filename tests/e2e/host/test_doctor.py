"""`doctor` and `bench` on whatever this host is."""

import pytest


def test_doctor_and_run_agree_about_kvm(carrel):
    doctor = carrel("doctor", "--kvm", status=None)
    run = carrel("run", "--", "true", status=None)
    if doctor.status == 0:
        assert run.status == 0
    else:
        assert (doctor.status, run.status) == (1, 125)
        assert "kvm" in run.error.lower() and run.error == doctor.error


def test_the_exit_status_follows_the_required_checks(carrel):
    result = carrel("doctor", "--json", status=None)
    checks = result.json()["checks"]
    ready = all(check["ok"] for check in checks.values() if check["required"])
    assert (result.json()["ok"], result.status) == (ready, 0 if ready else 1)
    for name in ("carrel-vmm", "kernel", "initramfs", "image base", "home", "seccomp"):
        assert checks[name]["ok"], checks[name]


def test_missing_assets_are_named_with_the_fix(carrel, tmp_path):
    (tmp_path / "carrel").write_bytes(carrel.program.read_bytes())
    carrel.program = tmp_path / "carrel"
    carrel.program.chmod(0o700)
    rows = carrel("doctor", status=1).text.splitlines()
    for name, fix in [("carrel-vmm", "install Carrel again"), ("kernel", "carrel kernel fetch"),
                      ("initramfs", "install Carrel again")]:
        (row,) = [row for row in rows if row.startswith(name + " ")]
        assert "FAILED" in row and fix in row


@pytest.mark.parametrize("words, cause", [
    (["sleep"], "no benchmark 'sleep'"),
    (["boot", "--runs", "0"], "--runs"),
    (["fork", "--cpus", "9"], "--cpus"),
    (["restore", "--memory", "lots"], "--memory"),
])
def test_bench_refuses_bad_usage(carrel, words, cause):
    assert cause in carrel("bench", *words, status=2).error


@pytest.mark.parametrize("kind", ["boot", "restore", "fork"])
def test_a_bench_that_cannot_start_says_why_and_leaves_nothing(carrel, kind):
    assert "nowhere" in carrel("bench", kind, "--image", "nowhere", status=1).error
    assert list(carrel.home.iterdir()) == []
