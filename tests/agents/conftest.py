import subprocess

import pytest

from trueloop.agents import Turn, resolve
from trueloop.workcopy.sandbox import Access, RunDir, why_unavailable
from trueloop.workcopy.sandbox.spec import Isolation


@pytest.fixture
def make_run_dir(tmp_path):
    """A run dir whose copy is a git repository that holds calc.py. `secret` stands for the ledger."""

    def make(isolation=Isolation.NONE, **access):
        if isolation is Isolation.SANDBOX and (reason := why_unavailable()):
            pytest.skip(reason)
        copy, checkout, state = tmp_path / "state/copy", tmp_path / "checkout", tmp_path / "state"
        for folder in (copy, checkout):
            folder.mkdir(parents=True)
            (folder / "calc.py").write_text("def answer():\n    return 41\n")
        (state / "secret").write_text("the ledger")
        script = "git init -q && git add . && git -c user.name=T -c user.email=t@example.com commit -qm Start"
        subprocess.run(script, shell=True, cwd=copy, env={"PATH": "/usr/bin:/bin"}, check=True)
        return RunDir(
            copy, checkout, state / "exchange", isolation, access=Access(hide=(state,), network=False, **access)
        )

    return make


@pytest.fixture
def work(tmp_path):
    (tmp_path / "home").mkdir()

    def run(run_dir, command, *, price=None, timeout=60, read_only=False, **env):
        env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path / "home"), **env}
        return resolve(command, price=price).work(run_dir, Turn("修复 it\n", 3, timeout, read_only=read_only, env=env))

    return run


@pytest.fixture
def program(tmp_path):
    """Installs a script under a name, and gives the PATH that finds it."""

    def install(name, script):
        file = tmp_path / "tools/bin" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"#!/bin/sh\n{script}\n")
        file.chmod(0o755)
        return f"{file.parent}:/usr/bin:/bin"

    return install


@pytest.fixture(params=[Isolation.SANDBOX, Isolation.NONE], ids=["sandbox", "no-sandbox"])
def run_dir(request, make_run_dir):
    return make_run_dir(request.param)
