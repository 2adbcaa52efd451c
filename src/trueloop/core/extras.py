"""Optional parts of the install."""

import contextlib
from collections.abc import Iterator

from trueloop.core.errors import BrokenEnvironment


@contextlib.contextmanager
def needs(extra: str, purpose: str) -> Iterator[None]:
    """Around the import of an extra's packages: `with needs("mcp", "an MCP target"): import mcp`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise BrokenEnvironment(
            f"{purpose} needs the package '{error.name}'; add it with: pip install 'trueloop[{extra}]'"
        ) from None
