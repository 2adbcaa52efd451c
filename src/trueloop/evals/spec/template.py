"""`{{name}}` and `{{name.field.0}}` in a suite's texts. What is filled in is not looked at again, so it stays text."""

import functools
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from trueloop.core.values import as_text, structured

PLACEHOLDER = re.compile(r"\{\{([\w .\[\]-]{1,200})\}\}")
_PART = re.compile(r"[^.\[\]]+")


class Unfilled(LookupError):
    """A placeholder names something that is not there."""


def fill(template: Any, values: Mapping[str, Any]) -> Any:
    """Fills every text in a JSON value. A text that is one placeholder becomes that value, of whatever type."""
    if isinstance(template, str):
        whole = PLACEHOLDER.fullmatch(template)
        return _look_up(whole[1], values) if whole else fill_text(template, values)
    if isinstance(template, Mapping):
        return {key: fill(item, values) for key, item in template.items()}
    return [fill(item, values) for item in template] if isinstance(template, list | tuple) else template


def fill_text(template: str, values: Mapping[str, Any], escape: Callable[[str], str] = str) -> str:
    return PLACEHOLDER.sub(lambda found: escape(as_text(_look_up(found[1], values))), template)


def names_in(template: Any) -> Iterator[str]:
    """The names of a template's placeholders as they are written, such as `input.city`."""
    if isinstance(template, str):
        yield from (name.strip() for name in PLACEHOLDER.findall(template))
    elif isinstance(template, Mapping | list | tuple):
        for item in template.values() if isinstance(template, Mapping) else template:
            yield from names_in(item)


@functools.lru_cache(maxsize=1024)
def parts_of(name: str) -> tuple[str, ...]:
    return tuple(part.strip() for part in _PART.findall(name))


def _look_up(name: str, values: Mapping[str, Any]) -> Any:
    name = name.strip()
    if name in values:
        return values[name]
    value: Any = values
    for part in parts_of(name) or (name,):
        value = structured(value)
        if isinstance(value, Mapping) and part in value:
            value = value[part]
        elif isinstance(value, list) and re.fullmatch(r"-?\d+", part) and -len(value) <= int(part) < len(value):
            value = value[int(part)]
        else:
            known = (
                f"; there are {', '.join(map(str, list(value)[:12]))}" if value and isinstance(value, Mapping) else ""
            )
            raise Unfilled(f"{{{{{name}}}}}: there is no '{part}'{known}")
    return value
