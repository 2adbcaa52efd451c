"""Words, sentences and negation, in English and Chinese.

A fitted model is stored by these stems, so the way they are made is part of the profile's format.
"""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

HAN = "\u3400-\u9fff"
Span = tuple[int, int]
INVISIBLE = re.compile(r"[\xad\u200b-\u200f\u2060\ufeff]+")

_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F) if chr(code) not in "，；！？"}
_NARROW |= str.maketrans("\u3000￥’‘−‑", " ¥''--")
_WIDE_THOUSANDS = re.compile(r"(?<=[０-９])，(?=[０-９]{3}(?![０-９]))")
_WORD = re.compile(rf"[{HAN}]+|[^\W\d_{HAN}]+(?:'[a-z]+)?")
_TOKEN = re.compile(rf"[{HAN}]|[^\W{HAN}]+")
_NO_LETTERS = re.compile(r"[\W_]+")
_HAN_RUN = re.compile(r"[^的了是为和与及或在于]+")
_HAS_HAN = re.compile(f"[{HAN}]")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_SUFFIX = re.compile(r"(?<=...)(?:ations?|ments?|ings?|ions?|ness|ers?|ed|ly|al|(?<![su])s)$")
_SENTENCE_END = re.compile(
    r"[。！？]+[”」)]?|(?<![!?])[!?]++[\"”)]?(?=\s|$)|\n"
    r"|(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|No|vs|Jr|Lt|Mt))(?<!\b(?:Mrs|Inc|Gen|Sen|Rep|Gov|e\.g|i\.e))"
    r"(?!(?<=\b(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sep|Oct|Nov|Dec))\. \d|(?<=\bSept)\. \d)"
    r"\.[\"”')]?(?=\s+[^a-z\s]|\s*$)"
)
_CLAUSE_END = re.compile(
    r"[，；;、|]|,(?!\d{3}(?!\d))|\s[-–—]\s(?!\d)|\b(?:and|but|while|whereas|with|plus|after)\b|以及|并且|但是?|[且而]|和(?=\D)"
)
FUNCTION_WORDS = frozenset(
    """a about above after again all also am an and any are as at be because been before being below between both but
    by can could did do does doing down during each few for from further had has have having he her here hers him his
    how however i if in into is it its it's just may me might more most must my no nor not now of on once only or
    other our own per s same shall she should so some such than that the their them then there these they this those
    through to too under until up us very was we were what when where which while who whom why will with within
    without would you your don't doesn't didn't isn't aren't wasn't weren't can't cannot won't""".split()  # noqa: SIM905
)
NEGATION = re.compile(
    r"(?=[nwrclaue不没无未非否除])(?:"  # Only to be quick.
    r"\b(?:no(?! (?:more|less|fewer|later|earlier|longer) than|\.\s?\d)|not(?! only| just)|never|none|neither|nor"
    r"|without|rather than|cannot|lack(?:s|ed|ing)?|absence|unavailable|unsupported|exclud\w+|non(?=-))\b|n't\b"
    r"|不(?![仅但同断少错过论管久足]|[超低高多晚早][过于])|没|无(?![线论限忧数])|未(?![来成满])|非(?![常洲])|(?<!是)否(?!则)|除外)",
    re.IGNORECASE,
)
EXCLUSIONS = re.compile(
    r"exclu(?:sions?|de[ds]?)\b|not (?:cover|includ)\w*|不保|不含|不包|不支持|免除|除外", re.IGNORECASE
)
"""In the name of a list of what is left out."""


class StemmedWord(NamedTuple):
    stem: str
    start: int
    end: int


def narrow(text: str) -> str:
    """Full-width letters and digits as their ASCII twins, character for character, so that offsets hold."""
    return text if text.isascii() else _WIDE_THOUSANDS.sub(",", text).translate(_NARROW)


def is_chinese(text: str) -> bool:
    return _HAS_HAN.search(text) is not None


@functools.lru_cache(maxsize=65_536)
def stem(word: str) -> str:
    """A word's root, in lower case. Empty for a word that carries no content."""
    word = word.lower()
    if word in FUNCTION_WORDS:
        return ""
    if word in ("minimum", "maximum"):
        return word[:3]
    word = _SUFFIX.sub("", re.sub(r"(?<=..)ie[sd]$", "y", word.removesuffix("'s")))
    word = word[:-2] if len(word) > 4 and word.endswith("er") else word  # As `cover` loses it, `covered` must.
    if len(word) > 3 and (word[-1] == "e" or word[-1] == word[-2]):
        word = word[:-2] if len(word) > 5 and word.endswith("ee") else word[:-1]
    return word


def words(text: str, start: int = 0, end: int | None = None) -> list[StemmedWord]:
    """The words that carry content. Chinese has no spaces, so each pair of neighbouring characters counts as one."""
    found = []
    for match in _WORD.finditer(text, start, len(text) if end is None else end):
        word = match[0]
        if "\u3400" <= word[0] <= "\u9fff":
            for run in _HAN_RUN.finditer(text, *match.span()):
                found += [StemmedWord(text[at : at + 2], at, at + 2) for at in range(run.start(), run.end() - 1)]
        elif root := stem(word):
            found.append(StemmedWord(root, *match.span()))
    return found


def stems(text: str) -> list[str]:
    if text.isascii():
        return list(filter(None, map(stem, _WORD.findall(text))))
    return [word.stem for word in words(text)]


def tokens(text: str) -> list[str]:
    """Every word and number as it is written, in lower case; of Chinese, every character."""
    return _TOKEN.findall(text.lower())


def stretches(parts: list[str], size: int) -> Iterator[tuple[str, ...]]:
    """Every run of `size` neighbouring parts."""
    return zip(*(parts[skip:] for skip in range(size)), strict=False)


def spaced(key: str) -> str:
    """A field's name as a page would write it: `waitingPeriod` and `waiting_period` are two words."""
    return _CAMEL.sub(" ", narrow(key)).replace("_", " ")


def squashed(text: str) -> str:
    """Only the letters and digits, for comparing names and codes however they are spaced."""
    return _NO_LETTERS.sub("", text).lower()


@functools.lru_cache(maxsize=4096)
def phrase(text: str) -> re.Pattern[str]:
    """Finds `text` in any letter case, and not inside a longer English word."""
    body = r"\s+".join(map(re.escape, narrow(text).split()))
    before, after = (edge.isascii() and edge.isalnum() for edge in (text[0], text[-1]))
    return re.compile("(?<![a-z0-9])" * before + body + "(?![a-z0-9])" * after, re.IGNORECASE)


def sentences(text: str, start: int, end: int) -> Iterator[Span]:
    """The spans of the sentences. An endless one is cut, so that the work on each stays bounded."""
    for stop in (*(match.end() for match in _SENTENCE_END.finditer(text, start, end)), end):
        while start < stop:
            cut = stop
            if stop - start > 1000:
                cut = max(text.rfind(mark, start + 500, start + 1000) for mark in " ，；") + 1 or start + 1000
            left, right = trimmed(text, start, cut)
            if left < right:
                yield left, right
            start = cut


def clauses(text: str, start: int, end: int) -> Iterator[Span]:
    for match in _CLAUSE_END.finditer(text, start, end):
        if start < match.start():
            yield start, match.start()
        start = match.end()
    if start < end:
        yield start, end


def trimmed(text: str, start: int, end: int) -> Span:
    part = text[start:end]
    start += len(part) - len(part.lstrip())
    return start, start + len(part.strip())
