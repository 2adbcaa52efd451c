"""Bringing work into the user's checkout, when they ask: the one place that moves their branch, index and files.

The same edit is made in each of the three. So what was staged stays staged, and what was unsaved stays unsaved.
"""

import contextlib
import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from trueloop.core.errors import InputError
from trueloop.core.text import listed
from trueloop.runtime.files import replace_file
from trueloop.workcopy.git.carrying import Carrier
from trueloop.workcopy.git.checkout import Checkout, Origin
from trueloop.workcopy.git.delivery import Heads
from trueloop.workcopy.git.repository import Entangled, FileVersion, Repository, moved_submodules, owned, repositories
from trueloop.workcopy.git.store import SYMLINK, Store

_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
}


@dataclass(frozen=True)
class Work:
    """An edit from one snapshot to another."""

    before: str
    after: str
    origin: Origin | None = None
    """Where its branch begins."""
    heads: Heads = field(default_factory=dict)
    """Its branch."""
    tests: Collection[str] = ()
    """Files that were unsaved in `before`, and are committed with it."""


@dataclass(frozen=True)
class Landed:
    commit: str
    files: list[str]
    uncommitted: list[str]
    """Files and frozen tests that are changed in the work tree alone, as the edit needs unsaved work or holds a key."""


class Landing:
    """A merge that is worked out and not yet made. Raises `Conflict` if the user has since changed the same lines."""

    def __init__(self, checkout: Checkout, store: Store, work: Work, now: str, secrets: Sequence[str]) -> None:
        """`now` is a snapshot of the user's files."""
        self._checkout, self._store, self._work, self._now, self._secrets = checkout, store, work, now, secrets
        self._here = checkout.origin()
        self._repositories = repositories(checkout.top, store, self._here.heads)
        self._tests = self._tests_not_yet_committed()
        # Tests that the user has stashed since come back. Those that they have edited further stay as they are.
        self.ours = store.graft(now, work.before, self._tests.difference(self._here.unsaved))
        """The user's files with the frozen tests."""
        self.merged = store.merge(work.before, self.ours, work.after)

    def land(self, *, merging: str, otherwise: str) -> Landed:
        """Make the merge. The commit's message is `merging` if the work's branch can be its parent."""
        self._refuse_if_at_risk()
        heads = dict(self._here.heads)
        staging: list[tuple[Repository, Mapping[str, FileVersion | None]]] = []
        uncommitted: list[str] = []
        for repository in self._repositories:
            head = heads[repository.prefix]
            committed = repository.committed(head)
            changes, left_out = self._changes(repository, committed)
            changes |= moved_submodules(repository, self._here.heads, heads)
            heads[repository.prefix] = self._commit(repository, repository.tree(head, changes), merging, otherwise)
            staging.append((repository, _index_changes(repository, committed, changes)))
            uncommitted += [repository.prefix + path for path in left_out]
        # The files come last: after a kill, they still lack the work, and so a second try brings it.
        for repository, changes_to_index in staging:
            old, new = self._here.heads[repository.prefix], heads[repository.prefix]
            repository.stage(changes_to_index, old)
            repository.git("update-ref", "-m", f"trueloop: {otherwise}", "HEAD", new, old)
        files = write_files(self._store, self._checkout.top, self._now, self.merged)
        for repository in self._repositories:
            repository.git.attempt("update-index", "-q", "--refresh")
        return Landed(heads[""], files, sorted(uncommitted))

    def _tests_not_yet_committed(self) -> set[str]:
        origin, found = self._work.origin, set[str]()
        for repository in self._repositories:
            paths = owned(repository, self._work.tests, self._here.heads)
            if paths and origin and repository.prefix in origin.heads:
                then, today = (
                    repository.committed(heads[repository.prefix]) for heads in (origin.heads, self._here.heads)
                )
                found.update(repository.prefix + path for path in paths if today.get(path) in (then.get(path), None))
        return found

    def _refuse_if_at_risk(self) -> None:
        for repository in self._repositories:
            folder = Path(repository.git("rev-parse", "--absolute-git-dir"))
            doing = next((what for name, what in _UNFINISHED.items() if (folder / name).exists()), None)
            if doing or repository.git("ls-files", "--unmerged"):
                raise InputError(f"git is in the middle of a {doing or 'merge'}; finish or abort that first")
        incoming = {edit.path for edit in self._store.edits(self._now, self.merged)}
        edited_since = {edit.path for edit in self._store.edits(self._work.before, self._now)}
        if at_risk := sorted(incoming.intersection(edited_since, self._here.unsaved)):
            raise InputError(f"you have unsaved changes to {listed(at_risk)}; commit or stash them first")
        refuse_to_overwrite(self._store, self._checkout.top, self._now, self.merged)

    def _changes(
        self, repository: Repository, committed: Mapping[str, FileVersion]
    ) -> tuple[dict[str, FileVersion | None], list[str]]:
        """What the new commit changes in the last one, and the files whose edit it cannot hold."""
        heads = self._here.heads
        carrier = Carrier(repository, heads[repository.prefix], self._secrets)
        tests = owned(repository, self._tests, heads)
        edited = owned(repository, [edit.path for edit in self._store.edits(self.ours, self.merged)], heads)
        frozen = carrier.files(self._work.before, tests)
        edits = carrier.edits(self.ours, self.merged, edited, onto={**committed, **frozen})
        return frozen | edits, sorted((set(tests) - frozen.keys()) | (set(edited) - edits.keys()))

    def _commit(self, repository: Repository, tree: str, merging: str, otherwise: str) -> str:
        head, branch = self._here.heads[repository.prefix], self._work.heads.get(repository.prefix)
        if branch and self._brings_all_of(repository, branch, tree):
            if repository.is_ancestor(head, branch) and repository.tree_of(branch) == tree:
                return branch  # Nothing has moved, so a merge commit would say nothing.
            return repository.commit(tree, merging, head, branch)
        return head if tree == repository.tree_of(head) else repository.commit(tree, otherwise, head)

    def _brings_all_of(self, repository: Repository, branch: str, tree: str) -> bool:
        """Whether `tree` holds all of the branch. Only then may it be a parent, since git counts a parent as merged."""
        head, origin = self._here.heads[repository.prefix], self._work.origin
        if not origin or repository.is_ancestor(branch, head):
            return False
        if not repository.is_ancestor(origin.heads[repository.prefix], head):
            return False
        trial = repository.commit(tree, "Trial", head)
        return repository.git.maybe("merge-tree", "--write-tree", "--no-messages", trial, branch) == tree


