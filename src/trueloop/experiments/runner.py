"""Carrying out scenarios, each in a clean copy of its snapshot."""

import contextlib
import dataclasses
import functools
import hashlib
import os
import re
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from trueloop.core.secrets import longest_first, secrets_in_settings
from trueloop.ecosystems import commands, toolchains
from trueloop.ecosystems.check import Check
from trueloop.ecosystems.invocation import Order
from trueloop.experiments.bench import Bench, narrowed
from trueloop.experiments.checks import CheckRun, environment, run_check
from trueloop.experiments.environments import Environments, Packages
from trueloop.experiments.scenario import ExtraAccess, Outcome, Scenario
from trueloop.experiments.settings import LONGEST_SECONDS, RunSettings
from trueloop.runtime import process
from trueloop.workcopy.git import Copy, History, remove
from trueloop.workcopy.sandbox import Access, RunDir, venvs
from trueloop.workcopy.sandbox.backends import BUBBLEWRAP, backend_for
from trueloop.workcopy.work_copies import WorkCopies

SHARED_COPY = "checks"
"""The name of the work copies that runs take turns in."""
INSTALL = "install"
"""The name of the run that installs new dependencies."""
_SETTINGS_BYTES = 200_000


class Runner:
    """No run leaves anything in it, so scenarios may be run in any order, and from several threads."""

    def __init__(self, work_copies: WorkCopies, settings: RunSettings) -> None:
        self._work_copies = work_copies
        self.settings = settings
        self._preparing = threading.Lock()
        self._network = threading.RLock()

    def run(self, scenario: Scenario) -> Outcome:
        settings, extra = self.settings, scenario.extra
        hidden = settings.hidden if scenario.hidden else {}
        # The setup has the network and runs the work's code, so the tests that have to stay here come after it.
        late = {} if settings.network else {path: scenario.overlay.get(path, hidden[path]) for path in hidden}
        with self.bench(scenario, without=late) as bench:
            folder, packages = bench.copy.folder, bench.packages
            if packages.failed_install and not packages.users_own_change:
                return Outcome(failed_setup=packages.failed_install)
            before = _stamps(folder, [*settings.watched, *hidden])
            if setup := bench.set_up():
                return Outcome(failed_setup=setup, unseen=_unseen(bench, settings.setup or "", setup))
            bench.copy.lay(late, executable=settings.executable)
            before |= _stamps(folder, late)
            checking = _with_extra(bench, extra) if extra else bench
            runs = [_run_check(checking, name, scenario) for name in settings.checks if name in scenario.checks]
            touched = tuple(path for path, now in _stamps(folder, before).items() if now != before[path])
            unseen = tuple(path for run in runs for path in _unseen(checking, settings.checks[run.name].run, run))
        return Outcome(_with_distinct_ids(runs), failed_install=packages.failed_install, touched=touched, unseen=unseen)

    @contextlib.contextmanager
    def bench(self, scenario: Scenario, *, without: Collection[str] = ()) -> Iterator[Bench]:
        """A copy with the scenario's files, less those named. It is not set up yet.

        Benches that have the machine's network take turns.
        """
        settings, extra = self.settings, scenario.extra
        hidden = settings.hidden if scenario.hidden else {}
        files = {**settings.included, **hidden, **scenario.overlay}
        # What a run makes of the extra files must not outlive it.
        place = self._work_copies.copy("extra") if extra else self._work_copies.copy(SHARED_COPY, reuse=True)
        turn = self._network if settings.network and not scenario.apart else contextlib.nullcontext()
        with turn, place as copy, contextlib.ExitStack() as after:
            if hidden:
                after.callback(self._wipe, copy, scenario.snapshot)
            with self._preparing:
                history, packages = self._history, self._packages_for(scenario.snapshot)
            copy.move_to(scenario.snapshot, history=history)
            copy.lay({path: files[path] for path in files if path not in without}, executable=settings.executable)
            # A cache that outlives the run would let the work carry hidden tests out of it.
            run_dir = self.run_dir(copy, cache=not (hidden or extra), trusted=scenario.trusted)
            if scenario.apart:
                run_dir = dataclasses.replace(run_dir, access=dataclasses.replace(run_dir.access, network=False))
            run_dir = self._with_packages(run_dir, copy, packages)
            yield Bench(settings, copy, run_dir, environment(settings.env, scenario.seed), self.masked, packages)

    @property
    def can_run_apart(self) -> bool:
        """Whether a run can be given a network and files of its own, so that it cannot disturb another."""
        has_namespaces = backend_for(self._work_copies.isolation) is BUBBLEWRAP
        return has_namespaces and not self.settings.sandbox.write and not self._needs_network.exists()

    def keep_together(self) -> None:
        """Remember, for later commands too, that these checks were seen to need the machine's network."""
        self._needs_network.touch()

    @property
    def _needs_network(self) -> Path:
        commands = repr(sorted(check.run for check in self.settings.checks.values()))
        return self._work_copies.folder / f"needs-network-{hashlib.sha256(commands.encode()).hexdigest()[:12]}"

    def can_narrow(self, name: str, cases: Sequence[str]) -> bool:
        """Whether the check's test runner can be asked for these tests alone."""
        return narrowed(self.settings, self._work_copies.checkout.top, name, cases) is not None

    def read(self, scenario: Scenario, paths: Collection[str]) -> dict[str, bytes]:
        """Those of the files that the scenario has."""
        files = {**self._work_copies.store.read(scenario.snapshot, paths), **scenario.overlay}
        return {path: content for path, content in files.items() if path in paths and content is not None}

    def prepare(self, copy: Copy, snapshot: str) -> RunDir:
        """Give an agent's copy what the checks get. A setup that fails is left for the checks to report."""
        copy.lay(self.settings.included, executable=self.settings.executable)
        packages = self._packages_for(snapshot)
        run_dir = self._with_packages(self.run_dir(copy, cache=False), copy, packages)
        Bench(self.settings, copy, run_dir, environment(self.settings.env, seed=1), self.masked, packages).set_up()
        return dataclasses.replace(run_dir, access=dataclasses.replace(run_dir.access, installs=True))

    def run_dir(self, copy: Copy, *, cache: bool = True, trusted: bool = False) -> RunDir:
        settings, work_copies = self.settings, self._work_copies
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
        ours = (re.sub(r"([\\*?\[ ])", r"\\\1", f"/{path}") for path in (*self.settings.included, *self._lent))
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
        small = {path: content for path, content in self.settings.included.items() if len(content) <= _SETTINGS_BYTES}
        included = (secret for path, content in small.items() for secret in secrets_in_settings(path, content))
        return longest_first([*self._work_copies.secrets.all, *included])

    @functools.cached_property
    def _history(self) -> History | None:
        return self._work_copies.history(self.settings.history_at, self.settings.hidden)

    @functools.cached_property
    def _lent(self) -> tuple[str, ...]:
        """The checkout's dependency folders, but for those that the setup command makes for itself."""
        own = commands.installs(self.settings.setup or "")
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
            if kind not in own and (kind in ("venv", "node_modules") or name in self.settings.dependency_folders)
        )

    @functools.cached_property
    def _environments(self) -> Environments:
        settings = self.settings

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
        return self._environments.packages_for(snapshot) if self.settings.base else Packages(self._lent)

    def _with_packages(self, run_dir: RunDir, copy: Copy, packages: Packages) -> RunDir:
        """Away from the checkout's path Poetry would not find its environment, so a stand-in is made active."""
        run_dir = packages.given_to(run_dir)
        theirs = None if run_dir.mounted_at_checkout else packages.venv or self._environments.poetry_venv
        if not theirs:
            return run_dir
        remove(copy.place / "venv")
        venvs.layer(theirs, copy.place / "venv")
        return dataclasses.replace(run_dir, venv=copy.place / "venv")

    def _wipe(self, copy: Copy, snapshot: str) -> None:
        copy.move_to(snapshot)
        self.run_dir(copy)  # Empties the exchange folder, which holds the reports.


