"""How a use case answers, or refuses. Each kind has its HTTP status, which MCP and the pages also go by."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, Field

from trueloop.core.errors import InputError

T = TypeVar("T")
View = dict[str, Any]

PAGE, LONGEST_PAGE = 100, 1_000
Limit = Annotated[
    int,
    Field(ge=1, description=f"Items in one answer; at most {LONGEST_PAGE} are given."),
    AfterValidator(lambda limit: min(limit, LONGEST_PAGE)),
]
Cursor = Annotated[str | None, Field(description="The `next` of the answer before.")]


class Created(View):
    status = 201


class Waiting(View):
    """Nothing has changed yet: a reviewer has to decide."""

    status = 202


class Refusal(InputError):
    status = 422


class Unauthorized(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class BadCursor(Refusal):
    def __init__(self) -> None:
        super().__init__("after: give the `next` of the answer before")


def paged(found: Sequence[T], limit: int, view: Callable[[T], View], cursor: Callable[[T], object]) -> View:
    """`found` was asked for with `limit + 1`, which tells whether there is more."""
    more = str(cursor(found[limit - 1])) if len(found) > limit else None
    return {"items": [view(each) for each in found[:limit]], "next": more}


def serial_of(cursor: str | None) -> int:
    if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
        raise BadCursor
    return int(cursor or 0)


def moment(at: datetime | None) -> str | None:
    return at.isoformat(timespec="seconds") if at else None
