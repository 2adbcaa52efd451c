"""Taking a campaign's best candidate to the user: as a branch and, when a person asks, into their files and out."""

import getpass
from dataclasses import dataclass, replace
from pathlib import Path

from trueloop.agents.loop import delivering
from trueloop.agents.loop.ending import Close
from trueloop.core.errors import InputError, NeedsPerson
from trueloop.core.text import counted, listed
from trueloop.improve import sealing
from trueloop.improve.history import KIND, START, CampaignHistory, Candidate
from trueloop.improve.usecases import companions
from trueloop.ledger import Entry, Home
from trueloop.workcopy.folders import snapshot_of_folder
from trueloop.workcopy.git import Checkout, Conflict, Landing, Work
from trueloop.workcopy.git.landing import refuse_to_overwrite, write_files
from trueloop.workcopy.work_copies import WorkCopies

PROMOTED, ROLLED_BACK = "promoted", "rolled_back"
_MANY_USES = 5
_UNTESTED = "the test split was not run, so the gain is only known on the cases that chose it"


@dataclass(frozen=True)
class Move:
    commit: str | None
    """None if there is no repository, or nothing that could be committed."""
    files: list[str]
    warnings: list[str]


def deliver(home: Home, entry: Entry, history: CampaignHistory, close: Close) -> Close:
    """One commit for each step that led to the best candidate."""
    if not (origin := history.terms.origin):
        return close
    work_copies = _work_copies(home, history)
    steps = [
        (_unsealed(work_copies, entry, history, step), _message(step)) for step in history.lineage(history.best)[1:]
    ]
    name = delivering.branch_name(work_copies, f"improve {entry.data['suite'].get('name', '')}", entry.id)
    return delivering.deliver(
        work_copies, close, name, delivering.StartingFiles(origin, history.terms.whole, tuple(steps)), history.closes
    )


def leaks(home: Home, entry: Entry, history: CampaignHistory) -> list[str]:
    return [*history.terms.leaks, *(event.data for event in home.ledger.events(entry.id, "leak"))]


def harms(history: CampaignHistory) -> list[str]:
    """How the test split shows the best candidate to be worse than the start, if it does."""
    if history.best.name == START or not (test := history.test):
        return []
    shift = test.comparison.overall
    worse = [f"on the test split it is worse, by {-100 * shift.difference:.1f} points"]
    return [
        *(worse if shift.verdict == "worse" else ()),
        *(f"on the test split, {objection}" for objection in test.comparison.objections),
    ]


def doubts(home: Home, entry: Entry, history: CampaignHistory) -> list[str]:
    """Why the evidence for the best candidate is thin, if it is."""
    unsealed = [f"the test split was not sealed: {leak}" for leak in leaks(home, entry, history)]
    if history.best.name == START:
        return unsealed
    if not (test := history.test):
        return [_UNTESTED, *unsealed]
    found, shift = harms(history), test.comparison.overall
    if shift.verdict == "undecided" and not found:
        needed = (
            f"; about {shift.cases_needed} cases would settle it" if shift.cases_needed and shift.difference > 0 else ""
        )
        moved = f"{100 * shift.difference:+.1f} points on {counted(shift.cases, 'test case')}"
        found.append(f"not enough evidence: {moved} could be chance{needed}")
    found += unsealed
    for final in history.finals:
        if final.snapshot == test.snapshot and final is not test and final.comparison.overall.verdict == "worse":
            found.append(f"it is worse {f'in the setting {final.setting}' if final.setting else 'on challenge cases'}")
    if test.use > _MANY_USES:
        found.append(f"these test cases have now been run {test.use} times, and each look makes them flatter more")
    return found


def obstacles(history: CampaignHistory) -> list[str]:
    """Why the best candidate is not taken in unless a person insists."""
    test_is_owed = history.best.name != START and not history.test and "test" in history.terms.splits.values()
    return [_UNTESTED] if test_is_owed else harms(history)


