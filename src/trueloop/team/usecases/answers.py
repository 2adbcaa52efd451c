"""How a use case answers, or refuses. Each kind has its HTTP status, which MCP and the pages also go by."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Generic, TypeVar

from pydantic import AfterValidator, Field

from trueloop.core.errors import InputError

T = TypeVar("T")
Item = TypeVar("Item")

PAGE, LONGEST_PAGE = 100, 1_000
Limit = Annotated[
    int,
    Field(ge=1, description=f"Items in one answer; at most {LONGEST_PAGE} are given."),
    AfterValidator(lambda limit: min(limit, LONGEST_PAGE)),
]
Cursor = Annotated[str | None, Field(description="The `next` of the answer before.")]


@dataclass(frozen=True)
class WithStatus(Generic[T]):
    """An answer whose status is not 200."""

    body: T
    status: ClassVar[int]


class Created(WithStatus[T]):
    status = 201


class Waiting(WithStatus[T]):
    """Nothing has changed yet: a reviewer has to decide."""

    status = 202


@dataclass(frozen=True)
class Listing(Generic[Item]):
    """One page of a list."""

    items: list[Item]
    next: str | None
    """Give it as `after` to get the next page. Null on the last."""


class Refusal(InputError):
    status = 422


class Unauthorized(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class RequestConflict(Refusal):
    status = 409


class BadCursor(Refusal):
    def __init__(self) -> None:
        super().__init__("after: give the `next` of the answer before")


def paged(found: Sequence[T], limit: int, show: Callable[[T], Item], cursor: Callable[[T], object]) -> Listing[Item]:
    """`found` was asked for with `limit + 1`, which tells whether there is more."""
    more = str(cursor(found[limit - 1])) if len(found) > limit else None
    return Listing([show(each) for each in found[:limit]], more)


def serial_of(cursor: str | None) -> int:
    if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
        raise BadCursor
    return int(cursor or 0)
