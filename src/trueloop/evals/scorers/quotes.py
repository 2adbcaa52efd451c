"""Looking a judge's quotes up, and offering it passages to choose from."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--")
# Some servers take no line break, backslash or double quote in a choice.
_BETWEEN_PASSAGES = re.compile(r'(?<=[.!?])\s+|(?<=[。！？])|[\x00-\x1f"\\]+')
_PASSAGE = re.compile(r"\S(?:.{0,158}\S)?(?!\S)|\S{1,160}")


class Quotable:
    """The texts that a judge may quote."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = list(texts)
        self._folded = list(map(folded, self._texts))

    def __contains__(self, quote: str) -> bool:
        """As whole words: "correct" is no quote from "incorrect", and a full stop is none from anything."""
        quote = folded(quote)
        if not re.search(r"\w", quote):
            return quote in self._folded
        before, after = (bool(re.match(r"[a-z0-9]", end)) for end in (quote[0], quote[-1]))
        pattern = re.compile(f"{'(?<![a-z0-9])' * before}{re.escape(quote)}{'(?![a-z0-9])' * after}")
        return any(map(pattern.search, self._folded))

    def passages(self, most: int) -> list[str]:
        """Every sentence, in pieces if it is long. None if there are more than `most`."""
        sentences = (sentence for text in self._texts for sentence in _BETWEEN_PASSAGES.split(text))
        pieces = list(dict.fromkeys(piece for sentence in sentences for piece in _PASSAGE.findall(sentence)))
        return [piece for piece in pieces if piece in self] if len(pieces) <= most else []


def texts_in(value: Any) -> Iterator[str]:
    """A judge may quote a text inside JSON with or without its escapes."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict | list):
            pending.extend(item.values() if isinstance(item, dict) else item)


def folded(text: str) -> str:
    """Without the differences that honest copying brings in: spacing, letter case, the shape of quotation marks."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).casefold().split())
