"""`carrel complete`, and the three shells' scripts in the real shells."""

import os
import shlex
import subprocess

import pytest
from harness.screen import Screen
from support.common import BUILD, CHECKOUT

SCRIPTS = CHECKOUT / "tools/package/completion"


@pytest.fixture
def stocked(carrel):
    for path in ["default/sessions/shop/x", "default/snapshots/browser-ready",
                 "default/volumes/data", "default/images/mine.erofs", "acme/sessions/theirs/x",
                 "default/sessions/$(x)/x"]:
        (carrel.home / "tenants" / path).parent.mkdir(parents=True, exist_ok=True)
        (carrel.home / "tenants" / path).touch()
    (carrel.folder / "job.json").touch()
    carrel.env |= {"PATH": f"{BUILD}:{os.defpath}", "HOME": str(carrel.folder), "TERM": "xterm"}
    return carrel


def offered(carrel, words, status=0):
    lines = carrel("complete", "--", *words, status=status).text.splitlines()
    return [line.split("\t")[0] for line in lines]


@pytest.mark.parametrize("line, choices", [
    ("sn", ["snapshot"]),
    ("snapshot ex", ["export"]),
    ("help roll", ["rollback"]),
    ("stop ", ["shop"]),
    ("stop shop ", ["shop"]),
    ("inspect shop ", []),
    ("stop --tenant acme ", ["theirs"]),
    ("--tenant acme stop ", ["theirs"]),
    ("stop --tenant=../default ", ["shop"]),
    ("ls --tenant a", ["acme"]),
    ("rollback shop ", ["browser-ready"]),
    ("snapshot rm ", ["browser-ready"]),
    ("snapshot create shop ", []),
    ("volume rm ", ["data"]),
    ("run --from=", ["--from=browser-ready"]),
    ("run --image m", ["mine"]),
    ("run --name ", []),
    ("run --on-exit ", ["destroy", "suspend"]),
    ("run --cpu-baseline x86-64-v3", ["x86-64-v3"]),
    ("fork --count 2 ", ["shop"]),
    ("exec -itu root ", ["shop"]),
    ("image rm m", ["mine"]),
    ("page shop sc", ["screenshot", "scroll"]),
    ("bench ", ["boot", "restore", "fork"]),
    ("exec shop -- ls --", []),
    ("nonsense ", []),
])
def test_the_next_word_is_offered(stocked, line, choices):
    assert offered(stocked, line.split(" ")) == choices


def test_files_fit_where_a_usage_names_one(stocked):
    assert offered(stocked, ["run", "--spec", ""], status=3) == []
    assert offered(stocked, ["cp", "s"], status=3) == ["shop:"]


def test_every_command_and_flag_is_offered(carrel):
    for command in carrel("help", "--json").json()["commands"]:
        words = command["name"].split()
        assert words[-1] in offered(carrel, words)
        flags = [f"--{flag['name']}" for flag in command["flags"]]
        assert offered(carrel, [*words, "--"]) == [*flags, "--tenant", "--help"]


TYPED = {
    "snapshot ver": "snapshot verify",
    "page sh": "page shop",
    "run --from=b": "run --from=browser-ready",
    "run --spec jo": "run --spec job.json",
    "cp sh": "cp shop:",
}


@pytest.mark.parametrize("shell, loading", [
    ("bash --norc -i", f"source {shlex.quote(str(SCRIPTS))}/carrel.bash"),
    ("zsh -f -i", f"bindkey -e; fpath+=({shlex.quote(str(SCRIPTS))}); autoload compinit; "
                  "compinit -uD"),
], ids=["bash", "zsh"])
def test_tab_completes(stocked, shell, loading):
    with Screen() as screen:
        child = screen.enter_context(subprocess.Popen(
            ["setsid", "--ctty", *shell.split()], env=stocked.env, cwd=stocked.folder,
            stdin=screen.device, stdout=screen.device, stderr=screen.device))
        screen.callback(child.kill)
        screen.type(f"{loading}; PS1=re''ady\n")
        for typed, whole in TYPED.items():
            screen.expect("ready")
            screen.text = ""
            screen.type(f"carrel {typed}\t\x01echo $((6 * 7)) \n")  # Control-A goes to the start.
            screen.expect(f"42 carrel {whole}\r\n")
            screen.text = screen.text.partition(f"42 carrel {whole}\r\n")[2]


def test_fish_completes(stocked):
    script = "source $argv[1]; for line in $argv[2..]; complete -C \"carrel $line\"; end"
    fish = ["fish", "--no-config", "-c", script, SCRIPTS / "carrel.fish", *TYPED]
    output = subprocess.check_output(fish, env=stocked.env, cwd=stocked.folder, text=True)
    words = [line.split("\t")[0] for line in output.splitlines()]
    assert words == [whole.split()[-1] for whole in TYPED.values()]
