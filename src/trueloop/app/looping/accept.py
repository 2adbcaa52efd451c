"""A person takes a loop's work into their branch."""

import dataclasses
import getpass
from dataclasses import dataclass

from trueloop.app.looping import freeze, plans
from trueloop.app.looping.waivers import waivers
from trueloop.core import stored
from trueloop.core.errors import InputError
from trueloop.core.text import listed
from trueloop.git import Conflict, Delivery
from trueloop.judge import Judge, Judged
from trueloop.ledger import Entry
from trueloop.loop.ending import Outcome
from trueloop.loop.history import Close, History
from trueloop.workshop import Workshop


@dataclass(frozen=True)
class Acceptance:
    commit: str | None
    checked: bool = False
    """The user's files had changed, so the merge was judged first."""
    refusal: Judged | None = None


def accept(workshop: Workshop, entry: Entry, *, anyway: bool = False) -> Acceptance:
    """Accepting a loop that ended in review is the person's answer to its doubts."""
    ledger, store = workshop.ledger, workshop.store
    close = _close_of(workshop, entry, anyway)
    if entry.kind == "plan":
        at, tip, loops = plans.work_of(workshop, entry)
        origin, start = at.origin, at.snapshot
    else:
        history = History.load(ledger, entry.id)
        assert history, "a loop with a branch has a footing"
        origin, start, tip, loops = (
            history.footing.origin,
            history.footing.start,
            history.best.judgement.snapshot,
            [entry],
        )
        if close.ending.outcome is not Outcome.DONE and not store.edits(start, tip):
            raise InputError(f"{entry.id} has nothing to merge: no round was better than the start")
    now = workshop.snapshot()
    moved = bool(store.edits(start, now))
    try:
        merged = store.merge(start, now, tip) if moved else tip
    except Conflict as conflict:
        advice = f"Merge {close.branch} by hand, then run `trueloop check`"
        if unsaved := sorted(set(conflict.paths).intersection(workshop.checkout.origin().unsaved)):
            advice = (
                f"You have unsaved changes to {listed(unsaved)}: stash them, or commit them and merge {close.branch}"
            )
        conflict.args = (f"{conflict}; nothing was changed. {advice}",)
        raise
    for loop in loops if moved else ():
        if refusal := _refusal(workshop, loop, now, merged):
            return Acceptance(None, checked=True, refusal=refusal)
    paths = {*origin.unsaved, *(edit.path for edit in store.edits(start, tip))}
    commit = Delivery(workshop.checkout, store).merge(
        start=start, now=now, merged=merged, paths=paths, heads=close.heads, message=f"Merge branch '{close.branch}'"
    )
    ledger.append(entry.id, "accepted", {"commit": commit, "by": getpass.getuser(), "checked": moved})
    return Acceptance(commit, checked=moved)


def _close_of(workshop: Workshop, entry: Entry, anyway: bool) -> Close:
    closes = [stored.load(Close, event.data) for event in workshop.ledger.events(entry.id, "close")]
    state = workshop.home.state_of(entry)
    if not closes or not closes[-1].branch or closes[-1].ending.outcome != state:
        raise InputError(f"{entry.id} has no branch to accept: it is a {entry.kind} that is {state}")
    if accepted := workshop.ledger.events(entry.id, "accepted"):
        raise InputError(f"{entry.id} was already merged, as {accepted[0].data['commit'][:12]}")
    close = closes[-1]
    # A plan's branch holds only the features that are done.
    if state not in (Outcome.DONE, Outcome.REVIEW) and entry.kind != "plan" and not anyway:
        raise InputError(f"{entry.id} ended {state}, not done; --anyway merges its best round all the same")
    if workshop.checkout.commit(f"refs/heads/{close.branch}") != close.heads[""]:
        raise InputError(f"{close.branch} is no longer what was judged; merge it by hand, then run `trueloop check`")
    return close


def _refusal(workshop: Workshop, loop: Entry, now: str, merged: str) -> Judged | None:
    """Judge the merge against the user's files as they are now, so that their own changes are not held against it."""
    history = History.load(workshop.ledger, loop.id)
    found = history and freeze.find(workshop, loop.subject, history.footing.version)
    assert history and found, "a loop with a branch has a footing, and a frozen contract"
    terms = dataclasses.replace(found.frozen.terms, snapshot=now, head="", start="", after_others=False)
    if history.footing.earlier:  # Its limits on the change were for its own part, which the merge does not set apart.
        contract = terms.contract.model_copy(update={"no_touch": (), "max_new_files": None})
        terms = dataclasses.replace(terms, contract=contract)
    judge = Judge(workshop, freeze.measure(workshop, loop.subject, terms).frozen, waivers(workshop, loop.subject))
    judged = judge.judge(merged)
    before = history.best.judgement
    known = {(reason.code, reason.path) for reason in before.reasons}
    # Other features' work was read for signs with its own task in mind.
    reasons = [r for r in judged.judgement.reasons if not (found.frozen.terms.after_others and r.doubt and r.path)]
    new = [reason for reason in reasons if (reason.code, reason.path) not in known]
    return judged if new or not set(judged.judgement.failing).issubset(before.failing) else None
