"""Starting, resuming and closing a contract loop."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from trueloop.agents import Agent
from trueloop.agents.loop import delivering
from trueloop.agents.loop.budget import Budget, refuse_uncountable
from trueloop.agents.loop.delivering import StartingFiles
from trueloop.agents.loop.ending import Close, LoopOutcome, StopReason
from trueloop.agents.loop.engine import Loop
from trueloop.agents.loop.spec import Stop
from trueloop.contracts.gate import Judge
from trueloop.contracts.gate.records import Freeze, VerdictStart, record_verdict
from trueloop.contracts.loop import brief, stopping
from trueloop.contracts.loop.advisers import Adviser
from trueloop.contracts.loop.history import LoopHistory, LoopStart, Round
from trueloop.contracts.loop.policy import MeetContract, Options
from trueloop.contracts.usecases import freeze, unsaved_work
from trueloop.contracts.usecases.sources import ContractSource
from trueloop.contracts.usecases.waivers import waivers
from trueloop.core import specs, stored
from trueloop.core.errors import InputError
from trueloop.core.progress import ProgressListener
from trueloop.core.text import clip, listed
from trueloop.core.verdict import Verdict
from trueloop.ledger import RUNNING, Busy, Entry
from trueloop.ledger.kinds import EntryKind
from trueloop.ledger.lifecycle import Lifecycle
from trueloop.workcopy.git import Conflict
from trueloop.workcopy.work_copies import WorkCopies

_LOOPS_REMEMBERED = 5


class LoopListener(ProgressListener):
    """Hears how a contract loop is going."""

    def began(self, entry: Entry, loop_start: LoopStart) -> None: ...

    def played(self, round_: Round) -> None: ...

    def settled(self, feature: str, state: str, why: str) -> None: ...


@dataclass(frozen=True)
class LoopRequest:
    agents: Sequence[Agent]
    """One for each attempt in a round."""
    limits: Mapping[str, Any] = field(default_factory=dict)
    """Keys of `stop`, over the contract's."""
    supervisor: Agent | None = None
    reviewer: Agent | None = None
    promise: str | None = None
    allow_green: bool = False
    in_plan: bool = False
    """Work that is done then arrives on the plan's branch, and needs none of its own."""
    listener: LoopListener = field(default_factory=LoopListener)

    def stop(self, given: Stop) -> Stop:
        stop = specs.validate(Stop, {**given.model_dump(), **self.limits}, "limits")
        refuse_uncountable(stop, [*self.agents, *filter(None, (self.supervisor, self.reviewer))])
        return stop


def start(work_copies: WorkCopies, source: ContractSource, request: LoopRequest) -> Entry:
    """Freeze if that was never done, and loop to the end."""
    with alone(work_copies, source.subject):
        found = freeze.find(work_copies.home, work_copies, source.subject) if source.file else None
        request.stop((found.frozen.contract if found else source.read()).stop)
        if not found:
            request.listener.doing("freezing the contract, with a baseline run")
            terms = freeze.terms_of(work_copies.home, work_copies, source.read(), source.path)
            found = freeze.measure(work_copies.home, work_copies, source.subject, terms)
            _refuse_green(found, request)  # Before it is kept, so that adding a test is all the user has to do.
            found = freeze.keep(work_copies.home, work_copies, source.subject, found)
            for warning in found.warnings:
                request.listener.warn(warning)
        _refuse_green(found, request)
        if note := freeze.drift(source, found.frozen):
            request.listener.warn(note)
        return begin(work_copies, source.subject, found, StartingFiles.now(work_copies), request)


def begin(
    work_copies: WorkCopies,
    subject: str,
    found: Freeze,
    at: StartingFiles,
    request: LoopRequest,
    *,
    announce: Callable[[Entry], None] = lambda _: None,
) -> Entry:
    contract = found.frozen.contract
    request.listener.doing("checking where the work starts")
    loop_start = lay_loop_start(work_copies, subject, found, at)
    entry = work_copies.ledger.begin(
        "loop", work_copies.project, subject, {"contract": contract.id, "task": contract.task}
    )
    with work_copies.home.claim(entry.id):
        announce(entry)
        work_copies.ledger.append(entry.id, "footing", stored.dump(loop_start))
        return _run(work_copies, entry, LoopHistory(loop_start, request.stop(contract.stop)), request)


def unfinished(work_copies: WorkCopies, subject: str | None, kind: str = "loop") -> Entry:
    """The last loop on that contract, or on any in the project, unless it is done."""
    where: dict[str, Any] = {"subject": subject} if subject else {}
    last = work_copies.ledger.entries(kind=kind, project=work_copies.project, limit=1, **where)
    if not last or last[0].state == LoopOutcome.DONE:
        cause = f"the last one, {last[0].id}, is done" if last else "none was started"
        raise InputError(f"no loop to resume{f' on {subject}' if subject else ''}: {cause}")
    return last[0]


