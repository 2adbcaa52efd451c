"""The rows of a workbook, from every sheet that holds a part of its table."""

import datetime
import io
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from trueloop.core.errors import InputError
from trueloop.runtime.tables import uncomputed
from trueloop.runtime.tables.grids import Named, Numbered, by_name, find_header, fitness, heading

MAX_UNPACKED_BYTES = 2_000_000_000


class _Sheet:
    def __init__(self, sheet: CalamineSheet, faults: uncomputed.Cells, known: Collection[str]) -> None:
        self._sheet, self._known, self.title = sheet, known, sheet.name
        left = sheet.start[1] if sheet.start else 0  # Rows come without the empty columns before the first cell.
        self._faults: defaultdict[int, dict[int, str]] = defaultdict(dict)
        for (row, column), shown in faults.items():
            self._faults[row + 1][column - left] = shown
        self._merged_down: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
            self._merged_down[top + 1].append((column - left, bottom + 1))
        self._header_row, self.header = find_header(self._rows(), known)
        names = {heading(name) for name in self.header if name.strip()}
        self.columns = {name for name in names if name in known} or names

    def named(self, file: str) -> Iterator[Named]:
        where = f"{file}, sheet {self.title}, row"
        for number, faults in self._faults.items():
            for column, name in enumerate(self.header):
                if number > self._header_row and column in faults and heading(name) in self._known:
                    raise InputError(
                        f"{where} {number}: {name} holds {faults[column]}, which is no value. Mend the formula and "
                        "save the workbook from a spreadsheet program; if that text is meant, type ' before it"
                    )
        return by_name(self._rows(), self._header_row, where)

    def _rows(self) -> Iterator[Numbered]:
        """A cell that is merged over several rows stands in each of them."""
        carried: dict[int, tuple[int, str]] = {}
        for number, row in enumerate(self._sheet.iter_rows() if self._sheet.height else (), 1):
            cells = [_as_typed(cell) for cell in row]
            shown = {column: text for column, (bottom, text) in carried.items() if number <= bottom and any(cells)}
            for column, text in (shown | self._faults.get(number, {})).items():
                if 0 <= column < len(cells):
                    cells[column] = text
            for column, bottom in self._merged_down.get(number, ()):
                if 0 <= column < len(cells):
                    carried[column] = bottom, cells[column]
            yield number, cells


def read(data: bytes, name: str, known: Collection[str]) -> Iterator[Named]:
    """Sheets with the columns of the best header are one table. Hidden sheets and notes are no part of it."""
    sheets = _visible_sheets(data, name, known)
    if not sheets:
        return
    best = max(sheets, key=lambda sheet: fitness(sheet.header, known))
    enough = 1 if len(best.columns) == 1 else 2
    for sheet in sheets:
        if sheet.columns != best.columns and fitness(sheet.header, known)[0] >= enough:
            raise InputError(
                f"{name}: the sheets {best.title} and {sheet.title} both look like the table, but their columns "
                "differ. Give them the same columns to have both read, or hide one"
            )
    for sheet in sheets:
        if sheet.columns == best.columns:
            yield from sheet.named(name)


def _visible_sheets(data: bytes, name: str, known: Collection[str]) -> list[_Sheet]:
    try:
        faults: dict[str, uncomputed.Cells] = {}
        if zipfile.is_zipfile(io.BytesIO(data)):
            archive = zipfile.ZipFile(io.BytesIO(data))
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{name}: unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**9} GB")
            faults = uncomputed.by_sheet(archive)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        return [
            _Sheet(book.get_sheet_by_name(each.name), faults.get(each.name, {}), known)
            for each in book.sheets_metadata
            if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
        ]
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError, KeyError, ValueError) as error:
        raise InputError(f"{name}: cannot be read as a workbook: {error}") from None


def _as_typed(cell: object) -> str:
    """A workbook stores 7 as 7.0, and shows 15 digits."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else f"{cell:.15g}"
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell)
