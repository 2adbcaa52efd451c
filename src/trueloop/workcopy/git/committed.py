"""Snapshots of the user's commits, in which what git calls unchanged is unchanged.

A work tree may differ from its commit by line endings, by LFS and other filters, and by the folders that a sparse
checkout leaves out. So a commit's snapshot is the work tree's, with only the files that git says differ put back.
"""

import os
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

from trueloop.core.errors import InputError
from trueloop.workcopy.git.checkout import Checkout
from trueloop.workcopy.git.command import joined
from trueloop.workcopy.git.listing import hidden_from_status
from trueloop.workcopy.git.repository import SUBMODULE, Repository
from trueloop.workcopy.git.store import Store

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


def snapshot_of(checkout: Checkout, store: Store, commit: str, now: str, also: Collection[str] = ()) -> str:
    """`now` is a snapshot of the work tree. The paths in `also` are taken even from outside a sparse checkout."""
    with tempfile.TemporaryDirectory(dir=store.path) as scratch:
        tree = Path(scratch, "tree")
        same = _write_differing(Repository(checkout.top, "", store), store, commit, tree, also)
        files = [str(path.relative_to(tree)) for path in tree.rglob("*") if path.is_symlink() or path.is_file()]
        differing = store.take(tree, files, Path(scratch, "index"))
    return store.commit(store.graft(now, differing, {*store.files(now), *files} - same), "Snapshot")


def changed_out_of_sight(checkout: Checkout, since: Iterable[str]) -> set[str]:
    """The paths outside a sparse checkout in which HEAD differs from one of those commits."""
    outside = _Outside(checkout)
    return {path for commit in since if outside.files for path in checkout.committed_since(commit) if path in outside}


def with_unchanged_from(checkout: Checkout, store: Store, earlier: str, commit: str, now: str) -> str:
    """`now`, less what git alone has done since an `earlier` snapshot at `commit`: new line endings, a sparser tree."""
    edits = [edit for edit in store.edits(earlier, now) if edit.before]
    outside = _Outside(checkout).files if any(not edit.after for edit in edits) else set()
    same = outside - checkout.committed_since(commit) if outside else set()
    for change in store.changes([edit for edit in edits if edit.after and edit.after != edit.before]):
        before, after = change.before or b"", change.after or b""
        if _with_lf(before) == _with_lf(after) and _same_to_git(checkout, change.path, before, after):
            same.add(change.path)
    return store.graft(now, earlier, same)


class _Outside:
    """What a sparse checkout leaves out: tracked files, and whatever else another commit has in their folders."""

    def __init__(self, checkout: Checkout) -> None:
        top = checkout.top
        is_sparse = checkout.git.maybe("config", "--bool", "core.sparseCheckout") == "true"
        marked = checkout.git.fields("ls-files", "-z", "-t") if is_sparse else []
        self.files = {line[2:] for line in marked if line[0] == "S" and not os.path.lexists(top / line[2:])}
        folders = {folder for name in self.files for folder in Path(name).parents}
        self._folders = {folder for folder in folders if not (top / folder).exists()}

    def __contains__(self, path: str) -> bool:
        return path in self.files or bool(self._folders and self._folders.intersection(Path(path).parents))


def _write_differing(repository: Repository, store: Store, commit: str, into: Path, also: Collection[str]) -> set[str]:
    """Write those of the commit's files that the work tree does not have as they are, and return the others."""
    checkout = Checkout(repository.git.cwd)
    staged, outside = repository.staged(), _Outside(checkout)
    status = checkout.git.fields("status", "--porcelain", "-z", "-uno", "--no-renames", "--ignore-submodules=all")
    unsure = {*(line[3:] for line in status), *hidden_from_status(checkout.git)}
    same, differing = set[str](), []
    for path, version in repository.committed(commit).items():
        if version.mode == SUBMODULE:
            if not (checkout.top / path / ".git").exists():
                continue
            if not Checkout(checkout.top / path).commit(version.object):
                raise InputError(f"submodule {path} lacks commit {version.object[:12]}; run `git -C {path} fetch`")
            inner = _write_differing(Repository(checkout.top / path, "", store), store, version.object, into / path, ())
            same.update(f"{path}/{name}" for name in inner)
        elif staged.get(path) == version and path not in unsure:
            same.add(path)
        elif path in also or path not in outside:
            differing.append(path)
    _write(checkout, commit, differing, into)
    return same


def _write(checkout: Checkout, commit: str, paths: Collection[str], into: Path) -> None:
    """Write a commit's files in the form that the work tree has them in: as LFS pointers, or with its line endings."""
    into.mkdir(parents=True, exist_ok=True)
    if not paths:
        return
    starts = {path: _start_of(checkout.top / path) for path in paths}
    pointers = {path for path in paths if starts[path].startswith(_LFS_POINTER)}
    with tempfile.TemporaryDirectory() as scratch:
        git = checkout.git.using(GIT_INDEX_FILE=Path(scratch, "index"), GIT_LFS_SKIP_DOWNLOAD_ERRORS="1")
        git("read-tree", "--no-sparse-checkout", commit)
        command = ("checkout-index", "--ignore-skip-worktree-bits", f"--prefix={into}/", "-z", "--stdin")
        git(*command, stdin=joined(path for path in paths if path not in pointers))
        git.using(GIT_LFS_SKIP_SMUDGE="1")(*command, stdin=joined(pointers))
    for path, start in starts.items():
        written = _start_of(into / path)
        if b"\n" in start and b"\n" in written and (b"\r\n" in start) != (b"\r\n" in written):
            content = (into / path).read_bytes()
            converted = _with_lf(content).replace(b"\n", b"\r\n" if b"\r\n" in start else b"\n")
            if _same_to_git(checkout, path, converted, content):
                (into / path).write_bytes(converted)


def _start_of(file: Path) -> bytes:
    if file.is_symlink() or not file.is_file() or not os.access(file, os.R_OK):
        return b""
    with file.open("rb") as opened:
        return opened.read(8000)


def _same_to_git(checkout: Checkout, path: str, *contents: bytes) -> bool:
    """Whether git would store the same thing for each of them at that path."""
    return len({checkout.git("hash-object", f"--path={path}", "--stdin", stdin=each) for each in contents}) == 1


def _with_lf(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n")
