"""The ways in which a command can be run in a copy, and what each of them is able to do."""

import contextlib
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from trueloop.workcopy.sandbox import bubblewrap, sandbox_runtime
from trueloop.workcopy.sandbox.access import Surroundings
from trueloop.workcopy.sandbox.spec import Isolation

SWITCH = "TRUELOOP_SANDBOX"


@dataclass(frozen=True, kw_only=True)
class SandboxBackend:
    name: str
    install: str = ""
    """The command that installs it."""
    confines: bool
    """A command reaches only what the allow-list gives it."""
    mounts_at_checkout: bool
    """A command finds the copy at the checkout's path. Without that, paths into the checkout are redirected."""
    why_unavailable: Callable[[], str | None]
    prefix: Callable[[Surroundings, Sequence[str], Mapping[str, str]], contextlib.AbstractContextManager[list[str]]]
    """The words to put before a command, given that command and its variables. They hold until the context ends."""


BUBBLEWRAP = SandboxBackend(
    name="bubblewrap",
    install="apt install bubblewrap",
    confines=True,
    mounts_at_checkout=True,
    why_unavailable=bubblewrap.why_unavailable,
    prefix=bubblewrap.prefix,
)
SANDBOX_RUNTIME = SandboxBackend(
    name="sandbox-runtime",
    install=f"npm install -g {sandbox_runtime.PACKAGE}",
    confines=True,
    mounts_at_checkout=False,
    why_unavailable=sandbox_runtime.why_unavailable,
    prefix=sandbox_runtime.prefix,
)
SANDBOXES = (BUBBLEWRAP, SANDBOX_RUNTIME)
_NONE = SandboxBackend(
    name="none",
    confines=False,
    mounts_at_checkout=False,
    why_unavailable=lambda: None,
    prefix=lambda *_: contextlib.nullcontext([]),
)


def sandbox() -> SandboxBackend:
    """The one that the person has named, or else this system's."""
    named = (each for each in SANDBOXES if each.name == os.environ.get(SWITCH))
    return next(named, SANDBOX_RUNTIME if sys.platform == "darwin" else BUBBLEWRAP)


def why_unavailable() -> str | None:
    return sandbox().why_unavailable()


def backend_for(isolation: Isolation) -> SandboxBackend:
    return sandbox() if isolation is Isolation.SANDBOX else _NONE
