"""What a person decides about a loop that has ended, short of merging it."""

import dataclasses
import getpass

from trueloop.agents.loop.ending import CLOSE, Decided, LoopOutcome
from trueloop.contracts.gate.records import Waiver
from trueloop.contracts.loop import stopping
from trueloop.contracts.loop.history import LOOP, REJECTED, LoopHistory, Rejection
from trueloop.contracts.loop.plan_history import PLAN, is_feature
from trueloop.contracts.usecases import waivers
from trueloop.contracts.usecases.loops import closing
from trueloop.core.errors import InputError
from trueloop.core.verdict import Verdict
from trueloop.ledger import RUNNING, Entry, Home, Ledger

_SEARCHED = 200


def apply_waiver(ledger: Ledger, project: str, waiver: Waiver) -> list[str]:
    """Show a new waiver in the loops that have its doubt. Returns the ids of those that it makes done."""
    done = []
    for loop in ledger.entries(kind=LOOP.name, project=project, limit=_SEARCHED):
        history = LoopHistory.load(ledger, loop.id)
        if not history or all(reason.id != waiver.reason.id for reason in history.best.judgement.reasons):
            continue
        on_branch = history.best.run
        waivers.record_on(ledger, loop)
        history = LoopHistory.of_started(ledger, loop.id)
        # It takes `--resume` to put another round on the branch, or for a plan to take up its feature again.
        is_done = history.best.run == on_branch and history.best.judgement.verdict is Verdict.DONE
        if loop.state == LoopOutcome.REVIEW and is_done and not is_feature(loop):
            ledger.write(loop.id, CLOSE, dataclasses.replace(history.closes[-1], ending=stopping.DONE_BY_WAIVER))
            ledger.set_state(loop.id, LoopOutcome.DONE)
            done.append(loop.id)
    return done


def reject(home: Home, entry: Entry, why: str, *, drop: bool, by: str = "") -> Entry:
    """Send the work back, for `--resume` to go on from; or drop it. Its branch stays either way."""
    ledger = home.ledger
    if not why.strip():
        raise InputError("say why with --why: the agent is told it")
    if problem := why_not_rejected(home, entry, drop=drop):
        raise InputError(f"{entry.id} cannot be {'dropped' if drop else 'sent back'}: {problem}")
    with home.claim(entry.id):
        ledger.write(entry.id, REJECTED, Rejection(why.strip(), by or getpass.getuser(), dropped=drop))
        if drop and entry.kind == LOOP.name:
            closing.record_lessons(ledger, entry.id, LoopHistory.of_started(ledger, entry.id), failed=True)
        ledger.set_state(entry.id, Decided.DROPPED if drop else Decided.SENT_BACK)
    return ledger.entry(entry.id)


def why_not_rejected(home: Home, entry: Entry, *, drop: bool) -> str | None:
    """What keeps the work from being sent back or dropped, if anything."""
    state = home.state_of(entry)
    if entry.kind not in (LOOP.name, PLAN.name):
        return f"it is a {entry.kind}, and not a loop; `trueloop list --kind loop` shows their ids"
    if state == RUNNING:
        return "it is still running"
    if state == Decided.ACCEPTED:
        return "it was merged; `git revert` takes that back"
    if entry.kind == PLAN.name:
        return None if drop else f"name the loop of one feature, which `trueloop show {entry.id}` gives"
    if LoopHistory.load(home.ledger, entry.id) is None:
        return "it was cut short before any work"
    if is_feature(entry) and state == LoopOutcome.DONE:
        return "its plan's later features build on it; accept the plan, and start a loop for what is to change"
    return None
