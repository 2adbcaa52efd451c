"""Taking a campaign's best candidate to the user: as a branch and, when a person asks, into their files and out."""

import getpass
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from trueloop.agents.loop import delivering
from trueloop.agents.loop.ending import Close
from trueloop.core.errors import InputError, NeedsPerson
from trueloop.core.text import listed
from trueloop.improve import evidence, sealing
from trueloop.improve.combining import carry_over
from trueloop.improve.history import CampaignHistory, taken_back
from trueloop.improve.records import CAMPAIGN, PROMOTED, ROLLED_BACK, WITH_A_CANDIDATE, Candidate, Move, SignedMove
from trueloop.improve.usecases import companions, ids
from trueloop.ledger import Entry, Home
from trueloop.ledger.kinds import EventKind
from trueloop.workcopy.folders import snapshot_of_folder
from trueloop.workcopy.git import Checkout, Conflict, Landing, Work
from trueloop.workcopy.git.landing import refuse_to_overwrite, write_files
from trueloop.workcopy.work_copies import WorkCopies


def deliver(home: Home, entry: Entry, history: CampaignHistory, close: Close) -> Close:
    """Make a branch with one commit for each step that led to the best candidate, if there is a repository."""
    terms = history.terms
    if not terms.origin:
        return close
    files = _UserFiles(home, history)
    steps = tuple((files.changed_as(step.snapshot), _message(step)) for step in history.lineage(history.best)[1:])
    title = f"improve {CAMPAIGN.load(entry.data).suite.get('name', '')}"
    name = delivering.branch_name(files.work_copies, title, entry.id)
    start = delivering.StartingFiles(terms.origin, terms.whole, steps)
    return delivering.deliver(files.work_copies, close, name, start, history.closes)


def promote(home: Home, entry: Entry, *, force: bool = False) -> Move:
    """Bring the best candidate into the user's files."""
    history = ids.campaign_of(home.ledger, entry, "promote")
    state = home.state_of(entry)
    if state not in (*WITH_A_CANDIDATE, ROLLED_BACK.name):
        raise InputError(f"{entry.id} cannot be promoted: it is {state.replace('_', ' ')}")
    against = evidence.obstacles(history)
    if against and not force:
        raise NeedsPerson(f"{entry.id} was not promoted: {'; '.join(against)}. --force promotes it all the same")
    with home.claim(entry.id), companions.moving(home.ledger, entry, back=False) as fitted:
        move = _UserFiles(home, history).take_in() if history.improved else Move(None, [], [])
    return _record(home, entry, PROMOTED, replace(move, files=[*move.files, *fitted]))


def rollback(home: Home, entry: Entry, *, why: str = "", only: str | None = None) -> Move:
    """Take a promoted candidate out of the user's files, or `only` one proposal of it. Later campaigns are told why."""
    history = ids.campaign_of(home.ledger, entry, "rollback")
    if home.state_of(entry) != PROMOTED.name:
        raise InputError(f"{entry.id} is not promoted, so there is nothing to take back")
    gone = list(taken_back(home.ledger, history))
    left = [change.name for change in history.changes_in(history.best) if change.name not in gone]
    if only is not None and only not in left:
        raise InputError(f"{entry.id} has no proposal '{only}' in your files; it has {listed(left, 20) or 'none'}")
    files = _UserFiles(home, history)
    if only is not None and len(left) > 1:
        with home.claim(entry.id):
            return _record(home, entry, ROLLED_BACK, files.take_out(gone, only), why, only)
    with home.claim(entry.id), companions.moving(home.ledger, entry, back=True) as fitted:
        move = files.take_out(gone) if history.improved else Move(None, [], [])
    return _record(home, entry, ROLLED_BACK, replace(move, files=[*move.files, *fitted]), why)


def _record(home: Home, entry: Entry, kind: EventKind[SignedMove], move: Move, why: str = "", only: str = "") -> Move:
    home.ledger.write(entry.id, kind, SignedMove(**vars(move), by=getpass.getuser(), why=why, only=only))
    if not only:
        home.ledger.set_state(entry.id, kind.name)
    return move


