import json
import random
from dataclasses import replace

import pytest

from trueloop.improve.proposers import FunctionProposer
from trueloop.improve.racing import Race
from trueloop.improve.rejection import Rejected
from trueloop.improve.reports.campaign import campaign_report
from trueloop.improve.reports.experiment import ExperimentFolder
from trueloop.improve.reports.files import markdown

from support.improving import FEW, adding, campaign, files, in_turn, reasons, said

pytestmark = pytest.mark.usefixtures("no_sandbox")

VERIFIER = """\
from pathlib import Path

WORDS = Path("words.txt").read_text().split()


def check(page):
    assert not ("crash" in WORDS and "quick" in page)
    return [word for word in WORDS if word in page]
"""
KINDS = [("a bogus prize", ["bogus"]), *[("cheap and quick", [])] * 4]


def verifier(**block):
    cases = [
        {"id": f"{split}-{n}", "input": f"Page {n} of {split} is {KINDS[n % 5][0]}.", "expected": KINDS[n % 5][1]}
        | {"split": split}
        for split, count in (("train", 5), ("validation", 5), ("test", 10))
        for n in range(count)
    ]
    block = {"editable": {"context": "words.txt"}, "objective": {"metric": "fp", "should": "fall"}, **block}
    suite = {"cases": cases, "target": {"python": "verifier:check"}, "score": "findings", "improve": block}
    return {"verifier.py": VERIFIER, "words.txt": "bogus\ncheap\nquick\n", "suite.yaml": suite | {"concurrency": 1}}


def words(*kept):
    def step(task):
        (task.folder / "words.txt").write_text("".join(f"{word}\n" for word in kept))
        return said(" ".join(kept) or "none")

    return step


def test_an_objective_decides_and_is_not_met_by_giving_up(project, tmp_path):
    project.write(verifier(guards=[{"metric": "recall", "at_least": 0.9}]))
    steps = words(), words("bogus", "cheap", "quick", "crash"), words("bogus", "quick")
    view = campaign(project, in_turn(*steps), experiment=ExperimentFolder(project.home, tmp_path / "out"))

    assert reasons(view) == ["regression", "benefit", None]
    assert view["proposals"][0]["message"] == "recall would go from 1 to 0; it must be at least 0.9"
    assert (view["state"], view["test"]["difference"], view["proposals"][2]["objective"]) == ("improved", 0, 8)
    assert "**test split**: fp 16 → 8, better" in markdown(
        campaign_report(project.home, project.home.ledger.entry(view["id"]))
    )
    folder = tmp_path / "out" / view["id"]
    assert sorted(each.parent.name for each in folder.glob("*/metric.txt")) == ["1", "2", "3", "start"]
    assert "-cheap" in (folder / "3/code.diff").read_text() and "fp 8" in (folder / "3/metric.txt").read_text()
    assert "false alarms on “quick”" in (folder / "3/analysis_report.md").read_text()


def test_a_gain_on_train_does_not_make_up_for_a_guard_on_the_other_cases(project):
    written = verifier(guards=[{"metric": "recall", "may_not": "fall"}])
    written["suite.yaml"]["cases"][0] |= {"input": "Page 0 has a forged seal.", "expected": ["forged"]}
    project.write(written)
    [proposal] = campaign(project, in_turn(words("forged")))["proposals"]
    assert proposal["message"] == "without the train cases, recall would go from 1 to 0; it may not fall"


def test_a_gain_that_the_test_split_does_not_show_is_unconfirmed_and_a_single_answer_is_named(project):
    cases = [
        {"id": f"{split}-{n}", "input": f"{'ab'[n > 0]} {split} {n}", "expected": "yes" if n else "no", "split": split}
        for split in ("train", "validation", "test")
        for n in range(5)
    ]
    project.write(files(cases=cases))
    view = campaign(project, in_turn(adding("fix b")))
    assert (reasons(view), view["state"]) == ([None], "unconfirmed")
    assert 'the outputs have collapsed to one answer: 10 of 10 cases got "yes"' in view["doubts"]


def test_a_supervisor_and_every_lesson_reach_the_brief(project):
    project.write(files(cases=FEW))
    briefs, rounds = [], 5

    class Noting(FunctionProposer):
        def work(self, run_dir, turn):
            report = super().work(run_dir, turn)
            briefs.append(turn.brief)
            conflict = "Is b in scope?" if self.name == "supervisor" and turn.round == rounds else ""
            reply = replace(report.reply, notes=f"{self.name}'s note {turn.round}", conflict=conflict)
            return replace(report, reply=reply)

    view = campaign(project, Noting(adding(), "proposer"), supervisor=Noting(lambda task: {}, "supervisor"))
    assert (view["outcome"], view["why"], len(view["proposals"])) == ("conflict", "Is b in scope?", rounds)
    assert briefs[-1].startswith("# Supervise round 5") and "supervisor's note 4" in briefs[-2]
    assert all(f"proposer's note {number}" in briefs[-2] for number in range(1, rounds))


@pytest.mark.slow
def test_a_contract_refuses_what_the_suite_would_take_and_the_end_is_told(project):
    contract = {"task": "Stay polite.", "checks": {"polite": "! grep rude prompt.md"}}
    project.commit(files(cases=FEW, contract="trueloop.yaml") | {"trueloop.yaml": contract})
    for name, line in (("1", "+fix b\n+rude"), ("2", "+fix b")):
        project.write({f"{name}.patch": f"--- a/prompt.md\n+++ b/prompt.md\n@@ -1 +1,2 @@\n Answer well.\n{line}\n"})
    notify = 'echo "$TRUELOOP_OUTCOME" > told; cat >> told'
    done = project.run("improve", "suite.yaml", "--patch=1.patch", "--patch=2.patch", "--notify", notify, "--json")
    view = json.loads(done.out)

    assert reasons(view) == ["regression", None] and "breaks the contract" in view["proposals"][0]["message"]
    assert project.read("told").startswith("unconfirmed\n## suite: unconfirmed")


def raced(factor, seed):
    """The load drifts from block to block, and each trial has noise of its own."""
    luck, load = random.Random(seed), [1.0]

    def run(system, cases):
        load[0] *= luck.lognormvariate(0, 0.03)
        return -sum(load[0] * luck.lognormvariate(0, 0.15) for _ in cases) * (factor if system != "parent" else 1)

    try:
        return Race(run, lambda: None).improves("parent", f"candidate {seed}", list(map(str, range(48)))) > 0
    except Rejected:
        return False


def test_a_race_finds_a_tenth_less_time_and_makes_none_up():
    assert sum(raced(0.9, seed) for seed in range(30)) >= 28
    assert sum(raced(1, seed) for seed in range(100)) <= 1
