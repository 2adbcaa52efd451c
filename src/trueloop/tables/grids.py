"""Files made of cells: finding the header, and naming each cell by it."""

import collections
import csv
import datetime
import functools
import io
import itertools
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from trueloop.core.errors import InputError

MAX_UNPACKED_BYTES = 2_000_000_000
_TOP = 30  # The header is among this many rows that are not empty.
_RARE = "|，"  # These are text in most files, so only a header of known names makes one the separator.
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")

Numbered = tuple[int, list[str]]
Named = tuple[dict[str, str], str]


@functools.lru_cache(maxsize=1024)
def heading(name: str) -> str:
    """A column's name without the differences that mean nothing: `Case ID`, `case-id` and `caseId` are `caseid`."""
    return re.sub(r"[\s_\-\ufeff]+", "", name).casefold()


def lines(text: str) -> Iterator[str]:
    """With their ends, one at a time. `splitlines` would also split at characters that a cell may hold."""
    return (match[0] for match in _LINE.finditer(text))


def delimited(text: str, name: str, known: Collection[str]) -> Iterator[Named]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text) + 100))
    # The separator is the one under which the file has a header.
    separators = "\t,;|，" if name.lower().endswith(".tsv") else ",;\t|，"
    found = {each: _header(_numbered(csv.reader(lines(text), delimiter=each)), known) for each in separators}
    likely = [each for each in found if each not in _RARE or _fitness(found[each][1], known)[0] > 1]
    separator = max(likely, key=lambda each: _fitness(found[each][1], known))
    line, header = found[separator]
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:] if cell)
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": spaced}
    reader = csv.reader(lines(text), **dialect)
    if '"' in text and (unclosed := _unclosed_quote(text, dialect)):
        raise InputError(f'{name}, line {unclosed}: a cell opens with " and is never closed; write a quote as ""')
    yield from _named(_numbered(reader), line, f"{name}, line")


def _unclosed_quote(text: str, dialect: dict[str, Any]) -> int:
    """The line of a row that would swallow the rest of the file, or 0."""
    end = "the end"
    rows = _numbered(csv.reader(itertools.chain(lines(text), [end]), **dialect))
    line, cells = collections.deque(rows, maxlen=1).pop()
    return 0 if cells == [end] else line


def _numbered(reader: Any) -> Iterator[Numbered]:
    line = 1
    for cells in reader:
        yield line, cells
        line = reader.line_num + 1


def workbook(data: bytes, name: str, known: Collection[str]) -> Iterator[Named]:
    """Of several sheets, the first with the best header."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(io.BytesIO(data)):
            unpacked = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
            if unpacked > MAX_UNPACKED_BYTES:
                raise InputError(f"{name}: unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**9} GB")
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {title: book.get_sheet_by_name(title) for title in book.sheet_names}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{name}: cannot be read as a workbook: {error}") from None

    def rows(title: str) -> Iterator[Numbered]:
        filled = sheets[title].iter_rows() if sheets[title].height else ()
        return enumerate(([_as_typed(cell) for cell in row] for row in filled), 1)

    found = {title: _header(rows(title), known) for title in sheets}
    if found:
        title = max(found, key=lambda each: _fitness(found[each][1], known))
        yield from _named(rows(title), found[title][0], f"{name}, sheet {title}, row")


def _as_typed(cell: object) -> str:
    """A workbook stores 7 as 7.0, and shows 15 digits."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else f"{cell:.15g}"
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell)


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _fitness(header: list[str], known: Collection[str]) -> tuple[int, int]:
    return sum(heading(cell) in known for cell in header), _filled(header)


def _header(rows: Iterable[Numbered], known: Collection[str]) -> Numbered:
    """The first row with the most known names or, if none has any, the first that is as wide as the table."""
    top = list(itertools.islice((row for row in rows if _filled(row[1])), _TOP))
    named = [row for row in top if _fitness(row[1], known)[0]]
    if not named:
        return max(top, key=lambda row: _filled(row[1]), default=(0, []))
    first = named[0]
    # A title may be a known name. A later row never replaces a header that could be one.
    return (
        first
        if _fitness(first[1], known)[0] > 1
        else next(
            (row for row in named if _fitness(row[1], known)[0] > 1 and _filled(row[1]) > _filled(first[1])), first
        )
    )


def _named(rows: Iterator[Numbered], header_line: int, where: str) -> Iterator[Named]:
    names = next(
        ([cell.strip(" \t\xa0\u3000\ufeff") for cell in cells] for line, cells in rows if line == header_line), []
    )
    headings = [heading(name) for name in names if name]
    if len(set(headings)) < len(headings):
        twice = next(name for name in names if name and headings.count(heading(name)) > 1)
        raise InputError(f"{where} {header_line}: two columns are called '{twice}'")
    for line, cells in rows:
        if _filled(cells[len(names) :]):
            raise InputError(
                f"{where} {line}: {len(cells)} cells under {len(names)} column names; "
                "put quotes around a cell that holds the separator"
            )
        values = {name: cell for name, cell in itertools.zip_longest(names, cells, fillvalue="") if name}
        # Tables that were joined repeat their header.
        if any(cell.strip() for cell in values.values()) and (cells != names or len(names) < 2):
            yield values, f"{where} {line}"
