"""Carrying out scenarios, each in a clean copy of its snapshot."""

import contextlib
import dataclasses
import functools
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from trueloop.core.secrets import longest_first, secrets_in_settings
from trueloop.ecosystems import commands, toolchains
from trueloop.ecosystems.check import Check
from trueloop.experiments.checks import CheckRun, environment, run_check
from trueloop.experiments.environments import Environments, Packages
from trueloop.experiments.scenario import Outcome, Scenario
from trueloop.runtime import process
from trueloop.workcopy.git import Copy, History, remove
from trueloop.workcopy.sandbox import Access, RunDir, venvs
from trueloop.workcopy.sandbox.spec import SandboxRules
from trueloop.workcopy.work_copies import WorkCopies

LONGEST_SECONDS = 3600
SHARED_COPY = "checks"
"""The name of the work copies that runs take turns in."""
INSTALL = "install"
"""The name of the run that installs new dependencies."""
_SETTINGS_BYTES = 200_000


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """What all the scenarios of one project have in common. Paths of files are from the top of the repository."""

    checks: Mapping[str, Check]
    timeouts: Mapping[str, float]
    root: str
    """The folder that commands start in."""
    setup: str | None
    env: Sequence[str]
    """Names of the variables that the checks get, beyond the harmless ones."""
    agent_env: tuple[str, ...]
    network: bool
    sandbox: SandboxRules
    out_of_sight: Sequence[Path]
    """Folders on this machine that no run may read."""
    dependency_folders: Collection[str]
    """Those of the checkout's that are known to hold dependencies and nothing else."""
    included: Mapping[str, bytes]
    """Files that git ignores, and that every run gets."""
    hidden: Mapping[str, bytes]
    executable: Sequence[str]
    """Those of the included and hidden files that can be run."""
    watched: Sequence[str]
    """Files that a run should not write to."""
    known_ids: Collection[str]
    """Ids of tests from earlier runs, which keep their spelling whatever is masked now."""
    history_at: str = ""
    """The commit up to which the checks get git's history."""
    base: str | None = None
    """The snapshot whose dependencies the user has installed. Without it, none are ever added."""


