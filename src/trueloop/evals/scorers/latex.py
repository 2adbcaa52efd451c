"""Numbers as models write them in LaTeX."""

import re
from decimal import Decimal

_BOXED = re.compile(r"\\(?:boxed|fbox)\s*\{((?:[^{}]|\{[^{}]*\})*)\}")
_IN_A_NUMBER = re.compile(r"(?<=\d)(?:\{,\}|,?\\[,;! ])(?=\d{3}(?!\d))")
_AMOUNT = r"\s*(-?\d{1,30}(?:\.\d{1,30})?)\s*"
_FRACTION = re.compile(rf"(\d{{1,30}})? ?\\[dt]?frac\s*(?:\{{{_AMOUNT}\}}|(\d))\s*(?:\{{{_AMOUNT}\}}|(\d))")
_TIMES_TEN = re.compile(r"(?<=\d)\s*(?:\\times|\\cdot|×)\s*10\s*\^\s*(?:\{\s*([-+]?\d{1,3})\s*\}|(\d))")
_POWER_OF_A_UNIT = re.compile(r"(\\(?:text|mathrm)\s*\{[^{}]*\})\^(?:\d|\{-?\d\})")
_IRRATIONAL = re.compile(r"\\(?:sqrt|pi)(?![A-Za-z])")


def without_latex(text: str) -> str:
    """What is boxed, if anything is, since that is how a model marks its answer among its working."""
    if "\\" not in text and "{,}" not in text and "^" not in text:
        return text
    text = " ; ".join(_BOXED.findall(text)) or text
    text = _IN_A_NUMBER.sub("", text).replace(r"\$", "$")
    text = _TIMES_TEN.sub(lambda found: f"e{found[1] or found[2]}", text)
    text = _FRACTION.sub(_as_decimal, _POWER_OF_A_UNIT.sub(r"\1", text))
    if _IRRATIONAL.search(text):
        return ""  # The 2 of 2\pi is not its value.
    return text


def _as_decimal(found: re.Match[str]) -> str:
    whole, above, below = Decimal(found[1] or 0), Decimal(found[2] or found[3]), Decimal(found[4] or found[5])
    space = " " if found[0].startswith(" ") else ""
    return f"{space}{whole + above / below:f}" if below else found[0]
