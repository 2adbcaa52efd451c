"""Dataclasses to JSON values and back. A field added later needs a default, so that older records still load."""

import functools
from typing import Any, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")


@functools.cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def dump(value: object) -> Any:
    return _adapter(type(value)).dump_python(value, mode="json", by_alias=True)


def load(kind: type[T], data: Any) -> T:
    value: T = _adapter(kind).validate_python(data)
    return value
