"""The user's tools work in the sandbox, however they are installed, and their neighbours stay out of sight."""

import dataclasses
import subprocess
import sys

import pytest

from trueloop.runtime import process
from trueloop.workcopy.sandbox import Access, RunDir, allowed_variables, bubblewrap, stand_in_for
from trueloop.workcopy.sandbox.spec import Isolation

from support.project import needs_sandbox

pytestmark = [pytest.mark.slow, needs_sandbox]
PRIVATE = "private-mark"
NEIGHBOURS = (".ssh/id", ".aws/credentials", ".local/share/keyrings/login", ".cargo/credentials.toml", "notes.txt")


class Machine:
    """A home folder, and a folder beside it. Files are named from the home folder, and `HOME` in them is its path."""

    def __init__(self, top):
        self.top, self.home = top, top / "home"
        for name in ("copy", "checkout", "exchange"):
            (top / name).mkdir()
        self.write(dict.fromkeys((*NEIGHBOURS, "../elsewhere/notes.txt"), PRIVATE))

    def write(self, files):
        for name, text in files.items():
            path, text = self.home / name, text.replace("HOME", str(self.home))
            path.parent.mkdir(parents=True, exist_ok=True)
            if text.startswith("-> "):
                path.symlink_to(text.removeprefix("-> "))
            else:
                path.write_text(text)
                path.chmod(0o755 if text.startswith("#!") else 0o600)

    def run_dir(self, **access):
        places = (self.top / name for name in ("copy", "checkout", "exchange"))
        return RunDir(*places, Isolation.SANDBOX, access=Access(**access))

    def run(self, command, on_path="", access=None, **env):
        """What it prints, and then each private file that it can find. The search does not name where it looks."""
        search = f'grep -rls {PRIVATE} "$(dirname "$HOME")"'
        env = {"HOME": str(self.home), "PATH": f"{self.home / (on_path or 'none')}:/usr/bin:/bin", **env}
        done = self.run_dir(**access or {}).run(process.shell(f"{command}; {search}"), env=env, timeout=60, merge=True)
        return done.stdout.split()


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path.resolve())


def script(body):
    return f"#!/bin/sh\n{body}\n"


HERE = '"$(dirname "$(readlink -f "$0")")"'
INSTALLATIONS = {
    "a script in ~/.local/bin": (".local/bin", {".local/bin/tool": script("echo works")}),
    "a script in ~/bin": ("bin", {"bin/tool": script("echo works")}),
    "cargo": (".cargo/bin", {".cargo/bin/tool": script("cat ~/.rustup/x"), ".rustup/x": "works"}),
    "a version manager that was moved": (
        "env/shims",
        {"env/shims/tool": script("exec HOME/env/libexec/run"), "env/libexec/run": script(f"cat {HERE}/../versions/1")}
        | {"env/versions/1": "works"},
    ),
    "conda": (
        "miniforge/bin",
        {
            "miniforge/bin/tool": script(f"cat {HERE}/../ssl/x"),
            "miniforge/ssl/x": "works",
            "miniforge/conda-meta/x": "",
        },
    ),
    "npm's own prefix": (
        ".npm-global/bin",
        {
            ".npm-global/bin/tool": "-> ../lib/node_modules/tool/cli.js",
            ".npm-global/lib/node_modules/tool/cli.js": script(f"cat {HERE}/../dependency/x"),
            ".npm-global/lib/node_modules/dependency/x": "works",
            ".npm-global/etc/npmrc": PRIVATE,
        },
    ),
    "an application under ~/.local/share": (
        ".local/bin",
        {
            ".local/bin/tool": "-> HOME/.local/share/tool/1.0/run",
            ".local/share/tool/1.0/run": script(f"cat {HERE}/*.dat"),
            ".local/share/tool/1.0/x.dat": "works",
            ".local/share/tool/history": PRIVATE,
        },
    ),
    "a project with its bin on PATH": (
        "shop/bin",
        {"shop/bin/tool": script(f"cat {HERE}/../lib/x"), "shop/lib/x": "works"}
        | dict.fromkeys(("shop/.env", "shop/src/app.py", "shop/.git/config", "shop/etc/keys"), PRIVATE),
    ),
    "a project outside the home folder": (
        "../shop/bin",
        {"../shop/bin/tool": script("echo works"), "../shop/.env": PRIVATE, "../shop/src/app.py": PRIVATE},
    ),
    "a project that is on PATH itself": (
        "shop",
        {"shop/tool": script("echo works"), "shop/.git/config": PRIVATE, "shop/app.py": PRIVATE},
    ),
    "a link to a project's script": (
        "bin",
        {"bin/tool": "-> ../shop/deploy.sh", "shop/deploy.sh": script(f"cat {HERE}/hosts"), "shop/hosts": "works"}
        | {"shop/keys.json": PRIVATE},
    ),
    "a folder of scripts": ("scripts", {"scripts/tool": script("echo works"), "scripts/.env": PRIVATE}),
    "a folder that is a link": ("bin", {"bin": "-> ../disk/tools", "../disk/tools/tool": script("echo works")}),
    "the home folder itself": (".", {"tool": script("echo works")}),
}