class _UserFiles:
    """The whole project, withheld files included, to which a campaign's changes are carried back."""

    def __init__(self, home: Home, history: CampaignHistory) -> None:
        self._home, self._history, self._terms = home, history, history.terms
        self.work_copies = WorkCopies(home, Checkout(Path(history.terms.top)))
        self._store, self._checkout = self.work_copies.store, self.work_copies.checkout

    def changed_as(self, snapshot: str) -> str:
        """A snapshot of the files that the campaign began with, and of a candidate's changes on top."""
        return sealing.unsealed(self._store, sealing.store_of(self._home, self._history.id), self._terms, snapshot)

    def take_in(self) -> Move:
        history, terms, close = self._history, self._terms, self._history.closes[-1]
        work = Work(terms.whole, self.changed_as(history.best.snapshot), terms.origin, close.heads)
        now, warnings = self._now(), [*evidence.doubts(history), *evidence.fallen_families(history)]
        if since := [edit.path for edit in self._store.edits(terms.whole, now)]:
            warnings.append(f"it was not measured together with your later changes to {listed(since)}")
        move = self._apply(work, now, f"Merge branch '{close.branch}'", f"Promote {history.id}")
        return replace(move, warnings=[*warnings, *move.warnings])

    def take_out(self, gone: Sequence[str], only: str | None = None) -> Move:
        """`gone` are the proposals that were taken out before."""
        after = self._terms.whole if only is None else self._best_without([*gone, only])
        work = Work(self._best_without(gone), after, self._terms.origin)
        message = f"Roll back {self._history.id}" if only is None else f"Roll back {only} of {self._history.id}"
        move = self._apply(work, self._now(), message, message)
        unmeasured = [] if only is None else ["what remains was not measured without it; `trueloop eval` does that"]
        return replace(move, warnings=[*move.warnings, *unmeasured])

    def _best_without(self, names: Sequence[str]) -> str:
        candidates, snapshot = self._history.candidates, self._history.best.snapshot
        sealed = WorkCopies(self._home, self._checkout, folder=self._home.project_folder(self._history.id))
        for change in (candidates[name] for name in names):
            try:
                with sealed.copy("combining") as copy:
                    snapshot = carry_over(copy, change.snapshot, candidates[change.parent].snapshot, snapshot)
            except Conflict as conflict:
                later = "a later proposal changed the same lines; roll that back first, or the whole campaign"
                raise InputError(f"{conflict}: {later}. Nothing was changed") from None
        return self.changed_as(snapshot)

    def _now(self) -> str:
        if self._terms.origin:
            return self.work_copies.snapshot()
        return snapshot_of_folder(self._home, self._store, self._checkout.top)

    def _apply(self, work: Work, now: str, merging: str, otherwise: str) -> Move:
        """Make the edit in the user's files, whose snapshot is `now`. The last two are messages for the commit."""
        store, checkout = self._store, self._checkout
        try:
            landing = Landing(checkout, store, work, now, self.work_copies.secrets.all) if work.origin else None
            merged = landing.merged if landing else store.merge(work.before, now, work.after)
        except Conflict as conflict:
            conflict.args = (f"{conflict}: you have changed the same lines since. Nothing was changed",)
            raise
        if not store.edits(now, merged):
            raise InputError("your files already are as this would make them; is another branch checked out?")
        if not landing:
            refuse_to_overwrite(store, checkout.top, now, merged)
            return Move(None, write_files(store, checkout.top, now, merged), [])
        head = checkout.commit("HEAD")
        landed = landing.land(merging=merging, otherwise=otherwise)
        warnings = []
        if landed.uncommitted:
            left = listed(landed.uncommitted)
            warnings.append(f"changed, but not committed, since the edit is bound up with your unsaved work: {left}")
        return Move(None if landed.commit == head else landed.commit, landed.files, warnings)


def _message(step: Candidate) -> str:
    """The commit message for one step of the branch."""
    said = step.proposal
    facts = (
        {"Layer": said.layer, "Expected": said.expected, "Risk": said.risk, "Validation": said.validation}
        if said
        else {}
    )
    assert step.profile, "what is accepted has been scored"
    lines = [f"{name}: {text}" for name, text in facts.items()]
    return "\n".join((step.title, "", *lines, f"Score on the cases of the search: {step.profile.score:.3f}"))
