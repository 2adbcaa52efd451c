"""Fields that are left out of a record's JSON when they hold nothing, as in `note: Omitted[str] = None`."""

from typing import Annotated, TypeVar

from pydantic import Field

T = TypeVar("T")

Omitted = Annotated[T | None, Field(exclude_if=lambda value: value is None)]
OmittedIfEmpty = Annotated[T, Field(exclude_if=lambda value: not value)]
