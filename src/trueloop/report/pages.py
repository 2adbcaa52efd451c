"""HTML from the templates in this package. Every value is escaped, and an unknown name is an error."""

import functools
from typing import Any

import jinja2


@functools.cache
def templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("trueloop.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def page(template: str, **values: Any) -> str:
    return templates().get_template(template).render(values)
