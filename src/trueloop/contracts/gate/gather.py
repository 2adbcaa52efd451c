"""Collecting the facts about one snapshot, with git and runs of the checks: the cheapest first."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from trueloop.contracts.gate import criteria
from trueloop.contracts.gate.change import Change
from trueloop.contracts.gate.decide import Mode, decide, looks_done, may_fail_by_old_tests
from trueloop.contracts.gate.experiments import Experiments
from trueloop.contracts.gate.facts import ChangeFacts, Facts, Review
from trueloop.contracts.gate.first_run import first_run, passes_own_tests
from trueloop.contracts.gate.frozen import FrozenContract
from trueloop.contracts.gate.frozen_files import FrozenFiles
from trueloop.contracts.gate.keys import added_keys, without_keys
from trueloop.contracts.gate.runs import VerdictRuns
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
    since: str | None
    reviewer: Reviewer | None


def gather(work_copies: WorkCopies, files: FrozenFiles, runs: VerdictRuns, change: Change, inquiry: Inquiry) -> Facts:
    """Each stage is reached only while the work still looks done."""
    frozen, mode, waivers = runs.frozen, inquiry.mode, inquiry.waivers

    def with_what_follows(facts: Facts) -> Facts:
        """The criteria, by all the runs so far, and a run of a pull request's own tests if that has come to matter."""
        facts = criteria.with_proofs(facts, frozen, files.names)
        if mode is Mode.PULL_REQUEST and facts.passes_own_tests is None and may_fail_by_old_tests(facts):
            return replace(facts, passes_own_tests=passes_own_tests(runs, change.snapshot))
        return facts

    first = first_run(runs, change, inquiry.previous, inquiry.baseline)
    facts = with_what_follows(Facts(change.snapshot, _read_change(work_copies, runs, change), first))

    if looks_done(facts, mode, waivers):
        sandboxed = work_copies.isolation is not Isolation.NONE
        found = Experiments(runs, files, change, first).run(waivers, sandboxed=sandboxed)
        facts = with_what_follows(replace(facts, experiments=found))
        if looks_done(facts, mode, waivers):
            facts = replace(
                facts,
                skips=runs.skips.only_here(frozen, first.assessment.results, found.hidden_skipped),
                red_here=_red_here(runs.frozen, first.assessment.results),
                empty=change.is_empty(inquiry.since) if inquiry.since else False,
            )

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
