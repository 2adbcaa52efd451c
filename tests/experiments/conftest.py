import pytest

from trueloop.ecosystems.check import Check
from trueloop.experiments.runner import Runner
from trueloop.experiments.settings import RunSettings
from trueloop.workcopy.git import Checkout
from trueloop.workcopy.sandbox.spec import SandboxRules
from trueloop.workcopy.work_copies import WorkCopies


@pytest.fixture
def runner_of(project):
    """Commits the files, and gives a runner of these commands with the snapshot."""

    def make(files, commands, **fields):
        project.commit(files)
        work_copies = WorkCopies(project.home, Checkout.around(project.dir))
        usual = {
            "checks": {name: Check(run=command) for name, command in commands.items()},
            "timeouts": dict.fromkeys(commands, 120),
            "root": ".",
            "setup": None,
            "network": False,
            "sandbox": SandboxRules(),
            "included": {},
            "hidden": {},
            **dict.fromkeys(("env", "agent_env", "out_of_sight", "dependency_folders"), ()),
            **dict.fromkeys(("executable", "watched", "known_ids"), ()),
        }
        return Runner(work_copies, RunSettings(**usual | fields)), work_copies.snapshot()

    return make
