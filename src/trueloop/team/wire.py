"""What the server's records share: their keys are in camel case, in answers and in the ledger."""

from datetime import datetime
from typing import ClassVar

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel


class CamelCase:
    """A base for dataclasses. It also applies to the dataclasses inside them."""

    __pydantic_config__: ClassVar = ConfigDict(alias_generator=to_camel, validate_by_name=True)


def moment(at: datetime) -> str:
    """In ISO 8601."""
    return at.isoformat(timespec="seconds")
