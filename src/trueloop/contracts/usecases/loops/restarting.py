"""Where a loop goes on from, once a person has changed what it is judged by, or sent its work back."""

from dataclasses import dataclass, replace

from trueloop.agents.loop.delivering import StartingFiles
from trueloop.contracts.gate import ContractTerms
from trueloop.contracts.gate.records import Freeze
from trueloop.contracts.loop.history import LoopHistory, LoopStart, rank
from trueloop.contracts.usecases import freeze
from trueloop.contracts.usecases.loops.closing import files_at_best
from trueloop.contracts.usecases.loops.starting_point import judge_start
from trueloop.core.errors import InputError
from trueloop.core.verdict import Verdict
from trueloop.ledger import Home
from trueloop.workcopy.git import Conflict, Store
from trueloop.workcopy.work_copies import WorkCopies

_MOST_JUDGED_AGAIN = 12


@dataclass(frozen=True)
class _EarlierWork:
    number: int
    """Of its round."""
    users_files: str
    """The snapshot that it was built on."""
    snapshot: str


def restart(
    home: Home, work_copies: WorkCopies, subject: str, found: Freeze, history: LoopHistory, now: StartingFiles
) -> LoopStart:
    """The new start, by the latest contract and waivers. After a new freeze, the work is merged onto `now`."""
    old = history.loop_start
    sent_back = history.best.judgement.snapshot if history.is_sent_back else old.sent_back
    if old.version == found.frozen.version:
        start = replace(
            _best_by_same_contract(home, work_copies, subject, found, history, sent_back), amended=old.amended
        )
    else:
        start = _best_by_new_contract(home, work_copies, subject, found, history, sent_back, now)
        before = freeze.terms_at(home, work_copies, subject, old.version)
        start = replace(start, amended=_amendments(work_copies, before, found.frozen.terms))
    return replace(start, after=len(history.rounds), rejections=len(history.rejections))


def _best_by_same_contract(
    home: Home, work_copies: WorkCopies, subject: str, found: Freeze, history: LoopHistory, sent_back: str
) -> LoopStart:
    """The best work so far. But once tests may be edited, a round that broke or edited one may have been right."""
    old, steps = history.loop_start, files_at_best(history)
    candidates = {}
    if found.frozen.terms.edit_tests and not old.edit_tests:
        before = found.frozen.terms.start or old.start
        for work in _earlier_work(work_copies.store, history):
            if work.users_files == old.start and work_copies.store.edits(before, work.snapshot):
                step = work.snapshot, f"Round {work.number}, from before tests could be edited"
                candidates[work.number] = replace(steps, earlier=(*old.earlier, step))
    starts = (
        replace(judge_start(home, work_copies, subject, found, files, sent_back), carried=number)
        for number, files in (candidates or {history.best_round or 0: steps}).items()
    )
    return min(starts, key=lambda start: rank(start.judgement))


def _best_by_new_contract(
    home: Home,
    work_copies: WorkCopies,
    subject: str,
    found: Freeze,
    history: LoopHistory,
    sent_back: str,
    now: StartingFiles,
) -> LoopStart:
    """Merge each earlier round with the user's files as they are, and judge it. What looked worse may now be right."""
    store, terms = work_copies.store, found.frozen.terms
    merged: dict[str, _EarlierWork] = {}
    conflict = None
    for work in _earlier_work(store, history):
        try:
            merged[_merge(store, terms, work, now.tip)] = work
        except Conflict as error:
            conflict = conflict or error
    if conflict and not merged and not terms.after_others:  # A plan goes on, and the old branch keeps the work.
        branch = next((close.branch for close in reversed(history.closes) if close.branch), None)
        advice = f"merge {branch} by hand, and start a new loop" if branch else "start a new loop"
        raise InputError(f"your changes and the loop's work so far have a {conflict}; {advice}")
    if sent_back:
        try:
            sent_back = _merge(store, terms, _EarlierWork(0, history.loop_start.start, sent_back), now.tip)
        except Conflict:
            sent_back = next(iter(merged), now.tip)

    starts = []
    for snapshot, work in merged.items():
        step = snapshot, f"Round {work.number}, from before the contract was frozen again"
        files = replace(now, earlier=(*now.earlier, step))
        starts.append(replace(judge_start(home, work_copies, subject, found, files, sent_back), carried=work.number))
        if starts[-1].judgement.verdict is Verdict.DONE:
            return starts[-1]
    if not (starts and sent_back):
        starts.append(judge_start(home, work_copies, subject, found, now, sent_back))
    return min(starts, key=lambda start: rank(start.judgement))


def _earlier_work(store: Store, history: LoopHistory) -> list[_EarlierWork]:
    """Each different state of the work, the best first and then the newest. None is from before a rejection."""
    start = history.loop_start
    works = [_EarlierWork(history.best_round or 0, start.start, history.best.judgement.snapshot)]
    for round_ in reversed(history.rounds):
        its_start = history.start_of(round_)
        if its_start.rejections == len(history.rejections):
            works.append(_EarlierWork(round_.number, its_start.start, round_.attempt.snapshot))
    different: dict[object, _EarlierWork] = {}
    for work in works:
        if edits := tuple(store.edits(work.users_files, work.snapshot)):
            different.setdefault(edits, work)
        if len(different) == _MOST_JUDGED_AGAIN:
            break
    return list(different.values())


def _merge(store: Store, terms: ContractTerms, work: _EarlierWork, now: str) -> str:
    """Where both have edited the same lines of a test or of the contract, the person's version holds."""
    try:
        return store.merge(work.users_files, now, work.snapshot)
    except Conflict as conflict:
        persons = (*terms.protected(conflict.paths), *terms.paperwork)
        return store.merge(work.users_files, now, store.graft(work.snapshot, work.users_files, persons))


def _amendments(work_copies: WorkCopies, old: ContractTerms, new: ContractTerms) -> str:
    store = work_copies.store
    if not store.has(old.snapshot):
        return ""
    tests = new.protected(edit.path for edit in store.edits(old.snapshot, new.snapshot))
    diff = store.diff(old.snapshot, store.graft(old.snapshot, new.snapshot, tests))
    return work_copies.secrets.masked("\n".join((*freeze.changes_between(work_copies, old, new), diff)).strip())
