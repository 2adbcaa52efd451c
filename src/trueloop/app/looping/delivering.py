"""Giving work to the user as a branch, and finding out what unsaved work of theirs it cannot do without."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from trueloop.app.looping.contracts import slug
from trueloop.core.secrets import is_dotenv
from trueloop.git import Delivery, Origin
from trueloop.git.repository import repositories
from trueloop.judge import Judge, Judgement, Terms
from trueloop.loop.history import Close
from trueloop.workshop import Workshop

_MOST_TRIES = 8


@dataclass(frozen=True)
class Start:
    """The user's files, and any work of ours on top of them that a loop is to go on from."""

    origin: Origin
    snapshot: str
    earlier: tuple[tuple[str, str], ...] = ()

    @classmethod
    def now(cls, workshop: Workshop) -> "Start":
        return cls(workshop.checkout.origin(), workshop.snapshot())

    @property
    def tip(self) -> str:
        return self.earlier[-1][0] if self.earlier else self.snapshot


def frozen_tests(terms: Terms, origin: Origin) -> tuple[str, ...]:
    """The protected files that the user had not committed. They are the only work of theirs that is delivered."""
    return tuple(path for path in terms.protected(origin.unsaved) if not is_dotenv(path))


def branch_name(workshop: Workshop, title: str, entry: str) -> str:
    # Git cannot have a branch `trueloop` and branches under `trueloop/`.
    separator = "-" if workshop.checkout.commit("refs/heads/trueloop") else "/"
    return f"trueloop{separator}{slug(title)}-{entry[-6:]}"


def deliver(workshop: Workshop, close: Close, name: str, at: Start, earlier: Sequence[Close]) -> Close:
    """Put `close.tests` and the steps of `at` on a branch. One that the user has since taken up is left alone."""
    delivery = Delivery(workshop.checkout, workshop.store, workshop.secrets.all)
    commits = delivery.commits(at.origin, at.snapshot, close.tests, at.earlier)
    ours = {each.branch: each.heads for each in earlier}
    branch, number = name, 1
    while not delivery.branch(branch, at.origin, commits.heads, replacing=ours.get(branch, {})):
        number += 1
        branch = f"{name}-{number}"
    return dataclasses.replace(close, branch=branch, heads=commits.heads, left_out=commits.left_out)


def unsaved_work_needed(close: Close, at: Start, judge: Judge, judgement: Judgement) -> tuple[str, ...]:
    """The files in which the branch lacks something without which checks fail that passed on the work as judged."""
    workshop = judge.workshop
    store = workshop.store
    hidden = (
        repository.prefix + path
        for repository in repositories(workshop.checkout.top, store, at.origin.heads)
        for path in repository.hidden_from_status()
    )
    unsaved = {*at.origin.unsaved, *hidden, *close.left_out} - {judge.frozen.terms.path}
    if not close.left_out and unsaved.issubset(close.tests):
        return ()
    branch = workshop.snapshot_of(close.heads[""])
    inner = tuple(name for name in unsaved if name.endswith("/"))  # Git names a nested repository as a whole.
    differing = [
        edit.path for edit in store.edits(branch, at.tip) if edit.path in unsaved or edit.path.startswith(inner)
    ]

    def passes_without(paths: Sequence[str]) -> bool:
        without = judge.judge(store.graft(at.tip, branch, paths)).judgement
        return set(without.failing).issubset(judgement.failing) and without.hidden_failed <= judgement.hidden_failed

    return _needed(differing, passes_without)


def _needed(paths: Sequence[str], passes_without: Callable[[Sequence[str]], bool]) -> tuple[str, ...]:
    """Found by halving. Each try runs the checks, so after a few the files that are still in question all count."""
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
