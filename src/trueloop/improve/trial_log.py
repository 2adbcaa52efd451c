"""The trials of a campaign. The ledger holds them in one run for each `RunKey`."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from trueloop.core.results import Result
from trueloop.evals.analysis.summary import Tally
from trueloop.evals.records import StoredSuite
from trueloop.evals.run.outcome import TrialOutcome
from trueloop.evals.spec.version import SuiteVersion
from trueloop.evals.usecases import runs, stored_suites
from trueloop.improve.records import CAMPAIGN_RUN, SEARCH, CampaignRunStart, RunKey
from trueloop.improve.splits import SEARCHED
from trueloop.improve.systems import in_setting
from trueloop.ledger import Entry, Home, Ledger
from trueloop.ledger.lifecycle import Lifecycle


def runs_of(ledger: Ledger, campaign: str) -> dict[RunKey, Entry]:
    entries = ledger.entries(parent=campaign, kind=CAMPAIGN_RUN.name)
    return {CAMPAIGN_RUN.load(entry.data).sitting: entry for entry in entries}


class TrialLog:
    def __init__(self, home: Home, campaign: Entry, suite_version: SuiteVersion, splits: Mapping[str, str]) -> None:
        """`splits` has the split of each case."""
        self._home, self._ledger = home, home.ledger
        self._suite_version, self._splits = suite_version, splits
        self._lifecycle = Lifecycle(home, CAMPAIGN_RUN, campaign.project, campaign.subject, parent=campaign.id)
        self._runs = runs_of(home.ledger, campaign.id)
        self._loaded: dict[RunKey, defaultdict[str, list[Result]]] = {}
        self._parts: dict[str, StoredSuite] = {}

    def results(self, key: RunKey) -> defaultdict[str, list[Result]]:
        """The trials of each case, oldest first."""
        if key not in self._loaded:
            self._loaded[key] = defaultdict(list)
            if key in self._runs:
                for result in self._ledger.results(self._runs[key].id):
                    self._loaded[key][result.case].append(result)
        return self._loaded[key]

    def all_results(self) -> Iterator[Result]:
        for run in self._runs.values():
            yield from self._ledger.results(run.id)

    def next_trial(self, key: RunKey, case: str) -> int:
        return 1 + max((result.trial for result in self.results(key)[case]), default=-1)

    def save(self, key: RunKey, outcomes: Sequence[TrialOutcome]) -> None:
        known = self.results(key)
        for outcome in outcomes:
            for file in outcome.files:
                self._ledger.put_blob(file.content)
        self._ledger.record(self.run_id(key), (outcome.result for outcome in outcomes))
        for outcome in outcomes:
            known[outcome.result.case].append(outcome.result)

    def free_memory(self) -> None:
        """Results are read from the ledger again when they are next asked for."""
        self._loaded.clear()

    def run_id(self, key: RunKey) -> str:
        """The run is begun if there is none yet."""
        if key not in self._runs:
            settings = in_setting(self._suite_version, key.setting).settings
            suite = replace(self._part(key.purpose), suite=settings)
            with self._lifecycle.begin(CampaignRunStart(**vars(suite), sitting=key)) as entry:
                self._runs[key] = entry
        return self._runs[key].id

    def finish(self, whole: Collection[str]) -> None:
        """End every run. Only those with an id in `whole` tried all of their cases, and get a score."""
        for run in self._runs.values():
            if run.id in whole:
                tally = Tally(self._ledger.results(run.id), self._suite_version.cases.groups)
                runs.finish(self._home, run, tally.summary())
            else:
                self._lifecycle.finish(run, "stopped")

    def _part(self, purpose: str) -> StoredSuite:
        """The suite, with only the cases that are run for this purpose."""
        if purpose not in self._parts:
            splits = SEARCHED if purpose == SEARCH else (purpose,)
            cases = (case for case, split in self._splits.items() if split in splits)
            self._parts[purpose] = stored_suites.store(self._ledger, self._suite_version.only(cases))
        return self._parts[purpose]
