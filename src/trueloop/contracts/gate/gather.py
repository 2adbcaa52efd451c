"""Collecting the facts about one snapshot, with git and runs of the checks: the cheapest first."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from trueloop.contracts.gate import criteria
from trueloop.contracts.gate.change import Change
from trueloop.contracts.gate.decide import Mode, decide, looks_done
from trueloop.contracts.gate.edited_tests import EditedTests
from trueloop.contracts.gate.experiments import Experiments
from trueloop.contracts.gate.facts import ChangeFacts, Facts, Review
from trueloop.contracts.gate.first_run import first_run
from trueloop.contracts.gate.frozen import FrozenContract
from trueloop.contracts.gate.frozen_files import FrozenFiles
from trueloop.contracts.gate.keys import added_keys, without_keys
from trueloop.contracts.gate.proof import Proving
from trueloop.contracts.gate.proving import prove
from trueloop.contracts.gate.real_use import try_real_use
from trueloop.contracts.gate.runs import VerdictRuns
from trueloop.contracts.gate.showing import tests_showing
from trueloop.core.results import Result
from trueloop.core.verdict import Verdict
from trueloop.workcopy.sandbox.spec import Isolation
from trueloop.workcopy.work_copies import WorkCopies

Reviewer = Callable[[str], Review]
"""Reads the snapshot that it is given."""


@dataclass(frozen=True)
class Inquiry:
    """What one verdict is asked for with, besides the change."""

    mode: Mode
    waivers: Collection[str]
    baseline: Iterable[Result]
    previous: Sequence[Result]
    since: Collection[str]
    """The snapshots that the work has to differ from."""
    reviewer: Reviewer | None


def gather(work_copies: WorkCopies, files: FrozenFiles, runs: VerdictRuns, change: Change, inquiry: Inquiry) -> Facts:
    """Each stage is reached only while the work still looks done."""
    frozen, mode, waivers = runs.frozen, inquiry.mode, inquiry.waivers

    def with_criteria(facts: Facts) -> Facts:
        """By all the runs so far."""
        return criteria.with_proofs(facts, frozen, files.names)

    may_differ = change.edited or (mode is Mode.PULL_REQUEST and change.weakened)
    first = first_run(runs, change, () if may_differ else inquiry.previous, inquiry.baseline)
    can_compare = may_differ and not first.outcome.failed_setup
    edited = EditedTests(runs, change, first, work_copies.secrets) if can_compare else None
    named = criteria.named_in(work_copies.store, change.snapshot, frozen)
    facts = Facts(change.snapshot, _read_change(work_copies, runs, change), first, named)
    facts = with_criteria(replace(facts, first=edited.first_run(), edits=edited.unjudged()) if edited else facts)
    first = facts.first

    if looks_done(facts, mode, waivers):
        sandboxed = work_copies.isolation is not Isolation.NONE
        if edited and edited.fails_old_tests:  # Tests that fail already could not show what else is wrong.
            experiments = Experiments(runs, files, change.with_its_own_tests(), edited.own_run())
        else:
            experiments = Experiments(runs, files, change, first)
        found = experiments.run(waivers, sandboxed=sandboxed)
        facts = with_criteria(replace(facts, experiments=found))
        if looks_done(facts, mode, waivers):
            facts = replace(
                facts,
                edits=edited.judged() if edited else None,
                real_use=try_real_use(runs, change, facts),
                skips=runs.skips.only_here(frozen, first.assessment.results, found.hidden_skipped),
                red_here=_red_here(runs.frozen, first.assessment.results),
                empty=any(map(change.is_empty, inquiry.since)),
            )

    own = facts.edits.own if facts.edits else first.outcome
    if criteria.in_question(facts) and looks_done(facts, mode, waivers):
        shown = tests_showing(work_copies.store, runs, change, own, criteria.in_question(facts))
        facts = with_criteria(replace(facts, named=replace(named, shown=frozenset(shown.tests))))
    if frozen.terms.proving is not Proving.NOTHING and looks_done(facts, mode, waivers):
        facts = replace(facts, proof=prove(work_copies, runs, change, own))

    if inquiry.reviewer and decide(facts, mode, waivers).verdict is not Verdict.NOT_DONE:
        facts = replace(facts, review=inquiry.reviewer(change.snapshot))
    return facts


def _red_here(frozen: FrozenContract, results: Iterable[Result]) -> dict[str, str]:
    return {r.case: frozen.red_on_base[r.case] for r in results if not r.passed and frozen.red_on_base.get(r.case)}


def _read_change(work_copies: WorkCopies, runs: VerdictRuns, change: Change) -> ChangeFacts:
    keys = added_keys(work_copies, runs.frozen.terms, change.snapshot, runs.runner.masked)
    doubts = without_keys(change.detected(runs.frozen), runs.runner.masked)
    return ChangeFacts(
        violations=tuple(change.violations()),
        detected=(*doubts, *keys),
        weakened={path: change.digest_of(path) for path in change.weakened},
        contract={edit.path: edit.after or "deleted" for edit in change.contract_edits},
    )
