"""The gate and the stop rules inside an agent's interactive conversation, through its stop hook."""

import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from trueloop.agents import hooks, reply
from trueloop.agents.loop.attempt import Attempt
from trueloop.agents.loop.ending import LoopOutcome, StopReason
from trueloop.contracts.gate import FrozenContract, Judge, Proving
from trueloop.contracts.gate.records import Freeze
from trueloop.contracts.loop.feedback import PROOF_TERMS, feedback, section
from trueloop.contracts.loop.history import (
    ARMING,
    CONVERSATION,
    LOOP_LIMITS,
    LOOP_START,
    Arming,
    ConversationTask,
    LoopHistory,
    LoopStart,
    Round,
)
from trueloop.contracts.loop.policy import MeetContract, RoundOptions
from trueloop.contracts.loop.stopping import MET, has_gaps
from trueloop.contracts.spec.contract import Contract
from trueloop.contracts.usecases import freeze
from trueloop.contracts.usecases.check import frozen_or_explain
from trueloop.contracts.usecases.loops import closing
from trueloop.contracts.usecases.loops.starting_point import frozen_version
from trueloop.contracts.usecases.sources import ContractSource
from trueloop.contracts.usecases.waivers import waivers
from trueloop.core.results import Result
from trueloop.core.secrets import redact
from trueloop.core.text import clip, plain
from trueloop.core.verdict import Verdict
from trueloop.ledger import RUNNING, Entry, Home, Lifecycle
from trueloop.runtime.files import writing
from trueloop.workcopy.git import Checkout
from trueloop.workcopy.work_copies import WorkCopies

_REASON_BYTES = 6_000
_RUNS_PER_VERDICT = 4
_SEARCHED = 200
_HOW_TO_OBJECT = (
    "Change the product code, and weaken no test. If a test contradicts the task, end your message with "
    '{"conflict": "why"} on a line of its own, and a person will decide.'
)


@dataclass(frozen=True)
class HookAnswer:
    """What the hook tells the agent's CLI. With neither field, the agent may stop and there is nothing to say."""

    block: str = ""
    """Why the agent has to go on."""
    tell_person: str = ""


@dataclass(frozen=True)
class ProofFlags:
    """Of the hook's command. A conversation keeps those that it began with."""

    prove: bool = False
    allow_green: bool = False

    @property
    def words(self) -> list[str]:
        return [flag for flag, given in (("--prove", self.prove), ("--allow-green", self.allow_green)) if given]

    def proving_for(self, contract: Contract) -> Proving:
        return Proving.asked(prove=self.prove or contract.prove, allow_green=self.allow_green)


def install(
    home: Home, work_copies: WorkCopies, source: ContractSource, agent: str, folder: Path, flags: ProofFlags
) -> tuple[hooks.Installed, Freeze]:
    """Add the hook to the agent's settings in `folder`, and fix what its next conversation is held to."""
    found = freeze.find(home, work_copies, source.subject) or freeze.freeze(home, work_copies, source)
    state = [f"TRUELOOP_HOME={shlex.quote(str(home.path))}"] if "TRUELOOP_HOME" in os.environ else []
    # With -P, a file called trueloop.py in the project cannot stand in for us.
    command = " ".join(
        (*state, shlex.join((sys.executable, "-P", "-m", "trueloop", "hook", "stop", *flags.words, str(source.file))))
    )
    contract = found.frozen.contract
    runs = _RUNS_PER_VERDICT * (1 if flags.proving_for(contract) is Proving.NOTHING else 2)
    seconds = int(runs * sum(found.frozen.timeouts.values()) + (contract.prove_seconds or 0)) + 600
    installed = hooks.install_hook(agent, project=folder, command=command, timeout_seconds=seconds)
    _keep_out_of_git(work_copies.checkout, installed.path)
    arming = Arming(found.frozen.version, tuple(waivers(home.ledger, work_copies.project, source.subject)))
    home.ledger.write_version(ARMING, work_copies.project, source.subject, arming)
    return installed, found


def on_stop(
    home: Home, work_copies: WorkCopies, source: ContractSource, session: str, last_words: str, flags: ProofFlags
) -> HookAnswer:
    """Judge the user's files as one round of the conversation that the agent calls `session`."""
    lifecycle = Lifecycle(home, CONVERSATION, work_copies.project, source.subject)
    with lifecycle.alone(patience=3600):
        entry = _conversation(home, work_copies, lifecycle, source, session, flags)
        if entry is None:
            return HookAnswer()
        # Not `lifecycle.resume`: after an error that would put back `done`, of files that have changed since.
        with home.claim(entry.id):
            return _judge(home, work_copies, lifecycle, entry, redact(plain(last_words), work_copies.secrets.all))


