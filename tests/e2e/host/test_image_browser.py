"""carrel image import --browser. research/test_gitea.py runs such an image."""

import os

from erofs_reader import Image
from harness import BUILD
from harness.archives import entry, layout_of, tar

CHROMIUM = "usr/lib/chromium/chromium-headless-shell"


def test_the_browser_is_added_beside_the_images_own_files(carrel, tmp_path):
    layer = tar(entry("usr/lib/libc.so", b"the site's"), entry("home/git/key", b"k", uid=1000),
                entry(".carrel-browser", kind="symlink", to="/usr"))
    source = layout_of(tmp_path / "oci", layer, config={"Cmd": ["/serve"]})
    carrel("image", "import", "site", source, "--browser", timeout=120)
    image = Image(carrel, "site")
    assert image.names("usr") == {"lib", "lib/libc.so"} and image.text("home/git/key") == "k"
    assert image.ownership(f".carrel-browser/{CHROMIUM}") == (0, 0, 0o755)
    assert image.ownership(".carrel-browser/home/browser/.pki/nssdb")[:2] == (1000, 1000)
    assert image.mode(".carrel-browser/tmp") == 0o1777
    assert os.readlink(image.root / "home/browser") == "/.carrel-browser/home/browser"
    # Otherwise each guest would make its cache of fonts again.
    assert image.inode(".carrel-browser/usr/share/fonts")["Timestamp"] == "2023-11-14"
    (row,) = [row for row in carrel("image", "ls", "--json").json() if row["name"] == "site"]
    assert row["command"] == ["/serve"]


def test_it_names_what_is_missing_or_cannot_take_a_browser(carrel, tmp_path):
    source = layout_of(tmp_path / "oci", tar(entry("a", b"a")))
    assert "carrel image build browser" in carrel(
        "image", "import", "site", source, "--browser", status=1,
        env={"CARREL_ASSETS": str(tmp_path)}).error
    assert ".erofs" in carrel("image", "import", "site", BUILD / "assets/images/base.erofs",
                              "--browser", status=2).error
