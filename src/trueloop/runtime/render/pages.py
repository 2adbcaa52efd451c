"""HTML from templates: the shared ones here, and each job's own in its `reports/templates`.

Every value is escaped and plain, and an unknown name is an error.
"""

import base64
import contextlib
import functools
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from trueloop.core.text import plain
from trueloop.runtime.render.diffs import files_in
from trueloop.runtime.render.wording import moment, short_labels

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Frame:
    """What the server puts around a page. Without one, a page is a file that stands alone."""

    head: Markup
    navigation: Markup
    root: str
    """Where the addresses of its links begin."""
    slots: Mapping[str, Markup]
    """What the server adds within the page, such as forms, by the name of the `slot(...)` that it fills."""


@dataclass(frozen=True)
class Script:
    text: Markup
    digest: str
    """By this, a file's content policy lets it run, and no other."""


_frame: ContextVar[Frame | None] = ContextVar("frame", default=None)


@contextlib.contextmanager
def framed(frame: Frame) -> Iterator[None]:
    token = _frame.set(frame)
    try:
        yield
    finally:
        _frame.reset(token)


def _slot(name: str) -> Markup:
    frame = _frame.get()
    return frame.slots.get(name, Markup()) if frame else Markup()


@functools.cache
def table_script() -> Script:
    text = (_HERE / "tables.js").read_text(encoding="utf-8")
    return Script(Markup(text), "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode())


def _with_headings(cells: Markup, headings: Sequence[str]) -> Markup:
    """Give each cell its column's heading, which a phone shows beside it. Text is escaped, so `<td` is a tag."""
    _, *rests = str(cells).split("<td")
    tagged = zip(headings, rests, strict=True)
    return Markup().join(Markup('<td data-heading="{}"').format(heading) + Markup(rest) for heading, rest in tagged)


def _shown(value: object) -> str:
    """Markup is made plain a piece at a time, so that an escape sequence cannot take a tag with it."""
    if isinstance(value, Markup):
        return Markup("<".join(map(plain, str(value).split("<"))))
    return plain(str(value))


@functools.cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([_HERE / "templates", *sorted(_HERE.parents[1].glob("*/reports/templates"))]),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        frame=_frame.get,
        slot=_slot,
        table_script=table_script,
        with_headings=_with_headings,
        files_in=files_in,
        moment=moment,
        short_labels=short_labels,
    )
    return environment


def page(template: str, **values: Any) -> str:
    return templates().get_template(template).render(values)