def _conversation(
    home: Home,
    work_copies: WorkCopies,
    lifecycle: Lifecycle[ConversationTask],
    source: ContractSource,
    session: str,
    flags: ProofFlags,
) -> Entry | None:
    """The session's entry, or None if the hook is bound to another conversation.

    A new session gets the hook after a new install or a new freeze, or once the last conversation has given up.
    """
    ledger, project = home.ledger, work_copies.project
    newest = frozen_or_explain(home, work_copies, source).version
    known = [entry for entry in lifecycle.entries(limit=_SEARCHED) if LoopHistory.load(ledger, entry.id)]
    tasks = [CONVERSATION.load(entry.data) for entry in known]
    for entry, task in zip(known, tasks, strict=True):
        if task.session == session:
            return entry
    armed = ledger.read_version(ARMING, project, source.subject)
    if armed and all(task.armed != armed.number for task in tasks):
        arming = armed.value
    elif known and tasks[0].newest == newest and known[0].state in (RUNNING, LoopOutcome.DONE):
        return None
    else:
        arming = Arming(newest, tuple(waivers(ledger, project, source.subject)))
    found = frozen_version(home, work_copies, source.subject, arming.version)
    frozen, origin = found.frozen, work_copies.checkout.origin()
    wording = work_copies.secrets.without_keys(frozen.contract.task)
    task = ConversationTask(frozen.contract.id, wording, session, newest, armed.number if armed else None)
    start = LoopStart(
        arming.version,
        origin,
        frozen.terms.snapshot,
        found.judgement,
        frozen.baseline,
        waived=arming.waived,
        proving=flags.proving_for(frozen.contract),
    )
    with lifecycle.begin(task) as entry:
        ledger.write(entry.id, LOOP_START, start)
        ledger.write(entry.id, LOOP_LIMITS, frozen.contract.stop)
    return entry


def _judge(
    home: Home, work_copies: WorkCopies, lifecycle: Lifecycle[ConversationTask], entry: Entry, last_words: str
) -> HookAnswer:
    ledger = home.ledger
    history = LoopHistory.of_started(ledger, entry.id)
    frozen = frozen_version(home, work_copies, entry.subject, history.loop_start.version).frozen
    frozen = frozen.asking(history.loop_start.proving)
    before, now = history.latest.judgement.snapshot, work_copies.snapshot()
    if entry.state != RUNNING and not work_copies.store.edits(before, now):
        return HookAnswer()
    gave_up = entry.state not in (RUNNING, LoopOutcome.DONE)
    if not gave_up:
        ledger.set_state(entry.id, RUNNING)  # If we are cut off from here on, it does not read as done.
    freeze.require_isolation(work_copies, frozen.contract)
    judge = Judge(ledger, work_copies, frozen, history.loop_start.waived)
    policy = MeetContract(home, work_copies, judge, entry.id, history, RoundOptions())
    said = reply.from_message(last_words, plain)
    conflict = said.conflict if said else ""
    round_ = policy.play(
        before, [Attempt(CONVERSATION.name, now, last_words=clip(last_words, 4_000), conflict=conflict)]
    )
    if gave_up and round_.judgement.verdict is not Verdict.DONE:
        return HookAnswer()
    reason = policy.ending() or _out_of_time(entry, history)
    if has_gaps(round_.judgement) and (gave_up or (reason and reason.outcome is LoopOutcome.OUT_OF_TIME)):
        reason = MET  # There is no room for a round to close gaps.
    if reason is None:
        newest = frozen_version(home, work_copies, entry.subject).frozen.version
        return HookAnswer(block=_why_go_on(frozen, newest, round_, policy.results))
    close = closing.close_for(policy.history, reason)
    closing.record_close(ledger, entry.id, policy.history, close)
    outcome = close.ending.outcome
    lifecycle.finish(entry, outcome)
    told = f"trueloop: not done ({outcome}): {close.ending.why}. See `trueloop show {entry.id}`."
    return HookAnswer(tell_person="" if outcome is LoopOutcome.DONE else told)


def _out_of_time(entry: Entry, history: LoopHistory) -> StopReason | None:
    minutes = history.stop.minutes
    if minutes and (datetime.now(UTC) - entry.started).total_seconds() > 60 * minutes:
        return StopReason(LoopOutcome.OUT_OF_TIME, f"the limit of {minutes:g} minutes was reached")
    return None


def _why_go_on(frozen: FrozenContract, newest: int, last: Round, results: Sequence[Result]) -> str:
    held = ""
    if newest != frozen.version:
        held = f" This conversation is held to version {frozen.version} of the contract, not to a later one."
    state = "the work is done, but for gaps in its tests" if has_gaps(last.judgement) else "the work is not done"
    return (
        f"trueloop: {state}.{held} {_HOW_TO_OBJECT}\n\n"
        + section("Task", clip(frozen.contract.task, 1_000))
        + section("Proof", PROOF_TERMS.get(frozen.terms.proving, ""))
        + feedback(last.judgement, results, _REASON_BYTES, first=last.broken)
    ).rstrip()


def _keep_out_of_git(checkout: Checkout, settings: Path) -> None:
    """Have git ignore a new settings file. It names paths of this machine, and would count against the contract."""
    name = str(settings.resolve().relative_to(checkout.top)) if settings.resolve().is_relative_to(checkout.top) else ""
    if name in checkout.files() and not checkout.git("ls-files", "--", name):
        rules = checkout.top / checkout.git("rev-parse", "--git-path", "info/exclude")
        rules.parent.mkdir(exist_ok=True)
        with writing(rules), rules.open("a", encoding="utf-8") as file:
            file.write(f"\n/{name}\n")
