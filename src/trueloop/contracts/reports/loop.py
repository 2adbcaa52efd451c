"""Loops, conversations and plans as `--json` prints them. The terminal, Markdown and HTML are rendered from these."""

from dataclasses import dataclass, field, replace

from trueloop.agents.loop.budget import TotalSpent, total_spent
from trueloop.agents.loop.ending import CLOSE, Decided, LoopOutcome
from trueloop.contracts.gate.records import CHECKED_CHANGE
from trueloop.contracts.loop import plan_history
from trueloop.contracts.loop.brief import failed_approaches
from trueloop.contracts.loop.history import (
    CONVERSATION,
    LOOP,
    REJECTED,
    Accepted,
    Answer,
    LoopHistory,
    Rejection,
    Round,
    accepted_as,
)
from trueloop.contracts.loop.plan_history import FEATURE_TITLES, PENDING, PLAN, PLAN_FILES, PLAN_TIP, FeatureStatus
from trueloop.contracts.reports.changes import diff_between
from trueloop.contracts.reports.verdict import CheckReport, VerdictReport, verdict_report
from trueloop.core.errors import InputError
from trueloop.core.omitted import Omitted
from trueloop.core.results import Usage
from trueloop.core.text import clip
from trueloop.core.verdict import Verdict
from trueloop.ecosystems.dependencies import added_by
from trueloop.ecosystems.logins import address_without_login
from trueloop.experiments.environments import manifest_changes
from trueloop.ledger import RUNNING, Entry, Home, Ledger
from trueloop.ledger.header import Header, header_of
from trueloop.workcopy.git import Store

_NOTES_SHOWN = 5


@dataclass(frozen=True)
class OtherAttempt:
    """An attempt at a round that lost to a better one."""

    agent: str
    verdict: str
    passing: int


@dataclass(frozen=True, kw_only=True)
class RoundReport(VerdictReport):
    """One round: its verdict, and how the agent's turn went."""

    round: int
    progress: bool
    """It was a new best."""
    agent: str
    exit_code: int
    """Of the agent's process."""
    timed_out: bool
    seconds: float
    """The agent's time, without the checks."""
    usage: Usage
    said: str
    """The agent's last words, which are no part of the verdict."""
    agent_notes: str
    """What the agent wanted the next round to know."""
    reply_problem: str
    """Why the agent's reply file could not be used, if so."""
    changed: str
    """The diff's summary, file by file."""
    other_attempts: tuple[OtherAttempt, ...]
    diff: Omitted[str] = None
    """Given wherever the loop's own diff is."""


@dataclass(frozen=True, kw_only=True)
class RoundDetails(RoundReport):
    """One round, with all that the agent was given and did."""

    brief: str
    transcript: str
    diff: str = field()  # With no default, unlike a round's in a list.


@dataclass(frozen=True, kw_only=True)
class RoundRunReport(RoundDetails, CheckReport):
    """One round, asked for by the id of the run that holds its results."""

    loop: str
    """The id of the loop or the conversation."""


@dataclass(frozen=True, kw_only=True)
class Handoff(Header):
    """What a person is told at the end of a loop or a plan."""

    outcome: LoopOutcome | None
    """None while it is running or interrupted, as is `why`."""
    why: str | None
    branch: str | None
    left_out: tuple[str, ...]
    """Files whose edit is not on the branch, because it needs unsaved work of the user's or holds a key."""
    needs_unsaved: tuple[str, ...]
    """Files with unsaved work of the user's, without which the branch does not pass."""
    dependencies: tuple[str, ...] = ()
    """Those that the work adds or asks for in another version, each with its manifest or lock file."""
    accepted: Accepted | None
    rejections: tuple[Rejection, ...] = ()
    """Each time that a person sent the work back or dropped it, oldest first."""
    seconds: float
    usage: Usage
    diff: Omitted[str] = None
    """Of all the work. It is given only on the server, and with --markdown or --html."""


@dataclass(frozen=True, kw_only=True)
class LoopReport(Handoff):
    """A loop or a conversation."""

    task: str
    rounds: tuple[RoundReport, ...]
    start: VerdictReport | None
    """The verdict before the first round. None if the loop was cut short before that, as is `best`."""
    best_round: int | None
    """None if no round was better than the start."""
    best: VerdictReport | None
    tried: tuple[str, ...]
    """Rounds that gained nothing, a line for each different approach."""
    agent_says: tuple[str, ...] = ()
    """The agent's own notes on the best work, newest first. Nothing has checked them."""
    answers: tuple[Answer, ...] = ()
    """What a person has told the agent."""


@dataclass(frozen=True, kw_only=True)
class DemoReport(LoopReport):
    """The loop that `trueloop demo` played."""

    scripted: bool = True
    """The agent was a script, and no model."""


