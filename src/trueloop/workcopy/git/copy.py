"""A disposable work tree of a snapshot. What runs in it is not trusted, so we never use its `.git`."""

import os
import shutil
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path

from trueloop.runtime.files import write_file
from trueloop.workcopy.git import shown_objects
from trueloop.workcopy.git.command import GitError
from trueloop.workcopy.git.history import History
from trueloop.workcopy.git.listing import files_in
from trueloop.workcopy.git.store import Store


class Copy:
    def __init__(self, store: Store, place: Path) -> None:
        self.store = store
        self.place = place
        self.folder = place / "tree"
        self._index = place / "index"
        self._git = store.at(self.folder, self._index)
        self.borrowed: tuple[Path, ...] = (place / "objects",)
        """The object directories that its repository reads."""

    def move_to(
        self,
        snapshot: str,
        *,
        keep: Sequence[str] = (),
        tags: Mapping[str, str] | None = None,
        history: History | None = None,
    ) -> None:
        """Hold the snapshot's files and no others, but for untracked folders with the names in `keep`.

        With a `history`, the copy's repository has that, and the files as one more commit on it.
        """
        remove(self.folder / ".git")
        try:
            self._reset(snapshot, keep)
        except GitError:  # A lock left by a kill, or a folder that the last occupant made read-only.
            remove(self.place)
            self._reset(snapshot, keep)
        shown_objects.show(self.store, [snapshot, *(tags or {}).values()], self.place / "objects")
        self.borrowed = (self.place / "objects", *([history.objects] if history else []))
        self._give_repository(snapshot, tags or {})
        if history:
            self._give_history(snapshot, history)

    def lay(self, files: Mapping[str, bytes | None], *, executable: Sequence[str] = ()) -> None:
        lay(self.folder, files, executable=executable)

    def snapshot(self, parent: str, message: str, *, ignore: Sequence[str] = ()) -> str:
        """Snapshot the files, less new ones that the tree's own rules, or those in `ignore`, leave out."""
        rules = self.place / "ignore"
        write_file(rules, os.fsencode("\n".join(ignore)))

        def listing(folder: Path) -> list[str]:
            index = self._index if folder == self.folder else self.place / "no-index"
            return files_in(folder, self.store.at(folder, index), listing, f"--exclude-from={rules}")

        self.folder.mkdir(exist_ok=True)
        return self.store.take(self.folder, listing(self.folder), self._index, parent=parent, message=message)

    def _reset(self, snapshot: str, keep: Sequence[str]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        if self._index.exists() and self._git.maybe("diff-index", "--cached", "--quiet", snapshot) is not None:
            self._git("checkout-index", "--all", "--force", "--index")  # Half the work, in a large tree.
        else:
            self._git("read-tree", "--reset", "-u", snapshot)
        self._git("clean", "-ffdxq", *(f"--exclude={name}" for name in keep))

    def _give_repository(self, snapshot: str, tags: Mapping[str, str]) -> None:
        """Make the copy a git repository, as agents and linters expect. It borrows its objects."""
        files = {
            "HEAD": "ref: refs/heads/work",
            "config": "[core]\n\trepositoryformatversion = 0\n[user]\n\tname = agent\n\temail = agent@localhost",
            "info/attributes": (self.store.path / "info/attributes").read_text(),
            "objects/info/alternates": "\n".join(map(str, self.borrowed)),
            "refs/heads/work": snapshot,
            **{f"refs/tags/{name}": commit for name, commit in tags.items()},
        }
        self.lay({f".git/{name}": os.fsencode(f"{text}\n") for name, text in files.items()})
        shutil.copy2(self._index, self.folder / ".git/index")

    def _give_history(self, snapshot: str, history: History) -> None:
        """Tests may ask for a clean status or archive HEAD, so the work is committed, at the time of its parent."""
        git = self.store.git.using(GIT_OBJECT_DIRECTORY=self.folder / ".git/objects")
        head, tree = history.commit, git("rev-parse", f"{snapshot}^{{tree}}")
        if tree != history.tree:
            dated = git.using(GIT_AUTHOR_DATE=history.date, GIT_COMMITTER_DATE=history.date)
            head = dated("commit-tree", tree, "-p", history.commit, "-m", "Work under check")
        refs = "".join(f"{target} {name}\n" for name, target in history.refs.items())
        files = {"refs/heads/work": f"{head}\n", "packed-refs": refs, "shallow": history.shallow}
        self.lay({f".git/{name}": os.fsencode(text) for name, text in files.items() if text})


def lay(folder: Path, files: Mapping[str, bytes | None], *, executable: Sequence[str] = ()) -> None:
    """Write files over a folder, or with None delete them. Never through a link, which could lead anywhere."""
    for name, content in files.items():
        path = folder / name
        for parent in reversed(Path(name).parents[:-1]):
            if (folder / parent).is_symlink() or (folder / parent).is_file():
                remove(folder / parent)
        runnable = name in executable or (path.is_file() and os.access(path, os.X_OK))
        remove(path)
        if content is not None:
            write_file(path, content)
            path.chmod(0o755 if runnable else 0o644)


def remove(path: Path) -> None:
    """Delete whatever is there, read-only folders included."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(stat.S_IRWXU)
        for inner in path.iterdir():
            remove(inner)
        path.rmdir()
