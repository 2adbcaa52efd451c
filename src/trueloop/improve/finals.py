"""Comparing the start with the best candidate, on cases that had no part in the search."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from trueloop.core.delta import Delta
from trueloop.evals.analysis.comparison import Comparison
from trueloop.evals.analysis.figures import reported_by
from trueloop.evals.analysis.guards import with_score_guarded
from trueloop.evals.spec.version import SuiteVersion
from trueloop.improve.history import CampaignHistory
from trueloop.improve.records import CAMPAIGN, FINAL, SPLIT_USE, TERMS, Final, RunKey, SplitUse
from trueloop.improve.runner import CaseRunner
from trueloop.improve.systems import improve_block
from trueloop.improve.trial_log import TrialLog
from trueloop.ledger import Entry, Ledger

_BLOCKS = 24


@dataclass(frozen=True)
class FinalRuns:
    ledger: Ledger
    entry: Entry
    suite_version: SuiteVersion
    runner: CaseRunner
    log: TrialLog

    def run(self, history: CampaignHistory) -> None:
        """Add to the history each final that it lacks. The test split is first, since a limit may end the rest."""
        best = history.best.snapshot
        wanted = [SplitUse("test", "")]
        if best != history.terms.start:
            wanted.append(SplitUse("challenge", ""))
            wanted += [SplitUse("test", name) for name in improve_block(self.suite_version).settings]
        done = {SplitUse(final.split, final.setting) for final in history.finals if final.snapshot == best}
        for use in wanted:
            cases = history.terms.cases_in(use.split)
            if cases and use not in done:
                history.finals.append(self._compare(history.terms.start, best, use, cases))
                self.runner.stop_systems()

    def _compare(self, start: str, best: str, use: SplitUse, cases: Sequence[str]) -> Final:
        # On the record before it happens: a use that is cut short has still been made.
        self.ledger.write(self.entry.id, SPLIT_USE, use, key=f"{use.split} {use.setting} {best}")
        before, after = (RunKey(snapshot, use.split, use.setting) for snapshot in (start, best))
        spec, groups = with_score_guarded(improve_block(self.suite_version)), self.suite_version.cases.groups
        self._run_in_turn((before, after), cases, _BLOCKS if spec.objective else 1)
        old, new = ([result for case in cases for result in self.log.results(key)[case]] for key in (before, after))
        reported = {name for result in (*old, *new) for name in reported_by(result)}
        scores = Comparison.of(Delta.between(old, new), groups)
        # A broken guard stays among the objections, and the score keeps its own verdict.
        comparison = replace(scores.with_figures(spec, reported, old, new, groups), overall=scores.overall)
        runs = self.log.run_id(before), self.log.run_id(after)
        final = Final(use.split, use.setting, best, comparison, runs, self._uses(use.split, set(cases)))
        self.ledger.write(self.entry.id, FINAL, final)
        return final

    def _run_in_turn(self, keys: Sequence[RunKey], cases: Sequence[str], blocks: int) -> None:
        """Every trial that the suite asks for, unless it was run before. Blocks make a drift in load hit both alike."""
        for number, block in itertools.product(range(self.suite_version.suite.repeats), range(blocks)):
            for key in keys[::-1] if block % 2 else keys:
                if pending := [case for case in cases[block::blocks] if len(self.log.results(key)[case]) <= number]:
                    self.runner.run(key, pending)

    def _uses(self, split: str, cases: set[str]) -> int:
        """How often any of these cases has been run as this split, over all of the suite's campaigns."""
        uses = 0
        for other in self.ledger.entries(kind=CAMPAIGN.name, project=self.entry.project, subject=self.entry.subject):
            terms = self.ledger.read_last(other.id, TERMS)
            if terms and not cases.isdisjoint(terms.cases_in(split)):
                uses += sum(use.split == split for use in self.ledger.read(other.id, SPLIT_USE))
        return uses
