"""The gate and the stop rules inside an agent's interactive conversation, through its stop hook."""

import os
import shlex
import sys
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from trueloop.agents import hooks, reply
from trueloop.agents.loop.ending import Ending, Outcome
from trueloop.agents.loop.engine import Attempt
from trueloop.contracts.gate import Judge
from trueloop.contracts.loop.feedback import feedback, section
from trueloop.contracts.loop.history import Footing, History
from trueloop.contracts.loop.policy import MeetContract, Options
from trueloop.contracts.usecases import freeze, loops
from trueloop.contracts.usecases.check import frozen_or_explain
from trueloop.contracts.usecases.sources import Source
from trueloop.contracts.usecases.waivers import waivers
from trueloop.core import stored
from trueloop.core.secrets import redact
from trueloop.core.text import clip, plain
from trueloop.core.verdict import Verdict
from trueloop.ledger import RUNNING, Entry
from trueloop.workcopy.work_copies import Workshop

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


def install(workshop: Workshop, source: Source, agent: str, folder: Path) -> tuple[hooks.Installed, freeze.Freeze]:
    found = freeze.find(workshop, source.subject) or freeze.freeze(workshop, source)
    state = [f"TRUELOOP_HOME={shlex.quote(str(workshop.home.path))}"] if "TRUELOOP_HOME" in os.environ else []
    # With -P, a file called trueloop.py in the project cannot stand in for us.
    command = " ".join((*state, shlex.join((sys.executable, "-P", "-m", "trueloop", "hook", "stop", str(source.file)))))
    seconds = int(_RUNS_PER_VERDICT * sum(found.frozen.timeouts.values())) + 600
    installed = hooks.install_hook(agent, project=folder, home=Path.home(), command=command, timeout_seconds=seconds)
    _keep_out_of_git(workshop, installed.path)
    arming = Arming(found.frozen.version, tuple(waivers(workshop, source.subject)))
    workshop.ledger.add_version(_ARMED, workshop.project, source.subject, stored.dump(arming))
    return installed, found


def on_stop(workshop: Workshop, source: Source, session: str, last_words: str) -> Answer:
    with workshop.home.claim(f"hook on {source.subject} in {workshop.project}", patience=3600):
        if not (entry := _conversation(workshop, source, session)):
            return Answer()
        with workshop.home.claim(entry.id):
            return _judge(workshop, entry, redact(plain(last_words), workshop.secrets.all))


def _conversation(workshop: Workshop, source: Source, session: str) -> Entry | None:
    """The hook is bound to one conversation. Another gets it once that one has given up, or after a new install."""
    ledger = workshop.ledger
    newest = frozen_or_explain(workshop, source).version
    armed = ledger.version(_ARMED, workshop.project, source.subject)
    known = ledger.entries(kind=_KIND, project=workshop.project, subject=source.subject, limit=_SEARCHED)
    known = [entry for entry in known if History.load(ledger, entry.id)]
    unused = armed and not any(entry.data["armed"] == armed.number for entry in known)
    if own := next((entry for entry in known if entry.data["session"] == session), None):
        return own
    if not unused and known and known[0].data["newest"] == newest and known[0].state in (RUNNING, Outcome.DONE):
        return None
    arming = (
        stored.load(Arming, armed.data)
        if armed and unused
        else Arming(newest, tuple(waivers(workshop, source.subject)))
    )
    found = freeze.find(workshop, source.subject, arming.version)
    assert found, "versions are never removed"
    contract = found.frozen.contract
    data = {"contract": contract.id, "task": contract.task, "session": session, "newest": newest}
    entry = ledger.begin(_KIND, workshop.project, source.subject, {**data, "armed": armed and armed.number})
    start, origin = found.frozen.terms.snapshot, workshop.checkout.origin()
    footing = Footing(arming.version, origin, start, found.judgement, found.frozen.baseline, waived=arming.waived)
    ledger.append(entry.id, "footing", stored.dump(footing))
    ledger.append(entry.id, "limits", stored.dump(contract.stop))
    return entry


def _judge(workshop: Workshop, entry: Entry, last_words: str) -> Answer:
    history = History.load(workshop.ledger, entry.id)
    found = history and freeze.find(workshop, entry.subject, history.footing.version)
    assert history and found, "a conversation has a footing, and a frozen contract"
    before, now = history.latest.judgement.snapshot, workshop.snapshot()
    if entry.state != RUNNING and not workshop.store.edits(before, now):
        return Answer()
    released = entry.state not in (RUNNING, Outcome.DONE)
    if not released:
        workshop.ledger.set_state(entry.id, RUNNING)  # If we are cut off from here on, it does not read as done.
    freeze.require_isolation(workshop, found.frozen.contract)
    policy = MeetContract(Judge(workshop, found.frozen, history.footing.waived), entry.id, history, Options())
    said = reply.from_message(last_words, plain)
    attempt = Attempt(_KIND, now, last_words=clip(last_words, 4_000), conflict=said.conflict if said else "")
    round_ = policy.play(before, [attempt])
    if released and round_.judgement.verdict is not Verdict.DONE:
        return Answer()
    if ending := policy.ending() or _out_of_time(entry, history):
        closing = loops.closed(history, ending)
        loops.record_close(workshop, entry, history, closing)
        ending = closing.ending
        told = f"trueloop: not done ({ending.outcome}): {ending.why}. See `trueloop show {entry.id}`."
        return Answer(tell_person="" if ending.outcome is Outcome.DONE else told)
    return Answer(block=_reason(workshop, entry, history, policy))


def _out_of_time(entry: Entry, history: History) -> Ending | None:
    minutes = history.stop.minutes
    if minutes and (datetime.now(UTC) - entry.started).total_seconds() > 60 * minutes:
        return Ending(Outcome.OUT_OF_TIME, f"the limit of {minutes:g} minutes was reached")
    return None


def _reason(workshop: Workshop, entry: Entry, history: History, policy: MeetContract) -> str:
    last, newest = history.rounds[-1], freeze.find(workshop, entry.subject)
    kept = ""
    if newest and newest.frozen.version != history.footing.version:
        kept = f" This conversation is held to version {history.footing.version} of the contract, not to a later one."
    return (
        f"trueloop: the work is not done.{kept} {_HOW_TO_OBJECT}\n\n"
        + section("Task", clip(entry.data["task"], 1_000))
        + feedback(last.judgement, policy.results, _REASON_BYTES, first=last.broken)
    ).rstrip()


def _keep_out_of_git(workshop: Workshop, settings: Path) -> None:
    """It names paths of this machine, and as a new file it would count against the contract."""
    checkout = workshop.checkout
    name = str(settings.resolve().relative_to(checkout.top)) if settings.resolve().is_relative_to(checkout.top) else ""
    if name in checkout.files() and not checkout.git("ls-files", "--", name):
        rules = checkout.top / checkout.git("rev-parse", "--git-path", "info/exclude")
        rules.parent.mkdir(exist_ok=True)
        with rules.open("a", encoding="utf-8") as file:
            file.write(f"\n/{name}\n")
