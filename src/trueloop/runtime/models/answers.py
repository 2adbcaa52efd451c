"""What goes to a model and what comes back, in terms that need no provider's library."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Generic, Literal, Protocol, TypeVar

from trueloop.core.errors import BrokenEnvironment
from trueloop.core.results import Usage

T = TypeVar("T")
_NOTHING = Usage()

Waiting = Callable[[], AbstractContextManager[object]]
"""Entered around each pause between tries, so that a caller can stop its clock."""
Trouble = Literal["unreachable", "timeout", "refused", "nonsense"]


@dataclass(frozen=True, slots=True)
class Image:
    content: bytes
    media_type: str = "image/png"


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant"]
    text: str
    images: Sequence[Image] = ()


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


class ModelError(BrokenEnvironment):
    """No usable answer came. What was spent on the way is in `usage`, and the last thing said in `text`."""

    def __init__(self, kind: Trouble, message: str, *, usage: Usage = _NOTHING, text: str = "") -> None:
        super().__init__(message)
        self.kind, self.usage, self.text = kind, usage, text


class Client(Protocol):
    name: str

    async def send(self, conversation: Sequence[Message], waiting: Waiting) -> Answer[str]: ...
