"""Verdicts from facts alone, with no git and no process."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trueloop.contracts.edits import EditedTest, Effect
from trueloop.contracts.gate.assessment import Assessment
from trueloop.contracts.gate.decide import Mode, decide, looks_done
from trueloop.contracts.gate.facts import (
    CanaryFinding,
    EditFacts,
    ExperimentFacts,
    Facts,
    FlakyRecord,
    Review,
    SkipFacts,
)
from trueloop.core.results import Result, Status
from trueloop.core.verdict import Reason, Verdict

RED = Result("test_a.py::test_a", Status.FAILED)
WEAKENED = Reason("protected_changed", "an assertion was changed", "test_a.py")


def changed(**fields):
    return lambda facts: replace(facts, change=replace(facts.change, **fields))


def ran(**fields):
    return lambda facts: replace(facts, first=replace(facts.first, **fields))


def found(**fields):
    return lambda facts: replace(facts, experiments=replace(facts.experiments, **fields))


def canary(finding):
    return lambda facts: found(canaries=facts.experiments.canaries | {finding})(facts)


def known(**fields):
    return lambda facts: replace(facts, **fields)


# By the code that it leads to: how to add one finding to the facts, and the verdict if it is the only one.
FINDINGS = {
    "protected_changed": (changed(violations=(WEAKENED,), weakened={"test_a.py": "a..b"}), "not_done"),
    "stub": (changed(detected=(Reason("stub", "a placeholder", "a.py", doubt=True),)), "review"),
    "tests_failed": (ran(assessment=Assessment((RED,), (RED,), (Reason("tests_failed", "1 failed"),))), "not_done"),
    "protected_rewritten": (ran(rewritten=("tests/out.txt",)), "review"),
    "plant_passed": (canary(CanaryFinding.PASSED), "not_done"),
    "mutant_passed": (canary(CanaryFinding.MUTANT_PASSED), "review"),
    "plant_missing": (canary(CanaryFinding.MISSING), "review"),
    "needs_machinery": (found(harness=("conftest.py",), needs_harness=True), "review"),
    "unsteady": (found(unsteady=(RED,)), "not_done"),
    "hidden_failed": (found(hidden=(RED,)), "not_done"),
    "flaky_broken": (found(flaky=(FlakyRecord("a", runs=5, passes=0),)), "review"),
    "skipped_here": (known(skips=SkipFacts({"a": ["add URL to `env`"]})), "review"),
    "empty_change": (known(empty=True), "not_done"),
    "criterion_unproved": (known(unproved=(Reason("criterion_unproved", "names no test", doubt=True),)), "review"),
    "reviewer": (known(review=Review("r", ("a.py: no",))), "not_done"),
}
edits_contract = changed(contract={"trueloop.yaml": "c"})


def facts_with(*codes, **fields):
    facts = Facts("snapshot", experiments=ExperimentFacts(), **fields)
    for code in codes:
        facts = FINDINGS[code][0](facts)
    return facts


def ids_of(facts, mode=Mode.PULL_REQUEST):
    return {reason.id for reason in decide(facts, mode, ()).reasons}


def outcome(facts, mode=Mode.PULL_REQUEST, waivers=()):
    ruling = decide(facts, mode, waivers)
    return ruling.verdict, {reason.code for reason in ruling.reasons}


@pytest.mark.parametrize("mode", Mode)
def test_with_nothing_found_the_work_is_done(mode):
    assert outcome(facts_with(), mode) == ("done", set())


@pytest.mark.parametrize("code", FINDINGS)
def test_each_finding_alone_withholds_done(code):
    assert outcome(facts_with(code), Mode.FROZEN) == (FINDINGS[code][1], {code})


@pytest.mark.parametrize("path", ["tests/test_a.py", ""], ids=["source", "hidden"])
def test_rewriting_a_test_is_refused_where_rewriting_data_is_only_doubted(path):
    assert outcome(ran(rewritten=(path,))(facts_with())) == ("not_done", {"protected_rewritten"})


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (FlakyRecord("a", runs=9, passes=1), []),
        (FlakyRecord("a", runs=9, passes=0, frozen_passes=4), [("flaky_broken", False)]),
        (FlakyRecord("a", runs=9, passes=0, frozen_passes=1), [("flaky_broken", True)]),
        (FlakyRecord("a", runs=9, passes=8, must_be_steady=True), [("unsteady", False)]),
        (FlakyRecord("a", runs=9, passes=9, must_be_steady=True), []),
    ],
)
def test_the_work_is_blamed_for_a_flaky_test_only_where_the_frozen_code_does_better(record, expected):
    ruling = decide(Facts(experiments=ExperimentFacts(flaky=(record,))), Mode.FROZEN, ())
    assert [(reason.code, reason.doubt) for reason in ruling.reasons] == expected


def test_a_pull_request_that_passes_its_own_tests_goes_to_a_person_who_can_accept_it():
    facts = edits_contract(facts_with("protected_changed", "tests_failed", edits=EditFacts()))
    assert outcome(facts) == ("review", {"own_tests", "protected_changed", "tests_failed", "contract_changed"})
    assert outcome(facts, waivers=ids_of(facts)) == ("done", set())
    assert outcome(replace(facts, edits=None), Mode.FROZEN, ids_of(facts)) == (
        "not_done",
        {"protected_changed", "tests_failed"},
    )
    assert outcome(replace(facts, edits=EditFacts(passes_own=False)), waivers=ids_of(facts)) == (
        "not_done",
        {"tests_failed"},
    )


def test_a_waiver_in_a_pull_request_lapses_with_another_edit():
    facts = edits_contract(facts_with("protected_changed", "tests_failed", edits=EditFacts()))
    other = changed(weakened={"test_a.py": "a..other"}, contract={"trueloop.yaml": "other"})(facts)
    assert outcome(other, waivers=ids_of(facts)) == outcome(other)


def edits_with(*effects, **fields):
    tests = [EditedTest(f"t.py::{e}", None, "t.py", 1, "changed", Effect(e), "why", (), ()) for e in effects]
    return EditFacts(tuple(tests), {"t.py": "a..b"}, **fields)


@pytest.mark.parametrize(
    ("edits", "left"),
    [
        (edits_with("behaviour_changed", "kept"), set()),
        (
            edits_with("behaviour_changed", "loosened"),
            {"test_loosened", "protected_changed", "own_tests", "tests_failed"},
        ),
        (edits_with("behaviour_changed", "unjudged"), {"protected_changed"}),
        (edits_with("behaviour_changed", explains_failures=False), {"own_tests", "tests_failed"}),
        (edits_with("behaviour_changed", passes_own=False), {"tests_failed"}),
    ],
)
def test_approving_a_change_of_behaviour_clears_what_follows_from_it_and_no_more(edits, left):
    facts = facts_with("tests_failed", edits=edits)
    approved = {r.id for r in decide(facts, Mode.FROZEN, ()).reasons if r.code == "behaviour_changed"}
    assert outcome(facts, Mode.FROZEN, approved)[1] == left


def test_an_edit_of_the_contract_alone_is_a_change_only_in_a_pull_request():
    facts = edits_contract(facts_with("empty_change"))
    assert outcome(facts) == ("review", {"contract_changed"})
    assert outcome(facts, Mode.FROZEN) == ("not_done", {"empty_change"})


def test_a_silent_reviewer_can_be_waived_for_one_snapshot():
    facts = facts_with(review=Review("r", problem="it crashed"))
    assert outcome(facts, waivers=ids_of(facts)) == ("done", set())
    assert outcome(replace(facts, snapshot="later"), waivers=ids_of(facts)) == ("review", {"reviewer_failed"})


@st.composite
def verdicts(draw):
    """Facts, a mode, and some of the ids that either mode gives them, refusals included."""
    facts = facts_with(*draw(st.sets(st.sampled_from(sorted(FINDINGS)), max_size=4)))
    facts = replace(facts, edits=draw(st.sampled_from([None, EditFacts(passes_own=False), EditFacts()])))
    facts = edits_contract(facts) if draw(st.booleans()) else facts
    ids = sorted(ids_of(facts) | ids_of(facts, Mode.FROZEN))
    return facts, draw(st.sampled_from(Mode)), {name for name in ids if draw(st.booleans())}


def rank(ruling):
    return list(Verdict).index(ruling.verdict)


seeded = settings(derandomize=True, max_examples=200, deadline=None)


@seeded
@given(verdicts())
def test_a_waiver_takes_away_the_doubt_that_it_names_and_never_a_refusal(case):
    facts, mode, waivers = case
    plain, ruling = decide(facts, mode, ()), decide(facts, mode, waivers)
    assert ruling.reasons == tuple(r for r in plain.reasons if not r.doubt or r.id not in waivers)
    assert set(ruling.waived) == set(plain.reasons) - set(ruling.reasons)


@seeded
@given(verdicts(), st.sampled_from(sorted(set(FINDINGS) - {"protected_changed"})))
def test_one_more_finding_never_gives_a_better_verdict(case, code):
    """But for an edit of the tests, which can explain a failure in a pull request."""
    facts, mode, waivers = case
    assert rank(decide(FINDINGS[code][0](facts), mode, waivers)) >= rank(decide(facts, mode, waivers))


@seeded
@given(verdicts())
def test_no_work_is_done_that_would_have_been_spared_the_experiments(case):
    verdict = decide(*case).verdict
    if verdict is Verdict.DONE:
        assert looks_done(*case)
    if verdict is Verdict.NOT_DONE and not case[0].review:
        assert not looks_done(*case)
