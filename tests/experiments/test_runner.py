"""Scenarios, carried out with no contract."""

import dataclasses

from trueloop.experiments.scenario import Scenario


def test_a_scenario_says_all_that_a_run_sees_and_leaves_nothing_for_the_next(runner_of):
    runner, snapshot = runner_of(
        {"a.txt": "code\n"},
        {"show": "cat *.txt; echo $PYTHONHASHSEED", "write": "touch a.txt"},
        included={"b.txt": b"included\n"},
        hidden={"c.txt": b"hidden\n"},
        watched=["a.txt"],
    )
    plain = Scenario(snapshot, ["show"], seed=7)

    def seen(**fields):
        (run,) = runner.run(dataclasses.replace(plain, **fields)).checks
        return run.log.split()

    assert seen(hidden=True, overlay={"a.txt": None, "d.txt": b"laid\n"}) == ["included", "hidden", "laid", "7"]
    assert seen() == ["code", "included", "7"]
    assert runner.run(dataclasses.replace(plain, checks=["write"])).touched == ("a.txt",)
