"""From the ids that a user gives `compare` and `export` to the results that they stand for."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from trueloop.cli import output
from trueloop.core.errors import InputError
from trueloop.core.text import listed
from trueloop.evals.records import is_suite_run, takes_every_case
from trueloop.evals.usecases import baselines
from trueloop.evals.usecases.results import StoredResults
from trueloop.evals.usecases.runs import StoredRun, results_of, runs_of
from trueloop.ledger import Entry, Home

_WITH_RESULTS = ("run", "check", "freeze")
_WITH_START_AND_BEST = ("loop", "conversation", "improve")
_INSTEAD = {
    "plan": "use the id of one of its loops, which `trueloop show {id}` lists",
    "draft": "`trueloop show {id}` has its files, and a `trueloop check` on them has results",
    "content": "`trueloop show {id}` has its findings, and a run of `trueloop content bench` has results",
}
_TOO_FEW = "name two runs or more, one loop or campaign, or the file of a suite that has been run twice"


def results_named(home: Home, name: str) -> StoredResults:
    """A loop stands for its best round, and a campaign for its best candidate on the test split."""
    entry = home.ledger.entry(name)
    if entry.kind in _WITH_START_AND_BEST:
        return _start_and_best(home, entry)[1]
    if entry.kind not in _WITH_RESULTS:
        instead = _INSTEAD.get(entry.kind, "`trueloop list` shows the runs, checks and loops").format(id=entry.id)
        raise InputError(f"{entry.id} is of the kind {entry.kind}, which has no results of its own; {instead}")
    return results_of(home, entry)


def matrix_named(home: Home, names: Sequence[str]) -> list[StoredRun]:
    """The runs of a matrix, if the only name is that of one of them, or of the suite that was last run as it."""
    if len(names) > 1:
        return []
    entry = home.ledger.find(names[0]) or next(iter(runs_of(home, Path(names[0])).entries(limit=1)), None)
    run = StoredRun(home, entry) if entry and is_suite_run(entry) else None
    return run.with_its_matrix() if run and run.start.matrix else []


@contextlib.contextmanager
def results_to_compare(home: Home, names: Sequence[str], last: int) -> Iterator[list[StoredResults]]:
    """At least two. A single name is a suite's file, whose `last` runs are meant, or a loop or a campaign."""
    with contextlib.ExitStack() as stack:
        yield [_one_of_several(home, name, stack) for name in names] if len(names) > 1 else _alone(home, names[0], last)


def _one_of_several(home: Home, name: str, stack: contextlib.ExitStack) -> StoredResults:
    file = Path(name)
    if not file.suffix and not file.is_file():
        return results_named(home, name)
    if newest := runs_of(home, file).entries(limit=1):
        run = StoredRun(home, newest[0])
        if run.start.matrix:
            raise InputError(f"{name} was last run as a matrix; name one of its runs, such as {run.id}")
        return run
    if not file.is_file():
        raise InputError(f"{name}: no such file")
    return stack.enter_context(baselines.opened(file))


def _alone(home: Home, name: str, last: int) -> list[StoredResults]:
    runs = _last_runs(home, Path(name), last)
    if len(runs) > 1:
        return [results_of(home, entry) for entry in reversed(runs)]
    if runs or Path(name).suffix:
        raise InputError(_TOO_FEW)
    entry = home.ledger.entry(name)
    if entry.kind not in _WITH_START_AND_BEST:
        raise InputError(f"there is nothing to compare {results_named(home, name).id} with; {_TOO_FEW}")
    return _start_and_best(home, entry)


def _last_runs(home: Home, suite: Path, last: int) -> list[Entry]:
    """Newest first. Runs of chosen cases count only if the suite was never run whole."""
    every = runs_of(home, suite).entries()
    whole = [run for run in every if takes_every_case(run)]
    left_out = [run.id for run in every[:last] if not takes_every_case(run)]
    if whole and left_out:
        output.say(f"Left out, as only some of the cases were run: {listed(left_out)}. Name runs to compare them.")
    return (whole or every)[:last]


def _start_and_best(home: Home, entry: Entry) -> list[StoredResults]:
    runs = _runs_of_campaign(home, entry) if entry.kind == "improve" else _runs_of_loop(home, entry)
    return [results_of(home, home.ledger.entry(run)) for run in runs]


def _runs_of_loop(home: Home, entry: Entry) -> tuple[str, str]:
    from trueloop.contracts.loop.history import LoopHistory

    history = LoopHistory.load(home.ledger, entry.id)
    if not history:
        raise InputError(f"{entry.id} is a {entry.kind} that has judged nothing yet; `trueloop check` has results")
    return history.loop_start.run, history.best.run


def _runs_of_campaign(home: Home, entry: Entry) -> tuple[str, str]:
    from trueloop.improve.history import CampaignHistory

    history = CampaignHistory.load(home.ledger, entry.id)
    if not history or not history.test:
        runs = [run.id for run in home.ledger.entries(parent=entry.id, limit=3)]
        instead = f"name one of its runs, such as {', '.join(runs)}" if runs else "it has made no run"
        raise InputError(f"{entry.id} is a campaign that has not run its test split; {instead}")
    return history.test.runs
