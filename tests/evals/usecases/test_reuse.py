import pytest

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
