"""The gate and the stop rules inside an agent's interactive conversation, through its stop hook."""

import os
import shlex
import sys
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from trueloop.agents import hooks, reply
from trueloop.agents.loop.ending import LoopOutcome, StopReason
from trueloop.agents.loop.engine import Attempt
from trueloop.contracts.gate import Judge
from trueloop.contracts.gate.records import Freeze
from trueloop.contracts.loop.feedback import feedback, section
from trueloop.contracts.loop.history import LoopHistory, LoopStart
from trueloop.contracts.loop.policy import MeetContract, Options
from trueloop.contracts.usecases import freeze, loops
from trueloop.contracts.usecases.check import frozen_or_explain
from trueloop.contracts.usecases.sources import ContractSource
from trueloop.contracts.usecases.waivers import waivers
from trueloop.core import stored
from trueloop.core.secrets import redact
from trueloop.core.text import clip, plain
from trueloop.core.verdict import Verdict
from trueloop.ledger import RUNNING, Entry
from trueloop.workcopy.work_copies import WorkCopies

_KIND = "conversation"
_ARMED = "hook"
_REASON_BYTES = 6_000
_RUNS_PER_VERDICT = 4
_SEARCHED = 200
_HOW_TO_OBJECT = (
    "Change the product code, and weaken no test. If a test contradicts the task, end your message with "
    '{"conflict": "why"} on a line of its own, and a person will decide.'
)


@dataclass(frozen=True)
class Arming:
    """What the next conversation will be held to. It is fixed at the install, before the agent could freeze again."""

    version: int
    waived: tuple[str, ...]


@dataclass(frozen=True)
class Answer:
    """With neither, the agent may stop and there is nothing to say."""

    block: str = ""
    tell_person: str = ""


def install(
    work_copies: WorkCopies, source: ContractSource, agent: str, folder: Path
) -> tuple[hooks.Installed, Freeze]:
    found = freeze.find(work_copies.home, work_copies, source.subject) or freeze.freeze(
        work_copies.home, work_copies, source
    )
    state = [f"TRUELOOP_HOME={shlex.quote(str(work_copies.home.path))}"] if "TRUELOOP_HOME" in os.environ else []
    # With -P, a file called trueloop.py in the project cannot stand in for us.
    command = " ".join((*state, shlex.join((sys.executable, "-P", "-m", "trueloop", "hook", "stop", str(source.file)))))
    seconds = int(_RUNS_PER_VERDICT * sum(found.frozen.timeouts.values())) + 600
    installed = hooks.install_hook(agent, project=folder, home=Path.home(), command=command, timeout_seconds=seconds)
    _keep_out_of_git(work_copies, installed.path)
    arming = Arming(found.frozen.version, tuple(waivers(work_copies.ledger, work_copies.project, source.subject)))
    work_copies.ledger.add_version(_ARMED, work_copies.project, source.subject, stored.dump(arming))
    return installed, found


def on_stop(work_copies: WorkCopies, source: ContractSource, session: str, last_words: str) -> Answer:
    with work_copies.home.claim(f"hook on {source.subject} in {work_copies.project}", patience=3600):
        if not (entry := _conversation(work_copies, source, session)):
            return Answer()
        with work_copies.home.claim(entry.id):
            return _judge(work_copies, entry, redact(plain(last_words), work_copies.secrets.all))


def _conversation(work_copies: WorkCopies, source: ContractSource, session: str) -> Entry | None:
    """The hook is bound to one conversation. Another gets it once that one has given up, or after a new install."""
    ledger = work_copies.ledger
    newest = frozen_or_explain(work_copies.home, work_copies, source).version
    armed = ledger.version(_ARMED, work_copies.project, source.subject)
    known = ledger.entries(kind=_KIND, project=work_copies.project, subject=source.subject, limit=_SEARCHED)
    known = [entry for entry in known if LoopHistory.load(ledger, entry.id)]
    unused = armed and not any(entry.data["armed"] == armed.number for entry in known)
    if own := next((entry for entry in known if entry.data["session"] == session), None):
        return own
    if not unused and known and known[0].data["newest"] == newest and known[0].state in (RUNNING, LoopOutcome.DONE):
        return None
    arming = (
        stored.load(Arming, armed.data)
        if armed and unused
        else Arming(newest, tuple(waivers(work_copies.ledger, work_copies.project, source.subject)))
    )
    found = freeze.find(work_copies.home, work_copies, source.subject, arming.version)
    assert found, "versions are never removed"
    contract = found.frozen.contract
    data = {"contract": contract.id, "task": contract.task, "session": session, "newest": newest}
    entry = ledger.begin(_KIND, work_copies.project, source.subject, {**data, "armed": armed and armed.number})
    start, origin = found.frozen.terms.snapshot, work_copies.checkout.origin()
    loop_start = LoopStart(arming.version, origin, start, found.judgement, found.frozen.baseline, waived=arming.waived)
    ledger.append(entry.id, "footing", stored.dump(loop_start))
    ledger.append(entry.id, "limits", stored.dump(contract.stop))
    return entry


