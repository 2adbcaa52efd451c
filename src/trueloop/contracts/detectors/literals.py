"""The value of a literal, whichever way it is written."""

import re
from enum import Enum

from trueloop.contracts.detectors.syntax import Node, NodeKind


class Keyword(Enum):
    """True, false and null, however a language spells them."""

    TRUE = "true"
    FALSE = "false"
    NULL = "null"


class Items(str):
    """A collection of constants, as its flattened elements with commas between them."""


Value = str | int | float | Keyword

_QUOTED = re.compile(r"""([A-Za-z]{0,3})(#*)("{3}|'{3}|["'`/])""")
_ESCAPE = re.compile(
    r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U(000[0-9a-fA-F]{5})|u\{([0-9a-fA-F]{1,5})\}|(.))", re.S
)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": "", "\\": "\\", "'": "'", '"': '"', "`": "`"}
HOLES = ("interpolation", "template_substitution")


def _unescape(match: re.Match[str]) -> str:
    if match[5] is not None:
        return _ESCAPED.get(match[5], match[0])
    return chr(int(match[match.lastindex or 0], 16))


def pieces(string: Node) -> list[str | Node]:
    """The text of a string literal, and the holes in it."""
    opening = _QUOTED.match(string.head)
    if not opening:
        return [string.text]
    raw = "r" in opening[1].lower() or string.type in ("raw_string_literal", "regex")
    start, end = string.start + opening.end(), string.end - len(opening[2] + opening[3])
    if string.type == "regex" and string.kids:
        end = string.kids[0].end
    found: list[str | Node] = []
    for hole in (*(kid for kid in string.kids if kid.type in HOLES), None):
        text = string.data[start : hole.start if hole else end].decode(errors="backslashreplace")
        found.append(text if raw else _ESCAPE.sub(_unescape, text))
        if hole:
            found.append(hole)
            start = hole.end
    return found


def scalar(node: Node) -> Value | None:
    """The value of a number, or of a word such as `true`."""
    if node.kind is NodeKind.WORD:
        return {"true": Keyword.TRUE, "false": Keyword.FALSE}.get(node.text.lower(), Keyword.NULL)
    text = re.sub(r"(?:[iu](?:8|16|32|64|128|size)|[nlL])$", "", node.head.replace("_", ""))
    for read in (lambda: int(text, 0), lambda: float(text.removesuffix("f64").rstrip("fFdD"))):
        try:
            return read()
        except ValueError:
            continue
    return None


def spelled(value: Value) -> str:
    if isinstance(value, Keyword):
        return value.value
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
