"""What an id stands for in `diagnose`, `add-cases`, `promote` and `rollback`, and what to do with one that misfits."""

import itertools
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

from trueloop.core.errors import InputError
from trueloop.core.results import Result
from trueloop.evals.records import is_suite_run
from trueloop.evals.spec.version import Cases
from trueloop.evals.usecases import stored_suites
from trueloop.evals.usecases.runs import StoredRun
from trueloop.improve.diagnosis import Scope
from trueloop.improve.history import CampaignHistory
from trueloop.improve.records import CAMPAIGN, SEARCH
from trueloop.improve.trial_log import runs_of
from trueloop.ledger import Entry, Home, Ledger

_ACCEPTED_KINDS = ("loop", "plan")
"""The kinds of work that `accept` brings in."""


@dataclass(frozen=True)
class StoredTrials:
    cases: Cases
    results: Iterable[Result]
    scope: Scope


def trials_of(home: Home, entry: Entry, splits: Collection[str] = ()) -> StoredTrials:
    """The trials of a run, or of a campaign's best candidate. With `splits`, only those of these splits."""
    if entry.kind == CAMPAIGN.name:
        history = CampaignHistory.load(home.ledger, entry.id)
        if not history or not history.candidates:
            raise InputError(f"{entry.id} has not scored its system yet, so it has no bad cases")
        return trials_of_best(home.ledger, entry, history, splits)
    if is_suite_run(entry):
        run = StoredRun(home, entry)
        return StoredTrials(run.suite_version.cases, _within(splits, run.results()), Scope.of(run.suite))
    if entry.kind == "content":
        instead = "Label its pages and run `trueloop content bench`, which makes such a run"
    else:
        instead = f"`trueloop show {entry.id}` shows what failed in it"
    raise InputError(
        f"{entry.id} is {_what(entry)}, and has no cases of a suite; give the id of a run of `trueloop eval`, "
        f"or of a campaign of `trueloop improve`. {instead}"
    )


def trials_of_best(
    ledger: Ledger, entry: Entry, history: CampaignHistory, splits: Collection[str] = ()
) -> StoredTrials:
    """Held-out trials are left out unless `splits` names them, since whoever reads these will act on them."""
    runs = (
        run
        for key, run in runs_of(ledger, entry.id).items()
        if key.snapshot == history.best.snapshot and not key.setting and key.purpose in (SEARCH, *splits)
    )
    results = itertools.chain.from_iterable(ledger.results(run.id) for run in runs)
    suite_version = stored_suites.restore(ledger, CAMPAIGN.load(entry.data))
    return StoredTrials(suite_version.cases, _within(splits, results), Scope.of(suite_version.suite))


def campaign_of(ledger: Ledger, entry: Entry, command: Literal["promote", "rollback"]) -> CampaignHistory:
    """The history of the campaign that `entry` is."""
    if entry.kind != CAMPAIGN.name:
        raise InputError(f"{entry.id} is {_what(entry)}, not a campaign; {_instead(ledger, entry, command)}")
    history = CampaignHistory.load(ledger, entry.id)
    if not history or not history.candidates:
        raise InputError(f"{entry.id} has not scored its system yet, so it has no candidate")
    return history


def _instead(ledger: Ledger, entry: Entry, command: str) -> str:
    whole = entry if entry.kind in _ACCEPTED_KINDS or not entry.parent else ledger.entry(entry.parent)
    if whole.kind == CAMPAIGN.name:
        return f"give the campaign's id, as in `trueloop {command} {whole.id}`"
    if whole.kind not in _ACCEPTED_KINDS:
        return f"`trueloop list --kind {CAMPAIGN.name}` lists the campaigns"
    if command == "promote":
        return f"`trueloop accept {whole.id}` brings in its work"
    return "to take back work that you accepted, use `git revert`"


def _within(splits: Collection[str], results: Iterable[Result]) -> Iterable[Result]:
    return (result for result in results if not splits or result.split in splits)


def _what(entry: Entry) -> str:
    if entry.parent:
        return f"a part of {entry.parent}"
    return "a content check" if entry.kind == "content" else f"a {entry.kind}"
