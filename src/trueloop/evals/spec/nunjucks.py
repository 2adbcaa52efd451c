"""Nunjucks templates, rendered by Jinja, of which Nunjucks is a port, with JavaScript's ways where the two differ."""

import functools
import json
import re
from collections.abc import Mapping
from typing import Any

import jinja2
from jinja2 import meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

_TAG = re.compile(r"\{%-?\s*raw\s*-?%\}.*?\{%-?\s*endraw\s*-?%\}|\{[{%].*?[%}]\}", re.DOTALL)
_SPELLINGS = (
    (re.compile(r"(?<=[=!])=="), "="),
    (re.compile(r"^(\{%-?\s*)elseif\b"), r"\1elif"),
    (re.compile(r"^(\{%-?\s*for\s+\w+\s*,\s*\w+\s+in\s)(.*?)(-?%\})$", re.DOTALL), r"\1(\2) | pairs \3"),
)


class TemplateError(ValueError):
    """A template is malformed, or fails on these values."""


class _Array(list[Any]):
    def __bool__(self) -> bool:
        return True

    def __str__(self) -> str:
        return ",".join(map(as_javascript_text, self))


class _Object(dict[str, Any]):
    def __bool__(self) -> bool:
        return True

    def __str__(self) -> str:
        return "[object Object]"


def _as_in_javascript(value: Any) -> Any:
    """There, what is empty is still true, and 2.0 is 2."""
    if isinstance(value, Mapping):
        return _Object((key, _as_in_javascript(item)) for key, item in value.items())
    if isinstance(value, list):
        return _Array(map(_as_in_javascript, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def as_javascript_text(value: Any) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(_as_in_javascript(value))


def _dump(value: Any, spaces: int | None = None) -> str:
    if isinstance(value, jinja2.Undefined):
        return ""
    return json.dumps(value, ensure_ascii=False, indent=spaces, separators=None if spaces else (",", ":"))


class _Environment(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """`order.items` is a field, and never Python's method."""
        if isinstance(obj, Mapping):
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        if attribute == "length" and isinstance(obj, str | list):
            return len(obj)
        return super().getattr(obj, attribute)


@functools.cache
def _environment() -> jinja2.Environment:
    made = _Environment(undefined=jinja2.ChainableUndefined, finalize=as_javascript_text, keep_trailing_newline=True)
    made.globals["null"] = None
    made.filters |= {
        "dump": _dump,
        "load": lambda text: _as_in_javascript(json.loads(text)),
        "pairs": lambda value: value.items() if isinstance(value, Mapping) else value,
    }
    return made


def _in_jinja(template: str) -> str:
    def respelt(tag: re.Match[str]) -> str:
        if "endraw" in tag[0]:
            return tag[0]
        return functools.reduce(lambda text, spelling: spelling[0].sub(spelling[1], text), _SPELLINGS, tag[0])

    return _TAG.sub(respelt, template)


@functools.lru_cache(maxsize=256)
def _compiled(template: str) -> jinja2.Template:
    return _environment().from_string(_in_jinja(template))


def names_in(template: Any) -> set[str]:
    """The variables that every text in a JSON value uses. Raises `TemplateError` if one cannot be rendered."""
    if isinstance(template, Mapping | list):
        items = template.values() if isinstance(template, Mapping) else template
        return {name for item in items for name in names_in(item)}
    if not isinstance(template, str):
        return set()
    try:
        tree = _environment().parse(_in_jinja(template))
        if any(tree.find_all((nodes.Include, nodes.Extends, nodes.Import, nodes.FromImport))):
            raise TemplateError("a template cannot take in other files")
        return meta.find_undeclared_variables(tree)
    except jinja2.TemplateSyntaxError as error:
        raise TemplateError(f"line {error.lineno}: {error.message}") from None


def render(template: Any, values: Mapping[str, Any]) -> Any:
    """Renders every text in a JSON value. A variable that is not there is empty."""
    if isinstance(template, Mapping):
        return {key: render(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [render(item, values) for item in template]
    if not isinstance(template, str) or not re.search(r"\{[{%#]", template):
        return template
    try:
        return _compiled(template).render(_as_in_javascript(values))
    except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError) as error:
        raise TemplateError(str(error)) from None
