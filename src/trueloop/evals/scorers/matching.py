"""Comparing an output with a text, a value or a number."""

import json
import re
import unicodedata
from decimal import Decimal
from typing import Any

from trueloop.core.text import clip, listed
from trueloop.core.values import as_json, as_text, parsed_strictly, structured
from trueloop.evals.scorers.base import Grade, ScorerFailure
from trueloop.evals.scorers.containing import Contents
from trueloop.evals.scorers.latex import without_latex
from trueloop.evals.scorers.wanted import wanted
from trueloop.evals.spec.scorers import ScorerSpec
from trueloop.evals.trial import Trial

_SHOWN_BYTES = 150
_NUMBER = re.compile(
    r"(?<![\dA-Za-z.])(?:([-+])[$€£¥]?)?((?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)([eE][-+]?\d{1,3})?"
    r"(?: ?(万亿|[百千]?[万亿]|(?:thousand|million|billion)\b))?",
    re.ASCII | re.IGNORECASE,
)
_POWERS = {"百": 2, "千": 3, "万": 4, "亿": 8, "thousand": 3, "million": 6, "billion": 9}
_MINUS = str.maketrans("−–负", "---")


def shown(value: Any) -> str:
    """A value as it stands in a message."""
    text = as_text(value)
    return as_json(value) if len(text) < _SHOWN_BYTES else clip(text, _SHOWN_BYTES)


def same(expected: Any, found: Any) -> bool:
    """As JSON values: 1 is 1.0, but not true."""
    if isinstance(expected, dict) and isinstance(found, dict):
        return expected.keys() == found.keys() and all(same(item, found[key]) for key, item in expected.items())
    if isinstance(expected, list) and isinstance(found, list):
        return len(expected) == len(found) and all(map(same, expected, found))
    return bool(expected == found) and isinstance(expected, bool) == isinstance(found, bool)


def verbatim(output: Any) -> str:
    """A text as it is, and anything else as JSON with no spaces."""
    return output if isinstance(output, str) else json.dumps(output, ensure_ascii=False, separators=(",", ":"))


def _tidy(text: str, trim: bool, ignore_case: bool) -> str:
    text = text.strip() if trim else text
    return text.casefold() if ignore_case else text


def _equal_verbatim(expected: Any, output: Any, trim: bool, ignore_case: bool) -> bool:
    if not isinstance(expected, dict | list):
        return _tidy(verbatim(expected), trim, ignore_case) == _tidy(verbatim(output), trim, ignore_case)
    try:
        return same(expected, parsed_strictly(verbatim(output)))
    except ValueError:
        return False


def _equal(expected: Any, output: Any, trim: bool, ignore_case: bool) -> bool:
    if isinstance(expected, str) and isinstance(output, str):
        # Two spellings of one object are equal. Those of a number are not: 1.10 may be a version.
        return _tidy(expected, trim, ignore_case) == _tidy(output, trim, ignore_case) or (
            expected.startswith(("{", "[")) and same(structured(expected), structured(output))
        )
    if isinstance(output, bool) and isinstance(expected, str):
        expected = expected.lower()  # A spreadsheet writes TRUE.
    return same(structured(expected), structured(output))


def equals(spec: ScorerSpec, trial: Trial, output: Any) -> Grade:
    expected = wanted(spec, trial)
    if (_equal_verbatim if spec.verbatim else _equal)(expected, output, spec.trim, spec.ignore_case):
        return Grade(1.0, f"is {shown(expected)}")
    near = (
        "; they differ only in white space or case"
        if not spec.verbatim and _equal(expected, output, True, True)
        else ""
    )
    want, got = as_text(expected), as_text(output)
    if max(len(want), len(got)) < _SHOWN_BYTES:
        return Grade(0.0, f"expected {shown(expected)}, got {shown(output)}{near}")
    place = next((at for at, (a, b) in enumerate(zip(want, got, strict=False)) if a != b), min(len(want), len(got)))
    return Grade(0.0, f"at character {place + 1:,}, expected {_around(want, place)}, got {_around(got, place)}{near}")


def _around(text: str, place: int) -> str:
    start, end = max(0, place - 30), place + 50
    part = as_json(text[start:end])[1:-1]
    return f'"{"[…] " if start else ""}{part}{" […]" if end < len(text) else ""}"'


def contains(spec: ScorerSpec, trial: Trial, output: Any) -> Grade:
    value = wanted(spec, trial)
    in_cell = None if spec.verbatim else structured(value)
    if isinstance(in_cell, list) and all(isinstance(item, str) for item in in_cell):
        value = in_cell
    needles = [as_text(item) for item in (value if isinstance(value, list) else [value])]
    if not needles or not all(needle if spec.verbatim else needle.strip() for needle in needles):
        raise ScorerFailure("there is no text to look for")
    if spec.verbatim:
        text = _tidy(verbatim(output), False, spec.ignore_case)
        found = {needle: _tidy(needle, False, spec.ignore_case) in text for needle in needles}
    else:
        contents = Contents(output, ignore_case=spec.ignore_case, parts_of_names=spec.negate)
        found = {needle: needle in contents for needle in needles}
    present = [shown(needle) for needle in found if found[needle]]
    absent = [shown(needle) for needle in found if not found[needle]]
    if present and (not absent or spec.kind == "contains_any" or spec.negate):
        return Grade(1.0, f"contains {listed(present)}")
    return Grade(0.0, f"lacks {listed(absent)}")


def _numbers(value: Any) -> list[Decimal]:
    text = unicodedata.normalize("NFKC", without_latex(as_text(value)).replace("，", " ")).translate(_MINUS)
    found = (_scaled(Decimal("".join(parts).replace(",", "")), word) for *parts, word in _NUMBER.findall(text))
    return list(dict.fromkeys(found))


def _scaled(amount: Decimal, word: str) -> Decimal:
    power = _POWERS.get(word.lower()) or sum(_POWERS[each] for each in word)
    return amount * Decimal(10**power) if power else amount


def number(spec: ScorerSpec, trial: Trial, output: Any) -> Grade:
    """An output with several numbers fails: listing many would otherwise pass."""
    value = wanted(spec, trial)
    expected, found = _numbers(value), _numbers(output)
    if len(expected) != 1:
        raise ScorerFailure(f"the expected value {shown(value)} is not one number")
    if len(found) != 1:
        cause = f"{len(found)} numbers, not one; pick it with `at`" if found else "no number"
        if spec.negate:
            raise ScorerFailure(f"the output has {cause}")
        return Grade(0.0, f"{shown(output)} has {cause}")
    tolerance = max(Decimal(str(spec.tolerance)), Decimal(str(spec.relative_tolerance)) * abs(expected[0]))
    goal = f"{expected[0]} ± {tolerance:g}" if tolerance else str(expected[0])
    return (
        Grade(1.0, f"{found[0]} is {goal}")
        if abs(found[0] - expected[0]) <= tolerance
        else Grade(0.0, f"expected {goal}, got {found[0]}")
    )
