"""Kernels other than the tuned one: Debian's 6.12, unpacked, and its default one as a bzImage."""

import re
import shutil
import socket
import subprocess
import time

import pytest
from harness import ASSETS, BUILD, Carrel, scaled, wait_until
from support.kernels import STOCK, TUNED
from survival import Life, sleep_and_wake

RANDOM = "od -An -tx1 -N16 /dev/urandom"


def bzimage():
    (path,) = (BUILD / "sample-kernel/boot").glob("vmlinuz-*")
    return path


@pytest.fixture(scope="module")
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(scaled(10))
        yield server


@pytest.fixture(scope="module")
def stock(listener):
    """A session of a Carrel whose tuned kernel has not been built."""
    with Carrel() as carrel:
        assets = carrel.folder / "assets"
        assets.mkdir()
        for name in ("images", "stock"):
            (assets / name).symlink_to(ASSETS / name)
        carrel.env["CARREL_ASSETS"] = str(assets)
        site = {"host": "slow.test", "connect_to": f"127.0.0.1:{listener.getsockname()[1]}"}
        yield carrel.start("--cpus", 2, "--memory", "256M", spec={"egress": [site]})


def test_the_stock_kernel_finds_the_whole_machine(stock):
    release, cpus, drivers, log = stock.sh(
        "uname -r; echo @; nproc; echo @; ls -d /sys/bus/virtio/drivers/*/virtio?; echo @;"
        "unshare -Ur true && echo through the serial port >/dev/console; dmesg").split("@", 3)
    assert "-cloud-amd64" in release and int(cpus) == 2
    assert len(drivers.split()) == 5
    assert "Free page reporting enabled" in log
    assert not re.search("ACPI.*(Error|Warning|Bug)|Call Trace", log)
    wait_until(lambda: "through the serial port" in stock.command("logs").text, "it is logged")


def test_iasl_finds_no_fault_in_the_tables(stock, tmp_path):
    for name in ("FACP", "APIC", "DSDT"):
        (tmp_path / name).write_bytes(stock.exec("cat", f"/sys/firmware/acpi/tables/{name}").stdout)

    def iasl(*words):
        return subprocess.run(["iasl", *words], cwd=tmp_path, check=True, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout

    assert not re.search("Error|Warning|Incorrect", iasl("-d", "FACP", "APIC", "DSDT"))
    assert re.search(r"Hardware Reduced \(V5\) : 1", (tmp_path / "FACP.dsl").read_text())
    assert (tmp_path / "APIC.dsl").read_text().count("[Processor Local APIC]") == 2
    devices, places_for_disks = 5, 5
    assert (tmp_path / "DSDT.dsl").read_text().count('"LNRO0005"') == devices + places_for_disks
    assert "0 Errors, 0 Warnings" in iasl("DSDT.dsl")


def test_forks_are_reseeded_and_lose_their_connections(stock, listener):
    stock.sh("(curl -s http://slow.test/; echo $? >/tmp/ended) >/dev/null 2>&1 &")
    with listener.accept()[0]:
        forks = stock.fork(2)
        assert len({each.sh(RANDOM) for each in [stock, *forks]}) == 3
        forks[0].sh("until [ -s /tmp/ended ]; do sleep 0.2; done;"
                    "until dmesg | grep 'reseeded due to virtual machine fork'; do sleep 0.2; done")
        stock.sh("[ ! -e /tmp/ended ]")
    stock.carrel("stop", *forks)


def test_a_snapshot_keeps_its_kernel_when_the_default_changes(stock):
    carrel = stock.carrel
    life = Life.start(stock)
    stock.command("snapshot create", "before")
    (carrel.folder / "assets/stock").unlink()
    (carrel.folder / "assets/vmlinux").symlink_to(TUNED)
    assert "cloud" not in carrel("run", "--memory", "64M", "--", "uname", "-r").text

    before = int(time.time())
    restored = carrel.start("--from", "before")
    release, now = restored.sh("uname -r; date +%s").split()
    assert "cloud" in release and before - 1 <= int(now) <= time.time() + 1
    life.check(restored)


def test_a_bzimage_boots_with_the_modules_that_are_installed_beside_it(carrel):
    volume = {"name": "data", "path": "/data", "size": "32M"}
    session = carrel.start("--kernel", bzimage(), "--memory", "256M", spec={"volumes": [volume]})
    assert f"vmlinuz-{session.sh('echo kept >/data/file; uname -r')}" == bzimage().name
    sleep_and_wake(session)
    assert session.sh("sync; echo 3 >/proc/sys/vm/drop_caches; cat /data/file") == "kept"
    assert "panicked" in session.exec("sh", "-c", "echo c >/proc/sysrq-trigger", status=125).error


def test_a_kernel_with_its_drivers_built_in_needs_no_modules(carrel):
    kernel = shutil.copy(TUNED, carrel.folder)
    assert carrel("run", "--kernel", kernel, "--memory", "64M", "--", "echo", "hi").text == "hi"


@pytest.mark.parametrize("left_out, named", [
    (["virtio_mmio", "erofs"], "CONFIG_VIRTIO_MMIO, CONFIG_EROFS_FS;"),
    (["vmw_vsock_virtio_transport"], "CONFIG_VIRTIO_VSOCKETS;")])
def test_a_missing_driver_is_named(carrel, left_out, named):
    kernel = carrel.folder / "kernel"
    kernel.symlink_to(STOCK)
    index = shutil.copytree(f"{STOCK}.modules", carrel.folder / "kernel.modules") / "modules.dep"
    index.write_text("".join(line for line in index.read_text().splitlines(keepends=True)
                             if line.partition(".")[0] not in left_out))
    line = carrel("run", "--kernel", kernel, "--memory", "256M", "--", "true", status=125).error
    assert f"no driver for {named}" in line and line.endswith("the folder of its modules")
