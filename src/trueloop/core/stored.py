"""Dataclasses to JSON values and back. A field added later needs a default, so that older records still load."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")


_adapter: Callable[[Any], TypeAdapter[Any]] = functools.cache(TypeAdapter)


def dump(value: object, kind: Any = None) -> Any:
    """A record as a JSON value.

    `kind` is needed only where the value's class does not say all, as for a list of records.
    """
    return _adapter(kind or type(value)).dump_python(value, mode="json", by_alias=True)


def load(kind: type[T], data: Any) -> T:
    value: T = _adapter(kind).validate_python(data)
    return value