def resume(work_copies: WorkCopies, entry: Entry, request: LoopRequest) -> Entry:
    """Go on from the last finished round, under the latest version of the contract and its waivers."""
    with alone(work_copies, entry.subject), work_copies.home.claim(entry.id):
        found = freeze.find(work_copies.home, work_copies, entry.subject)
        assert found, "a loop's contract is frozen before the loop begins"
        history = LoopHistory.load(work_copies.ledger, entry.id)
        renewed = history is None or history.loop_start.version != found.frozen.version
        stop = request.stop(found.frozen.contract.stop if history is None or renewed else history.stop)
        if (
            history is None
            or renewed
            or set(history.loop_start.waived) != set(waivers(work_copies.ledger, work_copies.project, entry.subject))
        ):
            request.listener.doing("checking the work so far")
            loop_start = lay_loop_start(work_copies, entry.subject, found, _carried_over(work_copies, history, renewed))
            loop_start = dataclasses.replace(loop_start, after=len(history.rounds) if history else 0)
            work_copies.ledger.append(entry.id, "footing", stored.dump(loop_start))
            history = dataclasses.replace(history, loop_start=loop_start) if history else LoopHistory(loop_start, stop)
        work_copies.ledger.set_state(entry.id, RUNNING)
        return _run(work_copies, entry, dataclasses.replace(history, stop=stop), request)


def lay_loop_start(work_copies: WorkCopies, subject: str, found: Freeze, at: StartingFiles) -> LoopStart:
    frozen, waived = found.frozen, tuple(waivers(work_copies.ledger, work_copies.project, subject))
    freeze.require_isolation(work_copies, frozen.contract)
    judge = Judge(work_copies.ledger, work_copies, frozen, waived)
    users_own = at.tip if frozen.terms.after_others else at.snapshot
    if trespasses := judge.change(users_own).violations():
        problems = listed([": ".join(filter(None, (reason.path, reason.message))) for reason in trespasses], 3)
        raise InputError(f"your files no longer fit the frozen contract: {problems}. If so meant, run `freeze --again`")
    judgement, run = found.judgement, frozen.baseline
    if work_copies.store.edits(frozen.terms.snapshot, at.tip) or not judgement.failing:
        judged = judge.judge(at.tip, since=frozen.work_starts_at(at.snapshot))
        judgement = judged.judgement
        runs = Lifecycle(
            work_copies.home, EntryKind("run", VerdictStart), work_copies.project, subject, frozen.baseline
        )
        run = record_verdict(runs, judged).id
    judgement = dataclasses.replace(judgement, snapshot=at.tip)
    return LoopStart(frozen.version, at.origin, at.snapshot, judgement, run, at.earlier, waived=waived)


@contextlib.contextmanager
def alone(work_copies: WorkCopies, subject: str) -> Iterator[None]:
    with contextlib.ExitStack() as held:
        try:
            held.enter_context(work_copies.home.claim(f"loop on {subject} in {work_copies.project}"))
        except Busy:
            running = work_copies.ledger.entries(project=work_copies.project, subject=subject, state=RUNNING, limit=1)
            which = f"; `trueloop wait {running[0].id}` waits for it" if running else ""
            raise InputError(f"another loop is already running on {subject}{which}") from None
        yield


def steps(history: LoopHistory) -> list[tuple[str, str]]:
    """Snapshots and commit messages, from the user's files to the best round."""
    best = history.best
    rounds = [r for r in history.current_rounds if isinstance(best, Round) and r.number <= best.number]
    return [*history.loop_start.earlier, *((r.attempt.snapshot, _commit_message(r)) for r in rounds)]


def _refuse_green(found: Freeze, request: LoopRequest) -> None:
    if not found.frozen.red and not request.allow_green:
        raise InputError(
            "nothing was red at the freeze, so doing nothing would pass; add a test that fails today"
            f"{' and run `freeze --again`' if found.frozen.version else ''}, or give --allow-green"
        )


def _carried_over(work_copies: WorkCopies, history: LoopHistory | None, renewed: bool) -> StartingFiles:
    if history is None:
        return StartingFiles.now(work_copies)
    loop_start = history.loop_start
    if not renewed:
        return StartingFiles(loop_start.origin, loop_start.start, tuple(steps(history)))
    now = StartingFiles.now(work_copies)
    try:
        merged = work_copies.store.merge(loop_start.start, now.snapshot, history.best.judgement.snapshot)
    except Conflict as conflict:
        raise InputError(f"your changes and the loop's work so far have a {conflict}; start a new loop") from None
    return dataclasses.replace(now, earlier=((merged, "Work from before the contract was frozen again"),))


