"""Text as its reader sees it. Pages of every format, and sources, go through here before any rule."""

import re
from collections.abc import Iterator

from trueloop.verifier.numerals import UNIT
from trueloop.verifier.words import INVISIBLE

RAISED, LOWERED = "\ufff9", "\ufffb"
"""What the readers of markup put for <sup> and </sup>."""

_MONTHS = "January|February|March|April|May|June|July|August|September|October|November|December"
_MARK = r"[\d\s,\[\]()*†‡–-]{1,30}"
_UNSEEN = re.compile(
    r"(?P<thousands>(?<=\d)[\xa0\u202f\u2009](?=\d{3}(?!\d)))"
    r"|(?P<space>\s{2,}|[^\S ])"
    rf"|(?<=[\d ck]m){RAISED}(?P<area>[23]){LOWERED}"
    rf"|(?<=(?<![\d$€£¥.,])10){RAISED}(?P<power>-?\d\d?){LOWERED}"
    rf"|{RAISED}{_MARK}{LOWERED}|[{RAISED}{LOWERED}]|\[\^[\w-]{{1,30}}\](?::(?= ))?"
    r"|(?:(?<=[.,;。])|(?<=[a-z]{3}))[⁰¹²³⁴-⁹]+"
    rf"|{INVISIBLE.pattern}"
)
_UNIT_NEXT = re.compile(rf"\s*(?:{UNIT})(?![:：])")
_GOES_ON = re.compile(r" *+(?![\w ]{1,30}: )[a-z]")  # In lower case, and not as the next `key: value`.
_MONTH_LAST = re.compile(rf"\b(?:{_MONTHS})$")
_DAY_NEXT = re.compile(r"\s*\d\d?(?:st|nd|rd|th)?(?:, \d{4}|\.?$|,? [a-z])")


def edits(text: str) -> Iterator[tuple[int, int, str]]:
    """Each span that a reader sees otherwise, and what is seen: any gap is one space, and a footnote's mark nothing."""
    for match in _UNSEEN.finditer(text):
        if match["area"]:
            yield *match.span(), "²" if match["area"] == "2" else "³"
        elif match["power"]:
            yield *match.span(), f"^{match['power']}"
        elif match["space"]:  # A reader of markup leaves in only the line breaks that show.
            yield *match.span(), "\n" if "\n" in match[0] else " "
        elif not match["thousands"]:
            yield *match.span(), ""


def as_seen(line: str) -> str:
    parts, done = [], 0
    for start, end, seen in edits(line):
        parts += [line[done:start], seen]
        done = end
    return "".join([*parts, line[done:]])


def is_wrapped(before: str, after: str) -> bool:
    """Whether a line break only wraps: a long line goes on in lower case, or it falls inside an amount or a date."""
    last = before.rstrip(" \\")
    if len(last) >= 50 and last[-1] not in ".:!?" and _GOES_ON.match(after):
        return True
    if last[-1:].isdecimal():
        return _UNIT_NEXT.match(after) is not None
    return _MONTH_LAST.search(last[-12:]) is not None and _DAY_NEXT.match(after) is not None


def lines_seen(text: str) -> list[str]:
    """The lines of plain text that are not empty."""
    lines: list[list[str]] = []
    for line in filter(None, (as_seen(line).strip() for line in text.splitlines())):
        if lines and is_wrapped(lines[-1][-1], line):
            lines[-1].append(line)
        else:
            lines.append([line])
    return [" ".join(parts) for parts in lines]