class Runner:
    """No run leaves anything in it, so scenarios may be run in any order."""

    def __init__(self, work_copies: WorkCopies, settings: RunSettings) -> None:
        self._work_copies = work_copies
        self._settings = settings

    def run(self, scenario: Scenario) -> Outcome:
        settings, extra = self._settings, scenario.extra
        hidden = settings.hidden if scenario.hidden else {}
        files = {**settings.included, **hidden, **scenario.overlay}
        # The setup has the network and runs the work's code, so the tests that have to stay here come after it.
        late = {} if settings.network else {path: files.pop(path) for path in hidden}
        packages = self._packages_for(scenario.snapshot)
        if packages.failed_install and not packages.users_own_change:
            return Outcome(failed_setup=packages.failed_install)
        # What a run makes of the extra files must not outlive it.
        place = self._work_copies.copy("extra") if extra else self._work_copies.copy(SHARED_COPY, reuse=True)
        with place as copy, contextlib.ExitStack() as after:
            if hidden:
                after.callback(self._wipe, copy, scenario.snapshot)
            copy.move_to(scenario.snapshot, history=self._history)
            copy.lay(files, executable=settings.executable)
            # A cache that outlives the run would let the work carry hidden tests out of it.
            run_dir = self.run_dir(copy, cache=not (hidden or extra), trusted=scenario.trusted)
            run_dir = self._with_packages(run_dir, copy, packages)
            env = environment(settings.env, scenario.seed)
            before = _stamps(copy.folder, [*settings.watched, *hidden])
            setup = self._set_up(run_dir, env)
            if setup and not setup.succeeded:
                return Outcome(failed_setup=setup, unseen=_unseen(run_dir, settings.setup or "", env, setup))
            copy.lay(late, executable=settings.executable)
            before |= _stamps(copy.folder, late)
            if extra:
                run_dir, env = _read_only(run_dir, extra.paths), {**extra.variables, **env}
            checks = self._checks_of(scenario)
            runs = [self._run_check(run_dir, name, check, env) for name, check in checks.items()]
            touched = tuple(path for path, now in _stamps(copy.folder, before).items() if now != before[path])
            unseen = tuple(path for run in runs for path in _unseen(run_dir, checks[run.name].run, env, run))
        return Outcome(_with_distinct_ids(runs), failed_install=packages.failed_install, touched=touched, unseen=unseen)

    def can_narrow(self, name: str, cases: Sequence[str]) -> bool:
        """Whether the check's test runner can be asked for these tests alone."""
        return self._narrowed(name, cases) is not None

    def prepare(self, copy: Copy, snapshot: str) -> RunDir:
        """Give an agent's copy what the checks get. A setup that fails is left for the checks to report."""
        copy.lay(self._settings.included, executable=self._settings.executable)
        run_dir = self._with_packages(self.run_dir(copy, cache=False), copy, self._packages_for(snapshot))
        self._set_up(run_dir, environment(self._settings.env, seed=1))
        return dataclasses.replace(run_dir, access=dataclasses.replace(run_dir.access, installs=True))

    def run_dir(self, copy: Copy, *, cache: bool = True, trusted: bool = False) -> RunDir:
        settings, work_copies = self._settings, self._work_copies
        granted = Access.by(settings.sandbox, work_copies.checkout.top / settings.root, settings.agent_env)
        access = dataclasses.replace(
            granted,
            fills_caches=trusted,
            hide=tuple(settings.out_of_sight),
            network=settings.network,
            # What the work left in a cache must not run where the user's own caches can be written.
            cache=work_copies.folder / "cache" / ("own" if trusted else "work") if cache else None,
        )
        return work_copies.run_dir(copy, root=settings.root, lent=self._lent, access=access, secrets=self.masked)

    @property
    def ignore_rules(self) -> tuple[str, ...]:
        """Gitignore patterns of what lies in an agent's copy without being any part of its work."""
        ours = (re.sub(r"([\\*?\[ ])", r"\\\1", f"/{path}") for path in (*self._settings.included, *self._lent))
        return (*self._work_copies.checkout.private_ignore_rules(), *ours)

    def dependency_stamp(self) -> str:
        """Changes when an installed file does. Unlike a file's mtime, its ctime cannot be set back."""
        files = changed = 0
        pending = [str(self._work_copies.checkout.top / name) for name in self._lent]
        while pending:
            with contextlib.suppress(OSError), os.scandir(pending.pop()) as entries:
                for entry in entries:
                    if not entry.is_dir(follow_symlinks=False):
                        files, changed = files + 1, max(changed, entry.stat(follow_symlinks=False).st_ctime_ns)
                    elif entry.name not in toolchains.PACKAGE_LITTER:
                        pending.append(entry.path)
        return f"{files}:{changed}"

    @functools.cached_property
    def masked(self) -> list[str]:
        """The project's secrets, and those in included files such as `.env.test`."""
        small = {path: content for path, content in self._settings.included.items() if len(content) <= _SETTINGS_BYTES}
        included = (secret for path, content in small.items() for secret in secrets_in_settings(path, content))
        return longest_first([*self._work_copies.secrets.all, *included])

    @functools.cached_property
    def _history(self) -> History | None:
        return self._work_copies.history(self._settings.history_at, self._settings.hidden)

    @functools.cached_property
    def _lent(self) -> tuple[str, ...]:
        """The checkout's dependency folders, but for those that the setup command makes for itself."""
        own = commands.installs(self._settings.setup or "")
        checkout = self._work_copies.checkout
        kinds = {
            name: "venv" if (checkout.top / name / "pyvenv.cfg").exists() else Path(name).name
            for name in checkout.dependency_folders
            if set(Path(name).parts).isdisjoint(toolchains.OWN_ENVIRONMENTS)
        }
        # Packages may be installed at any time. A `vendor` that turns up later could be the work, hidden from git.
        return tuple(
            name
            for name, kind in kinds.items()
            if kind not in own and (kind in ("venv", "node_modules") or name in self._settings.dependency_folders)
        )

    @functools.cached_property
    def _environments(self) -> Environments:
        settings = self._settings

        def install(run_dir: RunDir, command: str) -> CheckRun:
            env = environment(settings.env, seed=1)
            return run_check(run_dir, INSTALL, Check(run=command), env=env, timeout=LONGEST_SECONDS, masked=self.masked)

        return Environments(
            work_copies=self._work_copies,
            base=settings.base or "",
            root=settings.root,
            lent=self._lent,
            made_by_setup=commands.installs(settings.setup or ""),
            stamp=self.dependency_stamp,
            run_dir=functools.partial(self.run_dir, cache=False),
            run=install,
        )

    def _packages_for(self, snapshot: str) -> Packages:
        return self._environments.packages_for(snapshot) if self._settings.base else Packages(self._lent)

    def _with_packages(self, run_dir: RunDir, copy: Copy, packages: Packages) -> RunDir:
        """Away from the checkout's path Poetry would not find its environment, so a stand-in is made active."""
        run_dir = packages.given_to(run_dir)
        theirs = None if run_dir.mounted_at_checkout else packages.venv or self._environments.poetry_venv
        if not theirs:
            return run_dir
        remove(copy.place / "venv")
        venvs.layer(theirs, copy.place / "venv")
        return dataclasses.replace(run_dir, venv=copy.place / "venv")

    def _checks_of(self, scenario: Scenario) -> dict[str, Check]:
        narrowed = {name: self._narrowed(name, cases) for name, cases in scenario.only.items()}
        checks = self._settings.checks
        return {name: narrowed.get(name) or check for name, check in checks.items() if name in scenario.checks}

    def _narrowed(self, name: str, cases: Sequence[str]) -> Check | None:
        check, base = self._settings.checks[name], self._work_copies.checkout.top / self._settings.root
        command = commands.focus(check.run, [case.removeprefix(f"{name}: ") for case in cases], base)
        return check.model_copy(update={"run": command}) if command else None

    def _set_up(self, run_dir: RunDir, env: Mapping[str, str]) -> CheckRun | None:
        if not self._settings.setup:
            return None
        online = dataclasses.replace(run_dir, access=dataclasses.replace(run_dir.access, network=True))
        check = Check(run=self._settings.setup)
        return run_check(online, "setup", check, env=env, timeout=LONGEST_SECONDS, masked=self.masked)

    def _run_check(self, run_dir: RunDir, name: str, check: Check, env: Mapping[str, str]) -> CheckRun:
        timeout, known = self._settings.timeouts[name], self._settings.known_ids
        return run_check(run_dir, name, check, env=env, timeout=timeout, masked=self.masked, known=known)

    def _wipe(self, copy: Copy, snapshot: str) -> None:
        copy.move_to(snapshot)
        self.run_dir(copy)  # Empties the exchange folder, which holds the reports.


