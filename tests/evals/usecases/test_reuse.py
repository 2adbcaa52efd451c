import pytest

from trueloop.evals.run.judgements import Judgements
from trueloop.evals.scorers.base import Grade
from trueloop.evals.site import Site
from trueloop.evals.spec.scorers import ScorerSpec
from trueloop.evals.spec.suite import Case
from trueloop.evals.trial import Trial

from support.suites import echoes

pytestmark = pytest.mark.slow

BOT = """
    import os
    from pathlib import Path

    def answer(text, trial):
        with open("calls.log", "a") as log:
            log.write("t")
        trial.usage(usd=0.5)
        if text == "crash":
            raise ValueError
        return os.environ.get("MANNER", "") + (Path(text).read_text() if "." in text else text)
"""
JUDGE = """
    def paid(output):
        with open("calls.log", "a") as log:
            log.write("j")
        return {"score": 1, "usd": 0.25}
"""


@pytest.fixture
def calls(folder):
    """Runs a command, and gives the calls that it made of the target and of the judge."""

    def count(*args):
        log = folder.write("calls.log", "")
        count.run = folder.json(*args)
        return log.read_text().count("t"), log.read_text().count("j")

    folder.write("judge.py", JUDGE)
    return count


def test_only_what_has_changed_is_paid_for(folder, calls):
    folder.suite(echoes("a", "b"), BOT, score=[{"python": "judge:paid"}, {"max_usd": 0.1}])
    assert calls("eval") == (2, 2)
    first = calls.run
    assert calls("eval", "--reuse") == (0, 0)
    assert (calls.run["usage"]["usd"], calls.run["score"]) == (0, first["score"])
    assert (
        folder.cases(calls.run)["c0"]["reused"] == first["id"] and "2 trials and 2 judgements" in calls.run["notes"][0]
    )
    assert folder.json("compare", first["id"], calls.run["id"])["cost"] == {"before": 0.5, "after": 0.5}
    assert calls("eval", "--reuse", "--repeats", 2) == (2, 2)
    assert (calls("rescore", first["id"]), calls("rescore", first["id"], "--afresh")) == ((0, 0), (0, 2))
    folder.write("judge.py", JUDGE + "    # Edited.\n")
    assert calls("eval", "--reuse") == (0, 2)


def test_an_error_a_variable_and_a_named_file_are_not_taken_for_unchanged(folder, calls, monkeypatch):
    folder.write("page.txt", "old")
    folder.suite(echoes("a", "crash", "page.txt"), BOT)
    calls("eval")
    folder.write("page.txt", "new")
    assert calls("eval", "--reuse") == (2, 0)
    monkeypatch.setenv("MANNER", "Sir, ")
    assert calls("eval", "--reuse") == (3, 0)


@pytest.mark.parametrize("changed", ["index.sqlite3", "../.env", "STORE"])
def test_what_the_system_draws_on_is_part_of_it(folder, calls, monkeypatch, changed):
    folder.write("index.sqlite3", "old")
    monkeypatch.setenv("STORE", "postgresql://bot:Xq81mZp4Lw@old/shop")
    folder.suite(echoes("a"), BOT + "    DRAWS_ON = 'index.sqlite3', os.environ['STORE']\n")
    calls("eval")
    monkeypatch.setenv("STORE", "postgresql://bot:Ab72nYq5Kv@old/shop")
    assert calls("eval", "--reuse") == (0, 0)
    if changed == "STORE":
        monkeypatch.setenv("STORE", "postgresql://bot:Xq81mZp4Lw@new/shop")
    else:
        folder.write(changed, "NEW=1")
    assert calls("eval", "--reuse") == (1, 0)


def test_a_judge_that_a_variable_names_is_asked_again_when_that_changes(folder):
    spec = ScorerSpec.model_validate({"rubric": {"dimensions": "It is polite", "model": "{{env.judge}}"}})
    trial = Trial(Case(id="c0", input="a"), 0, "", output="a")

    def key(judge):
        return Judgements(Site(folder.path, folder.path, {"judge": judge}), {}).keep(spec, trial, Grade(1, "")).key

    assert key("openai:small") == key("openai:small") != key("openai:large")
