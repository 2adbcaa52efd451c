"""What a release did in production: the traces from before it, against those from after."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from trueloop.core import stored
from trueloop.core.errors import InputError
from trueloop.core.results import Result
from trueloop.evals.analysis.figures import Formula
from trueloop.evals.analysis.samples import Sample, SampleComparison, compare_samples
from trueloop.evals.logs import LOGGED, ScoreChoice, read_traces
from trueloop.evals.logs.logged import Logged
from trueloop.evals.usecases.runs import StoredRun
from trueloop.improve.records import PROMOTED, ROLLED_BACK
from trueloop.improve.usecases import ids
from trueloop.ledger import Home


@dataclass(frozen=True)
class _Observed:
    result: Result
    at: datetime | None
    is_scored: bool = True


def compare(home: Home, sources: Sequence[str], around: str | None, score: str | None) -> SampleComparison:
    """Two `sources`, or any number that are cut in two `around` a campaign's promotion or a time.

    A source is a file of traces, or the id of a run that scored such a file.
    """
    if not around and len(sources) != 2:
        raise InputError("give the traces from before and those from after, or cut them in two with --around")
    is_file = [bool(Path(source).suffix) for source in sources]
    if any(is_file) != all(is_file):
        raise InputError("give files or runs, not both: their scores do not mean the same")
    sides, formulas = (_of_files(sources, score), []) if all(is_file) else _of_runs(home, sources)
    before, after = _cut(home, [each for side in sides for each in side], around) if around else sides
    return compare_samples(_sample(before), _sample(after), formulas)


def _of_files(names: Sequence[str], score: str | None) -> list[list[_Observed]]:
    files = [read_traces(Path(name)) for name in names]
    choice = ScoreChoice.among([trace for traces in files for trace in traces], score)
    return [
        [_Observed(each.result(choice.of(each)), each.logged.at, choice.of(each) is not None) for each in traces]
        for traces in files
    ]


def _of_runs(home: Home, names: Sequence[str]) -> tuple[list[list[_Observed]], list[Formula]]:
    runs = [StoredRun.named(home, name) for name in names]
    if any(run.suite_version.scoring() != runs[0].suite_version.scoring() for run in runs):
        raise InputError(f"these runs have different scorers; `trueloop rescore {runs[0].id}` makes them the same")

    def observed(run: StoredRun, result: Result) -> _Observed:
        return _Observed(result, stored.load(Logged, run.document(result.case).get("vars", {}).get(LOGGED, {})).at)

    sides = [[observed(run, result) for result in run.results() if not result.trial] for run in runs]
    return sides, list(runs[-1].formulas.values())


def _cut(home: Home, observed: Sequence[_Observed], around: str) -> tuple[list[_Observed], list[_Observed]]:
    began, ended = _release(home, around)
    timed = [(each.at, each) for each in observed if each.at]
    if len(timed) < len(observed):
        raise InputError(f"--around: {len(observed) - len(timed)} of the traces have no time; give two files instead")
    before = [each for at, each in timed if at < began]
    after = [each for at, each in timed if began <= at and not (ended and ended <= at)]
    if not before or not after:
        side = "after" if before else "before"
        raise InputError(f"--around: no trace is from {side} {began.isoformat(timespec='seconds')}")
    return before, after


def _release(home: Home, around: str) -> tuple[datetime, datetime | None]:
    """When it began, and when it was rolled back, if it was."""
    if around[:1].isdigit():
        try:
            return datetime.fromisoformat(around).astimezone(), None
        except ValueError:
            raise InputError(f"--around: '{around}' is no time; write one such as 2026-03-01T14:00Z") from None
    entry = home.ledger.entry(around)
    ids.campaign_of(home.ledger, entry, "promote")
    promotions = [at for at, _ in home.ledger.read_timed(entry.id, PROMOTED)]
    if not promotions:
        raise InputError(f"--around: {entry.id} was never promoted; give the time of the release instead")
    rollbacks = (at for at, _ in home.ledger.read_timed(entry.id, ROLLED_BACK) if at > promotions[-1])
    return promotions[-1], next(rollbacks, None)


def _sample(observed: Sequence[_Observed]) -> Sample:
    """Logs number their traces alike, so each gets an id of its own."""
    results = [replace(each.result, case=str(number)) for number, each in enumerate(observed)]
    return Sample(results, {str(number) for number, each in enumerate(observed) if not each.is_scored})