def _judge(work_copies: WorkCopies, entry: Entry, last_words: str) -> Answer:
    history = LoopHistory.load(work_copies.ledger, entry.id)
    found = history and freeze.find(work_copies.home, work_copies, entry.subject, history.loop_start.version)
    assert history and found, "a conversation has a footing, and a frozen contract"
    before, now = history.latest.judgement.snapshot, work_copies.snapshot()
    if entry.state != RUNNING and not work_copies.store.edits(before, now):
        return Answer()
    released = entry.state not in (RUNNING, LoopOutcome.DONE)
    if not released:
        work_copies.ledger.set_state(entry.id, RUNNING)  # If we are cut off from here on, it does not read as done.
    freeze.require_isolation(work_copies, found.frozen.contract)
    policy = MeetContract(
        work_copies,
        Judge(work_copies.ledger, work_copies, found.frozen, history.loop_start.waived),
        entry.id,
        history,
        Options(),
    )
    said = reply.from_message(last_words, plain)
    attempt = Attempt(_KIND, now, last_words=clip(last_words, 4_000), conflict=said.conflict if said else "")
    round_ = policy.play(before, [attempt])
    history = policy.history
    if released and round_.judgement.verdict is not Verdict.DONE:
        return Answer()
    if ending := policy.ending() or _out_of_time(entry, history):
        closing = loops.closed(history, ending)
        loops.record_close(work_copies, entry, history, closing)
        ending = closing.ending
        told = f"trueloop: not done ({ending.outcome}): {ending.why}. See `trueloop show {entry.id}`."
        return Answer(tell_person="" if ending.outcome is LoopOutcome.DONE else told)
    return Answer(block=_reason(work_copies, entry, history, policy))


def _out_of_time(entry: Entry, history: LoopHistory) -> StopReason | None:
    minutes = history.stop.minutes
    if minutes and (datetime.now(UTC) - entry.started).total_seconds() > 60 * minutes:
        return StopReason(LoopOutcome.OUT_OF_TIME, f"the limit of {minutes:g} minutes was reached")
    return None


def _reason(work_copies: WorkCopies, entry: Entry, history: LoopHistory, policy: MeetContract) -> str:
    last, newest = history.rounds[-1], freeze.find(work_copies.home, work_copies, entry.subject)
    kept = ""
    if newest and newest.frozen.version != history.loop_start.version:
        kept = (
            f" This conversation is held to version {history.loop_start.version} of the contract, not to a later one."
        )
    return (
        f"trueloop: the work is not done.{kept} {_HOW_TO_OBJECT}\n\n"
        + section("Task", clip(entry.data["task"], 1_000))
        + feedback(last.judgement, policy.results, _REASON_BYTES, first=last.broken)
    ).rstrip()


def _keep_out_of_git(work_copies: WorkCopies, settings: Path) -> None:
    """It names paths of this machine, and as a new file it would count against the contract."""
    checkout = work_copies.checkout
    name = str(settings.resolve().relative_to(checkout.top)) if settings.resolve().is_relative_to(checkout.top) else ""
    if name in checkout.files() and not checkout.git("ls-files", "--", name):
        rules = checkout.top / checkout.git("rev-parse", "--git-path", "info/exclude")
        rules.parent.mkdir(exist_ok=True)
        with rules.open("a", encoding="utf-8") as file:
            file.write(f"\n/{name}\n")
