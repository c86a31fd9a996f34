"""What the TypeScript client does that needs a real guest. Its breadth is in host/."""

import pytest
from support.common import BUILD, CHECKOUT

from harness.peers import run_script

SCRIPT = """
async function main(from, folder) {
    process.chdir(folder);
    const s = await (await import("./index.js")).run({from});
    await s.copyIn("in", "/tmp/file");
    const [fork] = await s.fork();
    await fork.exec(["sh", "-c", "printf more >>/tmp/file"], {check: true});
    await s.copyOut("/tmp/file", "-a:parent");
    await fork.copyOut("/tmp/file", "fork");
    await s.close();
}
main(...process.argv.slice(2));
"""
# The lab is slow, and tools/test lint checks the types.
TRANSPILE = "--noCheck --noResolve --lib es5 --target es2022 --module es2022".split()


@pytest.mark.slow
def test_files_are_copied_into_a_guest_and_out_of_its_fork(carrel, base_template, tmp_path):
    run_script(carrel, BUILD / "node_modules/typescript/lib/tsc.js", *TRANSPILE, "--outDir",
               tmp_path, *CHECKOUT.glob("tools/typescript/src/*.ts"))
    (tmp_path / "package.json").write_text('{"type": "module"}')
    (tmp_path / "main.cjs").write_text(SCRIPT)
    (tmp_path / "in").write_bytes(bytes(range(256)))
    run_script(carrel, tmp_path / "main.cjs", carrel.add_template(base_template), tmp_path)
    assert (tmp_path / "-a:parent").read_bytes() == bytes(range(256))
    assert (tmp_path / "fork").read_bytes() == bytes(range(256)) + b"more"
    assert carrel("ls", "--json").json() == []
