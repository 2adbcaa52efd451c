"""A piece of a ledger on its way to a server. It comes from outside, so all that goes into a column is checked."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StringConstraints

from trueloop.core.omitted import Omitted
from trueloop.core.results import Status
from trueloop.team.records import StoredWorkDecision
from trueloop.team.specs import RequestBody
from trueloop.team.wire import CamelCase

FORMAT = 1
Origin = Literal["measured", "reported"]
Id = Annotated[str, StringConstraints(pattern=r"^[a-z]{1,20}-[0-9a-f]{6,32}$")]
Word = Annotated[str, StringConstraints(pattern=r"^[a-z_ ]{1,30}$")]
Seconds = Annotated[float, Field(ge=0, le=1e10)]
Count = Annotated[int, Field(ge=0, le=2**31 - 1)]


def _storable(text: str) -> str:
    if "\0" in text or len(text.encode()) > 2_000:  # PostgreSQL indexes nothing much longer.
        raise ValueError("must have no NUL, and at most 2,000 bytes")
    return text


Column = Annotated[str, AfterValidator(_storable)]
Short = Annotated[Column, StringConstraints(max_length=150)]


class PushedEvent(RequestBody):
    kind: Short
    key: Short
    at: Seconds
    data: Any = None


class PushedResult(RequestBody):
    case: Column
    status: Status
    score: float = Field(ge=0, le=1)
    evidence: list[tuple[str, str, str]]
    family: Column
    split: Column
    weight: float = Field(ge=0, le=1e9)
    trial: Count
    seconds: Seconds
    usage: tuple[Count, Count, Annotated[float, Field(ge=0, le=1e9)] | None]
    output: Any = None
    trace: dict[str, Any] | None = None


class Push(RequestBody):
    """An entry, and some more of its events and results."""

    format: int = Field(ge=1, le=FORMAT)
    kind: Word
    state: Word
    project: Annotated[Column, StringConstraints(max_length=300)]
    subject: Annotated[Column, StringConstraints(max_length=300)]
    parent: Id | None = None
    started: Seconds
    ended: Seconds | None = None
    data: dict[str, Any]
    events: list[PushedEvent] = Field(default_factory=list, max_length=10_000)
    results: list[PushedResult] = Field(default_factory=list, max_length=10_000)


@dataclass(frozen=True, kw_only=True)
class AlreadyPushed(CamelCase):
    """What the server has of a piece of work. An older server leaves out the fields that have defaults."""

    state: str | None
    """Null if it has none of it."""
    task_id: str | None
    events: int
    results: int
    event_keys: list[tuple[str, str]] = field(default_factory=list)
    """The kind and the key of each event."""
    workspace: str
    role: str = ""
    """Of the key that asks."""
    decisions: list[StoredWorkDecision] = field(default_factory=list)
    """What reviewers have decided about it, oldest first."""


@dataclass(frozen=True)
class PushReceipt:
    id: str
    origin: Origin
    """`measured` if a reviewer's key pushed it, and `reported` if an agent's did."""


@dataclass(frozen=True, kw_only=True)
class Sent(CamelCase):
    """What `trueloop push` did with one piece of work."""

    id: str
    kind: str
    state: str
    workspace: str
    marks_left_out: Omitted[int] = None
    """Marks and labels that stayed on this machine, because only a reviewer's key may send them."""
    origin: Omitted[Origin] = None
    """How the server marks it, if it was sent."""
    sent: bool
    """False if the server had all of it already."""
