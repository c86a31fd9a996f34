"""Carrel compiles with the headers of Linux 5.15. Debian has none, so this takes 5.10's, and adds
only what came in between."""

import json
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor

from harness import BUILD
from support import debian

# Linux 5.13 has these, and linux/landlock.h, which is found among the host's own headers.
LANDLOCK = ["-D__NR_landlock_create_ruleset=444", "-D__NR_landlock_add_rule=445",
            "-D__NR_landlock_restrict_self=446"]


def test_every_file_of_the_product_compiles(tmp_path):
    debian.unpack("linux-libc-dev", tmp_path, "bullseye")
    folders = [tmp_path / "usr/include", *tmp_path.glob("usr/include/*-linux-gnu")]
    assert "KVM_VCPU_TSC_CTRL" not in (folders[1] / "asm/kvm.h").read_text()

    def complaint(step):
        words = [word for word in shlex.split(step["command"]) if word != "ccache"]
        words = words[:words.index("-MD")] + [f"-isystem{folder}" for folder in folders]
        return subprocess.run([*words, *LANDLOCK, "-fsyntax-only", "-fdiagnostics-color=never",
                               step["file"]], cwd=BUILD, capture_output=True, text=True).stderr

    listed = json.loads((BUILD / "compile_commands.json").read_text())
    steps = {step["file"]: step for step in listed
             if step["file"].startswith("../") and not step["file"].startswith("../tests/")}
    assert len(steps) > 200
    with ThreadPoolExecutor(2) as pool:
        assert "".join(pool.map(complaint, steps.values())) == ""
