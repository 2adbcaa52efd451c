"""Criteria: each is proved by tests that ran and passed, or is left to a person.

The tests are frozen ones. Where the contract has an acceptance file, they may be the agent's choice, and then one of
them has to fail without the change.
"""

import dataclasses
from collections.abc import Callable, Sequence

from trueloop.contracts.gate.codes import UNPROVED
from trueloop.contracts.gate.facts import Facts, NamedTests
from trueloop.contracts.gate.frozen import FrozenContract
from trueloop.contracts.gate.judgement import Proof
from trueloop.contracts.spec.acceptance import cited_for
from trueloop.contracts.spec.contract import Criterion
from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.core.results import SUBTEST, Result, Status
from trueloop.core.text import listed
from trueloop.core.verdict import Reason
from trueloop.workcopy.git import Store

_Finding = tuple[Proof, Reason | None]


def named_in(store: Store, snapshot: str, frozen: FrozenContract) -> NamedTests:
    """What the work's acceptance file cites."""
    path = frozen.terms.acceptance
    content = store.read(snapshot, [path]).get(path) if path else None
    try:
        return NamedTests(cited_for(frozen.contract.criteria, specs.parse(content, path), path) if content else {})
    except InputError as error:
        return NamedTests(problem=str(error))


def with_proofs(facts: Facts, frozen: FrozenContract, names: Callable[[str, str], bool]) -> Facts:
    """The facts, with what their runs show of each criterion. `names` says whether a pattern names a test."""
    prover = _Prover(facts, frozen, names)
    proved = [prover.prove(criterion) for criterion in frozen.contract.criteria]
    return dataclasses.replace(
        facts, proofs=tuple(proof for proof, _ in proved), unproved=tuple(reason for _, reason in proved if reason)
    )


def in_question(facts: Facts) -> set[str]:
    """The agent's tests that would prove a criterion, if they failed without the change."""
    return {test for proof in facts.proofs if proof.chosen and proof.state == "unproved" for test in proof.tests}


class _Prover:
    def __init__(self, facts: Facts, frozen: FrozenContract, names: Callable[[str, str], bool]) -> None:
        first, found = facts.first.assessment, facts.experiments
        self._frozen = frozen
        self._names = names
        self._named = facts.named
        self._confirmed = found.confirmed if found else None
        self._hidden = found.hidden if found else ()
        self._hidden_pending = not found and bool(frozen.terms.hidden)
        failing = {failure.family for failure in first.failures}
        whole_checks = [
            Result(name, Status.FAILED if name in failing else Status.PASSED, family=name)
            for name in frozen.checks
            if not any(result.case == name for result in first.results)
        ]
        unsteady = {failure.case: failure for failure in found.unsteady} if found else {}
        results = [unsteady.get(result.case, result) for result in (*first.results, *whole_checks)]
        # A subtest that was skipped all along takes nothing away from its test.
        self._results = [result for result in results if SUBTEST not in result.case or result in first.failures]

    def prove(self, criterion: Criterion) -> _Finding:
        patterns = criterion.tests or self._agents_choice(criterion)
        if not patterns:
            return self._without_test(criterion)
        hidden = self._hidden if criterion.tests else ()  # An agent must not learn their names by guessing.
        named = {pattern: self._matching(pattern, self._results) for pattern in patterns}
        secret = {pattern: self._matching(pattern, hidden) for pattern in patterns}
        tests = {result.case: result for matches in named.values() for result in matches}
        unseen = {result.case: result for matches in secret.values() for result in matches}

        # A test that the work added and skipped takes nothing away from the frozen ones.
        short = [
            r.case for r in tests.values() if not r.passed and (r.status is not Status.SKIPPED or self._is_frozen(r))
        ]
        if short or not all(result.passed for result in unseen.values()):
            return _unmet(criterion, f"not passed: {listed(short, 3) or 'a hidden test'}", short)
        passed = tuple(case for case, result in tests.items() if result.passed)
        if absent := [p for p in patterns if not secret[p] and not any(result.passed for result in named[p])]:
            if self._hidden_pending:
                return Proof(criterion, "unproved", passed), None
            return _unmet(criterion, f"no test matching {listed(absent)} ran")
        if criterion.tests and all(secret[p] or any(map(self._is_frozen, named[p])) for p in patterns):
            held = not unseen and all(map(self._passed_before, passed))
            return Proof(criterion, "met", passed, len(unseen), held=held), None
        return self._by_agents_tests(criterion, passed)

    def _agents_choice(self, criterion: Criterion) -> tuple[str, ...]:
        """What it has cited. A required test may also just have the requirement as its title."""
        if not self._frozen.contract.acceptance:
            return ()
        patterns: list[str] = []
        for cited in self._named.cited.get(criterion.text, ()):
            patterns += [cited] if self._matching(cited, self._results) else cited.split(", ")
        titled = criterion.required and self._matching(criterion.text, self._results)
        return tuple(patterns) or ((criterion.text,) if titled else ())

    def _without_test(self, criterion: Criterion) -> _Finding:
        tests = (result for result in self._results if result.case != result.family)
        if criterion.required and all(self._passed_before(test.case) for test in tests):
            return _unmet(criterion, "this test is required, and none has been written")
        file = self._frozen.contract.acceptance
        where = f" ({self._named.problem})" if self._named.problem else f" in {file}" if file else ""
        return _unproved(Proof(criterion, "unproved"), f"names no test{where}")

    def _by_agents_tests(self, criterion: Criterion, passed: tuple[str, ...]) -> _Finding:
        if not self._frozen.contract.acceptance:
            why = f"rests on tests that the change itself added: {listed(passed, 3)}"
            return _unproved(Proof(criterion, "unproved", passed), why)
        not_shown = Proof(criterion, "unproved", passed, chosen=True)
        if self._named.shown is None:  # The work is refused for something else, or that run comes next.
            return not_shown, None
        if shown := tuple(case for case in passed if case in self._named.shown):
            return Proof(criterion, "met", shown, chosen=True), None
        return _unproved(not_shown, f"rests on tests that pass without the change too: {listed(passed, 3)}")

    def _matching(self, pattern: str, results: Sequence[Result]) -> list[Result]:
        return [result for result in results if self._names(pattern, result.case)]

    def _is_frozen(self, result: Result) -> bool:
        frozen = self._frozen
        if result.case in frozen.checks or result.case in frozen.statuses:
            return True
        confirmed = self._confirmed is None or result.case in self._confirmed
        return confirmed and frozen.is_frozen_test(result.case, result.family)

    def _passed_before(self, case: str) -> bool:
        """Of a test, or of a whole check."""
        frozen = self._frozen
        cases = frozen.checks[case].cases if case in frozen.checks else [case]
        was_green = all(frozen.statuses.get(each) in (Status.PASSED, Status.SKIPPED) for each in cases)
        return was_green and not set(frozen.flaky).intersection(cases)


def _unmet(criterion: Criterion, why: str, tests: Sequence[str] = ()) -> _Finding:
    return Proof(criterion, "unmet", tuple(tests)), Reason("criterion_unmet", f"criterion '{criterion.text}': {why}")


def _unproved(proof: Proof, why: str) -> _Finding:
    return proof, Reason(UNPROVED, f"criterion '{proof.criterion.text}' {why}", doubt=True)
