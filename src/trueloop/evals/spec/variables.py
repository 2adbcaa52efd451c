"""The variables of the environment on which an answer may depend."""

import re
from collections.abc import Iterable, Mapping

from trueloop.core.secrets import redact, secrets_in
from trueloop.evals.spec.targets import VARIABLE

_IN_CODE = re.compile(r"[A-Z][A-Z0-9_]+")
_OF_THE_SHELL = ("PATH", "HOME", "PWD", "USER", "TERM", "LANG")
_READ_BY_CLIENTS = ("_BASE_URL", "_ENDPOINT", "_MODEL")


def settings_for(texts: Iterable[str], env: Mapping[str, str]) -> dict[str, str]:
    """Those that the texts mention or that clients read unasked. Keys are masked, since a new one changes no answer."""
    found = {name for text in texts for name in (*_IN_CODE.findall(text), *VARIABLE.findall(text))}
    mentioned = found.difference(_OF_THE_SHELL)
    used = {name: value for name, value in env.items() if name in mentioned or name.endswith(_READ_BY_CLIENTS)}
    return {name: redact(value, secrets_in({name: value})) for name, value in used.items()}
