"""Comparing the start with the best candidate, on cases that had no part in the search."""

from collections.abc import Sequence
from dataclasses import dataclass

from trueloop.core.delta import Delta
from trueloop.core.results import Result
from trueloop.evals.analysis.comparison import Comparison
from trueloop.evals.spec.version import SuiteVersion
from trueloop.improve.history import CampaignHistory
from trueloop.improve.records import CAMPAIGN, FINAL, SPLIT_USE, TERMS, Final, RunKey, SplitUse
from trueloop.improve.runner import CaseRunner
from trueloop.improve.systems import improve_block
from trueloop.improve.trial_log import TrialLog
from trueloop.ledger import Entry, Ledger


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
        delta = Delta.between(self._results(before, cases), self._results(after, cases))
        comparison = Comparison.of(delta, self.suite_version.cases.groups)
        runs = self.log.run_id(before), self.log.run_id(after)
        final = Final(use.split, use.setting, best, comparison, runs, self._uses(use.split, set(cases)))
        self.ledger.write(self.entry.id, FINAL, final)
        return final

    def _results(self, key: RunKey, cases: Sequence[str]) -> list[Result]:
        """Every trial that the suite asks for. Those that were run before are not run again."""
        for number in range(self.suite_version.suite.repeats):
            if pending := [case for case in cases if len(self.log.results(key)[case]) <= number]:
                self.runner.run(key, pending)
        return [result for case in cases for result in self.log.results(key)[case]]

    def _uses(self, split: str, cases: set[str]) -> int:
        """How often any of these cases has been run as this split, over all of the suite's campaigns."""
        uses = 0
        for other in self.ledger.entries(kind=CAMPAIGN.name, project=self.entry.project, subject=self.entry.subject):
            terms = self.ledger.read_last(other.id, TERMS)
            if terms and not cases.isdisjoint(terms.cases_in(split)):
                uses += sum(use.split == split for use in self.ledger.read(other.id, SPLIT_USE))
        return uses
