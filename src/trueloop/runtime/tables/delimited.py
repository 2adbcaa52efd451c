"""Tables saved as text. A stray quote must not merge rows or change a cell unseen."""

import csv
import itertools
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from trueloop.core.errors import InputError
from trueloop.runtime.tables.grids import Named, Numbered, by_name, filled, find_header, fitness

_RARE = "|，"  # These are text in most files, so only a header of known names makes one the separator.
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_ESCAPED_CELL = re.compile(r'"[^"]*(?:""[^"]*)+"')
_HOW_TO_QUOTE = 'to keep a quote, put the whole cell in quotes and write that one as ""'


def lines(text: str) -> Iterator[str]:
    """With their ends, one at a time. `splitlines` would also split at characters that a cell may hold."""
    return (match[0] for match in _LINE.finditer(text))


class _BadQuote(Exception):
    def __init__(self, line: int) -> None:
        self.line = line


@dataclass(frozen=True)
class _Dialect:
    """One way to split a text into rows."""

    text: str
    separator: str
    first_line: int = 1
    spaced: bool = False
    quoted: bool = True

    def rows(self, *, strict: bool = False) -> Iterator[Numbered]:
        reader = csv.reader(
            itertools.islice(lines(self.text), self.first_line - 1, None),
            delimiter=self.separator,
            skipinitialspace=self.spaced,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            strict=strict,
        )
        line = self.first_line
        try:
            for cells in reader:
                yield line, cells
                line = self.first_line + reader.line_num
        except csv.Error:
            raise _BadQuote(line) from None


def read(text: str, name: str, known: Collection[str]) -> Iterator[Named]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text) + 100))
    # The separator is the one under which the file has a header.
    separators = "\t,;|，" if name.lower().endswith(".tsv") else ",;\t|，"
    found = {each: find_header(_Dialect(text, each).rows(), known) for each in separators}
    likely = [each for each in found if each not in _RARE or fitness(found[each][1], known)[0] > 1]
    separator = max(likely, key=lambda each: fitness(found[each][1], known))
    line, header = found[separator]
    if not header:
        return
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:] if cell)
    dialect = _Dialect(text, separator, line, spaced)
    if '"' in text:
        dialect = _with_sound_quotes(dialect, header, name)
    yield from by_name(dialect.rows(), line, f"{name}, line")


def _with_sound_quotes(dialect: _Dialect, header: list[str], name: str) -> _Dialect:
    try:
        merged = [line for line, cells in dialect.rows(strict=True) if _holds_rows(cells, dialect, len(header))]
    except _BadQuote as bad:
        plain = replace(dialect, quoted=False)
        if dialect.separator == "\t" and _is_plain_table(plain, header):
            return plain
        raise InputError(
            f'{name}, line {bad.line}: a cell opens with " and is never closed, or goes on after it is; {_HOW_TO_QUOTE}'
        ) from None
    if merged:
        raise InputError(
            f'{name}, line {merged[0]}: a cell opens with " and takes in what look like further rows; {_HOW_TO_QUOTE}. '
            "If it is one cell, save the table as .xlsx or .jsonl"
        )
    return dialect


def _is_plain_table(plain: _Dialect, header: list[str]) -> bool:
    """Many programs write tabs and no quoting at all. Then every line is a whole row, and a quote is only text."""
    rows = (cells for _, cells in plain.rows() if filled(cells))
    return next(rows) == header and all(
        len(cells) == len(header) and not any(map(_ESCAPED_CELL.fullmatch, cells)) for cells in rows
    )


def _holds_rows(cells: list[str], dialect: _Dialect, width: int) -> bool:
    """Whether each line of a row of several is a whole row itself, as when an inch mark closes a stray quote."""
    separator = dialect.separator
    whole = separator.join(cells)
    if "\n" not in whole and "\r" not in whole:
        return False
    # One comma in a cell of two lines is ordinary, and so is a comma before a space.
    if whole.count(separator) - (len(cells) - 1) < (1 if separator == "\t" else 2):
        return False
    rows = [line.split(separator) for line in lines(whole) if line.strip()]
    prose = (
        separator != "\t" and not dialect.spaced and any(cell.startswith(" ") for row in rows[1:] for cell in row[1:])
    )
    alike = all(len(row) == width and filled(row) > 1 for row in rows[1:]) and len(rows[0]) >= width
    return len(rows) > 1 and alike and not prose
