"""promptfoo's tests as rows of a table, and its assertions as cells."""

import re
from collections.abc import Mapping
from typing import Any

from trueloop.evals.importers.promptfoo_files import CODE, FILE

_IN_CELL = re.compile(r"(not-)?([a-z][a-z-]*)(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?", re.DOTALL)
_ALIASES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
_KINDS = (
    *(f"{case}contains{many}" for case in ("", "i") for many in ("", "-all", "-any")),
    *("equals", "regex", "starts-with", "is-json", "latency", "cost", "llm-rubric", "word-count", *_ALIASES),
    *("javascript", "python", "ruby", "file", "similar", "webhook", "levenshtein", "bleu", "rouge-n", "factuality"),
    *("model-graded-closedqa", "model-graded-factuality", "answer-relevance", "moderation", "classifier", "g-eval"),
    *("context-recall", "context-relevance", "context-faithfulness", "perplexity", "perplexity-score", "is-refusal"),
    *("contains-json", "is-xml", "contains-xml", "is-sql", "contains-sql"),
)
_THRESHOLDS = {
    **dict.fromkeys(("answer-relevance", "context-faithfulness", "context-recall", "context-relevance"), 0.75),
    "levenshtein": 0.75,
    "similar": 0.8,
}
_OPTIONS = ("__prefix", "__suffix", "__config")


def assertion_in(cell: str) -> dict[str, Any] | None:
    """None if the cell is a plain expected text."""
    cell = cell.strip()
    if cell.startswith(FILE) and CODE.fullmatch(cell):
        return {"type": "python" if ".py" in cell else "javascript", "value": cell}
    match = _IN_CELL.fullmatch(cell)
    if not match or match[2] not in _KINDS:
        return None
    negated, kind, threshold, text = match.groups()
    if text is None and threshold is None and "-" not in kind:
        return None
    return {
        "type": (negated or "") + _ALIASES.get(kind, kind),
        "value": text.strip() if text else None,
        "threshold": float(threshold) if threshold else _THRESHOLDS.get(kind),
    }


def test_in(cells: Mapping[str, str]) -> dict[str, Any]:
    special = {name: cell for name, cell in cells.items() if name.startswith("__") and cell.strip()}
    written = [special.pop(name).strip() for name in list(special) if name.startswith("__expected")]
    metric, threshold = special.pop("__metric", None), special.pop("__threshold", None)
    return {
        "vars": {name: cell for name, cell in cells.items() if not name.startswith("__")},
        "assert": [(assertion_in(cell) or {"type": "equals", "value": cell}) | {"metric": metric} for cell in written],
        "description": special.pop("__description", None),
        "options": {name[2:]: cell for name, cell in special.items() if name.startswith(_OPTIONS)},
        **({"threshold": float(threshold)} if threshold else {}),
        **({"providerOutput": special["__providerOutput"]} if "__providerOutput" in special else {}),
    }
