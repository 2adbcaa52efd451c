"""Starting or resuming a contract loop, and playing it to its end."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass

from trueloop.agents.loop.budget import Budget
from trueloop.agents.loop.delivering import StartingFiles
from trueloop.agents.loop.ending import Close, LoopOutcome
from trueloop.agents.loop.engine import Loop
from trueloop.contracts.gate import FrozenContract, Judge
from trueloop.contracts.gate.records import Freeze
from trueloop.contracts.loop.advisers import Adviser
from trueloop.contracts.loop.history import LOOP, LOOP_LIMITS, LOOP_START, LoopHistory, LoopTask
from trueloop.contracts.loop.policy import MeetContract, RoundOptions
from trueloop.contracts.spec.contract import Contract
from trueloop.contracts.usecases import freeze
from trueloop.contracts.usecases.loops import closing
from trueloop.contracts.usecases.loops.request import LoopRequest
from trueloop.contracts.usecases.loops.starting_point import files_to_resume, frozen_version, judge_start
from trueloop.contracts.usecases.sources import ContractSource
from trueloop.contracts.usecases.waivers import waivers
from trueloop.core.errors import InputError
from trueloop.ledger import Entry, Home, Ledger, Lifecycle
from trueloop.workcopy.work_copies import WorkCopies


@dataclass(frozen=True)
class EndedLoop:
    entry: Entry
    contract: Contract
    """As it was frozen."""
    history: LoopHistory


def start(home: Home, work_copies: WorkCopies, source: ContractSource, request: LoopRequest) -> EndedLoop:
    """Freeze the contract if that was never done, and loop on the user's files as they are now."""
    with Lifecycle(home, LOOP, work_copies.project, source.subject).alone():
        found = freeze.find(home, work_copies, source.subject) if source.file else None
        contract = found.frozen.contract if found else source.read()
        request.limits_over(contract.stop)  # Bad limits are refused before the baseline is run.
        found = found or _freeze(home, work_copies, source, request)
        _refuse_green(found, request)
        if note := freeze.drift(source, found.frozen):
            request.listener.warn(note)
        return begin(home, work_copies, source.subject, found, StartingFiles.now(work_copies), request)


def begin(
    home: Home,
    work_copies: WorkCopies,
    subject: str,
    found: Freeze,
    files: StartingFiles,
    request: LoopRequest,
    *,
    announce: Callable[[Entry], None] = lambda _: None,
) -> EndedLoop:
    """Loop on a frozen contract from those files. `announce` is given the entry as soon as there is one."""
    contract = found.frozen.contract
    request.listener.doing("checking where the work starts")
    loop_start = judge_start(home, work_copies, subject, found, files)
    lifecycle = Lifecycle(home, LOOP, work_copies.project, subject)
    with lifecycle.begin(LoopTask(contract.id, work_copies.secrets.without_keys(contract.task))) as entry:
        announce(entry)
        home.ledger.write(entry.id, LOOP_START, loop_start)
        history = LoopHistory(loop_start, request.limits_over(contract.stop))
        history = _play(home, work_copies, entry, found.frozen, history, request)
        return EndedLoop(lifecycle.finish(entry, history.closes[-1].ending.outcome), contract, history)


def last_subject(ledger: Ledger, project: str) -> str | None:
    """The contract of the project's latest loop."""
    last = ledger.entries(kind=LOOP.name, project=project, limit=1)
    return last[0].subject if last else None


def resume(
    home: Home, work_copies: WorkCopies, subject: str, request: LoopRequest, entry: Entry | None = None
) -> EndedLoop:
    """Go on from the last finished round of `entry`, or else of the contract's latest loop.

    From here on, the latest version of the contract and its waivers hold.
    """
    lifecycle = Lifecycle(home, LOOP, work_copies.project, subject)
    with lifecycle.alone():
        entry = entry or lifecycle.to_resume(lambda last: last.state != LoopOutcome.DONE)
        with lifecycle.resume(entry):
            found = frozen_version(home, work_copies, subject)
            history = _history_to_resume(home, work_copies, entry, found, request)
            history = _play(home, work_copies, entry, found.frozen, history, request)
            entry = lifecycle.finish(entry, history.closes[-1].ending.outcome)
    return EndedLoop(entry, found.frozen.contract, history)


