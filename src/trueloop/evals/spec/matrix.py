"""A suite with a `matrix` stands for one suite for each combination of its values."""

import copy
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from trueloop.core.errors import InputError
from trueloop.core.values import as_text

MOST_COMBINATIONS = 200
_LABEL_LENGTH = 32
_TELLING_KEYS = ("label", "name", "file", "id", "url")


@dataclass(frozen=True)
class Combination:
    values: dict[str, Any]
    """By the matrix's keys."""
    document: dict[str, Any]
    """The suite with those values in it, and without its matrix."""


def combinations(document: Mapping[str, Any], name: str) -> Iterator[Combination]:
    """The last key varies fastest."""
    matrix = document["matrix"]
    if not isinstance(matrix, Mapping):
        raise InputError(f"{name}: matrix: must map paths to lists, as in `target.model.name: [small, large]`")
    for path, values in matrix.items():
        if not isinstance(values, list) or not values:
            raise InputError(f"{name}: matrix: {path}: must be a list of one value or more")
        if len({repr(value) for value in values}) < len(values):
            raise InputError(f"{name}: matrix: {path}: has a value twice; for more trials, use `repeats`")
    if (count := math.prod(map(len, matrix.values()))) > MOST_COMBINATIONS:
        raise InputError(f"{name}: matrix: has {count:,} combinations, and the limit is {MOST_COMBINATIONS}")
    for chosen in itertools.product(*matrix.values()):
        values = dict(zip(map(str, matrix), chosen, strict=True))
        varied = {key: value for key, value in document.items() if key != "matrix"}
        for path in sorted(values, key=lambda path: path.count(".")):  # A whole target first, and then its parts.
            varied = _with(varied, path.split("."), values[path], f"{name}: matrix: {path}")
        yield Combination(values, varied)


def _with(part: Any, path: list[str], value: Any, place: str) -> Any:
    """A copy of `part` that has `value` at `path`."""
    if not path:
        return value
    key, *rest = path
    if isinstance(part, list) and key.isdecimal() and int(key) < len(part):
        items = copy.copy(part)
        items[int(key)] = _with(part[int(key)], rest, value, place)
        return items
    if not isinstance(part, Mapping | None):
        raise InputError(f"{place}: what holds '{key}' is no mapping; write it out with its keys")
    # `prompt_file` would win over every `prompt`, and all the runs would be the same.
    fields = {name: item for name, item in (part or {}).items() if name != f"{key}_file"}
    return fields | {key: _with(fields.get(key), rest, value, place)}


def labels_of(all_values: list[dict[str, Any]]) -> list[str]:
    """A short name for each combination, from the values that differ among them."""
    columns = [_names([values[key] for values in all_values]) for key in all_values[0]]
    varying = [names for names in columns if len(set(names)) > 1] or columns
    return [" · ".join(names) for names in zip(*varying, strict=True)]


def _names(values: list[Any]) -> list[str]:
    """Values that would have the same name are numbered."""
    names = {repr(value): _short(" ".join(_telling(value).split())) for value in values}
    if len(set(names.values())) < len(names):
        names = {value: f"{number}. {name}" for number, (value, name) in enumerate(names.items(), 1)}
    return [names[repr(value)] for value in values]


def _telling(value: Any) -> str:
    if not isinstance(value, Mapping) or not value:
        return as_text(value) or "none"
    inner = (item for item in value.values() if isinstance(item, Mapping))
    return _telling(next(itertools.chain((value[key] for key in _TELLING_KEYS if key in value), inner, value.values())))


def _short(text: str) -> str:
    return text if len(text) <= _LABEL_LENGTH else f"{text[: _LABEL_LENGTH - 1]}…"
