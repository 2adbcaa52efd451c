"""The ways in which a command can be run in a copy, and what each of them is able to do."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from trueloop.workcopy.sandbox import bubblewrap
from trueloop.workcopy.sandbox.access import Surroundings
from trueloop.workcopy.sandbox.spec import Isolation


@dataclass(frozen=True)
class SandboxBackend:
    confines: bool
    """A command reaches only what the allow-list gives it."""
    mounts_at_checkout: bool
    """A command finds the copy at the checkout's path. Without that, paths into the checkout are redirected."""
    prefix: Callable[[Surroundings, Sequence[str], Mapping[str, str]], list[str]]
    """The words to put before a command, given that command and its variables."""
    out_of_sight: Callable[[Surroundings, Sequence[str], Mapping[str, str], Iterable[Path]], list[Path]]
    """Those of some paths that the command does not find, though nothing says to hide them."""


BACKENDS = {
    Isolation.SANDBOX: SandboxBackend(
        confines=True, mounts_at_checkout=True, prefix=bubblewrap.command, out_of_sight=bubblewrap.out_of_sight
    ),
    Isolation.NONE: SandboxBackend(
        confines=False, mounts_at_checkout=False, prefix=lambda *_: [], out_of_sight=lambda *_: []
    ),
}
