"""A copy of the project in which commands run as if it were the user's checkout."""

import atexit
import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from trueloop.ecosystems import toolchains
from trueloop.runtime import process
from trueloop.workcopy.sandbox import reach, relocation, venvs
from trueloop.workcopy.sandbox.access import Access, Surroundings
from trueloop.workcopy.sandbox.backends import SandboxBackend, backend_for
from trueloop.workcopy.sandbox.layout import Layout
from trueloop.workcopy.sandbox.spec import Isolation

_UNTIL_EXIT = contextlib.ExitStack()
atexit.register(_UNTIL_EXIT.close)


@dataclass(frozen=True)
class RunDir:
    folder: Path
    """The copy."""
    checkout: Path
    """The user's own, which editable installs and workspace links point at."""
    exchange: Path
    """A folder outside the copy for files that pass between us and the command: briefs, replies, reports."""
    isolation: Isolation
    """Chooses the back end, on which `confined` and `mounted_at_checkout` depend."""
    root: str = "."
    """Where commands start, within the copy."""
    lent: tuple[str, ...] = ()
    """Dependency folders of the checkout that the copy borrows."""
    access: Access = field(default_factory=Access)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """What a command here might come upon, and so is masked in what an agent says."""
    withheld: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Variables that commands here do not inherit. It is for a candidate, whose scorers have them all."""
    lender: Path | None = None
    """The folder that holds those in `lent`, if that is not the checkout."""
    venv: Path | None = None
    """A virtual environment outside the project, to make the active one."""

    @property
    def confined(self) -> bool:
        """Whether commands reach only what the allow-list gives them."""
        return self._backend.confines

    @property
    def mounted_at_checkout(self) -> bool:
        """Whether commands find the copy at the checkout's path, so that every absolute path leads to it."""
        return self._backend.mounts_at_checkout

    @property
    def seen_at(self) -> Path:
        """The copy's path as commands see it."""
        return self.checkout if self.mounted_at_checkout else self.folder

    def prepare(self, env: Mapping[str, str]) -> Mapping[str, str]:
        """Make the copy ready for commands, and give the variables that they need."""
        env = {**env, "PWD": str(self.seen_at / self.root)}
        if self.venv:
            env = venvs.activated(self.venv, env)
        if not self.access.installs and any(Path(name).name == ".venv" for name in self.lent):
            env["UV_NO_SYNC"] = "1"  # `uv run` would install the project again, since its files look new.
        if self.confined:
            env = toolchains.sandbox_env(env.get("HOME", "/tmp")) | env
        if self.mounted_at_checkout:
            return env
        relocation.lend(self.lender or self.checkout, self.folder, self.lent, installs=self.access.installs)
        return relocation.environment(self.checkout, self.folder, env)

    def confine(self, argv: Sequence[str], env: Mapping[str, str]) -> Sequence[str]:
        """The command line that runs `argv` in the sandbox, if there is one, without the withheld variables."""
        return _UNTIL_EXIT.enter_context(self._command_line(argv, env))

    @contextlib.contextmanager
    def _command_line(self, argv: Sequence[str], env: Mapping[str, str]) -> Iterator[Sequence[str]]:
        kept = {name: value for name, value in env.items() if self.withheld.get(name) != value}
        unset = [word for name in env if name not in kept for word in ("-u", name)]
        with self._backend.prefix(self._surroundings, argv, kept) as sandbox:
            yield [*(("/usr/bin/env", *unset) if unset else ()), *sandbox, *argv]

    def unseen(self, argv: Sequence[str], env: Mapping[str, str], complaint: str) -> list[Path]:
        """The paths in a command's complaint that are on this machine, and that the allow-list leaves out."""
        if not self.confined:
            return []
        named = reach.paths_in(complaint, Path(env.get("HOME", "/")), self.checkout / self.root)
        if not named:
            return []
        layout = Layout(self._surroundings, argv, env)
        return [path for path in named if layout.lacks(path.resolve())]

    @property
    def _backend(self) -> SandboxBackend:
        return backend_for(self.isolation)

    @property
    def _surroundings(self) -> Surroundings:
        lender = self.lender or self.checkout
        return Surroundings(self.folder, self.checkout, self.root, self.exchange, self.lent, lender, self.access)

    def run(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str],
        timeout: float | None,
        stdin: bytes = b"",
        merge: bool = False,
    ) -> process.Finished:
        env = self.prepare(env)
        # The work may have deleted the folder that commands start in; they then fail there, like any broken work.
        start = self.folder / self.root
        start.mkdir(parents=True, exist_ok=True)
        with self._command_line(argv, env) as command:
            return process.run(command, cwd=start, env=env, timeout=timeout, stdin=stdin, merge=merge)
