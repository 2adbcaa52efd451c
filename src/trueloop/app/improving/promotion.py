"""Taking a campaign's best candidate to the user: as a branch and, when a person asks, into their files and out."""

import getpass
from dataclasses import dataclass
from pathlib import Path

from trueloop.app.improving import improve_terms
from trueloop.app.looping import loops
from trueloop.core.errors import InputError
from trueloop.core.text import counted, listed
from trueloop.git import Checkout, Conflict, Delivery
from trueloop.improve import sealing
from trueloop.improve.history import KIND, START, Candidate, History
from trueloop.ledger import Entry, Home
from trueloop.workshop import Workshop

PROMOTED, ROLLED_BACK = "promoted", "rolled_back"
_MANY_USES = 5


@dataclass(frozen=True)
class Move:
    commit: str | None
    """None outside a repository."""
    files: list[str]
    warnings: list[str]


def deliver(home: Home, entry: Entry, history: History) -> tuple[str | None, dict[str, str]]:
    """One commit for each step that led to the best candidate."""
    if not (origin := history.terms.origin):
        return None, {}
    workshop = _workshop(home, history)
    steps = [(_unsealed(workshop, entry, history, step), _message(step)) for step in history.lineage(history.best)[1:]]
    name = loops.branch_name(workshop, f"improve {entry.data['suite'].get('name', '')}", entry.id)
    return loops.deliver(workshop, name, loops.Start(origin, history.terms.whole), steps, history.closes)


def leaks(home: Home, entry: Entry, history: History) -> list[str]:
    return [*history.terms.leaks, *(event.data for event in home.ledger.events(entry.id, "leak"))]


def doubts(home: Home, entry: Entry, history: History) -> list[str]:
    """Why the evidence for the best candidate is thin, if it is."""
    found = [f"the test split was not sealed: {leak}" for leak in leaks(home, entry, history)]
    if history.best.name == START:
        return found
    if not (test := history.test):
        return ["the test split was not run, so the gain is only known on the cases that chose it", *found]
    shift = test.comparison.overall
    if shift.verdict == "worse":
        found.insert(0, f"on the test split it is worse, by {-100 * shift.difference:.1f} points")
    elif shift.verdict == "undecided" and not test.comparison.objections:
        needed = (
            f"; about {shift.cases_needed} cases would settle it" if shift.cases_needed and shift.difference > 0 else ""
        )
        moved = f"{100 * shift.difference:+.1f} points on {counted(shift.cases, 'test case')}"
        found.insert(0, f"not enough evidence: {moved} could be chance{needed}")
    found += [f"on the test split, {objection}" for objection in test.comparison.objections]
    for final in history.finals:
        if final.snapshot == test.snapshot and final is not test and final.comparison.overall.verdict == "worse":
            found.append(f"it is worse {f'in the setting {final.setting}' if final.setting else 'on challenge cases'}")
    if test.use > _MANY_USES:
        found.append(f"these test cases have now been run {test.use} times, and each look makes them flatter more")
    return found


def promote(home: Home, entry: Entry) -> Move:
    history = _history(home, entry)
    state = home.state_of(entry)
    if state not in ("improved", ROLLED_BACK):
        raise InputError(f"{entry.id} cannot be promoted: it is {state.replace('_', ' ')}")
    with home.claim(entry.id):
        workshop, terms, close = _workshop(home, history), history.terms, history.closes[-1]
        tip, now = _unsealed(workshop, entry, history, history.best), _now(workshop, history)
        warnings = doubts(home, entry, history)
        if since := [edit.path for edit in workshop.store.edits(terms.whole, now)]:
            warnings.append(f"it was not measured together with your later changes to {listed(since)}")
        # Other unsaved work is on the branch too, and merging that would commit it unasked.
        joins = state == "improved" and not (terms.origin and terms.origin.unsaved)
        message = f"Merge branch '{close.branch}'" if joins else f"Promote {entry.id}"
        commit, files = _bring(workshop, history, (terms.whole, tip), now, close.heads if joins else {}, message)
        return _record(home, entry, PROMOTED, Move(commit, files, warnings))


def rollback(home: Home, entry: Entry) -> Move:
    history = _history(home, entry)
    if home.state_of(entry) != PROMOTED:
        raise InputError(f"{entry.id} is not promoted, so there is nothing to take back")
    with home.claim(entry.id):
        workshop = _workshop(home, history)
        change = _unsealed(workshop, entry, history, history.best), history.terms.whole
        commit, files = _bring(workshop, history, change, _now(workshop, history), {}, f"Roll back {entry.id}")
        return _record(home, entry, ROLLED_BACK, Move(commit, files, []))


def _bring(
    workshop: Workshop, history: History, change: tuple[str, str], now: str, heads: dict[str, str], message: str
) -> tuple[str | None, list[str]]:
    """Make the change from one snapshot to another in the user's files, which are `now`."""
    store, (before, after) = workshop.store, change
    try:
        merged = store.merge(before, now, after)
    except Conflict as conflict:
        conflict.args = (f"{conflict}: you have changed the same lines since. Nothing was changed",)
        raise
    edits = store.edits(now, merged)
    if not (files := [edit.path for edit in edits]):
        raise InputError("your files already are as this would make them; is another branch checked out?")
    top = workshop.checkout.top
    if ignored := [edit.path for edit in edits if not edit.before and (top / edit.path).exists()]:
        raise InputError(f"it would write over {listed(ignored)}, which git ignores; move that away first")
    if history.terms.origin:
        delivery = Delivery(workshop.checkout, store)
        return delivery.merge(start=before, now=now, merged=merged, paths=(), heads=heads, message=message), files
    store.extract(merged, files, top)
    for edit in edits:
        if not edit.after:
            (top / edit.path).unlink()
    return None, files


def _record(home: Home, entry: Entry, state: str, move: Move) -> Move:
    home.ledger.append(entry.id, state, {"by": getpass.getuser(), **vars(move)})
    home.ledger.set_state(entry.id, state)
    return move


def _history(home: Home, entry: Entry) -> History:
    if entry.kind != KIND:
        raise InputError(f"{entry.id} is a {entry.kind}, not a campaign of `trueloop improve`")
    if not (history := History.load(home.ledger, entry.id)):
        raise InputError(f"{entry.id} was cut short before it began")
    return history


def _workshop(home: Home, history: History) -> Workshop:
    return Workshop(home, Checkout(Path(history.terms.top)))


def _now(workshop: Workshop, history: History) -> str:
    if history.terms.origin:
        return workshop.snapshot()
    return improve_terms.snapshot_of_folder(workshop.home, workshop.store, workshop.checkout.top)


def _unsealed(workshop: Workshop, entry: Entry, history: History, candidate: Candidate) -> str:
    """The user's files, with what the candidate has changed."""
    store, terms = workshop.store, history.terms
    if not store.has(candidate.snapshot):
        store.receive(sealing.store_of(workshop.home, entry.id), candidate.snapshot)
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
