"""One verdict on one snapshot: gather the facts, decide, and summarise.

This is the only part of the gate that uses the ledger. It reads the frozen files that are kept there, and stores the
logs of failed checks.
"""

import functools
import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from trueloop.contracts.gate import criteria, hints, inherited
from trueloop.contracts.gate.assessment import assess_outcome
from trueloop.contracts.gate.baseline import baseline_warnings, take_baseline
from trueloop.contracts.gate.change import Change
from trueloop.contracts.gate.decide import Mode, Ruling, decide, skip_reasons
from trueloop.contracts.gate.facts import Facts, FirstRun
from trueloop.contracts.gate.frozen import ContractTerms, FrozenContract
from trueloop.contracts.gate.frozen_files import FrozenFiles, make_runner
from trueloop.contracts.gate.gather import Inquiry, Reviewer, gather
from trueloop.contracts.gate.judgement import AttachedFile, Judged, Judgement
from trueloop.contracts.gate.runs import VerdictRuns
from trueloop.contracts.gate.skips import Skips
from trueloop.contracts.gate.summary import runs_of, summarise
from trueloop.core.results import Result
from trueloop.core.verdict import Verdict
from trueloop.experiments.attachments import Attachment
from trueloop.experiments.runner import Runner
from trueloop.ledger import Ledger
from trueloop.runtime.files import write_file, writing
from trueloop.workcopy.work_copies import WorkCopies


class Judge:
    """Judges snapshots by one frozen contract. `waivers` are the ids of the doubts that a person has overruled."""

    def __init__(
        self,
        ledger: Ledger,
        work_copies: WorkCopies,
        frozen: FrozenContract,
        waivers: Collection[str] = (),
        mode: Mode = Mode.FROZEN,
    ) -> None:
        self.frozen = frozen
        self._ledger = ledger
        self._work_copies = work_copies
        self._waivers = frozenset(waivers)
        self._mode = mode
        self._files = FrozenFiles(frozen.terms, work_copies.store, ledger.blob)
        self._skips = Skips(work_copies, self._files)

    def judge(
        self,
        snapshot: str,
        *,
        previous: Sequence[Result] = (),
        since: str = "",
        sent_back: str = "",
        reviewer: Reviewer | None = None,
    ) -> Judged:
        """Given the `previous` results, slow checks try what failed then before they try everything.

        Work that is claimed to have been done `since` some snapshot has to differ from it, and from the snapshot that
        a person has `sent_back`. The `reviewer` is asked only about work that nothing else refuses.
        """
        frozen, work_copies, change = self.frozen, self._work_copies, self.change(snapshot)
        baseline = self._ledger.results(frozen.baseline) if frozen.baseline else ()
        inquiry = Inquiry(
            self._mode, self._waivers, baseline, previous, tuple(filter(None, (since, sent_back))), reviewer
        )
        facts = gather(work_copies, self._files, VerdictRuns(self.runner, frozen, self._skips), change, inquiry)
        ruling = decide(facts, self._mode, self._waivers)
        notes = [*hints.change_notes(frozen, change, facts.first), *hints.run_notes(work_copies, frozen, facts)]
        notes += inherited.old_error_notes(frozen)
        return _judged(self._ledger, work_copies, frozen, facts, ruling, notes)

    def reviewed(self, judgement: Judgement, reviewer: Reviewer) -> Judgement:
        """A judgement that was made without a reviewer, with what this one says."""
        if judgement.verdict is Verdict.NOT_DONE:
            return judgement
        review = reviewer(judgement.snapshot)
        ruling = decide(Facts(judgement.snapshot, review=review), self._mode, self._waivers)
        return replace(
            judgement,
            reasons=(*judgement.reasons, *ruling.reasons),
            waived=(*judgement.waived, *ruling.waived),
            notes=(*judgement.notes, *hints.review_notes(review)),
        )

    def change(self, snapshot: str) -> Change:
        may_edit_tests = self._mode is Mode.PULL_REQUEST or self.frozen.terms.edit_tests
        return Change(self._work_copies, self._files, snapshot, self.frozen.statuses if may_edit_tests else None)

    @functools.cached_property
    def runner(self) -> Runner:
        return make_runner(self._work_copies, self._files, self.frozen)


@dataclass(frozen=True)
class Baseline:
    frozen: FrozenContract
    judged: Judged
    """What the frozen files' first run shows: the failures that the work has to mend."""
    warnings: tuple[str, ...]


def measure_baseline(ledger: Ledger, work_copies: WorkCopies, terms: ContractTerms) -> Baseline:
    """There is no change to read and no claim to test, so the only facts are one run and the criteria."""
    files = FrozenFiles(terms, work_copies.store, ledger.blob)
    frozen, outcome = take_baseline(work_copies, files)
    frozen = inherited.with_old_errors(work_copies, frozen, outcome)
    frozen = inherited.with_red_tests(work_copies, files, frozen, outcome)
    skips = Skips(work_copies, files)
    first = FirstRun(outcome, assess_outcome(frozen, outcome, skips.is_declared))
    facts = criteria.with_proofs(Facts(terms.snapshot, first=first), frozen, files.names)
    notes = list(hints.run_notes(work_copies, frozen, facts))
    judged = _judged(ledger, work_copies, frozen, facts, decide(facts, Mode.FROZEN, ()), notes)
    warnings = [*baseline_warnings(work_copies, files, frozen, outcome), *inherited.old_error_notes(frozen)]
    for doubt in skip_reasons(skips.only_here(frozen, judged.results)):
        warnings.append(f"no verdict will be better than review: {doubt.message}")
    return Baseline(frozen, judged, tuple(warnings))


def runner_for(ledger: Ledger, work_copies: WorkCopies, terms: ContractTerms) -> Runner:
    """For a contract that has no baseline yet."""
    return make_runner(work_copies, FrozenFiles(terms, work_copies.store, ledger.blob))


def _judged(
    ledger: Ledger, work_copies: WorkCopies, frozen: FrozenContract, facts: Facts, ruling: Ruling, notes: list[str]
) -> Judged:
    failed = {failure.family for failure in facts.failures.values()}
    logs = {run.name: ledger.put_blob(run.log.encode()) for run in runs_of(facts) if run.name in failed}
    kept = [_kept(work_copies, attachment) for run in runs_of(facts) for attachment in run.attachments]
    return summarise(frozen, facts, ruling, isolation=work_copies.isolation, notes=notes, logs=logs, attachments=kept)


def _kept(work_copies: WorkCopies, attachment: Attachment) -> AttachedFile:
    """Not in the ledger, which is exported and pushed: a key in a picture or an archive cannot be masked."""
    file = work_copies.folder / "attachments" / hashlib.sha256(attachment.content).hexdigest() / attachment.name
    with writing(file):
        file.parent.mkdir(parents=True, exist_ok=True)
    write_file(file, attachment.content)
    return AttachedFile(attachment.case, str(file))
