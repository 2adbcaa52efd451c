"""Filling a target's templates: `{port}` and `{{env.NAME}}` once for a run, and the case's values for each trial."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.core.secrets import secrets_in
from trueloop.core.specs import Spec
from trueloop.core.text import decode
from trueloop.core.values import as_text, select
from trueloop.evals.site import RunSecrets
from trueloop.evals.spec import template
from trueloop.evals.spec.targets import PORT, VARIABLE
from trueloop.evals.targets.base import TargetFailure

T = TypeVar("T")

_PORT = re.compile(rf"(?<!\{{){re.escape(PORT)}")


@dataclass(frozen=True)
class RunValues:
    """What `{port}` and `{{env.NAME}}` stand for in one run. Its methods fill them in, in every text of a spec."""

    env: Mapping[str, str]
    secrets: RunSecrets
    """It is told of each variable that goes into a header, which is a key whatever it is called."""
    port: int | None = None
    """Where the suite's `dev` block has started the system."""

    def filled(self, spec: T) -> T:
        return self.with_env(self.with_port(spec))

    def with_port(self, spec: T) -> T:
        def port(_: re.Match[str]) -> str:
            if self.port is None:
                raise InputError(f"target: {PORT} needs a dev block that starts the system on it")
            return str(self.port)

        return _each_text(spec, lambda text: _PORT.sub(port, text))

    def with_env(self, spec: T) -> T:
        def variable(found: re.Match[str]) -> str:
            value = self.env.get(found[1], "").strip()
            if not value:
                raise BrokenEnvironment(f"the suite uses the variable {found[1]}, which is not set")
            return value

        for name in VARIABLE.findall(as_text(getattr(spec, "headers", None))):
            self.secrets.add(secrets_in({"KEY": self.env.get(name, "").strip()}))
        return _each_text(spec, lambda text: VARIABLE.sub(variable, text))


def _each_text(value: T, change: Callable[[str], str]) -> T:
    changed: Any = value
    if isinstance(value, str):
        changed = change(value)
    elif isinstance(value, Spec):
        changed = value.model_copy(update={name: _each_text(item, change) for name, item in value})
    elif isinstance(value, dict):
        changed = {name: _each_text(item, change) for name, item in value.items()}
    elif isinstance(value, list | tuple):
        changed = type(value)(_each_text(item, change) for item in value)
    result: T = changed
    return result


def read_file(name: str, folder: Path) -> str:
    """A file that the target's spec names."""
    try:
        return re.sub(r"\r\n?", "\n", decode((folder / Path(name).expanduser()).read_bytes())).strip()
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror}") from None


def has_placeholder(value: Any) -> bool:
    return any(True for _ in template.names_in(value))


def fill(value: Any, values: Mapping[str, Any]) -> Any:
    try:
        return template.fill(value, values)
    except template.Unfilled as error:
        raise TargetFailure(str(error)) from None


def fill_text(text: str, values: Mapping[str, Any], escape: Callable[[str], str] = str) -> str:
    try:
        return template.fill_text(text, values, escape)
    except template.Unfilled as error:
        raise TargetFailure(str(error)) from None


def in_address(text: str) -> str:
    return quote(text, safe="", errors="replace")


def fill_address(address: str, values: Mapping[str, Any]) -> str:
    """A value is one part of the address. Only a placeholder that stands alone is an address itself."""
    if "{{" not in address:
        return address
    if template.PLACEHOLDER.fullmatch(address):
        return fill_text(address, values)
    filled = fill_text(address, values, in_address)
    # No escape keeps these from being taken for "this folder" and "the one above".
    if {".", ".."} & set(filled.partition("?")[0].split("/")) - set(address.split("/")):
        raise TargetFailure("'.' and '..' cannot be sent as a part of a path")
    return filled


def part_of(answer: Any, path: str | None) -> Any:
    try:
        return select(answer, path) if path else answer
    except LookupError as absence:
        raise TargetFailure(f"in the answer, {absence}", as_text(answer), kind="bad_output") from None
