"""Data files as values."""

import csv
import io
import json
import posixpath
import tomllib
from typing import Any

from trueloop.core.errors import InputError
from trueloop.core.specs import MAX_BYTES, parse
from trueloop.core.text import decode

_FORMATS = (".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".toml", ".csv", ".tsv")


def is_data(path: str) -> bool:
    return path.lower().endswith(_FORMATS)


def load(path: str, data: bytes) -> Any:
    """The values in a data file; None if it is too large, or is not what its name says."""
    if len(data) > MAX_BYTES:
        return None
    try:
        match posixpath.splitext(path)[1].lower():
            case ".json":
                return json.loads(data)
            case ".jsonl" | ".ndjson":
                return [json.loads(line) for line in data.splitlines() if line.strip()]
            case ".yaml" | ".yml":
                return parse(data, path)
            case ".toml":
                return tomllib.loads(data.decode("utf-8-sig"))
            case suffix:
                lines = io.StringIO(decode(data), newline=None)
                return [row for row in csv.reader(lines, "excel-tab" if suffix == ".tsv" else "excel") if row]
    except (ValueError, RecursionError, InputError, csv.Error):
        return None


def as_javascript(path: str, data: bytes) -> bytes:
    """A data file as an expression, so that it is read by the same rules as a table in code."""
    try:
        return b"(%b)" % json.dumps(load(path, data), default=str, skipkeys=True).encode()
    except RecursionError:
        return b""