def _run_check(bench: Bench, name: str, scenario: Scenario) -> CheckRun:
    only = scenario.only.get(name, ())
    order = Order(only, fail_fast=scenario.fail_fast) if scenario.exactly or scenario.fail_fast else None
    return bench.run(name, only, order=order)


def _with_extra(bench: Bench, extra: ExtraAccess) -> Bench:
    access = bench.run_dir.access
    access = dataclasses.replace(access, read=(*access.read, *access.write, *extra.paths), write=(), network=False)
    run_dir = dataclasses.replace(bench.run_dir, access=access)
    return dataclasses.replace(bench, run_dir=run_dir, env={**extra.variables, **bench.env})


def _with_distinct_ids(runs: Sequence[CheckRun]) -> tuple[CheckRun, ...]:
    """Two checks may run the same test, say on two versions of Python. The later one's id names its check."""
    taken: set[str] = set()
    distinct = []
    for run in runs:
        tests = [dataclasses.replace(t, case=f"{run.name}: {t.case}") if t.case in taken else t for t in run.tests]
        taken.update(test.case for test in tests)
        distinct.append(dataclasses.replace(run, tests=tuple(tests)))
    return tuple(distinct)


def _unseen(bench: Bench, command: str, run: CheckRun) -> tuple[str, ...]:
    complaints = {run.excerpt, *(test.message for test in run.tests if not test.passed)} if not run.succeeded else ()
    return tuple(map(str, bench.run_dir.unseen(process.shell(command), bench.env, "\n".join(complaints))))


def _stamps(folder: Path, paths: Iterable[str]) -> dict[str, tuple[int, ...] | None]:
    def stamp(path: str) -> tuple[int, ...] | None:
        try:
            found = os.lstat(f"{folder}/{path}")
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns

    return {path: stamp(path) for path in sorted(paths)}