def _read_only(run_dir: RunDir, paths: Sequence[Path]) -> RunDir:
    read = (*run_dir.access.read, *run_dir.access.write, *paths)
    return dataclasses.replace(run_dir, access=dataclasses.replace(run_dir.access, read=read, write=(), network=False))


def _with_distinct_ids(runs: Sequence[CheckRun]) -> tuple[CheckRun, ...]:
    """Two checks may run the same test, say on two versions of Python. The later one's id names its check."""
    taken: set[str] = set()
    distinct = []
    for run in runs:
        tests = [dataclasses.replace(t, case=f"{run.name}: {t.case}") if t.case in taken else t for t in run.tests]
        taken.update(test.case for test in tests)
        distinct.append(dataclasses.replace(run, tests=tuple(tests)))
    return tuple(distinct)


def _unseen(run_dir: RunDir, command: str, env: Mapping[str, str], run: CheckRun) -> tuple[str, ...]:
    complaints = {run.excerpt, *(test.message for test in run.tests if not test.passed)} if not run.succeeded else ()
    return tuple(map(str, run_dir.unseen(process.shell(command), env, "\n".join(complaints))))


def _stamps(folder: Path, paths: Iterable[str]) -> dict[str, tuple[int, ...] | None]:
    def stamp(path: str) -> tuple[int, ...] | None:
        try:
            found = os.lstat(f"{folder}/{path}")
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns

    return {path: stamp(path) for path in sorted(paths)}