@pytest.mark.parametrize("kind", INSTALLATIONS)
def test_a_tool_on_path_works_without_its_neighbours(machine, kind):
    on_path, files = INSTALLATIONS[kind]
    machine.write(files)
    assert machine.run("tool", on_path) == ["works"]


def test_a_tool_in_its_own_virtual_environment_with_an_editable_install(machine):
    venv = machine.home / "apps/tool"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    packages = next(venv.glob("lib/*/site-packages"))
    machine.write(
        {
            "bin/tool": "#!HOME/apps/tool/bin/python\nimport library",
            packages / "library.pth": "HOME/my library",
            "my library/library.py": "print('works')",
            "my library/.env": PRIVATE,
            "apps/tool/notes": PRIVATE,
        }
    )
    assert machine.run("tool", "bin") == ["works"]


@pytest.mark.parametrize("folder", ["", "agents/", "my agents/", "../agents/"])
@pytest.mark.parametrize("start", ["HOME", "$HOME"])
def test_a_script_given_by_its_path_brings_what_it_names(machine, folder, start):
    files = {"run.sh": f". {HERE}/common.sh", "common.sh": "echo works", "keys.txt": PRIVATE, ".env": PRIVATE}
    machine.write({folder + name: text for name, text in files.items()})
    path = f"{machine.home if start == 'HOME' else start}/{folder}run.sh"
    assert machine.run(f'sh "{path}"') == ["works"]


def test_a_file_in_the_home_folder_is_given_only_as_the_value_of_an_option(machine):
    machine.write({".config/mine.toml": "works"})
    probes = f"cat ~/.ssh/id {machine.home}/.aws/credentials 2>/dev/null"
    assert machine.run(f"cat --show-tabs ~/.config/mine.toml; {probes}") == ["works"]


def test_a_variable_that_names_a_file_gives_that_file_alone(machine):
    machine.write({"../user/1000/authority": "works", "../user/1000/keyring": PRIVATE})
    assert machine.run('cat "$XAUTHORITY"', XAUTHORITY=str(machine.top / "user/1000/authority")) == ["works"]


def test_a_toolchains_home_is_given_without_its_logins_and_projects(machine):
    machine.write({".cargo/registry/x": "works", "go/src/shop/main.go": PRIVATE, ".config/other/token": PRIVATE})
    homes = {"CARGO_HOME": ".cargo", "GOPATH": "go", "XDG_CONFIG_HOME": ".config", "XDG_DATA_HOME": ".local/share"}
    env = {name: str(machine.home / folder) for name, folder in homes.items()}
    assert machine.run('cat "$CARGO_HOME"/registry/x', **env) == ["works"]


def test_nothing_outside_the_system_is_there_and_none_of_the_systems_own_secrets(machine):
    usual = {"bin", "sbin", "lib", "lib32", "lib64", "libx32", "usr", "etc", "opt", "sys", "nix", "gnu", "snap"}
    assert set(machine.run("ls /")) <= {*usual, "dev", "proc", "run", "tmp", "var", machine.top.parts[1]}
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


def test_a_harmless_variable_is_kept_back_if_it_holds_a_login():
    env = {"PATH": "/bin", "HTTP_PROXY": "http://proxy", "HTTPS_PROXY": "http://me:pw@proxy", "API_KEY": "x"}
    assert list(allowed_variables(env)) == ["PATH", "HTTP_PROXY"]
    assert allowed_variables(env, ["HTTPS_PROXY", "API_KEY", "UNSET"]) == env


@pytest.mark.parametrize("old_bubblewrap", [False, True])
def test_an_agent_can_install_into_borrowed_packages_and_the_users_stay_the_same(machine, monkeypatch, old_bubblewrap):
    if old_bubblewrap:
        monkeypatch.setattr(bubblewrap, "_has_overlays", lambda _: False)
    machine.write({"../checkout/.venv/package": "old "})
    run_dir = dataclasses.replace(machine.run_dir(installs=True), lent=(".venv",))
    command = process.shell("echo new >> .venv/package && cat .venv/package")
    done = run_dir.run(command, env={"HOME": str(machine.home), "PATH": "/usr/bin:/bin"}, timeout=60, merge=True)
    assert done.stdout == "old new\n"
    assert (machine.top / "checkout/.venv/package").read_text() == "old "


def test_the_certificates_and_repository_that_settings_name_are_there(machine):
    settings = "<settings><localRepository>${user.home}/jars</localRepository></settings>"
    machine.write({".npmrc": "cafile=HOME/ca.pem\nprefix=HOME/.aws", "ca.pem": "trusted\n", "jars/a": "jar\n"})
    machine.write({".m2/settings.xml": settings})
    assert machine.run("cat ~/ca.pem ~/jars/a") == ["trusted", "jar"]
