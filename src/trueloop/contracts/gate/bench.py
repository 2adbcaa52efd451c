"""Running a contract's checks on a snapshot, in a clean copy."""

import contextlib
import dataclasses
import functools
import os
import re
import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from trueloop import ecosystems
from trueloop.contracts.gate.frozen import ContractTerms
from trueloop.core.patterns import names_test
from trueloop.core.results import SEPARATOR, container_of
from trueloop.core.secrets import longest_first, secrets_in_settings
from trueloop.ecosystems.check import Check
from trueloop.experiments.checks import CheckRun, environment, run_check
from trueloop.runtime import process
from trueloop.workcopy.git import Copy
from trueloop.workcopy.sandbox import PACKAGE_CACHES, Access, RunDir
from trueloop.workcopy.work_copies import WorkCopies

SETUP = "setup"
LONGEST_SECONDS = 3600
_SETTINGS_BYTES = 200_000
_CACHES = ("__pycache__", ".cache", ".vite", ".vite-temp", ".vitest")


@dataclass(frozen=True)
class Outcome:
    checks: tuple[CheckRun, ...] = ()
    failed_setup: CheckRun | None = None
    touched: tuple[str, ...] = ()
    """Protected files that were written to while the checks ran, even if they were then put back."""
    unseen: tuple[str, ...] = ()
    """Paths on this machine that a failure names, and that the sandbox keeps from the checks."""


