"""What every sandbox must do: a command works with what it is given, and all else stays out of its reach."""

import dataclasses
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from trueloop.runtime import process
from trueloop.workcopy.sandbox import (
    backends,
    sandbox_runtime,
    stand_in_for,
)

from support.machine import PRIVATE, Machine, script
from support.project import FIX_BOTH, UNITTEST

pytestmark = pytest.mark.slow
SRT = Path(__file__).parents[2] / ".ci/tools/sandbox/node_modules/.bin"


@pytest.fixture(params=backends.SANDBOXES, ids=lambda backend: backend.name)
def backend(request, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{SRT}")
    monkeypatch.setenv(backends.SWITCH, request.param.name)
    if why := request.param.why_unavailable():
        pytest.skip(why)
    return request.param


@pytest.fixture
def machine(tmp_path, backend):
    return Machine(tmp_path.resolve())


def test_a_tool_on_path_works_through_links_and_without_its_neighbours(machine):
    machine.write({"bin": "-> ../disk/tools", "../disk/tools/tool": script("cat ~/.rustup/x"), ".rustup/x": "works"})
    machine.write({"../disk/tools/.env": PRIVATE})
    assert machine.run("tool", "bin") == ["works"]


def test_nothing_outside_the_system_is_there_and_none_of_the_systems_own_secrets(machine):
    usual = {"bin", "sbin", "lib", "lib32", "lib64", "libx32", "usr", "etc", "opt", "sys", "nix", "gnu", "snap"}
    usual |= {"dev", "proc", "run", "tmp", "var", "System", "Library", "Applications", "private", machine.top.parts[1]}
    filled = machine.run('for folder in /*/; do test -z "$(ls -A $folder 2>/dev/null)" || basename $folder; done')
    assert set(filled) <= usual | {Path(backends.__file__).parts[1]}  # Where our start-up hook for Python lies.
    assert machine.run("find /etc -type f ! -perm -o=r -readable 2>/dev/null") == []


def test_more_paths_can_be_granted(machine):
    machine.write({"data/x": "works", "out/x": ""})
    access = {"read": (machine.home / "data",), "write": (machine.home / "out",)}
    machine.run("cd; cp data/x out/x; echo spoiled > data/x", access=access)
    assert [(machine.home / name).read_text() for name in ("data/x", "out/x")] == ["works", "works"]


def test_a_stand_in_can_be_written_and_lends_what_is_too_large_to_copy(machine):
    machine.write({"app/small": "small", "app/large/part": "large", "app/sessions/1": PRIVATE})
    with (machine.home / "app/large/blob").open("wb") as file:
        file.truncate(10**9)
    stand_in = stand_in_for(machine.home / "app", machine.top / "ours", without=["sess*"])
    command = "cd ~/app; cat large/part; echo new > small; rm -f large/part 2>/dev/null; cd"
    done = machine.run_dir(stand_ins=(stand_in,)).run(
        process.shell(f"{command}; ls app"), env={"HOME": str(machine.home)}, timeout=60
    )
    assert (done.stdout.split(), (stand_in.ours / "small").read_text()) == (["largelarge", "small"], "new\n")
    assert [(machine.home / "app" / name).read_text() for name in ("small", "large/part")] == ["small", "large"]


def test_an_agent_can_install_into_borrowed_packages_and_the_users_stay_the_same(machine):
    machine.write({"../checkout/node_modules/.pnpm/a/index.js": "old ", "../checkout/node_modules/a": "-> .pnpm/a"})
    run_dir = dataclasses.replace(machine.run_dir(installs=True), lent=("node_modules",))
    command = process.shell("echo new >> node_modules/a/index.js && cat node_modules/.pnpm/a/index.js")
    done = run_dir.run(command, env={"HOME": str(machine.home), "PATH": "/usr/bin:/bin"}, timeout=60, merge=True)
    assert done.stdout == "old new\n"
    assert (machine.top / "checkout/node_modules/a/index.js").read_text() == "old "


def test_only_the_copy_and_the_exchange_folder_keep_what_is_written(machine):
    machine.write({"../checkout/mine": PRIVATE, "../checkout/.git/config": PRIVATE, "bin/tool": script("")})
    places = '. .vscode "$top/exchange" "$top" "$top/checkout/.git" "$top/home" "$top/home/bin" ~ "${TMPDIR:-/tmp}"'
    assert machine.run(f'mkdir .vscode; for place in {places}; do touch "$place/new" 2>/dev/null; done', "bin") == []
    written = {str(path.parent.relative_to(machine.top)) for path in machine.top.rglob("new")}
    assert written == {"copy", "copy/.vscode", "exchange"}
    again = 'ls ~/new "${TMPDIR:-/tmp}/new" 2>/dev/null; rm new 2>/dev/null; ls new'
    assert machine.run(again, access={"edit": False}) == ["new"]


def test_what_is_hidden_stays_so_inside_a_granted_folder_but_for_what_is_named_within(machine):
    machine.write({"data/open": "works", "data/held/cases": PRIVATE, "data/held/part/x": "\nworks"})
    access = {"read": (machine.home / "data", machine.home / "data/held/part"), "hide": (machine.home / "data/held",)}
    assert machine.run('cd "$top/home/data"; cat open held/part/x', access=access) == ["works", "works"]


def test_settings_come_without_their_logins_and_the_cache_stays_warm(machine):
    machine.write({".npmrc": f"fund=false\n//host/:_authToken={PRIVATE}", "../pip.conf": f"# {PRIVATE}\n[global]"})
    access, conf = {"cache": machine.top / "cache"}, str(machine.top / "pip.conf")
    command = 'cat ~/.npmrc; echo; cat "$PIP_CONFIG_FILE"; echo warm > "$GOCACHE"'
    assert machine.run(command, access=access, PIP_CONFIG_FILE=conf) == ["fund=false", "[global]"]
    assert machine.run('cat "$GOCACHE"', access=access) == ["warm"]


def test_an_editable_install_leads_to_the_copy(machine):
    venv = machine.top / "checkout/.venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pointer = next(venv.glob("lib/*/site-packages")) / "shop.pth"
    machine.write({pointer: f"{machine.top}/checkout/src", "../checkout/src/shop.py": f"print('{PRIVATE}')"})
    machine.write({"../copy/src/shop.py": "print('works')"})
    assert machine.run(".venv/bin/python -c 'import shop'", lent=(".venv",)) == ["works"]


@pytest.mark.parametrize("network", [True, False])
def test_the_network_is_as_asked_and_a_commands_own_server_always_works(machine, network):
    own = "own = create_server(('127.0.0.1', 0)); create_connection(own.getsockname()); print('own')"
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(socket.AF_UNIX) as local:
        local.bind(str(machine.top / "s"))
        local.listen()
        calls = (
            own,
            f"create_connection({server.getsockname()}, 5); print('ours')",
            "import sys; socket(AF_UNIX).connect(sys.argv[1]); print('socket')",
        )
        python = f"{sys.executable} -S -c"
        command = "; ".join(f'{python} "from socket import *; {call}" "$top/s" 2>/dev/null' for call in calls)
        reaches_loopback = network or sys.platform == "darwin"
        assert machine.run(command, access={"network": network}) == ["own", "ours"][: 1 + reaches_loopback]


def test_input_arguments_and_the_exit_code_pass_unchanged(machine):
    argv = [*process.shell('cat; printf "[%s]" "$@"; exit 7'), "sh", "a 'b'", "", "$HOME\n中"]
    done = machine.run_dir().run(argv, env={"HOME": str(machine.home)}, timeout=60, stdin=b"in")
    assert (done.code, done.stdout) == (7, "in[a 'b'][][$HOME\n中]")


def test_a_loop_ends_done_and_its_agent_never_sees_the_hidden_tests(project, backend):
    hidden = "import unittest\nclass More(unittest.TestCase):\n    def test_more(self): assert 77017\n"
    project.write({"../hidden/test_more.py": hidden})
    project.shop(hidden={"from": "../hidden", "to": "tests"}, checks={"tests": UNITTEST})
    project.env |= {backends.SWITCH: backend.name, "PATH": f"{project.env['PATH']}{os.pathsep}{SRT}"}
    looks = f'{{ grep -r "" {project.top}; git cat-file --batch --batch-all-objects; }} 2>&1 | grep -aq "7701[7]"'
    answer = project.loop(f"{looks} || {{ {FIX_BOTH}; }}", "--rounds", 1)
    assert (answer.code, answer.json["best"]["isolation"]) == (0, "sandbox"), answer


def test_on_macos_the_profile_denies_other_folders_and_sockets(monkeypatch, tmp_path):
    """No Mac is needed to read the profile: the library goes by what Node calls the platform."""
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{SRT}")
    if not shutil.which("srt"):
        pytest.skip("sandbox-runtime is not installed")
    (tmp_path / "mac.cjs").write_text("Object.defineProperty(process, 'platform', {value: 'darwin'})")
    monkeypatch.setenv("NODE_OPTIONS", f"--require {tmp_path}/mac.cjs")
    copy = Path("/Users/me/a copy")
    words = sandbox_runtime._words(sandbox_runtime.Rules([Path("/Users")], [copy], [copy], network=True), {})
    profile = " ".join(words[words.index("-p") + 1].split())
    assert '(deny file-read* (subpath "/Users")' in profile
    assert '(allow file-read* (subpath "/Users/me/a copy")' in profile
    assert profile.index("(allow network*)") < profile.index("(deny network-outbound (remote unix-socket")
    monkeypatch.delenv(backends.SWITCH, raising=False)
    monkeypatch.setattr(sys, "platform", "darwin")
    assert backends.sandbox() is backends.SANDBOX_RUNTIME
