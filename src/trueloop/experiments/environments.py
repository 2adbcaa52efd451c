"""Private environments: the user's installed packages, plus those that the work has added."""

import dataclasses
import functools
import hashlib
import os
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from trueloop.core.changes import FileChange
from trueloop.ecosystems import dependencies, installers
from trueloop.ecosystems.installers import Install
from trueloop.ecosystems.layout import name_of
from trueloop.experiments.checks import CheckRun
from trueloop.runtime import process
from trueloop.workcopy.git import Copy, Store, remove
from trueloop.workcopy.sandbox import RunDir, allowed_variables, duplicate, venvs
from trueloop.workcopy.work_copies import WorkCopies

_PREFIX = "packages-"
_KEPT = 6


@dataclass(frozen=True)
class Packages:
    """Where a run finds its packages. The fields are those of a `RunDir`."""

    lent: tuple[str, ...]
    lender: Path | None = None
    venv: Path | None = None
    failed_install: CheckRun | None = None
    """The run that could not add the new ones. The other fields then give the user's packages as they are."""
    users_own_change: bool = False
    """With that: the checkout asks for the same packages, and so may well have them."""

    def given_to(self, run_dir: RunDir) -> RunDir:
        read = (*run_dir.access.read, *filter(None, [self.venv]))
        access = dataclasses.replace(run_dir.access, read=read)
        return dataclasses.replace(run_dir, lent=self.lent, lender=self.lender, venv=self.venv, access=access)


