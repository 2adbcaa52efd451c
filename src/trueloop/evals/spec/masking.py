"""Keeping the values of secrets out of what is stored."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import parse_qsl

from trueloop.core.digests import digest
from trueloop.core.secrets import is_word, secrets_in
from trueloop.evals.spec.suite import Suite

SHORTEST = 4  # Masking less would garble ordinary text, and hide nothing.
PASTED = "pasted-"
_MASK = re.compile(r"\[secret:([^\[\]]{1,200})\]")
_MOST_GAPS = 20
_GAP = re.compile(r"([ \n]?\[…\][ \n]?)")  # What `text.clip` leaves.
_VARIABLE = re.compile(r"\{\{\s*env\.(\w+)")
_SCHEME = re.compile(r"^(?:Bearer|Basic|Token) +", re.IGNORECASE)


class Masks:
    """The secrets that a suite names or holds. A stored suite has `[secret:NAME]` for each, and can be run again."""

    def __init__(self, suite: Suite, env: Mapping[str, str], keys: Iterable[str] = ()) -> None:
        """`keys` are the project's other secrets, which somebody may have pasted into a case."""
        written = suite.model_dump(mode="json", exclude={"cases"}, exclude_defaults=True)
        used = named_variables(suite, env)
        found = {name: secret for name, value in used.items() for secret in secrets_in({name: value})}
        found |= {place: secret for key, value in written.items() for place, secret in _written_out(key, value)}
        found |= {name: env[name] for name in suite.secrets if len(env.get(name, "")) >= SHORTEST}
        others = (key for key in keys if key not in found.values() and not is_word(key) and not key.isdecimal())
        found |= {f"{PASTED}{digest(key)[:6]}": key for key in others}
        self.values = dict(sorted(found.items(), key=lambda item: -len(item[1])))

    def hide(self, value: Any) -> Any:
        pairs = [(secret, f"[secret:{name}]") for name, secret in self.values.items()]
        return replaced(value, pairs) if pairs else value

    def restore(self, value: Any) -> Any:
        pairs = [(f"[secret:{name}]", secret) for name, secret in self.values.items()]
        return replaced(value, pairs) if pairs else value

    def unknown_in(self, text: str) -> list[str]:
        return sorted(set(_MASK.findall(text)) - set(self.values))


def named_variables(suite: Suite, env: Mapping[str, str]) -> dict[str, str]:
    """Those that the suite uses as `{{env.NAME}}`, or lists under `secrets`."""
    written = suite.model_dump_json(exclude={"cases"}, exclude_defaults=True)
    return {name: env[name] for name in (*_VARIABLE.findall(written), *suite.secrets) if name in env}


def _written_out(place: str, value: Any) -> Iterator[tuple[str, str]]:
    """Keys that somebody typed into the suite: under a telling name, or in an address."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _written_out(f"{place}.{key}", item)
    elif isinstance(value, str) and "key_env" not in place and not place.startswith("secrets."):
        # The values of a list, as in a matrix, go by its name.
        name = place.rstrip("0123456789.").rpartition(".")[2].lower().replace("cookie", "token")
        candidates = {name: _SCHEME.sub("", value)}
        if name == "url":
            candidates |= dict(parse_qsl(value.partition("?")[2]))
        typed = [
            secret for secret in secrets_in(candidates) if "{{" not in secret and not secret.startswith("[secret:")
        ]
        yield from ((re.sub(r"[^\w.-]", "_", place)[:190] + "+" * n, secret) for n, secret in enumerate(sorted(typed)))


def masked(text: str, pairs: list[tuple[str, str]]) -> str:
    """As `replaced`, for a text that may have been cut short in the middle of a secret."""
    if not pairs or "[…]" not in text:
        return str(replaced(text, pairs))
    pieces = _GAP.split(replaced(text, pairs), _MOST_GAPS)
    for gap in range(1, len(pieces), 2):
        before, after = pieces[gap - 1], pieces[gap + 1]
        halves = [(secret, size) for secret, _ in pairs for size in range(SHORTEST, len(secret))]
        head = max((size for secret, size in halves if before.endswith(secret[:size])), default=0)
        tail = max((size for secret, size in halves if after.startswith(secret[-size:])), default=0)
        pieces[gap - 1], pieces[gap + 1] = before[: len(before) - head], after[tail:]
    return "".join(pieces)


def replaced(value: Any, pairs: list[tuple[str, str]]) -> Any:
    """A JSON value with each first text of `pairs` replaced by the second, wherever it stands."""
    if isinstance(value, str):
        for old, new in pairs:
            value = value.replace(old, new)
        return value
    if type(value) is int:
        return next((new for old, new in pairs if old == str(value)), value)
    if isinstance(value, dict):
        return {replaced(key, pairs): replaced(item, pairs) for key, item in value.items()}
    return [replaced(item, pairs) for item in value] if isinstance(value, list | tuple) else value
