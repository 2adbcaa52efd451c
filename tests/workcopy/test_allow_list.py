"""The user's tools work in the sandbox, however they are installed, and their neighbours stay out of sight."""

import dataclasses
import subprocess
import sys

import pytest

from trueloop.runtime import process
from trueloop.workcopy.sandbox import (
    allowed_variables,
    bubblewrap,
)

from support.machine import PRIVATE, Machine, script
from support.project import needs_sandbox

pytestmark = [pytest.mark.slow, needs_sandbox]


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path.resolve())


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


def test_what_a_script_names_can_be_written_in_a_folder_that_is_granted(machine):
    machine.write({"agent/run.sh": f"echo works > {HERE}/log && cat {HERE}/log", "agent/log": "old"})
    assert machine.run("sh $HOME/agent/run.sh", access={"write": (machine.home / "agent",)}) == ["works"]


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


def test_a_harmless_variable_is_kept_back_if_it_holds_a_login():
    env = {"PATH": "/bin", "HTTP_PROXY": "http://proxy", "HTTPS_PROXY": "http://me:pw@proxy", "API_KEY": "x"}
    assert list(allowed_variables(env)) == ["PATH", "HTTP_PROXY"]
    assert allowed_variables(env, ["HTTPS_PROXY", "API_KEY", "UNSET"]) == env


def test_the_certificates_and_repository_that_settings_name_are_there(machine):
    settings = "<settings><localRepository>${user.home}/jars</localRepository></settings>"
    machine.write({".npmrc": "cafile=HOME/ca.pem\nprefix=HOME/.aws", "ca.pem": "trusted\n", "jars/a": "jar\n"})
    machine.write({".m2/settings.xml": settings})
    assert machine.run("cat ~/ca.pem ~/jars/a") == ["trusted", "jar"]


def test_with_no_overlays_an_agent_installs_into_a_copy_of_the_packages(machine, monkeypatch):
    monkeypatch.setattr(bubblewrap, "_has_overlays", lambda _: False)
    machine.write({"../checkout/node_modules/.pnpm/a/index.js": "old ", "../checkout/node_modules/a": "-> .pnpm/a"})
    run_dir = dataclasses.replace(machine.run_dir(installs=True), lent=("node_modules",))
    command = process.shell("echo new >> node_modules/a/index.js && cat node_modules/.pnpm/a/index.js")
    done = run_dir.run(command, env={"HOME": str(machine.home), "PATH": "/usr/bin:/bin"}, timeout=60, merge=True)
    assert done.stdout == "old new\n"
    assert (machine.top / "checkout/node_modules/a/index.js").read_text() == "old "
