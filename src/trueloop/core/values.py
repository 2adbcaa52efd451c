"""Inputs and outputs are JSON values, which may have come as text."""

import functools
import json
import re
from typing import TYPE_CHECKING, Any, cast

from trueloop.core.errors import InputError

if TYPE_CHECKING:
    from jsonpath import JSONPath

_FENCED = re.compile(r"```(?:json)?\n(.*)```", re.DOTALL | re.IGNORECASE)
as_json = json.JSONEncoder(ensure_ascii=False).encode


def as_text(value: Any) -> str:
    """A text as it is, nothing as "", and anything else as JSON."""
    return value if isinstance(value, str) else "" if value is None else as_json(value)


def parsed(text: str) -> Any:
    """The JSON that is the whole of `text`, or of its one code block. Otherwise a ValueError."""
    fenced = _FENCED.fullmatch(text.strip())
    return parsed_strictly(fenced[1] if fenced else text)


def parsed_strictly(text: str) -> Any:
    """The JSON that is the whole of `text`. Otherwise a ValueError."""
    try:
        return _decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is no JSON value")


_decode = json.JSONDecoder(parse_constant=_refuse).decode


def structured(value: Any) -> Any:
    """A text that spells JSON becomes that value. Anything else stays."""
    try:
        return parsed(value) if isinstance(value, str) else value
    except ValueError:
        return value


@functools.cache
def json_path(path: str) -> "JSONPath":
    """As RFC 9535 has it."""
    import jsonpath
    from jsonpath.function_extensions import Match, Search

    environment = jsonpath.JSONPathEnvironment(strict=True)
    # By default, a pattern that cannot be compiled would silently match nothing.
    environment.function_extensions |= {"match": Match(debug=True), "search": Search(debug=True)}
    try:
        return cast("JSONPath", environment.compile(path))  # Strict syntax has no compound paths.
    except jsonpath.JSONPathError as error:
        raise InputError(
            f"'{path}' is no JSON path ({error.message}); write $.answer.text, or $['数据']['a-b'] for other names"
        ) from None


def select(value: Any, path: str) -> Any:
    """The value at a path, or the list of them if the path can lead to several. A LookupError if there is none."""
    query, value = json_path(path), structured(value)
    name = path[2:]
    if isinstance(value, dict) and path.startswith("$.") and name.isidentifier() and name in value:
        return value[name]  # The usual path, taken once for every trial.
    from jsonpath import JSONPathError

    if path == "$":
        return value
    if not isinstance(value, dict | list):
        raise LookupError(f"nothing is at {path}")
    try:
        found = query.findall(value)
    except (re.error, JSONPathError) as error:
        raise InputError(f"'{path}': its pattern cannot be used: {error}") from None
    except RecursionError:
        found = []
    if query.singular_query() and not found:
        raise LookupError(f"nothing is at {path}")
    return found[0] if query.singular_query() else found
