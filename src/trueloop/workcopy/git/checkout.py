"""The user's repository. Everything here only reads it."""

import functools
from dataclasses import dataclass
from pathlib import Path

from trueloop.core.errors import InputError
from trueloop.ecosystems import toolchains
from trueloop.workcopy.git.command import Git
from trueloop.workcopy.git.listing import LITTER, NOT_IGNORED, files_in

_SUBMODULE = "160000"


@dataclass(frozen=True)
class Origin:
    """Where the checkout stood in its own history when a snapshot was taken."""

    heads: dict[str, str]
    """The commit of the repository, under "", and of each submodule, under its path and a slash."""
    unsaved: tuple[str, ...]
    """Paths that were changed or new, and not committed."""


class Checkout:
    def __init__(self, top: Path) -> None:
        self.top = top
        self.git = Git(top)

    @classmethod
    def around(cls, folder: Path) -> "Checkout":
        found = Git(folder).attempt("rev-parse", "--show-toplevel")
        if found.returncode:
            why = found.stderr.decode(errors="replace").strip()
            if "not a git repository" in why:
                raise InputError(f"{folder} is not in a git repository; run `git init` and commit your files")
            raise InputError(f"{folder}: {why}")
        checkout = cls(Path(Git(folder)("rev-parse", "--show-toplevel")).resolve())
        if not checkout.commit("HEAD"):
            raise InputError(f"the git repository at {checkout.top} has no commits yet; commit your files first")
        return checkout

    def commit(self, ref: str) -> str | None:
        return self.git.maybe("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def fork_points(self, commit: str) -> list[str]:
        """Where the histories of the commit and of HEAD last met. Empty if a shallow clone may hide such a place."""
        head = self.git("rev-parse", "HEAD")
        # The commit itself names its parents even where the clone has cut them off.
        headers = self.git("cat-file", "commit", head).partition("\n\n")[0].splitlines()
        if f"parent {commit}" in headers:
            return [commit]
        forks = (self.git.maybe("merge-base", "--all", commit, head) or "").split()
        if forks and forks not in ([commit], [head]) and self.is_shallow():
            cut_short = self.git("rev-list", "--max-parents=0", commit, head, "--not", *forks)
            return [] if cut_short else forks
        return forks

    def is_shallow(self) -> bool:
        return self.git("rev-parse", "--is-shallow-repository") == "true"

    def committed_since(self, commit: str) -> set[str]:
        """The paths that commits have changed since then."""
        known = self.commit(commit)
        return set(self.git.fields("diff-tree", "-r", "-z", "--name-only", commit, "HEAD")) if known else set()

    def files(self) -> list[str]:
        return files_in(self.top, self.git, lambda inner: Checkout(inner).files())

    def private_ignore_rules(self) -> list[str]:
        """The user's ignore rules that are not in the tree, and so not in a copy of it."""
        local = self.git("rev-parse", "--git-path", "info/exclude")
        personal = self.git.maybe("config", "--path", "core.excludesFile") or Path.home() / ".config/git/ignore"
        files = [file for file in (self.top / personal, self.top / local) if file.is_file()]
        return [line for file in files for line in file.read_text(errors="replace").splitlines()]

    @functools.cached_property
    def dependency_folders(self) -> tuple[str, ...]:
        """Installed packages, which no snapshot holds and which checks need all the same."""
        ignored = self._all_ignored
        found = {name.rstrip("/") for name in ignored if _holds_dependencies(self.top / name)}
        # A virtual environment ignores itself from within, and git then lists its contents.
        found.update(name.rpartition("/")[0] for name in ignored if name.endswith("/pyvenv.cfg"))
        for path in self.submodules():
            found.update(f"{path}/{name}" for name in Checkout(self.top / path).dependency_folders)
        return tuple(sorted(name for name in found if found.isdisjoint(map(str, Path(name).parents))))

    @functools.cached_property
    def ignored(self) -> tuple[str, ...]:
        """What else git ignores, without caches. A folder ends in a slash, and stands for all that it holds."""
        packages = tuple(f"{name}/" for name in self.dependency_folders)
        kept = (name for name in self._all_ignored if not f"{name}/".startswith(packages))
        return tuple(name for name in kept if set(name.split("/")).isdisjoint(LITTER))

    @functools.cached_property
    def _all_ignored(self) -> list[str]:
        return self.git.fields("ls-files", "-z", "--others", "--ignored", "--directory", *NOT_IGNORED)

    def other_places(self) -> list[Path]:
        """Where else the project's files can be read: its git directory and its other work trees."""
        shared = self.git("rev-parse", "--path-format=absolute", "--git-common-dir")
        listing = self.git.fields("worktree", "list", "--porcelain", "-z")
        trees = [line.removeprefix("worktree ") for line in listing if line.startswith("worktree ")]
        places = (Path(name).resolve() for name in (shared, *trees))
        return [place for place in places if not place.is_relative_to(self.top)]

    def git_folder_elsewhere(self) -> list[Path]:
        """The git directory of a linked work tree or a submodule, which no copy in the checkout's place covers."""
        is_link = (self.top / ".git").is_file()
        folder = is_link and self.git.maybe("rev-parse", "--path-format=absolute", "--git-common-dir")
        return [Path(folder).resolve()] if folder else []

    def origin(self) -> Origin:
        heads = {"": self.git("rev-parse", "HEAD")}
        status = self.git.fields("status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=all")
        unsaved = [line[3:] for line in status]
        for path in self.submodules():
            inner = Checkout(self.top / path).origin()
            heads.update({f"{path}/{name}": head for name, head in inner.heads.items()})
            unsaved += [f"{path}/{name}" for name in inner.unsaved]
        return Origin(heads, tuple(unsaved))

    def submodules(self) -> list[str]:
        """Those that are checked out."""
        staged = self.git.fields("ls-files", "-z", "--stage") if (self.top / ".gitmodules").exists() else []
        paths = (line.partition("\t")[2] for line in staged if line.startswith(_SUBMODULE))
        return [path for path in paths if (self.top / path / ".git").exists()]


def _holds_dependencies(path: Path) -> bool:
    names = (*toolchains.PACKAGE_FOLDERS, *toolchains.IGNORED_PACKAGE_FOLDERS)
    return path.name in names or (path / "pyvenv.cfg").is_file()
