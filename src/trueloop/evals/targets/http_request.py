"""From a template to a request. Whatever a case's values hold, they stay text in the body, the address and headers."""

import html
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import urlencode

from yarl import URL

from trueloop.core.errors import InputError
from trueloop.core.values import as_json, as_text, json_path, structured
from trueloop.evals.spec.targets import HttpRequest, HttpStep, HttpTarget
from trueloop.evals.targets.base import TargetFailure
from trueloop.evals.targets.filling import fill, fill_address, fill_text, has_placeholder, in_address
from trueloop.evals.trial import Trial

_ORIGIN = re.compile(r"https?://[^/?#]+", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_JSON, _FORM = "application/json", "application/x-www-form-urlencoded"


@dataclass(frozen=True, slots=True)
class Request:
    spec: HttpRequest
    method: str
    url: URL
    headers: dict[str, str]
    data: bytes | None
    shown: Any
    """The body, for the trace. Headers are never kept."""

    @property
    def label(self) -> str:
        return f"{self.method} {self.url.raw_path_qs}"


@dataclass(frozen=True)
class Form:
    """A request whose placeholders are still to be filled."""

    spec: HttpRequest
    origin: URL
    address: str
    headers: Mapping[str, str]
    query: Mapping[str, Any]
    body: Any
    path: str = ""

    @classmethod
    def of_target(cls, spec: HttpTarget) -> Self:
        for path in filter(None, (spec.output, *dict(spec.usage or {}).values())):
            json_path(path)
        headers, body = _lowered(spec.headers), spec.body
        if body is None and spec.form is None and spec.method not in ("GET", "HEAD"):
            body = None if has_placeholder([spec.url, spec.query]) else "{{input}}"
        return cls(spec, origin_of(spec.url, "target.http.url"), spec.url, headers, spec.query, _body(body))

    def for_step(self, step: HttpStep) -> "Form":
        """A step's request keeps the target's address, headers and query, and nothing else."""
        headers = {**self.headers, **_lowered(step.headers)}
        try:
            body = _body(step.body)
        except InputError as error:
            raise TargetFailure(str(error)) from None
        return Form(step, self.origin, self.address, headers, {**self.query, **step.query}, body, step.path)

    def filled(self, trial: Trial) -> Request:
        values = trial.values
        headers = {"traceparent": trial.traceparent}
        for name, template in self.headers.items():
            headers[name] = fill_text(template, values)
            if _CONTROL.search(name + headers[name]):
                raise TargetFailure(f"the header {name!r} cannot hold a line break or a control character")
        shown, data = self._content(values, headers)
        method = self.spec.method or ("GET" if data is None else "POST")
        return Request(self.spec, method, self._url(values), headers, data, shown)

    def _url(self, values: Mapping[str, Any]) -> URL:
        address = fill_address(self.address, values)
        if self.path:
            base, _, query = address.partition("?")
            address = f"{base.rstrip('/')}/{fill_address(self.path, values).lstrip('/')}"
            address += f"{'&' if '?' in address else '?'}{query}" if query else ""
        return URL(address).extend_query(_pairs(fill(self.query, values))) if self.query else URL(address)

    def _content(self, values: Mapping[str, Any], headers: dict[str, str]) -> tuple[Any, bytes | None]:
        kind = headers.get("content-type", "").lower()
        if self.spec.form is not None:
            shown = fill(self.spec.form, values)
            text, default = urlencode(_pairs(shown), errors="replace"), _FORM
        elif self.body is None:
            return None, None
        elif isinstance(self.body, str) and self.body != "{{input}}" and ("xml" in kind or _FORM in kind):
            shown = text = fill_text(self.body, values, in_address if _FORM in kind else html.escape)
            default = kind
        else:
            shown = fill(self.body, values)
            if shown is None:
                return None, None
            is_text = isinstance(shown, str) and "json" not in kind
            text, default = (shown, "text/plain; charset=utf-8") if is_text else (as_json(shown), _JSON)
        headers.setdefault("content-type", default)
        return shown, text.encode(errors="replace")


def origin_of(address: str, place: str) -> URL:
    found = _ORIGIN.match(address)
    if not found or has_placeholder(found[0]):
        raise InputError(f"{place}: must start with http:// or https:// and a fixed host")
    try:
        return URL(found[0]).origin()
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None


def _body(body: Any) -> Any:
    """JSON that was written as one text is parsed first, so that a value cannot break out of its quotes."""
    if not isinstance(body, str):
        return body
    parsed = structured(body)
    if isinstance(parsed, dict | list):
        return parsed
    if re.match(r'\s*(\{\s*"|\[\s*[{"])', body) and has_placeholder(body):
        raise InputError('body: write JSON as a mapping, with each placeholder in quotes: {q: "{{input}}"}')
    return body


def _lowered(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items()}


def _pairs(fields: Mapping[str, Any]) -> list[tuple[str, str]]:
    lists = ((name, value if isinstance(value, list) else [value]) for name, value in fields.items())
    return [(name, as_text(item)) for name, items in lists for item in items if item is not None]
