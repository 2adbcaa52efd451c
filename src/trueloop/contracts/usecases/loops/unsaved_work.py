"""The user's unsaved work: which of it a loop's branch holds, and which of the rest the branch cannot pass without."""

from collections.abc import Callable, Sequence

from trueloop.agents.loop.delivering import StartingFiles
from trueloop.agents.loop.ending import Close
from trueloop.contracts.gate import ContractTerms, Judge, Judgement
from trueloop.core.secrets import is_dotenv
from trueloop.workcopy.git import Origin
from trueloop.workcopy.git.listing import hidden_from_status
from trueloop.workcopy.git.repository import repositories
from trueloop.workcopy.work_copies import WorkCopies

_MOST_TRIES = 8


def frozen_tests(terms: ContractTerms, origin: Origin) -> tuple[str, ...]:
    """The protected files that the user had not committed. They are the only work of theirs that is delivered."""
    return tuple(path for path in terms.protected(origin.unsaved) if not is_dotenv(path))


def needed_by_branch(
    work_copies: WorkCopies, close: Close, at: StartingFiles, judge: Judge, judgement: Judgement
) -> tuple[str, ...]:
    """The user's unsaved files without which the branch fails checks that passed in `judgement`."""
    store = work_copies.store
    hidden = (
        repository.prefix + path
        for repository in repositories(work_copies.checkout.top, store, at.origin.heads)
        for path in hidden_from_status(repository.git)
    )
    unsaved = {*at.origin.unsaved, *hidden, *close.left_out} - {judge.frozen.terms.path}
    if not close.left_out and unsaved.issubset(close.tests):
        return ()
    branch = work_copies.snapshot_of(close.heads[""])
    inner = tuple(name for name in unsaved if name.endswith("/"))  # Git names a nested repository as a whole.
    differing = [
        edit.path for edit in store.edits(branch, at.tip) if edit.path in unsaved or edit.path.startswith(inner)
    ]

    def passes_without(paths: Sequence[str]) -> bool:
        without = judge.judge(store.graft(at.tip, branch, paths)).judgement
        return set(without.failing).issubset(judgement.failing) and without.hidden_failed <= judgement.hidden_failed

    return _needed(differing, passes_without)


def _needed(paths: Sequence[str], passes_without: Callable[[Sequence[str]], bool]) -> tuple[str, ...]:
    """Find the needed paths by halving. Each try runs the checks, so after a few, all that are in question count."""
    needed: list[str] = []
    spared: list[str] = []
    in_question = [list(paths)] if paths else []
    for _ in range(_MOST_TRIES):
        if not in_question:
            break
        group = in_question.pop()
        if passes_without([*spared, *group]):
            spared += group
        elif len(group) == 1:
            needed += group
        else:
            in_question += [group[: len(group) // 2], group[len(group) // 2 :]]
    return tuple(sorted([*needed, *(path for group in in_question for path in group)]))
