"""What whoever starts the server decides."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from trueloop.ledger import Home

if TYPE_CHECKING:
    from trueloop.verifier import Verifier


@dataclass(frozen=True)
class ServerSettings:
    home: Home
    url: str | None = None
    """The address at which people reach it, if that is a proxy's."""
    rate: int = 3_000
    """Requests a minute, for each key."""
    owner_token: str | None = field(default=None, repr=False)
    """What the printed link holds. It opens the pages of every workspace, and of this machine's own work."""
    verifier: "Verifier | None" = None
    """For content checks."""
