"""Optional parts of the install."""

import contextlib
import importlib.util
import shlex
import sys
from collections.abc import Iterator

from trueloop.core.errors import BrokenEnvironment


def command_for(extra: str) -> str:
    """It names this Python: any other lacks trueloop, and its pip would look for that name in a registry."""
    python, wanted = shlex.quote(sys.executable), f"pip install 'trueloop[{extra}]'"
    return f"{python} -m {wanted}" if importlib.util.find_spec("pip") else f"uv {wanted} --python {python}"


@contextlib.contextmanager
def needs(extra: str, purpose: str) -> Iterator[None]:
    """Around the import of an extra's packages: `with needs("mcp", "an MCP target"): import mcp`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise BrokenEnvironment(
            f"{purpose} needs the package '{error.name}'; add it with: {command_for(extra)}"
        ) from None
