"""HTML from templates: the shared ones here, and each job's own in its `reports/templates`.

Every value is escaped and plain, and an unknown name is an error.
"""

import contextlib
import functools
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from trueloop.core.text import plain
from trueloop.runtime.render.diffs import files_in
from trueloop.runtime.render.wording import moment

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Frame:
    """What the server puts around a page. Without one, a page is a file that stands alone."""

    head: Markup
    navigation: Markup
    lead: Markup
    """Above the page's heading."""
    root: str
    """Where the addresses of its links begin."""


_frame: ContextVar[Frame | None] = ContextVar("frame", default=None)


@contextlib.contextmanager
def framed(frame: Frame) -> Iterator[None]:
    token = _frame.set(frame)
    try:
        yield
    finally:
        _frame.reset(token)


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
    environment.globals["frame"] = _frame.get
    environment.globals["files_in"] = files_in
    environment.globals["moment"] = moment
    return environment


def page(template: str, **values: Any) -> str:
    return templates().get_template(template).render(values)