@dataclass(frozen=True)
class FeatureReport:
    """One feature of a plan."""

    id: str
    title: str
    state: str
    why: str
    entry: str | None
    """The id of the loop or the check that says so."""


@dataclass(frozen=True, kw_only=True)
class PlanReport(Handoff):
    """A feature list, or a folder of contracts."""

    features: tuple[FeatureReport, ...]


@dataclass(frozen=True, kw_only=True)
class AcceptReport:
    """What `trueloop accept` did."""

    id: str
    commit: str | None
    """None if nothing was merged."""
    checked: bool
    """The user's files had changed, so the merge was judged first."""
    refusal: VerdictReport | None = None
    """The verdict on the merge, if that kept it from being made."""
    uncommitted: tuple[str, ...] = ()
    """Files that have the agent's edit in the work tree alone."""
    needs_unsaved: tuple[str, ...] = ()
    """Files with unsaved work, without which the commit does not pass."""
    dependencies: tuple[str, ...] = ()
    """Those that the merge adds or asks for in another version. They are not installed in the checkout."""


def handoff(home: Home, entry: Entry, *, diff: bool = False) -> LoopReport | PlanReport:
    """The report of a loop, a conversation or a plan."""
    return plan_report(home, entry, diff=diff) if entry.kind == PLAN.name else loop_report(home, entry, diff=diff)


def loop_report(home: Home, entry: Entry, *, diff: bool = False) -> LoopReport:
    ledger = home.ledger
    history = LoopHistory.load(ledger, entry.id)
    shared = vars(_shared_fields(home, entry, total_spent(ledger, entry.id)))
    task = LOOP.load(entry.data).task
    if history is None:
        return LoopReport(**shared, task=task, rounds=(), start=None, best_round=None, best=None, tried=())
    best = history.best
    rounds = tuple(map(round_report, history.rounds))
    shared["dependencies"] = new_dependencies(home, entry, history.loop_start.start, best.judgement.snapshot)
    if diff:
        shared["diff"] = diff_between(home, entry, history.loop_start.start, best.judgement.snapshot)
        diffs = (diff_between(home, entry, each.parent, each.attempt.snapshot) for each in history.rounds)
        rounds = tuple(replace(each, diff=own) for each, own in zip(rounds, diffs, strict=True))
    return LoopReport(
        **shared,
        task=task,
        rounds=rounds,
        start=verdict_report(history.loop_start.judgement),
        best_round=history.best_round,
        best=verdict_report(best.judgement, ledger.results(best.run)),
        tried=() if shared["accepted"] or entry.state == LoopOutcome.CONFLICT else tuple(failed_approaches(history)),
        agent_says=_agent_says(history),
        answers=history.answers,
    )


def demo_report(home: Home, entry: Entry) -> DemoReport:
    return DemoReport(**vars(loop_report(home, entry, diff=True)))


def plan_report(home: Home, entry: Entry, *, diff: bool = False) -> PlanReport:
    ledger = home.ledger
    statuses = plan_history.statuses(ledger, entry.id)
    features = tuple(
        _feature_report(home, title, statuses.get(name) or FeatureStatus(name, PENDING))
        for name, title in ledger.read_last(entry.id, FEATURE_TITLES) or ()
    )
    shared = _shared_fields(home, entry, plan_history.spent_by_loops(ledger, entry.id))
    if work := _work_of_plan(ledger, entry):
        changes = diff_between(home, entry, *work) if diff else None
        shared = replace(shared, dependencies=new_dependencies(home, entry, *work), diff=changes)
    return PlanReport(**vars(shared), features=features)


def round_report(round_: Round) -> RoundReport:
    attempt = round_.attempt
    verdict = replace(verdict_report(round_.judgement), fixed=round_.fixed, broken=round_.broken)
    return RoundReport(
        **vars(verdict),
        round=round_.number,
        progress=round_.progress,
        agent=attempt.agent,
        exit_code=attempt.exit_code,
        timed_out=attempt.timed_out,
        seconds=round(attempt.seconds, 1),
        usage=attempt.usage,
        said=attempt.last_words,
        agent_notes=attempt.notes,
        reply_problem=attempt.reply_problem,
        changed=round_.summary,
        other_attempts=tuple(OtherAttempt(*rival) for rival in round_.rivals),
    )


def round_details(home: Home, loop: Entry, number: str) -> RoundDetails:
    """`number` is as the user typed it."""
    rounds = {str(round_.number): round_ for round_ in _rounds(home.ledger, loop)}
    if number not in rounds:
        raise InputError(f"{loop.id} has no round '{number}'; it has {len(rounds)}")
    return _details(home, loop, rounds[number])


