"""Every program is built with the compiler's and the linker's defences."""

import json
import re
import shlex
import struct
import subprocess

import pytest
from harness import BUILD, CHECKOUT

PROGRAMS = sorted(
    path for target in json.loads((BUILD / "meson-info/intro-targets.json").read_text())
    if target["type"] == "executable" and not target["defined_in"].startswith(f"{CHECKOUT}/tests")
    for path in target["filename"] if "filter_rules" not in path)  # That runs only in the build.
SOUND = ["-O2", "-g", "-fPIE", "-pie", "-fstack-protector-strong", "-D_FORTIFY_SOURCE=2",
         "-Wl,-z,relro,-z,now,-z,noexecstack"]
SAMPLE = """#include <string.h>
int main(int count, char **words) { char copy[9]; return strcpy(copy, *words)[count]; }"""


def missing_defences(path):
    """The C library has the functions of the last two whether or not our code uses them, so those
    are read from the debugging information, which only our code has."""
    headers, debugging = (
        subprocess.run(["readelf", "--wide", *flags, path], capture_output=True, check=True).stdout
        for flags in (["--segments", "--dynamic"], ["--string-dump=.debug_str"]))
    compilations = re.findall(rb"GNU C\d+ .*", debugging)
    present = {
        "pie": re.search(rb"\(FLAGS_1\).* PIE", headers),
        "relro": b"GNU_RELRO" in headers and re.search(rb"\(FLAGS\).* BIND_NOW", headers),
        "stack": re.search(rb"GNU_STACK.* RW  ", headers) and b" RWE " not in headers,
        "protector": compilations and all(b" -fstack-protector-strong" in line and
                                          b"-fno-stack-protector" not in line
                                          for line in compilations),
        "fortify": re.search(rb"__\w+_chk\n", debugging),
    }
    return [name for name, found in present.items() if not found]


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.removeprefix(f"{BUILD}/"))
def test_a_program_has_every_defence(path):
    assert missing_defences(path) == []


def test_the_guest_gets_those_same_programs():
    archive = (BUILD / "initramfs.cpio").read_bytes()
    starts = [match.start() for match in re.finditer(b"\x7fELF\2\1\1", archive)
              if struct.unpack_from("<H", archive, match.start() + 18) == (62,)]
    built = [open(path, "rb").read(40) for path in PROGRAMS]  # Up to the entry point, and on.
    assert len(starts) >= 2 and all(archive[start:start + 40] in built for start in starts)


def test_no_source_file_is_left_unfortified():
    for unit in json.loads((BUILD / "compile_commands.json").read_text()):
        settings = [word for word in shlex.split(unit["command"]) if "_FORTIFY_SOURCE" in word]
        assert re.fullmatch("-D_FORTIFY_SOURCE=[23]", settings[-1]), unit["file"]


@pytest.mark.parametrize("flag, missing", [
    ("-Wall", []), ("-no-pie", ["pie"]), ("-Wl,-z,lazy", ["relro"]), ("-Wl,-z,norelro", ["relro"]),
    ("-Wl,-z,execstack", ["stack"]), ("-fno-stack-protector", ["protector"]),
    ("-U_FORTIFY_SOURCE", ["fortify"])])
def test_the_check_notices_each_that_is_missing(tmp_path, flag, missing):
    subprocess.run(["gcc", *SOUND, flag, "-x", "c", "-", "-o", tmp_path / "sample"],
                   input=SAMPLE, text=True, check=True)
    assert missing_defences(tmp_path / "sample") == missing
