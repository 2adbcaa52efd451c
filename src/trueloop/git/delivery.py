"""The only writes to the user's repository: a branch that holds the work, and, when a person asks, its merge."""

import os
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from trueloop.core.errors import InputError
from trueloop.core.text import listed
from trueloop.git.checkout import Checkout, Origin
from trueloop.git.command import AUTHOR, Git, joined
from trueloop.git.store import Store

Heads = dict[str, str]
"""A commit for the repository and for each submodule, as in `Origin.heads`."""


class Delivery:
    def __init__(self, checkout: Checkout, store: Store) -> None:
        self._checkout = checkout
        self._store = store

    def commits(self, origin: Origin, start: str, steps: Iterable[tuple[str, str]]) -> Heads:
        """On top of the user's history: their unsaved work, if any, then one commit for each (snapshot, message)."""
        heads = self._commit(origin.heads, start, origin.unsaved, "Unsaved work from before the loop")
        previous = start
        for snapshot, message in steps:
            paths = [edit.path for edit in self._store.edits(previous, snapshot)]
            heads = self._commit(heads, snapshot, paths, message, even_if_empty=True)
            previous = snapshot
        return heads

    def branch(self, name: str, origin: Origin, heads: Heads, *, replacing: Mapping[str, str]) -> bool:
        """Point the branch at `heads`. False if somebody has moved it from `replacing`, or has it checked out."""
        ref = f"refs/heads/{name}"
        if f"branch {ref}" in self._checkout.git("worktree", "list", "--porcelain").splitlines():
            return False
        if self._checkout.commit(ref) not in (None, replacing.get("")):
            return False
        for prefix, commit in heads.items():
            if not prefix or commit != origin.heads[prefix]:
                self._git(prefix)("update-ref", ref, commit)
        return True

    def merge(self, *, start: str, now: str, merged: str, paths: Collection[str], heads: Heads, message: str) -> str:
        """Make `paths` in the checkout, whose snapshot is `now`, as they are in `merged`, with `heads` as a parent.

        Unsaved work is only written over where the branch holds it, which is where it is still as it was at `start`.
        """
        here = self._checkout.origin()
        unsaved = set(here.unsaved)
        edited_since = {edit.path for edit in self._store.edits(start, now)} & unsaved
        incoming = {edit.path for edit in self._store.edits(now, merged)}
        if at_risk := sorted(incoming & edited_since):
            raise InputError(f"you have unsaved changes to {listed(at_risk)}; commit or stash them first")
        ignored = (
            path for path in incoming.difference(self._store.files(now)) if os.path.lexists(self._checkout.top / path)
        )
        if in_the_way := sorted(path for path in ignored if not (self._checkout.top / path).is_dir()):
            raise InputError(f"the work would overwrite {listed(in_the_way)}, which git ignores; move it away first")
        wanted = incoming.union(paths) - edited_since
        targets = self._commit(here.heads, merged, wanted, message, also=heads)
        for prefix in sorted(targets, key=len, reverse=True):
            git, head, target = self._git(prefix), here.heads[prefix], targets[prefix]
            changing = git.fields("diff-tree", "-r", "-z", "--name-only", head, target)
            known = {*git.fields("ls-files", "-z"), *git.fields("ls-tree", "-r", "-z", "--name-only", target)}
            if held := [path for path in changing if prefix + path in unsaved and path in known]:
                # Git refuses to merge over unsaved files, unless they already are what the merge would make them.
                git(
                    "checkout",
                    "--no-overlay",
                    target,
                    "--pathspec-from-file=-",
                    "--pathspec-file-nul",
                    stdin=joined(held),
                )
            git("merge", "--ff-only", "--no-overwrite-ignore", "--quiet", target)
        return self._checkout.git("rev-parse", "HEAD")

    def _commit(
        self,
        parents: Heads,
        snapshot: str,
        paths: Collection[str],
        message: str,
        *,
        even_if_empty: bool = False,
        also: Mapping[str, str] | None = None,
    ) -> Heads:
        """Commit these paths as the snapshot has them, innermost submodule first.

        The user's own git stores them, so that its line-ending and LFS filters apply as to any other commit.
        """
        heads, pending, unlinked = dict(parents), set(paths), set[str]()
        with tempfile.TemporaryDirectory(dir=self._store.path) as scratch:
            files = Path(scratch, "files")
            files.mkdir()
            self._store.extract(snapshot, pending, files)
            for prefix in sorted(parents, key=len, reverse=True):
                own = {path for path in pending if path.startswith(prefix) and not path.endswith("/")}
                inner = {name for name in unlinked if name.startswith(prefix)}
                pending, unlinked = pending - own, (unlinked - inner) | {prefix}
                links = [f"160000 {heads[name]}\t{name[len(prefix) : -1]}" for name in inner]
                git = self._git(prefix)
                tree = self._tree(git, parents[prefix], files / prefix, [path[len(prefix) :] for path in own], links)
                second = (also or {}).get(prefix)
                merging = (
                    ["-p", second] if second and git.maybe("merge-base", parents[prefix], second) != second else []
                )
                if second and merging and self._is_ahead(git, second, parents[prefix], tree):
                    heads[prefix] = second  # Nothing has moved, so a merge commit would say nothing.
                elif (
                    merging or tree != git("rev-parse", f"{parents[prefix]}^{{tree}}") or (even_if_empty and not prefix)
                ):
                    heads[prefix] = git.using(**AUTHOR)(
                        "commit-tree", "--no-gpg-sign", tree, "-p", parents[prefix], *merging, stdin=message.encode()
                    )
        return heads

    def _is_ahead(self, git: Git, commit: str, of: str, tree: str) -> bool:
        return git.maybe("merge-base", of, commit) == of and git("rev-parse", f"{commit}^{{tree}}") == tree

    def _tree(self, git: Git, parent: str, files: Path, paths: Sequence[str], links: Sequence[str]) -> str:
        files.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            git = Git(files).using(
                GIT_DIR=git("rev-parse", "--absolute-git-dir"),
                GIT_WORK_TREE=files,
                GIT_INDEX_FILE=Path(scratch, "index"),
            )
            git("read-tree", parent)
            gone = {path for path in paths if not (files / path).is_symlink() and not (files / path).is_file()}
            git("update-index", "--force-remove", "-z", "--stdin", stdin=joined(gone))
            git("update-index", "--add", "--replace", "-z", "--stdin", stdin=joined(set(paths) - gone))
            git("update-index", "-z", "--index-info", stdin=joined(links))
            return git("write-tree")

    def _git(self, prefix: str) -> Git:
        return Git(self._checkout.top / prefix)
