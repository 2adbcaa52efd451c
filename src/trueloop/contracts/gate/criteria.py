"""The gate on criteria: each is proved by frozen tests that ran and passed, or is left to a person."""

from collections.abc import Callable, Sequence

from trueloop.contracts.gate.judgement import Proof
from trueloop.contracts.spec.contract import Criterion
from trueloop.core.results import Result, Status
from trueloop.core.text import listed
from trueloop.core.verdict import Reason

UNPROVED = "criterion_unproved"


def prove(
    criterion: Criterion,
    results: Sequence[Result],
    hidden: Sequence[Result] | None,
    is_frozen: Callable[[Result], bool],
    names: Callable[[str, str], bool],
) -> tuple[Proof, Reason | None]:
    """`hidden` is None when there are hidden tests which have not been run yet."""
    name = f"criterion '{criterion.text}'"
    if not criterion.tests:
        return Proof(criterion, "unproved"), Reason(UNPROVED, f"{name} names no test", doubt=True)
    named = {pattern: [r for r in results if names(pattern, r.case)] for pattern in criterion.tests}
    secret = {pattern: [r for r in hidden or () if names(pattern, r.case)] for pattern in criterion.tests}
    tests = {result.case: result for matches in named.values() for result in matches}
    unseen = {result.case: result for matches in secret.values() for result in matches}

    # A test that the work added and skipped takes nothing away from the frozen ones.
    short = [r.case for r in tests.values() if not r.passed and (r.status is not Status.SKIPPED or is_frozen(r))]
    if short or not all(result.passed for result in unseen.values()):
        why = f"not passed: {listed(short, 3) or 'a hidden test'}"
        return Proof(criterion, "unmet", tuple(short)), Reason("criterion_unmet", f"{name}: {why}")
    passed = tuple(case for case, result in tests.items() if result.passed)
    if absent := [p for p in criterion.tests if not secret[p] and not any(result.passed for result in named[p])]:
        if hidden is None:
            return Proof(criterion, "unproved", passed), None
        return Proof(criterion, "unmet"), Reason("criterion_unmet", f"{name}: no test matching {listed(absent)} ran")
    if any(not secret[pattern] and not any(map(is_frozen, named[pattern])) for pattern in criterion.tests):
        why = f"rests on tests that the change itself added: {listed(passed, 3)}"
        return Proof(criterion, "unproved", passed), Reason(UNPROVED, f"{name} {why}", doubt=True)
    return Proof(criterion, "met", passed, len(unseen)), None
