"""promptfoo's assertions, as scorers."""

import re
from collections.abc import Mapping
from typing import Any

_IN_CELL = re.compile(r"(not-)?([a-z][a-z-]*)(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?", re.DOTALL)
_CONTAINS = {
    f"{case}{name}": (kind, bool(case))
    for case in ("", "i")
    for name, kind in (("contains", "contains"), ("contains-all", "contains"), ("contains-any", "contains_any"))
}
_CARRIED = (*_CONTAINS, "equals", "regex", "starts-with", "is-json", "latency", "cost", "llm-rubric")
_OTHERS = (
    *("javascript", "fn", "eval", "python", "ruby", "file", "grade", "similar", "webhook", "levenshtein", "bleu"),
    *("rouge-n", "factuality", "model-graded-closedqa", "model-graded-factuality", "answer-relevance", "moderation"),
    *("context-recall", "context-relevance", "context-faithfulness", "classifier", "perplexity", "perplexity-score"),
    *("contains-json", "is-xml", "contains-xml", "is-sql", "contains-sql", "is-refusal", "g-eval"),
)


class NotCarried(Exception):
    """Says what has no counterpart here."""


def scorer_in_cell(cell: str, judge: Any = None) -> dict[str, Any] | None:
    """The scorer for an assertion that is written in a table's cell. None if the cell is a plain expected text."""
    match = _IN_CELL.fullmatch(cell.strip())
    if not match or match[2] not in (*_CARRIED, *_OTHERS):
        return None
    negated, kind, threshold, text = match.groups()
    if text is None and threshold is None and "-" not in kind:
        return None
    value = text.strip() if text else None
    return scorer_of(
        {"type": (negated or "") + kind, "value": value, "threshold": threshold and float(threshold)}, judge
    )


def scorer_of(assertion: Mapping[str, Any], judge: Any = None) -> dict[str, Any]:
    """The scorer that does what a promptfoo assertion does. `judge` is the model for a rubric."""
    written = str(assertion.get("type"))
    kind, value = written.removeprefix("not-"), assertion.get("value")
    if kind not in _CARRIED or (written != kind and kind.endswith("-all")):  # Our `not` means none, and not "not all".
        raise NotCarried(f"the assertion '{written}' has no counterpart; write it as a python or command scorer")
    if assertion.get("transform") or str(value).startswith("file://") or assertion.get("weight") == 0:
        raise NotCarried(f"a '{written}' assertion with a transform, a value in a file or the weight 0")
    options = {"not": written != kind, "weight": assertion.get("weight"), "name": assertion.get("metric")}
    return _scorer(kind, value, assertion.get("threshold"), judge) | {
        key: item for key, item in options.items() if item
    }


def _scorer(kind: str, value: Any, threshold: Any, judge: Any) -> dict[str, Any]:
    if kind == "is-json":
        if isinstance(value, str):
            raise NotCarried("an 'is-json' assertion whose schema is a text")
        return {"json_schema": value or True}
    if kind in ("latency", "cost"):
        if not isinstance(threshold, int | float):
            raise NotCarried(f"a '{kind}' assertion with no threshold")
        return {"max_seconds": threshold / 1000} if kind == "latency" else {"max_usd": threshold}
    if value is None:
        raise NotCarried(f"a '{kind}' assertion with no value")
    if kind in _CONTAINS:
        name, ignore_case = _CONTAINS[kind]
        if isinstance(value, str) and kind.endswith(("-all", "-any")):
            value = [part.strip() for part in value.split(",")]
        return {name: value, "ignore_case": True} if ignore_case else {name: value}
    if kind == "llm-rubric":
        if not judge or "{{" in str(value):
            raise NotCarried("an 'llm-rubric' assertion that has variables, or names no grading provider")
        return {"rubric": {"dimensions": [str(value)], "model": judge}}
    if kind == "starts-with":
        if "{{" in str(value):
            raise NotCarried("a 'starts-with' assertion that has variables")
        return {"regex": r"\A" + re.escape(str(value))}
    return {kind: value}
