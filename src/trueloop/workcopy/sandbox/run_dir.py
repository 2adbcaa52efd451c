"""A copy of the project in which commands run as if it were the user's checkout."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from trueloop.runtime import process
from trueloop.workcopy.sandbox import bubblewrap, reach, relocation
from trueloop.workcopy.sandbox.access import Access
from trueloop.workcopy.sandbox.spec import Isolation


@dataclass(frozen=True)
class RunDir:
    folder: Path
    """The copy."""
    checkout: Path
    """The user's own, which editable installs and workspace links point at."""
    exchange: Path
    """A folder outside the copy for files that pass between us and the command: briefs, replies, reports."""
    isolation: Isolation
    root: str = "."
    """Where commands start, within the copy."""
    lent: tuple[str, ...] = ()
    """Dependency folders of the checkout that the copy borrows."""
    access: Access = field(default_factory=Access)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """What a command here might come upon, and so is masked in what an agent says."""
    withheld: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Variables that commands here do not inherit. It is for a candidate, whose scorers have them all."""

    @property
    def sandboxed(self) -> bool:
        return self.isolation is Isolation.SANDBOX

    @property
    def seen_at(self) -> Path:
        """The copy's path as commands see it. Mounting it over the checkout makes every absolute path lead to it."""
        return self.checkout if self.sandboxed else self.folder

    def prepare(self, env: Mapping[str, str]) -> Mapping[str, str]:
        """Make the copy ready for commands, and give the variables that they need."""
        env = {**env, "PWD": str(self.seen_at / self.root)}
        if self.sandboxed:
            return env
        relocation.lend(self.checkout, self.folder, self.lent)
        return relocation.environment(self.checkout, self.folder, env)

    def confine(self, argv: Sequence[str], env: Mapping[str, str]) -> Sequence[str]:
        kept = {name: value for name, value in env.items() if self.withheld.get(name) != value}
        unset = [word for name in env if name not in kept for word in ("-u", name)]
        sandbox = bubblewrap.command(self._view, argv, kept) if self.sandboxed else ()
        return [*(("/usr/bin/env", *unset) if unset else ()), *sandbox, *argv]

    def unseen(self, argv: Sequence[str], env: Mapping[str, str], complaint: str) -> list[Path]:
        """The paths in a command's complaint that are on this machine, and that the allow-list leaves out."""
        if not self.sandboxed:
            return []
        named = reach.paths_in(complaint, Path(env.get("HOME", "/")), self.checkout / self.root)
        return bubblewrap.out_of_sight(self._view, argv, env, named) if named else []

    @property
    def _view(self) -> bubblewrap.View:
        return bubblewrap.View(self.folder, self.checkout, self.root, self.exchange, self.lent, self.access)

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
        argv = self.confine(argv, env)
        # The work may have deleted the folder that commands start in; they then fail there, like any broken work.
        start = self.folder / self.root
        start.mkdir(parents=True, exist_ok=True)
        return process.run(argv, cwd=start, env=env, timeout=timeout, stdin=stdin, merge=merge)
