"""Writing work to a branch of the user's repository: the agent's edits and the frozen tests, and nothing else."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from trueloop.core.secrets import redact
from trueloop.workcopy.git.carrying import Carrier
from trueloop.workcopy.git.checkout import Checkout, Origin
from trueloop.workcopy.git.repository import FileVersion, Repository, moved_submodules, owned, repositories
from trueloop.workcopy.git.store import Store

Heads = dict[str, str]
"""A commit for the repository and for each submodule, as in `Origin.heads`."""


@dataclass(frozen=True)
class Commits:
    heads: Heads
    left_out: tuple[str, ...]
    """Files whose last edit no commit holds, because it cannot be had without unsaved work of the user's, or a key."""


class Delivery:
    def __init__(self, checkout: Checkout, store: Store, secrets: Sequence[str]) -> None:
        self._checkout = checkout
        self._store = store
        self._secrets = secrets

    def commits(self, origin: Origin, start: str, tests: Collection[str], steps: Iterable[tuple[str, str]]) -> Commits:
        """On the user's history: the unsaved `tests` from `start`, then a commit for each (snapshot, message)."""
        series = [
            _Series(repository, origin.heads, start, self._secrets)
            for repository in repositories(self._checkout.top, self._store, origin.heads)
        ]
        heads = dict(origin.heads)
        before = dict(heads)
        for each in series:
            each.commit(each.tests(tests), before, heads, "Add the frozen tests")
        previous = start
        for snapshot, message in steps:
            paths, before = [edit.path for edit in self._store.edits(previous, snapshot)], dict(heads)
            for each in series:
                each.commit(each.edits(snapshot, paths), before, heads, message, even_if_empty=not each.prefix)
            previous = snapshot
        return Commits(heads, tuple(sorted(each.prefix + path for each in series for path in each.left_out)))

    def branch(self, name: str, origin: Origin, heads: Heads, *, replacing: Mapping[str, str]) -> bool:
        """Point the branch at `heads`. False if somebody has moved it from `replacing`, or has it checked out."""
        ref = f"refs/heads/{name}"
        if f"branch {ref}" in self._checkout.git("worktree", "list", "--porcelain").splitlines():
            return False
        if self._checkout.commit(ref) not in (None, replacing.get("")):
            return False
        for repository in repositories(self._checkout.top, self._store, heads):
            if not repository.prefix or heads[repository.prefix] != origin.heads[repository.prefix]:
                repository.git("update-ref", ref, heads[repository.prefix])
        return True


class _Series:
    """The commits in one repository. Each file is the committed one, edited as the agent has edited the user's."""

    def __init__(self, repository: Repository, heads: Heads, start: str, secrets: Sequence[str]) -> None:
        self.prefix = repository.prefix
        self.left_out: set[str] = set()
        self._repository = repository
        self._prefixes = list(heads)
        self._carrier = Carrier(repository, heads[self.prefix], secrets)
        self._start = start
        self._secrets = secrets
        self._base: dict[str, FileVersion | None] = dict(repository.committed(heads[self.prefix]))

    def tests(self, paths: Collection[str]) -> dict[str, FileVersion | None]:
        own = owned(self._repository, paths, self._prefixes)
        changes = self._carrier.files(self._start, own)
        self._base |= changes
        self.left_out = set(own).difference(changes)
        return changes

    def edits(self, snapshot: str, paths: Collection[str]) -> dict[str, FileVersion | None]:
        own = owned(self._repository, paths, self._prefixes)
        changes = self._carrier.edits(self._start, snapshot, own, onto=self._base)
        self.left_out = self.left_out.union(own).difference(changes)
        return changes

    def commit(
        self,
        changes: Mapping[str, FileVersion | None],
        before: Heads,
        heads: Heads,
        message: str,
        *,
        even_if_empty: bool = False,
    ) -> None:
        """Moves this repository's entry in `heads`, where those of its submodules have moved since `before`."""
        repository, parent = self._repository, heads[self.prefix]
        changes = {**changes, **moved_submodules(repository, before, heads)}
        unchanged = repository.tree_of(parent)
        tree = repository.tree(parent, changes) if changes else unchanged
        if even_if_empty or tree != unchanged:
            heads[self.prefix] = repository.commit(tree, redact(message, self._secrets), parent)