def _freeze(home: Home, work_copies: WorkCopies, source: ContractSource, request: LoopRequest) -> Freeze:
    request.listener.doing("freezing the contract, with a baseline run")
    terms = freeze.terms_of(home, work_copies, source.read(), source.path)
    measured = freeze.measure(home, work_copies, source.subject, terms)
    _refuse_green(measured, request)  # Before it is kept, so that adding a test is all the user has to do.
    kept = freeze.keep(home, work_copies, source.subject, measured)
    for warning in kept.warnings:
        request.listener.warn(warning)
    return kept


def _refuse_green(found: Freeze, request: LoopRequest) -> None:
    if not found.frozen.red and not request.allow_green:
        raise InputError(
            "nothing was red at the freeze, so doing nothing would pass; add a test that fails today"
            f"{' and run `freeze --again`' if found.frozen.version else ''}, or give --allow-green"
        )


def _history_to_resume(
    home: Home, work_copies: WorkCopies, entry: Entry, found: Freeze, request: LoopRequest
) -> LoopHistory:
    """The loop's history, with a new start if the contract or its waivers are no longer what it was judged by."""
    history, frozen = LoopHistory.load(home.ledger, entry.id), found.frozen
    if history and history.loop_start.version == frozen.version:
        stop = request.limits_over(history.stop)
        if set(history.loop_start.waived) == set(waivers(home.ledger, entry.project, entry.subject)):
            return dataclasses.replace(history, stop=stop)
    else:
        stop = request.limits_over(frozen.contract.stop)
    request.listener.doing("checking the work so far")
    files = files_to_resume(work_copies, history, frozen.version) if history else StartingFiles.now(work_copies)
    rounds, closes = (history.rounds, history.closes) if history else ((), ())
    loop_start = dataclasses.replace(judge_start(home, work_copies, entry.subject, found, files), after=len(rounds))
    home.ledger.write(entry.id, LOOP_START, loop_start)
    return LoopHistory(loop_start, stop, rounds, closes)


def _play(
    home: Home,
    work_copies: WorkCopies,
    entry: Entry,
    frozen: FrozenContract,
    history: LoopHistory,
    request: LoopRequest,
) -> LoopHistory:
    """Play rounds until there is a reason to stop, and deliver the work. Returns the history, with its new close."""
    ledger, listener = home.ledger, request.listener
    ledger.write(entry.id, LOOP_LIMITS, history.stop)
    # Tests that the user has added since the freeze are no more the agent's to weaken than the frozen ones.
    terms = dataclasses.replace(frozen.terms, start=frozen.terms.start or history.loop_start.start)
    judge = Judge(ledger, work_copies, dataclasses.replace(frozen, terms=terms), history.loop_start.waived)
    budget = Budget(ledger, entry.id, history.stop, listener.doing)
    options = RoundOptions(
        supervisor=Adviser(request.supervisor, work_copies, judge, budget) if request.supervisor else None,
        reviewer=Adviser(request.reviewer, work_copies, judge, budget) if request.reviewer else None,
        promise=request.promise,
        lessons=list(closing.lessons_for(ledger, entry)),
        on_judging=lambda number: listener.doing(f"round {number}: checking"),
        on_round=listener.played,
    )
    if options.reviewer and history.latest is history.loop_start and frozen.has_own_red:
        history = _with_start_reviewed(history, judge, options.reviewer)
        ledger.write(entry.id, LOOP_START, history.loop_start)
    listener.began(entry.id, LOOP.load(entry.data).task, history.loop_start)
    work_copies.sweep()

    policy = MeetContract(home, work_copies, judge, entry.id, history, options)
    reason = Loop(ledger, work_copies, entry.id, request.agents, budget, listener.doing).run(policy)

    history = policy.history
    close = closing.close_for(history, reason)
    if _needs_branch(history, close, request):
        close = closing.deliver(work_copies, judge, entry.id, history, close)
    closing.record_close(ledger, entry.id, history, close)
    return dataclasses.replace(history, closes=(*history.closes, close))


def _with_start_reviewed(history: LoopHistory, judge: Judge, reviewer: Adviser) -> LoopHistory:
    """Files that already pass would end the loop before any round, so the reviewer has to see them first."""
    review = functools.partial(reviewer.review, number=len(history.rounds) + 1)
    start = dataclasses.replace(history.loop_start, judgement=judge.reviewed(history.loop_start.judgement, review))
    return dataclasses.replace(history, loop_start=start)


def _needs_branch(history: LoopHistory, close: Close, request: LoopRequest) -> bool:
    if close.ending.outcome is LoopOutcome.AGENT_FAILED:
        return bool(history.rounds)
    return not (request.in_plan and close.ending.outcome is LoopOutcome.DONE)
