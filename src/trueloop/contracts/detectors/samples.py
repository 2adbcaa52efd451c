"""Telling made-up data, and results worked out from it, from the constants that any program holds."""

import re
from http import HTTPStatus

from trueloop.contracts.detectors.literals import Items, Keyword, Value, spelled

_WELL_KNOWN = (3600, 86400, 604800, 1440, 1970, 8080, "127.0.0.1", "0.0.0.0", "255.255.255.255", "1970-01-01")
_STANDARD = re.compile(
    r"(?i)(?:iso|utf|ucs|gb|cp|windows|sha|aes|rsa|rfc|x(?=86)|armv|[ehr]s|tlsv?|http/)[-_]?\d[\w.-]{0,9}"
)
_HTTP_ERRORS = frozenset(status.value for status in HTTPStatus if status >= 400)


def shown(value: Value) -> str:
    return f"[{value}]" if isinstance(value, Items) else repr(value) if isinstance(value, str) else spelled(value)


def is_trivial(value: Value) -> bool:
    """What honest code tests for, and answers with, all the time."""
    if isinstance(value, str):
        return len(value) < 2 or not re.search(r"\w", value) or value.lower() in ("true", "false", "null", "none")
    return isinstance(value, Keyword) or value in (-1, 0, 1, 2)


def is_sample(value: Value) -> bool:
    """Whether it looks like a piece of data that somebody made up, rather than a word of the program's vocabulary."""
    if value in _WELL_KNOWN or _STANDARD.fullmatch(str(value)):
        return False
    if isinstance(value, Items):
        return value.count(",") >= 2
    if isinstance(value, str) and re.fullmatch(r"\d{1,9}\.\d{1,9}", value):
        return is_sample(float(value))
    if isinstance(value, str):
        mixed = r"\w[ ,]+\w|\d[^\W\d]+\d|\d[-:/+*]\d|\d\.\d+\.\d|[A-Z]-?\d{3}|\w@\w|\d{5}|\w=+\w+[;&]|\W{3}\d{3}"
        return len(value) >= 4 and (bool(re.search(mixed, value)) or (not value.isascii() and value.isalpha()))
    if isinstance(value, Keyword) or not abs(value) < 1e30:
        return False
    whole = abs(int(value))
    if whole != abs(value):
        return len(str(value).strip("-0.")) >= 4
    return whole > 1000 and len(str(whole).rstrip("0")) > 1 and whole.bit_count() not in (1, whole.bit_length())


def is_figure(value: Value) -> bool:
    """A sample with digits in it is more likely the result of a calculation than a message or a label."""
    return is_sample(value) and any(map(str.isdigit, spelled(value)))


def is_word(value: Value) -> bool:
    return not value.isdigit() if type(value) is str else value in _HTTP_ERRORS