class Bench:
    def __init__(self, work_copies: WorkCopies, terms: ContractTerms, known: Collection[str] = ()) -> None:
        """`known` are the ids that were seen at the freeze."""
        self.work_copies = work_copies
        self.terms = terms
        self.contract = terms.contract
        self._known = known
        self._files_named: dict[str, dict[str, bytes]] = {}

    def run(
        self,
        snapshot: str,
        checks: Mapping[str, Check],
        timeouts: Mapping[str, float],
        *,
        overlay: Mapping[str, bytes | None] | None = None,
        hidden: bool = False,
        trusted: bool = False,
    ) -> Outcome:
        """`overlay` is laid over the snapshot, and under it the `hidden` tests. `trusted` code may fetch packages."""
        files = {**self.included, **(self.hidden if hidden else {}), **(overlay or {})}
        secret = hidden and bool(self.hidden)
        # The setup has the network and runs the work's code, so the tests that have to stay here come after it.
        late = {path: files.pop(path) for path in self.hidden} if secret and self.contract.network == "none" else {}
        with self.work_copies.copy("bench", reuse=True) as copy, contextlib.ExitStack() as after:
            if secret:
                after.callback(self._wipe, copy, snapshot)
            copy.move_to(snapshot)
            copy.lay(files, executable=self.terms.executable)
            # A cache that outlives the run would let the work carry hidden tests out of it.
            run_dir = self.run_dir(copy, cache=not secret, trusted=trusted)
            env = environment(self.contract.env, seed=secrets.randbelow(2**31 - 1) + 1)
            before = _stamps(copy.folder, [*self.protected_files, *(self.hidden if hidden else ())])
            if (setup := self.set_up(run_dir, env)) and not setup.succeeded:
                return Outcome(failed_setup=setup, unseen=_unseen(run_dir, self.contract.setup or "", env, setup))
            copy.lay(late, executable=self.terms.executable)
            before |= _stamps(copy.folder, late)
            runs = [
                run_check(run_dir, name, check, env=env, timeout=timeouts[name], masked=self.masked, known=self._known)
                for name, check in checks.items()
            ]
            touched = tuple(path for path, now in _stamps(copy.folder, before).items() if now != before[path])
            unseen = tuple(path for run in runs for path in _unseen(run_dir, checks[run.name].run, env, run))
        return Outcome(self.with_distinct_ids(runs), touched=touched, unseen=unseen)

    def run_dir(self, copy: Copy, *, cache: bool = True, trusted: bool = False) -> RunDir:
        contract = self.contract
        granted = Access.by(contract.sandbox, self.work_copies.checkout.top / contract.root, contract.agent_env)
        access = dataclasses.replace(
            granted,
            write=(*granted.write, *(Path.home() / name for name in PACKAGE_CACHES if trusted)),
            hide=tuple(map(Path, self.terms.unseen)),
            network=self.contract.network == "host",
            cache=self.work_copies.folder / "cache" if cache else None,
        )
        return self.work_copies.run_dir(
            copy, root=self.contract.root, lent=self.lent, access=access, secrets=self.masked
        )

    def set_up(self, run_dir: RunDir, env: Mapping[str, str]) -> CheckRun | None:
        if not self.contract.setup:
            return None
        online = dataclasses.replace(run_dir, access=dataclasses.replace(run_dir.access, network=True))
        check = Check(run=self.contract.setup)
        return run_check(online, SETUP, check, env=env, timeout=LONGEST_SECONDS, masked=self.masked)

    @functools.cached_property
    def lent(self) -> tuple[str, ...]:
        """The checkout's dependency folders, but for those that the setup command makes for itself."""
        own = ecosystems.installs(self.contract.setup or "")
        top = self.work_copies.checkout.top
        kinds = {
            name: "venv" if (top / name / "pyvenv.cfg").exists() else Path(name).name
            for name in self.work_copies.checkout.dependency_folders
        }
        # Packages may be installed at any time. A `vendor` that turns up later could be the work, hidden from git.
        return tuple(
            name
            for name, kind in kinds.items()
            if kind not in own and (kind in ("venv", "node_modules") or name in self.terms.lent)
        )

    def names(self, pattern: str, case: str) -> bool:
        """Go, Cargo and Node 20 do not say which file a test is in, so there a file names the tests in its text."""
        if names_test(pattern, case):
            return True
        if pattern not in self._files_named:
            files = [path for path in self.protected_files if path == pattern or path.endswith(f"/{pattern}")]
            self._files_named[pattern] = self.work_copies.store.read(self.terms.snapshot, files)
        if not self._files_named[pattern] or SEPARATOR not in case or self._is_file(container_of(case)):
            return False
        title = re.escape(case.rpartition(SEPARATOR)[2].partition(" > ")[0].partition("/")[0].encode())
        written = re.compile(rb"""["'`]%b["'`/]|\b%b\(""" % (title, title))
        return any(map(written.search, self._files_named[pattern].values()))

    def _is_file(self, container: str) -> bool:
        return any(path.endswith(container) for path in self.protected_files)

    @property
    def not_the_works(self) -> tuple[str, ...]:
        """Gitignore patterns of what lies in an agent's copy without being any part of its work."""
        ours = (re.sub(r"([\\*?\[ ])", r"\\\1", f"/{path}") for path in (*self.terms.included, *self.lent))
        return (*self.work_copies.checkout.private_ignore_rules(), *ours)

    def dependency_stamp(self) -> str:
        """Changes when an installed file does. Unlike a file's mtime, its ctime cannot be set back."""
        files = changed = 0
        pending = [str(self.work_copies.checkout.top / name) for name in self.lent]
        while pending:
            with contextlib.suppress(OSError), os.scandir(pending.pop()) as entries:
                for entry in entries:
                    if not entry.is_dir(follow_symlinks=False):
                        files, changed = files + 1, max(changed, entry.stat(follow_symlinks=False).st_ctime_ns)
                    elif entry.name not in _CACHES:
                        pending.append(entry.path)
        return f"{files}:{changed}"

    @functools.cached_property
    def files(self) -> list[str]:
        return self.work_copies.store.files(self.terms.snapshot)

    @functools.cached_property
    def protected_files(self) -> list[str]:
        return self.terms.protected(self.files)

    @functools.cached_property
    def hidden(self) -> dict[str, bytes]:
        return {path: self.work_copies.ledger.blob(digest) for path, digest in self.terms.hidden.items()}

    @functools.cached_property
    def included(self) -> dict[str, bytes]:
        return {path: self.work_copies.ledger.blob(digest) for path, digest in self.terms.included.items()}

    @functools.cached_property
    def masked(self) -> list[str]:
        """The project's secrets, and those in included files such as `.env.test`."""
        small = {path: content for path, content in self.included.items() if len(content) <= _SETTINGS_BYTES}
        included = (secret for path, content in small.items() for secret in secrets_in_settings(path, content))
        return longest_first([*self.work_copies.secrets.all, *included])

    def _wipe(self, copy: Copy, snapshot: str) -> None:
        copy.move_to(snapshot)
        self.run_dir(copy)  # Empties the exchange folder, which holds the reports.

    def with_distinct_ids(self, runs: Sequence[CheckRun]) -> tuple[CheckRun, ...]:
        """Two checks may run the same test, say on two versions of Python. The later one's id names its check."""

        def distinct() -> Iterator[CheckRun]:
            taken: set[str] = set()
            order = list(self.contract.checks)
            for run in sorted(runs, key=lambda run: order.index(run.name)):
                tests = [
                    dataclasses.replace(t, case=f"{run.name}: {t.case}") if t.case in taken else t for t in run.tests
                ]
                taken.update(test.case for test in tests)
                yield dataclasses.replace(run, tests=tuple(tests))

        return tuple(distinct())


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
