"""Parsing and validating spec files, with messages that name the file, the place and the cause."""

import difflib
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from trueloop.core.errors import InputError
from trueloop.core.text import decode

MAX_BYTES = 5_000_000
MAX_DEPTH = 50
MAX_VALUES = 1_000_000
# The usual slip behind each of the YAML parser's complaints.
_ADVICE = {
    "found unhashable key": "put a value that begins with {{ in quotes",
    "found character '\\t'": "indent with spaces, not tabs",
    "found character '`'": "remove a Markdown fence, or put a value that begins with ` in quotes",
    "mapping values are not allowed": "put a value that holds ': ' in quotes, and check this line and the one above",
    "found undefined alias": "put a value that begins with * in quotes",
}
_CAUSES = {"missing": "is required", "model_type": "must be a mapping of keys to values"}


class Spec(BaseModel):
    """A part of a spec file. An unknown key is an error, because a mistyped rule would otherwise not be enforced."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        serialize_by_alias=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data:
            if key not in known:
                nearest = difflib.get_close_matches(str(key).lower(), known, n=1)
                hint = f"did you mean '{nearest[0]}'?" if nearest else f"the keys are {', '.join(known)}"
                raise ValueError(f"unknown key '{key}'; {hint}")
        # `protect:` with nothing after it is how people leave a key unset.
        return {key: value for key, value in data.items() if value is not None}


S = TypeVar("S", bound=BaseModel)


class _Yaml12(SafeConstructor):
    """YAML 1.2 has no dates: `2026-03-01` is text."""

    def construct_scalar(self, node: Any) -> Any:
        """JSON writes a character such as an emoji as two escapes, which ruamel leaves apart."""
        text = super().construct_scalar(node)
        return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


_Yaml12.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def parse(data: bytes, name: str) -> Any:
    """The values in a YAML or JSON file called `name`."""
    if len(data) > MAX_BYTES:
        raise InputError(f"{name}: larger than the limit of {MAX_BYTES // 1_000_000} MB for a spec file")
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Yaml12
    yaml.max_depth = MAX_DEPTH
    try:
        document = yaml.load(decode(data))
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        deep = isinstance(error, MaxDepthExceededError)
        cause = f"nested deeper than the limit of {MAX_DEPTH} levels" if deep else error.problem or error.context
        advice = "".join(f"; {fix}" for complaint, fix in _ADVICE.items() if str(cause).startswith(complaint))
        raise InputError(f"{name}{line}: {cause}{advice}") from None
    except ReaderError:
        raise InputError(f"{name}: is not a YAML or JSON file: it holds control characters") from None
    except (YAMLError, ValueError, TypeError) as error:
        raise InputError(f"{name}: {error}") from None
    _refuse_expansion(document, name)
    return document


def _refuse_expansion(document: Any, name: str) -> None:
    """Aliases let a few lines stand for billions of values, or for themselves."""
    pending = [document]
    for _ in range(MAX_VALUES):
        if not pending:
            return
        value = pending.pop()
        if isinstance(value, dict | list):
            pending.extend(value.values() if isinstance(value, dict) else value)
        if len(pending) > MAX_VALUES:
            break
    raise InputError(f"{name}: its aliases expand to more than the limit of {MAX_VALUES:,} values")


def validate(model: type[S], document: Any, name: str) -> S:
    if not isinstance(document, Mapping):
        raise InputError(f"{name}: {'is empty' if document is None else 'must be a mapping of keys to values'}")
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise InputError(explain(error.errors(), name)) from None


def explain(errors: Sequence[Mapping[str, Any]], name: str = "") -> str:
    """Pydantic's errors, a line each, with the place and the cause."""
    problems = []
    for problem in errors[:10]:
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
        said = problem["msg"].removeprefix("Value error, ")
        cause = _CAUSES.get(problem["type"]) or re.sub(r"^Input should", "must", said)
        problems.append(": ".join(filter(None, (name, place.lstrip("."), cause))))
    return "\n".join(problems)
