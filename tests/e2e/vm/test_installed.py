"""An installed Carrel, for a user who is not root and sees no checkout. tools/package/check does
the same from the package and from a clone, with a kernel and images that the user makes."""

import os
import shutil
import subprocess

from harness.waiting import scaled
from support import warm
from support.common import ASSETS, BUILD, CHECKOUT

NOBODY = 65534
SCRIPT = """
ip link set lo up
mount --bind "$kernel" "$assets/vmlinux"
mount --bind "$image" "$assets/images/browser.erofs"
mount -t tmpfs hidden "$checkout"
exec setpriv --reuid=65534 --regid=65534 --groups="$(stat -c %g /dev/kvm)" env -i HOME="$home" \
    CARREL_TIME_SCALE="$CARREL_TIME_SCALE" /usr/bin/python3 first_session.py "$home/moved"
"""


def test_the_readmes_first_session_is_what_an_installed_carrel_says(carrel, browser_template):
    home = carrel.folder
    subprocess.run(["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir",
                    home / "staged"], check=True)
    (command,) = (home / "staged").rglob("bin/carrel")
    command.parents[1].rename(home / "moved")
    shutil.copy(CHECKOUT / "tools/package/first_session.py", home)
    warm.copy_sparse(browser_template, warm.snapshot_path(home / ".local/state/carrel", warm.NAME))
    assets = home / ".local/share/carrel/assets"
    (assets / "images").mkdir(parents=True)
    (assets / "images/browser.erofs").touch()
    (assets / "vmlinux").touch()
    subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", home], check=True)

    places = {"home": home, "assets": assets, "checkout": CHECKOUT, "kernel": ASSETS / "vmlinux",
              "image": ASSETS / "images/browser.erofs"}
    done = subprocess.run(["unshare", "--mount", "--net", "sh", "-ec", SCRIPT], cwd=home, text=True,
                          env=os.environ | places, capture_output=True, timeout=scaled(60))
    print(done.stdout)
    assert done.returncode == 0, done.stderr
    assert '{"status":"ok","value":4}' in done.stdout
