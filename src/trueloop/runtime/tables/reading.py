"""Rows from a file of any of the usual kinds, each with the place where it stands."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.core.specs import parse
from trueloop.core.text import decode
from trueloop.runtime.tables import delimited

MAX_BYTES = 1_000_000_000
_DOCUMENTS = (".json", ".yaml", ".yml")
_LINES = (".jsonl", ".ndjson")
_DELIMITED = (".csv", ".tsv", ".txt")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
ROWS_ONLY = (*_LINES, ".csv", ".tsv", *_WORKBOOKS)
"""Kinds of table that cannot also be a spec file."""


@dataclass(frozen=True, slots=True)
class Row:
    values: dict[str, Any]
    """By column name as typed, less the spaces around it. Compare names through `heading`."""
    place: str
    """For messages, such as "cases.csv, line 7"."""
    from_cells: bool = False
    """It comes from a CSV file or a workbook, so every value is text as typed, and an empty cell is ""."""


def read_rows(path: Path, known: Collection[str] = (), encoding: str | None = None) -> Iterator[Row]:
    """`known` holds the `heading`s that the caller hopes for, which tell the header from a title above it."""
    kind, name = path.suffix.lower(), path.name
    if kind not in (*_DOCUMENTS, *_LINES, *_DELIMITED, *_WORKBOOKS):
        raise InputError(f"{name}: a table must be a .csv, .tsv, .xlsx, .jsonl, .json or .yaml file")
    data = content_of(path)
    if kind in _LINES:
        yield from _lines(decode(data, encoding), name)
    elif kind in _DOCUMENTS:
        yield from _listed(_json(decode(data, encoding), name, 1) if kind == ".json" else parse(data, name), name)
    else:
        if kind in _WORKBOOKS:
            from trueloop.runtime.tables import workbooks

            named = workbooks.read(data, name, known)
        else:
            named = delimited.read(decode(data, encoding), name, known)
        del data  # A large file is not kept beside its text.
        yield from (Row(values, place, from_cells=True) for values, place in named)


def spec_bytes(path: Path) -> bytes:
    """A file's bytes for `specs.parse`. Of one that is too large, only enough for that to say so."""
    with path.open("rb") as file:
        return file.read(specs.MAX_BYTES + 1)


def content_of(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path.name}: larger than the limit of {MAX_BYTES // 1_000_000:,} MB for a table")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


def _json(text: str, name: str, first_line: int) -> Any:
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {first_line + error.lineno - 1}: not JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{name}, line {first_line}: nested too deeply, or holds too long a number") from None


def _lines(text: str, name: str) -> Iterator[Row]:
    for number, line in enumerate(delimited.lines(text), 1):
        if line.strip():
            yield _row(_json(line.rstrip(), name, number), f"{name}, line {number}")


def _listed(document: Any, name: str) -> Iterator[Row]:
    if isinstance(document, dict):
        lists = [value for value in document.values() if isinstance(value, list) and value]
        tables = [value for value in lists if isinstance(value[0], dict)]
        document = document.get("cases", tables[0] if len(tables) == 1 else document)
    if not isinstance(document, list | None):
        raise InputError(f"{name}: must be a list of rows, or have one under the key 'cases'")
    for number, item in enumerate(document or (), 1):
        yield _row(item, f"{name}, item {number}")


def _row(item: Any, place: str) -> Row:
    if not isinstance(item, dict):
        raise InputError(f"{place}: a row must be a mapping of column names to values")
    return Row({str(key).strip(): value for key, value in item.items()}, place)