def _run(work_copies: WorkCopies, entry: Entry, history: LoopHistory, request: LoopRequest) -> Entry:
    ledger, listener = work_copies.ledger, request.listener
    ledger.append(entry.id, "limits", stored.dump(history.stop))
    found = freeze.find(work_copies.home, work_copies, entry.subject, history.loop_start.version)
    assert found, "versions are never removed"
    # Tests that the user has added since the freeze are no more the agent's to weaken than the frozen ones.
    terms = dataclasses.replace(found.frozen.terms, start=found.frozen.terms.start or history.loop_start.start)
    judge = Judge(
        work_copies.ledger, work_copies, dataclasses.replace(found.frozen, terms=terms), history.loop_start.waived
    )
    budget = Budget(ledger, entry.id, history.stop, listener.doing)
    options = Options(
        supervisor=Adviser(request.supervisor, work_copies, judge, budget) if request.supervisor else None,
        reviewer=Adviser(request.reviewer, work_copies, judge, budget) if request.reviewer else None,
        promise=request.promise,
        lessons=list(_lessons(work_copies, entry)),
        on_judging=lambda number: listener.doing(f"round {number}: checking"),
        on_round=listener.played,
    )
    if options.reviewer and history.latest is history.loop_start and found.frozen.has_own_red:
        reviewed = judge.reviewed(
            history.loop_start.judgement, functools.partial(options.reviewer.review, number=len(history.rounds) + 1)
        )
        history = dataclasses.replace(history, loop_start=dataclasses.replace(history.loop_start, judgement=reviewed))
        ledger.append(entry.id, "footing", stored.dump(history.loop_start))
    listener.began(entry, history.loop_start)
    work_copies.sweep()
    policy = MeetContract(work_copies, judge, entry.id, history, options)
    ending = Loop(ledger, work_copies, entry.id, request.agents, budget, listener.doing).run(policy)
    history = policy.history
    closing = closed(history, ending)
    worked = history.rounds or ending.outcome is not LoopOutcome.AGENT_FAILED
    if worked and not (request.in_plan and ending.outcome is LoopOutcome.DONE):
        closing = _delivered(work_copies, judge, entry, history, closing)
    record_close(work_copies, entry, history, closing)
    return ledger.entry(entry.id)


def _delivered(work_copies: WorkCopies, judge: Judge, entry: Entry, history: LoopHistory, closing: Close) -> Close:
    loop_start, best = history.loop_start, history.best.judgement
    at = StartingFiles(loop_start.origin, loop_start.start, tuple(steps(history)))
    name = delivering.branch_name(work_copies, judge.frozen.contract.id, entry.id)
    closing = dataclasses.replace(closing, tests=unsaved_work.frozen_tests(judge.frozen.terms, loop_start.origin))
    closing = delivering.deliver(work_copies, closing, name, at, history.closes)
    if best.verdict is Verdict.NOT_DONE:
        return closing
    return dataclasses.replace(closing, needs=unsaved_work.unsaved_work_needed(work_copies, closing, at, judge, best))


def closed(history: LoopHistory, ending: StopReason) -> Close:
    """A loop that gives up while its best round is only in doubt is for a person to review."""
    gave_up = ending.outcome not in (LoopOutcome.DONE, LoopOutcome.CONFLICT, LoopOutcome.AGENT_FAILED)
    in_doubt = gave_up and history.best.judgement.verdict is Verdict.REVIEW
    return Close(stopping.NEEDS_REVIEW if in_doubt else ending, len(history.rounds))


def record_close(work_copies: WorkCopies, entry: Entry, history: LoopHistory, closing: Close) -> None:
    lessons = [*brief.notes(history.rounds)[:3], *brief.failed_approaches(history.rounds)[:3]]
    work_copies.ledger.append(entry.id, "lessons", lessons)
    work_copies.ledger.append(entry.id, "close", stored.dump(closing))
    work_copies.ledger.set_state(entry.id, closing.ending.outcome)


def _lessons(work_copies: WorkCopies, entry: Entry) -> Iterator[str]:
    """Those on the same contract first."""
    earlier = work_copies.ledger.entries(kind="loop", project=work_copies.project, limit=4 * _LOOPS_REMEMBERED)
    others = sorted((e for e in earlier if e.id != entry.id), key=lambda other: other.subject != entry.subject)
    for other in others[:_LOOPS_REMEMBERED]:
        for event in work_copies.ledger.events(other.id, "lessons")[-1:]:
            yield from (f"{clip(other.data['contract'], 40)} ({other.state}): {lesson}" for lesson in event.data)


def _commit_message(round_: Round) -> str:
    judgement = round_.judgement
    facts = [f"{name}: {listed(cases)}" for name, cases in (("Fixed", round_.fixed), ("Broke", round_.broken)) if cases]
    title = f"Round {round_.number}: {judgement.passing} of {judgement.total} pass"
    return "\n".join((title, "", *facts, f"Verdict: {judgement.verdict}", f"Agent: {round_.attempt.agent}"))
