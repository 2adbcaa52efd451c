"""Criteria: each is proved by frozen tests that ran and passed, or is left to a person."""

import dataclasses
from collections.abc import Callable, Sequence

from trueloop.contracts.gate.codes import UNPROVED
from trueloop.contracts.gate.facts import Facts
from trueloop.contracts.gate.frozen import FrozenContract
from trueloop.contracts.gate.judgement import Proof
from trueloop.contracts.spec.contract import Criterion
from trueloop.core.results import SUBTEST, Result, Status
from trueloop.core.text import listed
from trueloop.core.verdict import Reason


def with_proofs(facts: Facts, frozen: FrozenContract, names: Callable[[str, str], bool]) -> Facts:
    """The facts, with what their runs show of each criterion. `names` says whether a pattern names a test."""
    first, found = facts.first.assessment, facts.experiments
    failing = {failure.family for failure in first.failures}
    whole_checks = [
        Result(name, Status.FAILED if name in failing else Status.PASSED, family=name)
        for name in frozen.checks
        if not any(result.case == name for result in first.results)
    ]

    def is_frozen(result: Result) -> bool:
        if result.case in frozen.checks or result.case in frozen.statuses:
            return True
        return frozen.is_frozen_test(result.case, result.family) and (not found or result.case in found.confirmed)

    unsteady = {failure.case: failure for failure in found.unsteady} if found else {}
    results = [unsteady.get(result.case, result) for result in (*first.results, *whole_checks)]
    # A subtest that was skipped all along takes nothing away from its test.
    results = [result for result in results if SUBTEST not in result.case or result in first.failures]
    hidden = found.hidden if found else ()
    pending = not found and bool(frozen.terms.hidden)
    proved = [
        _prove(criterion, results, None if pending else hidden, is_frozen, names)
        for criterion in frozen.contract.criteria
    ]
    return dataclasses.replace(
        facts, proofs=tuple(proof for proof, _ in proved), unproved=tuple(reason for _, reason in proved if reason)
    )


def _prove(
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
    absent = [p for p in criterion.tests if not secret[p] and not any(result.passed for result in named[p])]
    if absent:
        if hidden is None:
            return Proof(criterion, "unproved", passed), None
        return Proof(criterion, "unmet"), Reason("criterion_unmet", f"{name}: no test matching {listed(absent)} ran")
    if any(not secret[pattern] and not any(map(is_frozen, named[pattern])) for pattern in criterion.tests):
        why = f"rests on tests that the change itself added: {listed(passed, 3)}"
        return Proof(criterion, "unproved", passed), Reason(UNPROVED, f"{name} {why}", doubt=True)
    return Proof(criterion, "met", passed, len(unseen)), None
