"""Files made of cells: finding the header, and naming each cell by it."""

import functools
import itertools
import re
from collections.abc import Collection, Iterable, Iterator

from trueloop.core.errors import InputError

_TOP = 30  # The header is among this many rows that are not empty.

Numbered = tuple[int, list[str]]
Named = tuple[dict[str, str], str]


# Text is decoded by now. A workbook that was made from a CSV file can keep its byte order mark in the first cell.
_INVISIBLE = "\ufeff"


@functools.lru_cache(maxsize=1024)
def heading(name: str) -> str:
    """A column's name without the differences that mean nothing: `Case ID`, `case-id` and `caseId` are `caseid`."""
    return re.sub(rf"[\s_\-{_INVISIBLE}]+", "", name).casefold()


def filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def fitness(header: list[str], known: Collection[str]) -> tuple[int, int]:
    """How many of its names are known, and how many it has."""
    return sum(heading(cell) in known for cell in header), filled(header)


def find_header(rows: Iterable[Numbered], known: Collection[str]) -> Numbered:
    """The first row with the most known names or, if none has any, the first that is as wide as the table."""
    top = list(itertools.islice((row for row in rows if filled(row[1])), _TOP))
    named = [row for row in top if fitness(row[1], known)[0]]
    if not named:
        return max(top, key=lambda row: filled(row[1]), default=(0, []))
    first = named[0]
    # A title may be a known name. A later row never replaces a header that could be one.
    return (
        first
        if fitness(first[1], known)[0] > 1
        else next((row for row in named if fitness(row[1], known)[0] > 1 and filled(row[1]) > filled(first[1])), first)
    )


def by_name(rows: Iterator[Numbered], header_line: int, where: str) -> Iterator[Named]:
    names = next(
        ([cell.strip(" \t\xa0\u3000" + _INVISIBLE) for cell in cells] for line, cells in rows if line == header_line),
        [],
    )
    headings = [heading(name) for name in names if name]
    if len(set(headings)) < len(headings):
        twice = next(name for name in names if name and headings.count(heading(name)) > 1)
        raise InputError(f"{where} {header_line}: two columns are called '{twice}'")
    for line, cells in rows:
        if filled(cells[len(names) :]):
            raise InputError(
                f"{where} {line}: {len(cells)} cells under {len(names)} column names; "
                "put quotes around a cell that holds the separator"
            )
        values = {name: cell for name, cell in itertools.zip_longest(names, cells, fillvalue="") if name}
        # Tables that were joined repeat their header.
        if any(cell.strip() for cell in values.values()) and (cells != names or len(names) < 2):
            yield values, f"{where} {line}"
