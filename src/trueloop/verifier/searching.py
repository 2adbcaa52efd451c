"""Many searches in one long text, without reading all of it for each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

_PART = 2_000
_SHORT = 25 * _PART  # A shorter text is read faster than it is indexed.
_SCANS = 200  # So many searches cost about as much as an index.
_GRAM = 6


class Searchable:
    """A text to search in. Once it has been searched often, it builds an index of short runs of characters."""

    def __init__(self, text: str) -> None:
        self._text, self._searches = text, 0
        self._indexes: dict[int, dict[str, list[int]]] = {}

    def __contains__(self, wanted: str) -> bool:
        return next(self.places(wanted), None) is not None

    def places(self, wanted: str) -> Iterator[int]:
        """Each offset at which it stands."""
        for start, last in self._beginnings(wanted):
            at = self._text.find(wanted, max(0, start), last + len(wanted))
            while at >= 0:
                yield at
                at = self._text.find(wanted, at + 1, last + len(wanted))

    def _beginnings(self, wanted: str) -> Iterator[tuple[int, int]]:
        """The first and last offsets of the stretches in which it could begin."""
        self._searches += 1
        if len(self._text) < _SHORT or self._searches < _SCANS or not wanted:
            yield 0, len(self._text)
            return
        size = min(_GRAM, len(wanted))
        index = self._index(size)
        found: list[Sequence[int]] = [index.get(wanted[at : at + size], ()) for at in range(len(wanted) - size + 1)]
        rarest = min(range(len(found)), key=lambda at: len(found[at]))
        for start in found[rarest]:
            if start + _PART > rarest:
                yield start - rarest, start + _PART - 1 - rarest

    def _index(self, size: int) -> dict[str, list[int]]:
        if size not in self._indexes:
            index = defaultdict(list)
            for start in range(0, len(self._text), _PART):
                for gram in {self._text[at : at + size] for at in range(start, start + _PART)}:
                    index[gram].append(start)
            self._indexes[size] = index
        return self._indexes[size]
