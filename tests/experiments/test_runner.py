"""Scenarios, carried out with no contract."""

import dataclasses

from trueloop.ecosystems.check import Check
from trueloop.experiments.runner import Runner, RunSettings
from trueloop.experiments.scenario import Scenario
from trueloop.workcopy.git import Checkout
from trueloop.workcopy.sandbox.spec import SandboxRules
from trueloop.workcopy.work_copies import WorkCopies


def test_a_scenario_says_all_that_a_run_sees_and_leaves_nothing_for_the_next(project):
    project.commit({"a.txt": "code\n"})
    work_copies = WorkCopies(project.home, Checkout.around(project.dir))
    checks = {"show": Check(run="cat *.txt; echo $PYTHONHASHSEED"), "write": Check(run="touch a.txt")}
    settings = RunSettings(
        checks=checks,
        timeouts=dict.fromkeys(checks, 60),
        root=".",
        setup=None,
        env=(),
        agent_env=(),
        network=False,
        sandbox=SandboxRules(),
        out_of_sight=(),
        dependency_folders=(),
        included={"b.txt": b"included\n"},
        hidden={"c.txt": b"hidden\n"},
        executable=(),
        watched=["a.txt"],
        known_ids=(),
    )
    runner, plain = Runner(work_copies, settings), Scenario(work_copies.snapshot(), ["show"], seed=7)

    def seen(**fields):
        (run,) = runner.run(dataclasses.replace(plain, **fields)).checks
        return run.log.split()

    assert seen(hidden=True, overlay={"a.txt": None, "d.txt": b"laid\n"}) == ["included", "hidden", "laid", "7"]
    assert seen() == ["code", "included", "7"]
    assert runner.run(dataclasses.replace(plain, checks=["write"])).touched == ("a.txt",)
