"""The limits at which a loop stops, as a spec file gives them."""

from pydantic import Field

from trueloop.core.specs import Spec


class Stop(Spec):
    rounds: int | None = Field(default=None, ge=1)
    """Most rounds. Unset, a loop goes past 20 only while each round leaves fewer failures."""
    stalled: int = Field(default=3, ge=1)
    """Rounds in a row with no new best."""
    same_error: int = Field(default=5, ge=2)
    """Rounds since the best that end in the same errors."""
    same_place: int = Field(default=5, ge=2)
    """Rounds in a row that edit the same lines and gain nothing."""
    minutes: float | None = Field(default=None, gt=0)
    """Time for the whole loop."""
    round_minutes: float = Field(default=60, gt=0)
    """Time for the agent in one round. What it has done by then is judged."""
    usd: float | None = Field(default=None, gt=0)
    """Cost of the whole loop."""
