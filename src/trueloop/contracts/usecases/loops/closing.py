"""The end of a loop: its outcome, its branch, and what later loops learn from it."""

import dataclasses
import re
from collections.abc import Iterator

from trueloop.agents.loop import delivering
from trueloop.agents.loop.delivering import StartingFiles
from trueloop.agents.loop.ending import CLOSE, Close, Decided, LoopOutcome, StopReason
from trueloop.contracts.gate import Judge, Judgement
from trueloop.contracts.loop import brief, stopping
from trueloop.contracts.loop.history import LESSONS, LOOP, LoopHistory, Round
from trueloop.contracts.usecases import acceptance_files
from trueloop.contracts.usecases.loops import unsaved_work
from trueloop.core.errors import Exit
from trueloop.core.text import clip, listed
from trueloop.core.verdict import Verdict
from trueloop.ledger import Entry, Home, Ledger
from trueloop.workcopy.work_copies import WorkCopies

_LOOPS_REMEMBERED = 5
_SUBJECT_LENGTH = 72
_SENTENCE_END = re.compile(r"\n|。|\.(?:\s+(?=[A-Z])|\s*$)", re.MULTILINE)


def close_for(history: LoopHistory, reason: StopReason) -> Close:
    """How the loop ends. One that gives up while its best round is only in doubt is for a person to review."""
    in_doubt = _gave_up(reason) and history.best.judgement.verdict is Verdict.REVIEW
    return Close(stopping.NEEDS_REVIEW if in_doubt else reason, len(history.rounds))


def files_at_best(history: LoopHistory) -> StartingFiles:
    """The user's files, and on top of them a snapshot and a commit message for each round up to the best."""
    best, start = history.best, history.loop_start
    rounds = [each for each in history.current_rounds if isinstance(best, Round) and each.number <= best.number]
    steps = ((each.attempt.snapshot, _commit_message(each)) for each in rounds)
    return StartingFiles(start.origin, start.start, (*start.earlier, *steps))


def deliver(
    home: Home, work_copies: WorkCopies, judge: Judge, loop: Entry, history: LoopHistory, close: Close
) -> Close:
    """Put the best work on a branch. Returns `close` with that branch, and the unsaved work that it needs."""
    files, best = files_at_best(history), history.best.judgement
    filled = acceptance_files.with_filled_in(home, work_copies, files.tip, [loop] if history.best_round else [])
    if filled != files.tip:
        files = dataclasses.replace(files, earlier=(*files.earlier, (filled, "Fill in the acceptance file")))
    name = delivering.branch_name(work_copies, judge.frozen.contract.id, loop.id)
    close = dataclasses.replace(close, tests=unsaved_work.frozen_tests(judge.frozen.terms, files.origin))
    close = delivering.deliver(work_copies, close, name, files, history.closes)
    if best.verdict is Verdict.NOT_DONE:
        return close
    return dataclasses.replace(close, needs=unsaved_work.needed_by_branch(work_copies, close, files, judge, best))


def record_close(ledger: Ledger, loop: str, history: LoopHistory, close: Close) -> None:
    record_lessons(ledger, loop, history, failed=_gave_up(close.ending))
    ledger.write(loop, CLOSE, close)


def record_lessons(ledger: Ledger, loop: str, history: LoopHistory, *, failed: bool) -> None:
    """What later loops are told. Only a loop that `failed` is known to have tried anything wrong."""
    refused = [f"A person refused its work: {each.why}" for each in history.rejections[-1:] if each.dropped]
    approaches = brief.failed_approaches(history)[:3] if failed else []
    ledger.write(loop, LESSONS, [*refused, *brief.notes(history.rounds)[:3], *approaches])


def can_go_on(ledger: Ledger, entry: Entry) -> bool:
    """Whether a loop or a plan can be resumed. One that a waiver made done can, and is then judged once more."""
    close = ledger.read_last(entry.id, CLOSE)
    if entry.state == Decided.ACCEPTED:
        return bool(close and close.ending.outcome is not LoopOutcome.DONE)
    if entry.state == LoopOutcome.DONE:
        return bool(close and close.ending == stopping.DONE_BY_WAIVER)
    return entry.state != Decided.DROPPED


def lessons_for(ledger: Ledger, loop: Entry) -> Iterator[str]:
    """What the project's last few loops learnt, with those on the same contract first."""
    recent = ledger.entries(kind=LOOP.name, project=loop.project, limit=4 * _LOOPS_REMEMBERED)
    others = sorted((each for each in recent if each.id != loop.id), key=lambda each: each.subject != loop.subject)
    for other in others[:_LOOPS_REMEMBERED]:
        for lesson in ledger.read_last(other.id, LESSONS) or ():
            yield f"{clip(LOOP.load(other.data).contract, 40)} ({other.state}): {lesson}"


def task_commit_message(loop: Entry, judgement: Judgement) -> str:
    """For one commit that holds all of a loop's work. Its subject is the task's first sentence."""
    task = LOOP.load(loop.data).task.strip()
    sentence = _SENTENCE_END.split(task.lstrip("# "), maxsplit=1)[0].strip() or task
    subject = sentence if len(sentence) <= _SUBJECT_LENGTH else sentence[: _SUBJECT_LENGTH - 1].rstrip() + "…"
    body = [] if subject == task.rstrip(".。") else [clip(task, 4_000)]
    verdict = f"Trueloop: {loop.id}, {judgement.verdict}, {judgement.passing} of {judgement.total} pass"
    return "\n\n".join((subject, *body, verdict)) + "\n"


def _gave_up(reason: StopReason) -> bool:
    return reason.outcome.exit is Exit.NOT_GOOD_ENOUGH


def _commit_message(round_: Round) -> str:
    judgement = round_.judgement
    facts = [f"{name}: {listed(cases)}" for name, cases in (("Fixed", round_.fixed), ("Broke", round_.broken)) if cases]
    title = f"Round {round_.number}: {judgement.passing} of {judgement.total} pass"
    return "\n".join((title, "", *facts, f"Verdict: {judgement.verdict}", f"Agent: {round_.attempt.agent}"))
