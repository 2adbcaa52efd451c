"""Tables of pages with their sources and, for measuring and tuning, their labels."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from trueloop.core import stored
from trueloop.core.digests import digest
from trueloop.core.errors import InputError
from trueloop.core.values import as_text
from trueloop.runtime.tables import Row, heading, read_rows
from trueloop.verifier.finding import Finding
from trueloop.verifier.source import parse_source

COLUMNS = {
    "id": ("id", "caseid", "编号"),
    "source": ("source", "来源", "源数据"),
    "output": ("output", "page", "页面", "输出"),
    "findings": ("findings", "labels", "问题", "标注"),
    "family": ("family", "类别"),
    "group": ("group",),
    "recorded": ("recorded",),
}
_KNOWN = frozenset(name for names in COLUMNS.values() for name in names)
_CLEAN = frozenset({"", "-", "none", "clean", "no", "false", "0", "无", "否"})
_RISKY = frozenset({"risky", "yes", "true", "1", "有", "是"})


@dataclass(frozen=True, slots=True)
class Label:
    """A fault that a person marked. With no offsets, it says only that the page has one."""

    start: int | None = None
    end: int | None = None
    text: str = ""
    kind: str = ""


@dataclass(frozen=True, slots=True)
class Sample:
    id: str
    source: Any
    page: str
    labels: tuple[Label, ...] = ()
    family: str = ""
    group: str = ""
    """Samples of one group have one source. They are never split between fitting and measuring."""
    recorded: tuple[Finding, ...] = ()
    """What outside judges found, to be merged and filtered with the rest."""


def read_samples(path: Path, *, labelled: bool) -> list[Sample]:
    samples: dict[str, Sample] = {}
    seen_labels = False
    for number, row in enumerate(read_rows(path, _KNOWN), 1):
        typed = {heading(name): value for name, value in row.values.items()}
        cells = {key: typed[name] for key, names in COLUMNS.items() for name in reversed(names) if name in typed}
        seen_labels |= "findings" in cells
        sample = _sample(cells, row, str(number), labelled)
        if sample.id in samples:
            raise InputError(f"{row.place}: the id '{sample.id}' is already that of an earlier row")
        samples[sample.id] = sample
    if not samples:
        raise InputError(f"{path.name}: has no rows")
    if labelled and not seen_labels:
        raise InputError(
            f"{path.name}: has no column 'findings', which lists each page's faults; if all are clean, add it empty"
        )
    return list(samples.values())


def _sample(cells: dict[str, Any], row: Row, number: str, labelled: bool) -> Sample:
    for needed in ("source", "output"):
        if needed not in cells:
            raise InputError(f"{row.place}: has no '{needed}'; its columns are {', '.join(row.values)}")
    try:
        page, source = as_text(cells["output"]), parse_source(cells["source"])
        name, family, group = (as_text(cells.get(key)).strip() for key in ("id", "family", "group"))
        labels = labels_in(cells.get("findings"), page) if labelled else ()
        recorded = recorded_in(cells.get("recorded"), page)
    except InputError as error:
        raise InputError(f"{row.place}: {error}") from None
    return Sample(name or number, source, page, labels, family, group or digest(source), recorded)


def labels_in(cell: Any, page: str) -> tuple[Label, ...]:
    """The labels in a table's cell. Two labels of one place count as one."""
    labels = (_label(item, page) for item in _items(cell))
    return tuple({(label.start, label.end, label.text): label for label in labels}.values())


def recorded_in(cell: Any, page: str) -> tuple[Finding, ...]:
    return tuple(_recorded(item, page) for item in _items(cell))


def _items(cell: Any) -> Iterator[dict[str, Any]]:
    """A list of findings; or, in a cell, that list as JSON, a quote a line, or only a yes or a no."""
    if isinstance(cell, str) and re.match(r'\s*(?:\[\s*[\]{"]|\{\s*")', cell):
        try:
            cell = json.loads(cell, strict=False)
        except (ValueError, RecursionError):
            raise InputError("findings: begins like JSON, but is not") from None
    if not isinstance(cell, list | dict):
        text = as_text(cell).strip()
        cell = [] if text.lower() in _CLEAN else [{}] if text.lower() in _RISKY else text.splitlines()
    for item in cell if isinstance(cell, list) else [cell]:
        if isinstance(item, dict):
            yield item
        elif as_text(item).strip():
            yield {"text": as_text(item).strip()}


def _label(item: dict[str, Any], page: str) -> Label:
    start, end, text = item.get("start"), item.get("end"), as_text(item.get("text"))
    label = Label(text=text, kind=as_text(item.get("kind") or item.get("type")))
    placed = isinstance(start, int) and isinstance(end, int) and 0 <= start < end <= len(page)
    if placed and text in ("", page[start:end]):
        return replace(label, start=start, end=end, text=page[start:end])
    # Offsets drift when a file's line ends change, and the quote does not.
    if places := [match.start() for match in re.finditer(re.escape(text), page)] if text else []:
        nearest = min(places, key=lambda at: abs(at - start) if isinstance(start, int) else at)
        return replace(label, start=nearest, end=nearest + len(text))
    if item.get("start") is not None and start != end:
        raise InputError(f"findings: {text[:60]!r} at {start} to {end} is not on the page")
    if text and "start" not in item and label.kind not in ("omission", "missing-fact"):
        raise InputError(f"findings: {text[:60]!r} is not on the page; quote it exactly, or write only 'yes'")
    return label


def _recorded(item: dict[str, Any], page: str) -> Finding:
    if item.keys() >= {"severity", "dimension", "by"}:  # As `check --json` writes it.
        with contextlib.suppress(ValueError):
            return stored.load(Finding, item)
    finders = item["by"] if isinstance(item.get("by"), list) else [item.get("by")]
    label, judge = _label(item, page), as_text(next(iter(finders), "")).removeprefix("judge:") or "recorded"
    message = as_text(item.get("message")) or f"Found by {judge}."
    return Finding(label.start, label.end, label.text, label.kind or "recorded", message, by=(f"judge:{judge}",))
