"""Field types that spec files of every kind share."""

import posixpath
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from trueloop.core.specs import Spec


def _inside(path: str) -> str:
    clean = posixpath.normpath(path)
    if clean.startswith("/") or clean.split("/")[0] == "..":
        raise ValueError(f"'{path}' must be a relative path that stays inside the project")
    return clean


def _pattern(pattern: str) -> str:
    if pattern.startswith("!"):
        raise ValueError(f"'{pattern}': patterns cannot be negated; list what is meant instead")
    return pattern[1:] if pattern.startswith("./") else pattern


def one_or_more(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00]*$")]


InnerPath = Annotated[Text, AfterValidator(_inside)]


Texts = Annotated[tuple[Text, ...], BeforeValidator(one_or_more, json_schema_input_type=list[str] | str)]


Patterns = Annotated[
    tuple[Annotated[Text, AfterValidator(_pattern)], ...],
    BeforeValidator(one_or_more, json_schema_input_type=list[str] | str),
]


def _variable(name: str) -> str:
    if "=" in name:
        raise ValueError("list names only, such as DATABASE_URL; values come from your environment")
    return name


Variables = Annotated[
    tuple[Annotated[Text, AfterValidator(_variable)], ...],
    BeforeValidator(one_or_more, json_schema_input_type=list[str] | str),
]


def short_form(key: str, model: type[Spec]) -> BeforeValidator:
    """Lets one text stand for a mapping that has only `key`."""
    return BeforeValidator(
        lambda value: {key: value} if isinstance(value, str) else value, json_schema_input_type=model | str
    )


Seconds = Annotated[float, Field(gt=0, le=604_800)]