@dataclass(frozen=True, kw_only=True)
class Environments:
    """An installer sees the user's code with the work's manifests, and nothing that ran the work's code is kept."""

    work_copies: WorkCopies
    base: str
    """The snapshot whose dependencies the user has installed."""
    root: str
    lent: tuple[str, ...]
    made_by_setup: Collection[str]
    """The kinds of dependency folder that are left to the setup command."""
    stamp: Callable[[], str]
    """Changes when the user's packages do."""
    run_dir: Callable[[Copy], RunDir]
    run: Callable[[RunDir, str], CheckRun]
    _failed: dict[Path, Packages] = dataclasses.field(default_factory=dict)

    def packages_for(self, snapshot: str) -> Packages:
        changes = manifest_changes(self.work_copies.store, self.base, snapshot)
        added = dependencies.added_by(changes)
        planned = installers.installs_for(added, set(self.work_copies.store.files(snapshot))) if added else []
        installs = [install for install in planned if self._applies(install)]
        if not installs:
            return Packages(self.lent)
        locks = [change.after for change in changes if name_of(change.path) in dependencies.LOCK_FILES]
        outside = self._outside_venv(installs)
        key = repr((installs, locks, self.stamp(), self.lent, outside, self.work_copies.isolation))
        name = _PREFIX + hashlib.sha256(key.encode()).hexdigest()[:16]
        with self.work_copies.named_copy(name) as copy:
            if copy.place in self._failed:
                return self._failed[copy.place]
            ready, venv = copy.place / "ready", copy.place / "venv" if outside else None
            if not ready.exists() and (failed := self._build(copy, changes, installs, outside)):
                remove(copy.place)
                beyond_checkout = (FileChange(c.path, _read(self._top, c.path), c.after) for c in changes)
                same = not dependencies.added_by(beyond_checkout)
                self._failed[copy.place] = Packages(self.lent, failed_install=failed, users_own_change=same)
                return self._failed[copy.place]
            ready.touch()
            os.utime(copy.place)
        self.work_copies.keep_newest(_PREFIX, _KEPT)
        beside = (str(Path(each.file).with_name("node_modules")) for install in installs for each in install.added)
        possible = (*beside, *(str(Path(install.folder, "node_modules")) for install in installs))
        made = [name for name in possible if (copy.folder / name).is_dir() and _stays_in(copy, name)]
        return Packages(tuple(sorted({*self.lent, *made})), copy.folder, venv)

    @functools.cached_property
    def poetry_venv(self) -> Path | None:
        """Poetry keeps it outside the project, under a name that it makes from the project's path."""
        folder = self._top / self.root
        if self._venv_for(self.root) or not ((folder / "poetry.lock").exists() and shutil.which("poetry")):
            return None
        asked = process.run(
            ["poetry", "env", "info", "--path"], cwd=folder, env=allowed_variables(os.environ), timeout=60
        )
        path = Path(asked.stdout.strip())
        return path if asked.code == 0 and venvs.is_venv(path) else None

    @property
    def _top(self) -> Path:
        return self.work_copies.checkout.top

    def _applies(self, install: Install) -> bool:
        """A manifest among examples or test data has no packages of its own, and is left alone."""
        if install.kind in self.made_by_setup:
            return False
        on_the_way = Path(self.root).is_relative_to(install.folder)
        if install.kind == "node_modules":
            return on_the_way or str(Path(install.folder, "node_modules")) in self.lent
        on_the_way = on_the_way or Path(install.folder).name in ("requirements", "tests", "test")
        if venv := self._venv_for(install.folder):
            return on_the_way or Path(venv).parent == Path(install.folder)
        return on_the_way and self._outside_venv([install]) is not None

    def _venv_for(self, folder: str) -> str | None:
        """The nearest of the checkout's virtual environments."""
        above = [name for name in self.lent if Path(folder).is_relative_to(Path(name).parent)]
        found = (name for name in above if venvs.is_venv(self._top / name))
        return max(found, key=lambda name: (name.count("/"), Path(name).name == ".venv"), default=None)

    def _outside_venv(self, installs: Sequence[Install]) -> Path | None:
        """The user's environment, for a project that holds none. `uv run` makes its own."""
        tools = {install.tool for install in installs if not self._venv_for(install.folder)}
        if "poetry" in tools:
            return self.poetry_venv
        python = shutil.which("python") if "pip" in tools else None
        return Path(python).parents[1] if python and venvs.is_venv(Path(python).parents[1]) else None

    def _build(
        self, copy: Copy, changes: Sequence[FileChange], installs: Sequence[Install], outside: Path | None
    ) -> CheckRun | None:
        """Gives the installer's run if one fails."""
        remove(copy.place)
        copy.move_to(self.base)
        manifests: Mapping[str, bytes | None] = {
            **self.work_copies.store.read(self.base, [str(Path(i.folder, "package.json")) for i in installs]),
            **{change.path: change.after for change in changes},
        }
        copy.lay({path: installers.without_scripts(path, content) for path, content in manifests.items()})
        run_dir = dataclasses.replace(self.run_dir(copy), lent=())
        for name in self.lent:
            self._copy_packages(name, run_dir)
        if outside:
            venvs.layer(outside, copy.place / "venv")
        writable = (copy.place / "venv",) if outside else ()
        access = dataclasses.replace(run_dir.access, network=True, write=(*run_dir.access.write, *writable))
        for install in installs:
            inside = self._venv_for(install.folder)
            venv = (run_dir.seen_at / inside if inside else copy.place / "venv") if install.kind == "venv" else None
            there = dataclasses.replace(run_dir, root=install.folder, venv=venv, access=access)
            run = self.run(there, installers.command(install, functools.partial(_read, copy.folder)))
            if not run.succeeded:
                return run
        for name in self.lent:
            if not _stays_in(copy, name):
                copy.lay({name: None})
                self._copy_packages(name, run_dir)
        return None

    def _copy_packages(self, name: str, run_dir: RunDir) -> None:
        theirs, ours = self._top / name, run_dir.folder / name
        duplicate(theirs, ours)
        if venvs.is_venv(ours) and not run_dir.mounted_at_checkout:
            venvs.repoint_scripts(theirs, ours)


def manifest_changes(store: Store, before: str, after: str) -> list[FileChange]:
    edits = store.edits(before, after) if before != after else []
    wanted = [edit for edit in edits if dependencies.lists_dependencies(edit.path)]
    return store.changes(wanted) if wanted else []


def _read(folder: Path, path: str) -> bytes | None:
    """Whatever its size, since lock files are large."""
    return (folder / path).read_bytes() if (folder / path).is_file() else None


def _stays_in(copy: Copy, name: str) -> bool:
    """A link that an installer left in the place of a folder would be followed when the folder is mounted."""
    return (copy.folder / name).resolve().is_relative_to(copy.folder.resolve())
