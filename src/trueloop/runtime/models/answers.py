"""What goes to a model and what comes back, in terms that need no provider's library."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Generic, Literal, Protocol, TypeVar

from trueloop.core.errors import BrokenEnvironment
from trueloop.core.results import Usage
from trueloop.runtime.models.schemas import Schema

T = TypeVar("T")
_NOTHING = Usage()

Waiting = Callable[[], AbstractContextManager[object]]
"""Entered around each wait in a queue and each pause between tries, so that a caller can stop its clock."""
Trouble = Literal["unreachable", "timeout", "refused", "nonsense"]


@dataclass(frozen=True, slots=True)
class Image:
    content: bytes | str
    """The picture, or its address."""
    media_type: str = "image/png"


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    parameters: Schema
    strict: bool | None = None


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """As the model wrote them, which is meant to be JSON."""


@dataclass(frozen=True, slots=True)
class ReplyForm:
    """What a reply may be, other than free text."""

    tools: Sequence[Tool] = ()
    schema: Schema | None = None
    """The server is to hold the reply to this."""
    schema_is_optional: bool = False
    """The prompt describes it too, so a server that has no structured output is asked without."""


FREE_TEXT = ReplyForm()


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    text: str
    images: Sequence[Image] = ()
    calls: Sequence[ToolCall] = ()
    """Those that an assistant makes, or the one that a tool answers."""
    original: Any = None
    """The provider's own form of a reply. Some want their signed reasoning back with a tool's result."""


@dataclass(frozen=True, slots=True)
class Answer(Generic[T]):
    value: T
    text: str
    """As the model wrote it."""
    reasoning: str
    usage: Usage
    """Of every request that it took."""
    cut_short: bool = False
    """The model ran into its limit of tokens."""
    calls: Sequence[ToolCall] = ()
    seconds: float = 0.0
    """Without the time in any queue."""
    original: Any = None

    @property
    def message(self) -> Message:
        """This answer as a turn of its conversation."""
        return Message("assistant", self.text, calls=self.calls, original=self.original if self.calls else None)


class ModelError(BrokenEnvironment):
    """No usable answer came. What was spent on the way is in `usage`, and the last thing said in `text`."""

    def __init__(self, kind: Trouble, message: str, *, usage: Usage = _NOTHING, text: str = "") -> None:
        super().__init__(message)
        self.kind, self.usage, self.text = kind, usage, text


class Client(Protocol):
    name: str

    async def send(self, conversation: Sequence[Message], waiting: Waiting, form: ReplyForm) -> Answer[str]: ...
