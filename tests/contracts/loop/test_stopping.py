"""The stop rules, on made-up rounds."""

from hypothesis import given
from hypothesis import strategies as st

from trueloop.agents.loop.attempt import Attempt
from trueloop.agents.loop.spec import Stop
from trueloop.contracts.gate import Judgement
from trueloop.contracts.loop import stopping
from trueloop.contracts.loop.feedback import feedback
from trueloop.contracts.loop.history import Round
from trueloop.core.results import Evidence, Result, Status
from trueloop.core.verdict import Reason
from trueloop.workcopy.sandbox.spec import Isolation


def judgement(failing, error=""):
    reasons = (Reason("tests_failed", "some failed"),)
    return Judgement(
        "", 1, Isolation.NONE, reasons, passing=99 - len(failing), failing=tuple(failing), fingerprint=failing + error
    )


def played(start, steps, stop=None):
    """Each step is the failing tests, as letters; the error; and the line that was edited."""
    rounds, fewest = [], len(start)
    for number, (failing, error, line) in enumerate(steps, 1):
        facts = {"places": (("a.py", line, line),), "progress": len(failing) < fewest}
        rounds.append(Round(number, Attempt("", ""), judgement(failing, error), "", "", **facts))
        fewest = min(fewest, len(failing))
        if ending := stopping.ending(stop or Stop(), rounds, judgement(start), number):
            return ending.outcome, number, ending.why
    return None


@given(st.lists(st.integers(1, 3), min_size=1, max_size=60))
def test_steady_progress_is_never_stopped(lines):
    start = "x" * 61
    assert played(start, [(start[number:], "same", line) for number, line in enumerate(lines, 1)]) is None


@given(st.lists(st.tuples(st.text("abc", min_size=1), st.text(), st.integers(1, 999)), min_size=30, max_size=30))
def test_the_defaults_are_finite(steps):
    assert played("abc", steps) is not None


def test_swinging_is_named():
    outcome, _, why = played("ab", [(failing, "", 10 * n) for n, failing in enumerate("ababab")])
    assert (outcome, why.endswith("a, b")) == ("oscillating", True)


def test_the_same_error_and_the_same_place_end_a_patient_loop():
    patient = Stop(stalled=50)
    assert "same errors 5 times" in played("a", [("a", "boom", 10 * n) for n in range(9)], patient)[2]
    assert "edited a.py:7" in played("a", [("a", f"error {n}", 7) for n in range(9)], patient)[2]


def test_getting_the_same_test_to_new_errors_in_new_places_is_not_a_stall():
    assert played("a", [("a", f"error {n}", 10 * n) for n in range(6)]) is None
    assert played("a", [("a", "error", 7)] * 6)[:2] == ("stalled", 4)


@given(st.integers(1, 400), st.text(max_size=20), st.integers(0, 3_000), st.integers(2_000, 16_000))
def test_feedback_keeps_to_its_budget(count, text, repeats, budget):
    results = [
        Result(f"t::{n}", Status.FAILED, evidence=(Evidence("", f"{n}{text}", text * repeats),)) for n in range(count)
    ]
    failed = Judgement("", 1, Isolation.NONE, failing=tuple(result.case for result in results))
    told = feedback(failed, results, budget)
    assert len(told.encode()) <= budget and "t::0" in told