def promote(home: Home, entry: Entry, *, force: bool = False) -> Move:
    history = _history(home, entry)
    state = home.state_of(entry)
    if state not in ("improved", ROLLED_BACK):
        raise InputError(f"{entry.id} cannot be promoted: it is {state.replace('_', ' ')}")
    if not force and (against := obstacles(history)):
        raise NeedsPerson(f"{entry.id} was not promoted: {'; '.join(against)}. --force promotes it all the same")
    with home.claim(entry.id), companions.moving(home.ledger, entry, back=False) as fitted:
        move = Move(None, [], [])
        if history.best.name != START:
            work_copies, terms, close = _work_copies(home, history), history.terms, history.closes[-1]
            work = Work(terms.whole, _unsealed(work_copies, entry, history, history.best), terms.origin, close.heads)
            now, warnings = _now(work_copies, history), doubts(home, entry, history)
            if since := [edit.path for edit in work_copies.store.edits(terms.whole, now)]:
                warnings.append(f"it was not measured together with your later changes to {listed(since)}")
            move = _bring(work_copies, work, now, f"Merge branch '{close.branch}'", f"Promote {entry.id}")
            move = replace(move, warnings=[*warnings, *move.warnings])
    return _record(home, entry, PROMOTED, replace(move, files=[*move.files, *fitted]))


def rollback(home: Home, entry: Entry) -> Move:
    history = _history(home, entry)
    if home.state_of(entry) != PROMOTED:
        raise InputError(f"{entry.id} is not promoted, so there is nothing to take back")
    with home.claim(entry.id), companions.moving(home.ledger, entry, back=True) as fitted:
        move = Move(None, [], [])
        if history.best.name != START:
            work_copies, terms, message = _work_copies(home, history), history.terms, f"Roll back {entry.id}"
            work = Work(_unsealed(work_copies, entry, history, history.best), terms.whole, terms.origin)
            move = _bring(work_copies, work, _now(work_copies, history), message, message)
    return _record(home, entry, ROLLED_BACK, replace(move, files=[*move.files, *fitted]))


def _bring(work_copies: WorkCopies, work: Work, now: str, merging: str, otherwise: str) -> Move:
    """Make the edit in the user's files, which are `now`."""
    store, checkout = work_copies.store, work_copies.checkout
    try:
        merged = store.merge(work.before, now, work.after)
    except Conflict as conflict:
        conflict.args = (f"{conflict}: you have changed the same lines since. Nothing was changed",)
        raise
    if not store.edits(now, merged):
        raise InputError("your files already are as this would make them; is another branch checked out?")
    if not work.origin:
        refuse_to_overwrite(store, checkout.top, now, merged)
        return Move(None, write_files(store, checkout.top, now, merged), [])
    head = checkout.commit("HEAD")
    landed = Landing(checkout, store, work, now, work_copies.secrets.all).land(merging=merging, otherwise=otherwise)
    left = (
        f"changed, but not committed, since the edit is bound up with your unsaved work: {listed(landed.uncommitted)}"
    )
    return Move(None if landed.commit == head else landed.commit, landed.files, [left] if landed.uncommitted else [])


def _record(home: Home, entry: Entry, state: str, move: Move) -> Move:
    home.ledger.append(entry.id, state, {"by": getpass.getuser(), **vars(move)})
    home.ledger.set_state(entry.id, state)
    return move


def _history(home: Home, entry: Entry) -> CampaignHistory:
    if entry.kind != KIND:
        raise InputError(f"{entry.id} is a {entry.kind}, not a campaign of `trueloop improve`")
    if not (history := CampaignHistory.load(home.ledger, entry.id)):
        raise InputError(f"{entry.id} was cut short before it began")
    return history


def _work_copies(home: Home, history: CampaignHistory) -> WorkCopies:
    return WorkCopies(home, Checkout(Path(history.terms.top)))


def _now(work_copies: WorkCopies, history: CampaignHistory) -> str:
    if history.terms.origin:
        return work_copies.snapshot()
    return snapshot_of_folder(work_copies.home, work_copies.store, work_copies.checkout.top)


def _unsealed(work_copies: WorkCopies, entry: Entry, history: CampaignHistory, candidate: Candidate) -> str:
    """The user's files, with what the candidate has changed."""
    store, terms = work_copies.store, history.terms
    if not store.has(candidate.snapshot):
        store.receive(sealing.store_of(work_copies.home, entry.id), candidate.snapshot)
    paths = (edit.path for edit in store.edits(terms.start, candidate.snapshot))
    return store.graft(terms.whole, candidate.snapshot, paths)


def _message(step: Candidate) -> str:
    said = step.proposal
    facts = (
        {"Layer": said.layer, "Expected": said.expected, "Risk": said.risk, "Validation": said.validation}
        if said
        else {}
    )
    assert step.profile, "what is accepted has been scored"
    lines = [f"{name}: {text}" for name, text in facts.items()]
    return "\n".join((step.title, "", *lines, f"Score on the cases of the search: {step.profile.score:.3f}"))
