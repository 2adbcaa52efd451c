"""A person takes a loop's work into their branch."""

import dataclasses
import getpass
from collections.abc import Sequence
from dataclasses import dataclass

from trueloop.agents.loop.delivering import StartingFiles
from trueloop.agents.loop.ending import Close, LoopOutcome
from trueloop.contracts.gate import Judge, Judged
from trueloop.contracts.loop.history import LoopHistory
from trueloop.contracts.usecases import freeze, plans
from trueloop.contracts.usecases.waivers import waivers
from trueloop.core import stored
from trueloop.core.errors import InputError, NeedsPerson
from trueloop.core.text import listed
from trueloop.ledger import Entry
from trueloop.workcopy.git import Conflict, Landing, Work
from trueloop.workcopy.work_copies import WorkCopies


@dataclass(frozen=True)
class Acceptance:
    commit: str | None
    checked: bool = False
    """The user's files had changed, so the merge was judged first."""
    refusal: Judged | None = None
    uncommitted: Sequence[str] = ()
    """Files that have the agent's edit in the work tree alone."""
    needs: Sequence[str] = ()
    """Files with unsaved work, without which the commit does not pass."""


def accept(work_copies: WorkCopies, entry: Entry, *, force: bool = False) -> Acceptance:
    """`force` takes work that is in doubt, or the best round of a loop that is not done."""
    ledger, store = work_copies.ledger, work_copies.store
    close = _close_of(work_copies, entry)
    at, tip, loops = plans.work_of(work_copies, entry) if entry.kind == "plan" else _work_of(work_copies, entry)
    if not force:
        _require_done(work_copies, entry)
    if close.ending.outcome is not LoopOutcome.DONE and not store.edits(at.snapshot, tip):
        raise InputError(f"{entry.id} has nothing to merge: no round was better than the start")
    landing = _landing(work_copies, close, Work(at.snapshot, tip, at.origin, close.heads, close.tests))
    moved = bool(store.edits(at.snapshot, landing.ours))
    for loop in loops if moved else ():
        if refusal := _refusal(work_copies, loop, landing.ours, landing.merged):
            return Acceptance(None, checked=True, refusal=refusal)
    saved_since = work_copies.checkout.committed_since(at.origin.heads[""])
    landed = landing.land(merging=f"Merge branch '{close.branch}'", otherwise=f"Take the work of {close.branch}")
    accepted = {"commit": landed.commit, "by": getpass.getuser(), "checked": moved, "forced": force}
    ledger.append(entry.id, "accepted", accepted)
    needs = [path for path in close.needs if path not in saved_since]
    return Acceptance(landed.commit, moved, uncommitted=landed.uncommitted, needs=needs)


def _close_of(work_copies: WorkCopies, entry: Entry) -> Close:
    closes = [stored.load(Close, event.data) for event in work_copies.ledger.events(entry.id, "close")]
    state = work_copies.home.state_of(entry)
    if not closes or not closes[-1].branch or closes[-1].ending.outcome != state:
        raise InputError(f"{entry.id} has no branch to accept: it is a {entry.kind} that is {state}")
    if accepted := work_copies.ledger.events(entry.id, "accepted"):
        raise InputError(f"{entry.id} was already merged, as {accepted[0].data['commit'][:12]}")
    close = closes[-1]
    if work_copies.checkout.commit(f"refs/heads/{close.branch}") != close.heads[""]:
        raise InputError(f"{close.branch} is no longer what was judged; merge it by hand, then run `trueloop check`")
    return close


def _work_of(work_copies: WorkCopies, loop: Entry) -> tuple[StartingFiles, str, list[Entry]]:
    history = _history(work_copies, loop)
    return StartingFiles(history.loop_start.origin, history.loop_start.start), history.best.judgement.snapshot, [loop]


def _history(work_copies: WorkCopies, loop: Entry) -> LoopHistory:
    history = LoopHistory.load(work_copies.ledger, loop.id)
    assert history, "a loop with a branch has a footing"
    return history


def _require_done(work_copies: WorkCopies, entry: Entry) -> None:
    if entry.kind == "plan":
        if doubted := plans.doubted_on_branch(work_copies.ledger, entry):
            raise NeedsPerson(f"the branch holds {listed(doubted)}, now in doubt; --force merges it all the same")
    elif entry.state == LoopOutcome.REVIEW:
        waived = waivers(work_copies.ledger, work_copies.project, entry.subject)
        reasons = _history(work_copies, entry).best.judgement.reasons
        if standing := [reason for reason in reasons if not (reason.doubt and reason.id in waived)]:
            lines = (f"  [{r.id}] {': '.join(filter(None, (r.place, r.message)))}" for r in standing)
            way_on = "`trueloop waive ID --why TEXT` overrules a doubt, and --force merges the work as it is"
            raise NeedsPerson("\n".join((f"{entry.id} is in doubt, so nothing was merged:", *lines, way_on)))
    elif entry.state != LoopOutcome.DONE:
        raise InputError(f"{entry.id} ended {entry.state}, not done; --force merges its best round all the same")


def _landing(work_copies: WorkCopies, close: Close, work: Work) -> Landing:
    try:
        return Landing(work_copies.checkout, work_copies.store, work, work_copies.snapshot(), work_copies.secrets.all)
    except Conflict as conflict:
        advice = f"Merge {close.branch} by hand, then run `trueloop check`"
        if unsaved := sorted(set(conflict.paths).intersection(work_copies.checkout.origin().unsaved)):
            advice = (
                f"You have unsaved changes to {listed(unsaved)}: stash them, or commit them and merge {close.branch}"
            )
        conflict.args = (f"{conflict}; nothing was changed. {advice}",)
        raise


def _refusal(work_copies: WorkCopies, loop: Entry, now: str, merged: str) -> Judged | None:
    """Judge the merge against the user's files as they are now, so that their own changes are not held against it."""
    history = LoopHistory.load(work_copies.ledger, loop.id)
    found = history and freeze.find(work_copies.home, work_copies, loop.subject, history.loop_start.version)
    assert history and found, "a loop with a branch has a footing, and a frozen contract"
    terms = dataclasses.replace(found.frozen.terms, snapshot=now, head="", start="", after_others=False)
    if (
        history.loop_start.earlier
    ):  # Its limits on the change were for its own part, which the merge does not set apart.
        contract = terms.contract.model_copy(update={"no_touch": (), "max_new_files": None})
        terms = dataclasses.replace(terms, contract=contract)
    judge = Judge(
        work_copies.ledger,
        work_copies,
        freeze.measure(work_copies.home, work_copies, loop.subject, terms).frozen,
        waivers(work_copies.ledger, work_copies.project, loop.subject),
    )
    judged = judge.judge(merged)
    before = history.best.judgement
    known = {(reason.code, reason.path) for reason in before.reasons}
    # Other features' work was read for signs with its own task in mind.
    reasons = [r for r in judged.judgement.reasons if not (found.frozen.terms.after_others and r.doubt and r.path)]
    new = [reason for reason in reasons if (reason.code, reason.path) not in known]
    return judged if new or not set(judged.judgement.failing).issubset(before.failing) else None