def _index_changes(
    repository: Repository, committed: Mapping[str, FileVersion], changes: Mapping[str, FileVersion | None]
) -> dict[str, FileVersion | None]:
    """A staged version gets the same edit. Where that cannot be, it stays, unless the commit has all of its changes."""
    staged, found = repository.staged(), {}
    for path, new in changes.items():
        old, own = committed.get(path), staged.get(path)
        try:
            found[path] = repository.transplant(old, new, own)
        except Entangled:
            was, staged_as, becomes = (Counter(repository.content(each).splitlines()) for each in (old, own, new))
            if own and staged_as - was <= becomes - was and was - staged_as <= was - becomes:
                found[path] = new
    return {path: version for path, version in found.items() if version != staged.get(path)}


def refuse_to_overwrite(store: Store, top: Path, now: str, merged: str) -> None:
    """Raise if the merge would replace an ignored file. Those are in no snapshot, so nothing could bring one back."""
    edits = store.edits(now, merged)
    going = {top / edit.path for edit in edits if not edit.after}
    in_the_way = set()
    for path in (top / edit.path for edit in edits if not edit.before):
        inside = path.rglob("*") if _is_folder(path) else [path]
        above = (parent for parent in path.parents if parent.is_relative_to(top))
        in_the_way |= {other for other in (*inside, *above) if os.path.lexists(other) and not _is_folder(other)}
    if names := sorted(str(path.relative_to(top)) for path in in_the_way - going):
        raise InputError(f"the work would overwrite {listed(names)}, which git ignores; move it away first")


def write_files(store: Store, top: Path, now: str, merged: str) -> list[str]:
    """Turn the files in `top` from one snapshot into the other. Each keeps its permissions."""
    edits = store.edits(now, merged)
    for path in (top / edit.path for edit in edits if not edit.after):
        path.unlink()
        for folder in path.relative_to(top).parents[:-1]:
            with contextlib.suppress(OSError):
                (top / folder).rmdir()
    for edit in edits:
        if not edit.after:
            continue
        path, content = top / edit.path, store.blob(edit.after)
        if _is_folder(path):
            path.rmdir()
        elif path.is_symlink() or edit.mode == SYMLINK:
            path.unlink(missing_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        if edit.mode == SYMLINK:
            path.symlink_to(os.fsdecode(content))
        else:
            replace_file(path, content, executable=edit.mode == "100755")
    return [edit.path for edit in edits]


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
