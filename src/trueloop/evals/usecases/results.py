"""Any entry that has results, as the records that reports are made from.

A run of a suite extends this in `runs.py`. A check, a freeze and a round of a loop need nothing more: each test is a
case with one trial.
"""

import itertools
from collections import defaultdict
from collections.abc import Collection, Container, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from trueloop.core import stats
from trueloop.core.errors import InputError
from trueloop.core.results import Result, Status
from trueloop.core.secrets import is_word, spellings
from trueloop.evals.analysis.summary import Summary, Tally
from trueloop.evals.reports.records import CaseReport, RunOverview, TracedCase, TrialReport
from trueloop.evals.spec.masking import replaced
from trueloop.ledger import Entry, Home
from trueloop.workcopy.git import ProjectSecrets

AnyCase = TypeVar("AnyCase", bound=CaseReport)

_SHORTFALLS_READ = 1_000
_WORST_FIRST = (Status.ERROR, Status.FAILED, Status.PARTIAL, Status.MISSING, Status.SKIPPED, Status.PASSED)
_SHOWN_OF_A_CASE = ("input", "expected", "family", "split", "weight", "vars", "steps")


class StoredResults:
    def __init__(self, home: Home, entry: Entry) -> None:
        self.home, self.entry, self.id = home, entry, entry.id

    def results(self) -> Iterator[Result]:
        return self.home.ledger.results(self.id)

    @cached_property
    def summary(self) -> Summary:
        return Tally(self.results()).summary()

    @property
    def case_ids(self) -> Collection[str]:
        return self._families

    def document(self, case: str) -> Mapping[str, Any]:
        """The case as a suite would have it."""
        return {"id": case, "family": self._families[case]}

    @cached_property
    def _families(self) -> dict[str, str]:
        return {result.case: result.family for result in self.results()}

    def report(self) -> RunOverview:
        entry, summary = self.entry, self.summary
        return RunOverview(
            id=self.id,
            kind=entry.kind,
            state=self.home.state_of(entry),
            name=f"{Path(entry.project).name}: {entry.subject}",
            label=None,
            version=None,
            frozen=None,
            commit=None,
            rescored=None,
            started=entry.started.isoformat(timespec="seconds"),
            seconds=(entry.ended - entry.started).total_seconds() if entry.ended else None,
            min_score=None,
            total=summary.cases,
            missing=0,
            score=summary.score,
            interval=summary.interval,
            counts=summary.counts,
            usage=summary.usage,
            judging=summary.judging,
            latency=summary.latency,
            families=summary.families,
            splits=summary.splits,
            scorers=summary.scorers,
            scorer_intervals=summary.scorer_intervals,
            metrics=summary.metrics,
            repeats=summary.repeats,
            error_rate=summary.error_rate,
            notes=[],
        )

    def cases(self, only: Container[str] | None = None) -> list[CaseReport]:
        """All of them or `only` some, in order, without their traces."""
        trials: defaultdict[str, list[TrialReport]] = defaultdict(list)
        for result in self.results():
            if only is None or result.case in only:
                trials[result.case].append(TrialReport.of(result))
        return [self._case(CaseReport, name, trials[name]) for name in self.case_ids if only is None or name in only]

    def traced_case(self, name: str) -> TracedCase:
        if name not in self.case_ids:
            raise InputError(f"{self.id} has no case '{name}'")
        results = self.home.ledger.results(self.id, case=name)
        return self._case(TracedCase, name, [TrialReport.of(result, traced=True) for result in results])

    @cached_property
    def _masks(self) -> list[tuple[str, str]]:
        """For a key that was pasted into a case. Results were masked when they were stored."""
        if self.home.ledger.workspace:
            return []
        secrets = ProjectSecrets(Path(self.entry.project, self.entry.subject).parent).configured
        return spellings(secret for secret in secrets if not is_word(secret))

    def _case(self, kind: type[AnyCase], name: str, trials: list[TrialReport]) -> AnyCase:
        """A case has the status of its worst trial, and scores the mean of them all."""
        document = self.document(name)
        fields = {key: replaced(document[key], self._masks) for key in _SHOWN_OF_A_CASE if key in document}
        scores = [trial.score for trial in trials]
        trials = sorted(trials, key=lambda trial: trial.trial)
        if trials:
            worst = min(trials, key=lambda trial: (_WORST_FIRST.index(trial.status), trial.score))
            fields.update(vars(worst), score=sum(scores) / len(scores))
        if len(trials) > 1:
            fields.update(minimum=min(scores), variance=stats.variance(scores), unstable=len(set(scores)) > 1)
        return kind(id=name, trials=trials, **fields)

    def shortfalls(self, most: int) -> list[Result]:
        """A few cases that did not pass, each as one of its trials, taken in turn from each status and family."""
        if self.summary.counts["passed"] == self.summary.trials:
            return []
        groups: defaultdict[tuple[Status, str], list[Result]] = defaultdict(list)
        seen: set[str] = set()
        for result in itertools.islice((result for result in self.results() if not result.passed), _SHORTFALLS_READ):
            group = groups[result.status, result.family]
            if result.case not in seen and len(group) < most:
                seen.add(result.case)
                group.append(result)
        turns = itertools.zip_longest(*(groups[key] for key in sorted(groups)))
        chosen = [result for turn in turns for result in turn if result][:most]
        return sorted(chosen, key=lambda result: (result.status, result.family))
