"""What an import could not carry over, and what it carried with a difference."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from trueloop.core.text import listed


class NotCarried(Exception):
    """Says what has no counterpart here."""


class Remarks:
    """Each thing is said once, with all the places that it holds for."""

    def __init__(self) -> None:
        self._places: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def add(self, place: str, what: str) -> None:
        self._places[what][place] = None

    def add_unknown(self, place: str, keys: Iterable[str], understood: Collection[str] = ()) -> None:
        for key in keys:
            if key not in understood:
                self.add(place, f"'{key}'")

    def lines(self) -> list[str]:
        return [f"{listed(list(places))}: {what}" for what, places in self._places.items()]
