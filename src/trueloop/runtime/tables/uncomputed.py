"""The cells of a workbook whose formula gave an error, or was never worked out. calamine reads them as empty."""

import posixpath
import re
from collections.abc import Iterator
from xml.etree import ElementTree
from zipfile import ZipFile

Cells = dict[tuple[int, int], str]
"""What each shows, by its row and column, both from 0."""

_ADDRESS = re.compile(r"([A-Z]+)\d+")
_ERROR_OR_NO_VALUE = re.compile(rb"""t=["']e["']|(?:</(?:\w+:)?f>|<(?:\w+:)?f [^<>]*/>)(?!\s*<(?:\w+:)?v>[^<])""")
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_CALC = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}"


def by_sheet(archive: ZipFile) -> dict[str, Cells]:
    names = archive.namelist()
    if "xl/workbook.xml" in names:
        return {title: _in_excel_sheet(archive, part) for title, part in _excel_sheets(archive) if part in names}
    return _in_open_document(archive.read("content.xml")) if "content.xml" in names else {}


def _excel_sheets(archive: ZipFile) -> Iterator[tuple[str, str]]:
    """Each sheet's title, and its file in the archive."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    parts = {link.get("Id"): posixpath.join("/xl", link.get("Target", "")).lstrip("/") for link in links}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        yield sheet.get("name", ""), parts.get(link, "")


def _in_excel_sheet(archive: ZipFile, part: str) -> Cells:
    found: Cells = {}
    if not _ERROR_OR_NO_VALUE.search(archive.read(part)):
        return found
    number = 0
    with archive.open(part) as file:
        for _, row in ElementTree.iterparse(file):
            if row.tag.rpartition("}")[2] != "row":
                continue
            number, column = int(row.get("r", number + 1)), -1
            for cell in row:
                address = _ADDRESS.fullmatch(cell.get("r", ""))
                column = _column_of(address[1]) if address else column + 1
                value, formula = cell.findtext("{*}v"), cell.findtext("{*}f")
                if cell.get("t") == "e":
                    found[number - 1, column] = value or "an error"
                elif formula is not None and not value and cell.get("t") not in ("str", "inlineStr"):
                    found[number - 1, column] = f"={formula}"
            row.clear()
    return found


def _column_of(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * int(26**place) for place, letter in enumerate(reversed(letters))) - 1


def _in_open_document(content: bytes) -> dict[str, Cells]:
    if b'value-type="error"' not in content:
        return {}
    tables = ElementTree.fromstring(content).iter(f"{_TABLE}table")
    return {table.get(f"{_TABLE}name", ""): dict(_in_open_table(table)) for table in tables}


def _in_open_table(table: ElementTree.Element) -> Iterator[tuple[tuple[int, int], str]]:
    number = 0
    for row in table.iter(f"{_TABLE}table-row"):
        column = 0
        for cell in row:
            if cell.get(f"{_CALC}value-type") == "error":
                yield (number, column), "".join(cell.itertext()).strip()
            column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        number += int(row.get(f"{_TABLE}number-rows-repeated", 1))
