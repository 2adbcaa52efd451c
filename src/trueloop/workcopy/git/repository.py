"""One of the user's repositories, file by file: what a commit or the index holds, and making new commits."""

import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from trueloop.core.transplant import transplant
from trueloop.workcopy.git.command import AUTHOR, Git, joined
from trueloop.workcopy.git.store import Store

SUBMODULE = "160000"
_PLAIN_FILE = ("100644", "100755")


@dataclass(frozen=True)
class FileVersion:
    """A file as git stores it. None stands for a file that is absent."""

    mode: str
    object: str


Versions = Mapping[str, FileVersion | None]


class Entangled(Exception):
    """An edit cannot be made without lines that the other version of the file lacks."""


class Repository:
    """The checkout's own, whose `prefix` is "", or a submodule's, whose prefix is its path and a slash."""

    def __init__(self, top: Path, prefix: str, store: Store) -> None:
        self.prefix = prefix
        self.git = Git(top / prefix)
        self._store = store

    def committed(self, commit: str) -> dict[str, FileVersion]:
        rows = (line.partition("\t") for line in self.git.fields("ls-tree", "-r", "-z", commit))
        return {path: FileVersion(about.split()[0], about.split()[2]) for about, _, path in rows}

    def staged(self) -> dict[str, FileVersion]:
        return _index_of(self.git)

    def versions_in(self, snapshot: str, paths: Collection[str], head: str) -> dict[str, FileVersion]:
        """Those of the paths that a snapshot has, as `git add` would store them, with line endings and LFS."""
        if not paths:
            return {}
        with tempfile.TemporaryDirectory(dir=self._store.path) as scratch:
            files = Path(scratch, "files")
            folder = files / self.prefix
            folder.mkdir(parents=True)
            written = self._store.extract(snapshot, (self.prefix + path for path in paths), files)
            present = [path.removeprefix(self.prefix) for path in written]
            git = Git(folder).using(
                GIT_DIR=self.git("rev-parse", "--absolute-git-dir"),
                GIT_WORK_TREE=folder,
                GIT_INDEX_FILE=Path(scratch, "index"),
            )
            git("read-tree", head)  # For its attributes.
            git("update-index", "--add", "--replace", "-z", "--stdin", stdin=joined(present))
            index = _index_of(git)
        return {path: index[path] for path in present}

    def content(self, version: FileVersion | None) -> bytes:
        if not version or version.mode == SUBMODULE:
            return b""
        return self.git.raw("cat-file", "blob", version.object)

    def transplant(
        self, before: FileVersion | None, after: FileVersion | None, onto: FileVersion | None
    ) -> FileVersion | None:
        """`onto`, edited as `before` was edited into `after`. Raises `Entangled`."""
        if onto in (before, after):
            return after
        if before == after:
            return onto
        if not (before and after and onto and all(each.mode in _PLAIN_FILE for each in (before, after, onto))):
            raise Entangled
        content = transplant(self.content(before), self.content(after), self.content(onto))
        if content is None:
            raise Entangled
        mode = onto.mode if before.mode == after.mode else after.mode
        return FileVersion(mode, self.git("hash-object", "-w", "--no-filters", "--stdin", stdin=content))

    def tree(self, parent: str, changes: Versions) -> str:
        with tempfile.TemporaryDirectory() as scratch:
            git = self.git.using(GIT_INDEX_FILE=Path(scratch, "index"))
            git("read-tree", parent)
            _set_entries(git, changes, len(parent))
            return git("write-tree")

    def commit(self, tree: str, message: str, *parents: str) -> str:
        links = (word for parent in parents for word in ("-p", parent))
        return self.git.using(**AUTHOR)(
            "commit-tree", "--no-gpg-sign", tree, *links, stdin=message.encode(errors="replace")
        )

    def stage(self, changes: Versions, head: str) -> None:
        """Put the changes in the user's index. Their skip-worktree and assume-unchanged marks stay."""
        marks = {line[2:]: line[0] for line in self.git.fields("ls-files", "-z", "-v") if changes.get(line[2:])}
        _set_entries(self.git, changes, len(head))
        skipped = [path for path, mark in marks.items() if mark in "Ss"]
        assumed = [path for path, mark in marks.items() if mark.islower()]
        for flag, paths in (("--skip-worktree", skipped), ("--assume-unchanged", assumed)):
            if paths:
                self.git("update-index", flag, "-z", "--stdin", stdin=joined(paths))

    def is_ancestor(self, commit: str, of: str) -> bool:
        return self.git.maybe("merge-base", "--is-ancestor", commit, of) is not None

    def tree_of(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}")


def repositories(top: Path, store: Store, prefixes: Collection[str]) -> list[Repository]:
    """The repository and its submodules, innermost first, since a commit names those of the submodules."""
    return [Repository(top, prefix, store) for prefix in sorted(prefixes, key=len, reverse=True)]


def owned(repository: Repository, paths: Collection[str], prefixes: Collection[str]) -> list[str]:
    """Those of the checkout's paths that are in this repository and in none inside it, as it names them."""
    prefix = repository.prefix
    inner = tuple(other for other in prefixes if other != prefix and other.startswith(prefix))
    return sorted(path.removeprefix(prefix) for path in paths if path.startswith(prefix) and not path.startswith(inner))


def moved_submodules(repository: Repository, before: Mapping[str, str], after: Mapping[str, str]) -> Versions:
    """Its links to the submodules whose commit differs between two sets of heads."""
    moved = [prefix.removesuffix("/") for prefix in after if prefix and after[prefix] != before[prefix]]
    return {
        path: FileVersion(SUBMODULE, after[f"{repository.prefix}{path}/"])
        for path in owned(repository, moved, list(after))
    }


def _index_of(git: Git) -> dict[str, FileVersion]:
    rows = (line.partition("\t") for line in git.fields("ls-files", "-z", "--stage"))
    return {path: FileVersion(*about.split()[:2]) for about, _, path in rows}


def _set_entries(git: Git, changes: Versions, id_length: int) -> None:
    gone = [f"0 {'0' * id_length}\t{path}" for path, version in changes.items() if not version]
    kept = [f"{version.mode} {version.object}\t{path}" for path, version in changes.items() if version]
    git("update-index", "--replace", "-z", "--index-info", stdin=joined([*gone, *kept]))