def round_run_report(home: Home, run: Entry) -> RoundRunReport:
    assert run.parent, "a round's run belongs to its loop"
    loop = home.ledger.entry(run.parent)
    for round_ in _rounds(home.ledger, loop):
        if round_.run == run.id:
            return RoundRunReport(**vars(header_of(home, run)), **vars(_details(home, loop, round_)), loop=loop.id)
    raise InputError(f"{run.id} is of a round that was cut short; `trueloop show {loop.id}` has the finished ones")


def compared_snapshots(ledger: Ledger, entry: Entry) -> set[tuple[str, str]]:
    """The pairs of snapshots whose diffs the reports of that entry may show."""
    if entry.kind == PLAN.name:
        work = _work_of_plan(ledger, entry)
        return {work} if work else set()
    history = LoopHistory.load(ledger, entry.id) if entry.kind in (LOOP.name, CONVERSATION.name) else None
    if history is None:
        return {(change.before, change.after) for change in ledger.read(entry.id, CHECKED_CHANGE)}
    rounds = {(round_.parent, round_.attempt.snapshot) for round_ in history.rounds}
    return {(history.loop_start.start, history.best.judgement.snapshot), *rounds}


def new_dependencies(home: Home, entry: Entry, before: str, after: str) -> tuple[str, ...]:
    """A lock file's are named only where no manifest names them. There are none if the snapshots are not here."""
    if home.ledger.workspace or before == after:
        return ()
    folder = home.project_folder(entry.project)
    if not (folder / "store.git").exists():
        return ()
    store = Store(folder / "store.git")
    added = added_by(manifest_changes(store, before, after)) if store.has(before) and store.has(after) else []
    asked = {each.name for each in added if not each.locked}
    named = (f"{each.written} ({each.file})" for each in added if not (each.locked and each.name in asked))
    return tuple(dict.fromkeys(map(address_without_login, named)))


def _shared_fields(home: Home, entry: Entry, spent: TotalSpent) -> Handoff:
    header, close = header_of(home, entry), home.ledger.read_last(entry.id, CLOSE)
    # After a resume, the last close is no longer how the work stands.
    ending = close.ending if close and header.state in (close.ending.outcome, *Decided) else None
    return Handoff(
        **vars(header),
        outcome=ending.outcome if ending else None,
        why=ending.why if ending else None,
        branch=close.branch if close else None,
        left_out=close.left_out if close else (),
        needs_unsaved=close.needs if close else (),
        accepted=accepted_as(home.ledger, entry),
        rejections=tuple(home.ledger.read(entry.id, REJECTED)),
        seconds=round(spent.seconds, 1),
        usage=spent.usage,
    )


def _agent_says(history: LoopHistory) -> tuple[str, ...]:
    """A caveat may be from any round that led to the best. An agent that left no notes has its last words."""
    attempts = [each.attempt for each in reversed(history.rounds[: history.best_round or None])]
    if not attempts:
        return ()
    said = [attempts[0].notes or attempts[0].last_words, *(attempt.notes for attempt in attempts[1:])]
    if history.best.judgement.verdict is Verdict.DONE:  # Otherwise its question is why the loop ended.
        said.insert(0, attempts[0].question)
    return tuple(clip(text, 2_000) for text in dict.fromkeys(said) if text)[:_NOTES_SHOWN]


def _rounds(ledger: Ledger, loop: Entry) -> tuple[Round, ...]:
    history = LoopHistory.load(ledger, loop.id) if loop.kind in (LOOP.name, CONVERSATION.name) else None
    return history.rounds if history else ()


def _details(home: Home, loop: Entry, round_: Round) -> RoundDetails:
    def text_of(blob: str) -> str:
        return home.ledger.blob(blob).decode(errors="replace") if blob else ""

    failures = verdict_report(round_.judgement, home.ledger.results(round_.run)).failures
    diff = diff_between(home, loop, round_.parent, round_.attempt.snapshot)
    return RoundDetails(
        **vars(replace(round_report(round_), failures=failures, diff=diff)),
        brief=text_of(round_.attempt.brief),
        transcript=text_of(round_.attempt.transcript),
    )


def _work_of_plan(ledger: Ledger, plan: Entry) -> tuple[str, str] | None:
    """The user's files and the files on the plan's branch, if it has one."""
    start, tip = ledger.read_last(plan.id, PLAN_FILES), ledger.read_last(plan.id, PLAN_TIP)
    return (start.snapshot, tip) if start and tip else None


def _feature_report(home: Home, title: str, status: FeatureStatus) -> FeatureReport:
    state = home.state_of(home.ledger.entry(status.entry)) if status.state == RUNNING else status.state
    return FeatureReport(status.feature, title, state, status.why, status.entry or None)
