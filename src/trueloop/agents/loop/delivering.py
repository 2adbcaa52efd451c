"""Giving a loop's work to the user as a branch."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from trueloop.agents.loop.ending import Close
from trueloop.core.text import slug
from trueloop.workcopy.git import Delivery, Origin
from trueloop.workcopy.work_copies import WorkCopies


@dataclass(frozen=True)
class StartingFiles:
    """The user's files, and any work of ours on top of them that a loop is to go on from."""

    origin: Origin
    snapshot: str
    earlier: tuple[tuple[str, str], ...] = ()
    """Snapshots on top of `snapshot`, each with its commit message."""

    @classmethod
    def now(cls, work_copies: WorkCopies) -> "StartingFiles":
        return cls(work_copies.checkout.origin(), work_copies.snapshot())

    @property
    def tip(self) -> str:
        return self.earlier[-1][0] if self.earlier else self.snapshot


def branch_name(work_copies: WorkCopies, title: str, entry: str) -> str:
    # Git cannot have a branch `trueloop` and branches under `trueloop/`.
    separator = "-" if work_copies.checkout.commit("refs/heads/trueloop") else "/"
    return f"trueloop{separator}{slug(title)}-{entry[-6:]}"


def deliver(work_copies: WorkCopies, close: Close, name: str, at: StartingFiles, earlier: Sequence[Close]) -> Close:
    """Put `close.tests` and the steps of `at` on a branch. One that the user has since taken up is left alone."""
    delivery = Delivery(work_copies.checkout, work_copies.store, work_copies.secrets.all)
    commits = delivery.commits(at.origin, at.snapshot, close.tests, at.earlier)
    ours = {each.branch: each.heads for each in earlier}
    branch, number = name, 1
    while not delivery.branch(branch, at.origin, commits.heads, replacing=ours.get(branch, {})):
        number += 1
        branch = f"{name}-{number}"
    return dataclasses.replace(close, branch=branch, heads=commits.heads, left_out=commits.left_out)
