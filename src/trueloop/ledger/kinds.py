"""The kinds of record in the ledger. Each job declares its own, which ties a stored name to a type.

Names and fields are stored, so they keep their spelling, and a new field needs a default.
"""

from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Kind(Generic[T]):
    name: str
    type: type[T]

    def dump(self, value: T) -> Any:
        from trueloop.core import stored  # It imports pydantic, which `trueloop list` can do without.

        return stored.dump(value, self.type)

    def load(self, data: Any) -> T:
        from trueloop.core import stored

        return stored.load(self.type, data)


class EntryKind(Kind[T]):
    """A kind of work, such as a loop or a run. Its type says how the work began."""


class EventKind(Kind[T]):
    """Something that happens in a piece of work, such as a round."""

    def of(self, *parts: object) -> Self:
        """The kind for one part of the work, as in `attempt 3`."""
        return replace(self, name=" ".join((self.name, *map(str, parts))))


class VersionKind(Kind[T]):
    """Something that is frozen in numbered versions, such as a contract."""
