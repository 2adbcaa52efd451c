"""Optional parts of the install."""

import contextlib
import importlib.util
import shlex
import sys
from collections.abc import Iterator

from trueloop.core.errors import BrokenEnvironment


def command_for(extra: str) -> str:
    """The command that adds an extra's packages to this Python.

    It names the packages themselves. trueloop is on no public index, where its name could be a stranger's.
    """
    if importlib.util.find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *_requirements_of(extra)])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *_requirements_of(extra)])


def _requirements_of(extra: str) -> list[str]:
    """From the installed metadata, in which the build has expanded extras that include other extras."""
    from importlib.metadata import requires

    marker = f"; extra == '{extra}'"
    return [line.removesuffix(marker) for line in requires("trueloop") or () if line.endswith(marker)]


@contextlib.contextmanager
def needs(extra: str, purpose: str) -> Iterator[None]:
    """Around the import of an extra's packages: `with needs("mcp", "an MCP target"): import mcp`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise BrokenEnvironment(
            f"{purpose} needs the package '{error.name}'; add it with: {command_for(extra)}"
        ) from None
