import subprocess

import pytest

from trueloop.core.contract import Isolation
from trueloop.sandbox import Access, Room, why_unavailable


@pytest.fixture
def make_room(tmp_path):
    """A room whose copy is a git repository that holds calc.py. `secret` stands for the ledger."""

    def make(isolation=Isolation.NONE):
        if isolation is Isolation.SANDBOX and (reason := why_unavailable()):
            pytest.skip(reason)
        copy, checkout, state = tmp_path / "state/copy", tmp_path / "checkout", tmp_path / "state"
        for folder in (copy, checkout):
            folder.mkdir(parents=True)
            (folder / "calc.py").write_text("def answer():\n    return 41\n")
        (state / "secret").write_text("the ledger")
        script = "git init -q && git add . && git -c user.name=T -c user.email=t@example.com commit -qm Start"
        subprocess.run(script, shell=True, cwd=copy, env={"PATH": "/usr/bin:/bin"}, check=True)
        return Room(copy, checkout, state / "exchange", isolation, access=Access(hide=(state,), network=False))

    return make


@pytest.fixture(params=[Isolation.SANDBOX, Isolation.NONE], ids=["sandbox", "no-sandbox"])
def room(request, make_room):
    return make_room(request.param)
