"""A copy of the project in which commands run as if it were the user's checkout."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from trueloop import process
from trueloop.core.contract import Isolation
from trueloop.sandbox import bubblewrap, relocation
from trueloop.sandbox.bubblewrap import Access


@dataclass(frozen=True)
class Room:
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
        view = bubblewrap.View(self.folder, self.checkout, self.root, self.exchange, self.lent, self.access)
        return [*bubblewrap.command(view, argv, env), *argv] if self.sandboxed else argv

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
