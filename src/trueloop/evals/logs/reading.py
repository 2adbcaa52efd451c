"""From a file to its traces. The format is told by the first record."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path

from trueloop.core.errors import InputError
from trueloop.core.text import decode
from trueloop.evals.logs import chats, langfuse, otlp
from trueloop.evals.logs.logged import Fields, LoggedTrace
from trueloop.evals.spec.cases import COLUMNS
from trueloop.runtime.tables import Row, read_rows
from trueloop.runtime.tables.reading import content_of

Records = Iterator[tuple[Fields, str]]

_KNOWN = ("id", "case", "taskid", "score", "reward", "family", "trial", "input", "output", "timestamp", *chats.MESSAGES)
_TELLING = re.compile(
    rb'(?:"|\A[^{\n]*?)(?:messages|traj|resource_?spans|batches|trace_?id|timestamp|scores)', re.IGNORECASE
)
"""A key in JSON, or a heading in the first line. Without one, a large table is not decoded twice."""
_SNIFFED_BYTES = 200_000
_SPACE = re.compile(r"\s*")
_TOTAL = re.compile(r"(?:(?:grand |sub-?)?totals?|sum|average|avg|mean|合计|总计|小计|平均值?)\W*", re.IGNORECASE)


def holds_traces(path: Path) -> bool:
    """Whether a file is a log, and no table of cases. A conversation that nobody has answered yet is a case."""
    try:
        with path.open("rb") as file:
            if not _TELLING.search(file.read(_SNIFFED_BYTES).replace(b"\0", b"")):
                return False
        first, _ = next(_records(path))
    except (OSError, InputError, StopIteration):
        return False
    if _is_otlp(first) or langfuse.is_langfuse(first):
        return not any(name in first for name in COLUMNS["expected"])
    messages = chats.messages_of(first)
    is_over = bool(messages) and (messages[-1].role != "user" or first.raw("score", "reward", "error") is not None)
    return is_over and not any(name in first for name in COLUMNS["input"])


def read_traces(path: Path) -> list[LoggedTrace]:
    records = _records(path)
    head = list(itertools.islice(records, 1))
    records = itertools.chain(head, records)
    if head and _is_otlp(head[0][0]):
        traces = list(otlp.traces_in(records))
    elif head and _is_like_langfuse(head[0][0]):
        traces = list(langfuse.traces_in(records))
    else:
        traces = [chats.trace_of(row, place, number) for number, (row, place) in enumerate(records, 1)]
    if not traces:
        raise InputError(f"{path.name}: has no conversations or traces")
    return traces


def _is_otlp(record: Fields) -> bool:
    return "resourceSpans" in record or "batches" in record


def _is_like_langfuse(record: Fields) -> bool:
    """Any log with an input and an output can be read as its traces are."""
    return not chats.messages_of(record) and (
        langfuse.is_langfuse(record) or ("input" in record and "output" in record)
    )


def _records(path: Path) -> Records:
    if path.suffix.lower() != ".json":
        yield from ((Fields(row.values), row.place) for row in read_rows(path, _KNOWN) if not _is_a_total(row))
        return
    records = (record for document in _documents(path) for record in _unwrapped(document))
    yield from ((record, f"{path.name}, item {number}") for number, record in enumerate(records, 1))


def _is_a_total(row: Row) -> bool:
    """A spreadsheet's summing row has one word, such as Total, among figures, and no exchange."""
    cells = row.values.values() if row.from_cells else ()
    words = list(itertools.islice((cell.strip() for cell in cells if any(map(str.isalpha, cell))), 2))
    if len(words) != 1 or not _TOTAL.fullmatch(words[0]):
        return False
    fields = Fields(row.values)
    return fields.raw("input") is None or fields.raw("output") is None


def _documents(path: Path) -> Iterator[object]:
    """OpenTelemetry's collector writes one document after another to a .json file."""
    text, decoder, at = decode(content_of(path)).strip(), json.JSONDecoder(strict=False), 0
    while at < len(text):
        try:
            document, end = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise InputError(f"{path.name}, line {error.lineno}: not JSON: {error.msg}") from None
        except (RecursionError, ValueError):
            raise InputError(f"{path.name}: nested too deeply, or holds too long a number") from None
        yield document
        space = _SPACE.match(text, end)
        at = space.end() if space else end


def _unwrapped(document: object) -> list[Fields]:
    """An API's page has its records under `data`, and a session under `traces`."""
    if isinstance(document, list):
        return [Fields(item) for item in document]
    record = Fields(document)
    return record.objects("data", "traces", "conversations", "cases") or [record]
