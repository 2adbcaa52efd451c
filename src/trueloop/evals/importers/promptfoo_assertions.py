"""promptfoo's assertions, as scorers that pass and fail the same outputs."""

import csv
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from trueloop.core import specs
from trueloop.core.values import as_text
from trueloop.evals.importers.javascript_patterns import in_python
from trueloop.evals.importers.losses import NotCarried
from trueloop.evals.importers.promptfoo_cells import assertion_in
from trueloop.evals.importers.promptfoo_files import ADAPTER, FILE, items_of

Scorer = dict[str, Any]

LOWEST_BAR = 1e-10
"""A `pass_at` that every score reaches."""
_CONTAINS = re.compile(r"(i)?contains(-all|-any)?")
_FIELD_OF_THE_OUTPUT = re.compile(r"output(?:\.\w+)+")
_OF_CALLS = ("is-valid-openai-tools-call", "is-valid-openai-function-call", "is-valid-function-call")
_IN_THE_ADAPTER = ("python", "javascript", "levenshtein", "word-count")
_CRITERIA = {
    "llm-rubric": "{}",
    "model-graded-closedqa": "{}",
    "g-eval": "{}",
    "factuality": "The output is consistent with this reference answer, whether it says more or less: {}",
    "model-graded-factuality": "The output is consistent with this reference answer, whether it says more or less: {}",
    "answer-relevance": "The output answers what was asked, and keeps to it",
    "context-faithfulness": "The context supports every claim of the output",
    "context-relevance": "All of the context is needed to answer what was asked",
    "context-recall": "The context supports all of this: {}",
}
_DEGREES = {1: "This holds fully", **{tenths / 10: f"It holds to {tenths}0%" for tenths in range(9, 0, -1)}}


def _no_model(kind: str, written: Any) -> dict[str, Any]:
    raise NotCarried("an assertion that needs a model; write it as a scorer in the column `score`")


@dataclass(frozen=True)
class Setting:
    """What the assertions of one test are read in."""

    model: Callable[[str, Any], dict[str, Any]] = _no_model
    """From `text` or `embedding`, and the assertion's own provider, to the model that judges."""
    differs: Callable[[str], None] = lambda what: None
    tools: Sequence[Mapping[str, Any]] = ()
    graded: bool = False
    """The test has a threshold, so scores count, and not only passes."""
    rubric_prompt: Any = None


def scorer_in_cell(cell: str) -> Scorer | None:
    """For a suite's own table, which has no adapter and reads outputs as trueloop does. None for a plain text."""
    assertion = assertion_in(cell)
    scorer = assertion and scorer_of(assertion, Setting())
    if scorer and assertion and ("python" in scorer or "transform" in scorer):
        raise NotCarried(f"the assertion '{assertion['type']}' needs `trueloop import`, or a python or command scorer")
    return scorer and {key: value for key, value in scorer.items() if key != "verbatim"}


def scorer_of(assertion: Mapping[str, Any], setting: Setting) -> Scorer:
    """Its value has been rendered, and read from its file unless it is code."""
    written, weight = str(assertion.get("type")), assertion.get("weight")
    kind = written.removeprefix("not-")
    steps = [{"code": assertion["transform"]}] if assertion.get("transform") else []
    scorer = _in_adapter(assertion, kind, setting) or _own_scorer(assertion, kind, setting, steps)
    if written != kind and "python" not in scorer:
        scorer["not"] = True
        if "pass_at" in scorer:
            scorer["pass_at"] = max(round(1 - scorer["pass_at"], 6), LOWEST_BAR)
    if steps:
        scorer["transform"] = {"python": f"{ADAPTER}:transform", "with": steps}
    name = assertion.get("metric") or (written if "python" in scorer or kind in _CRITERIA else None)
    return scorer | ({"name": name} if name else {}) | ({"weight": weight} if weight is not None else {})


def _in_adapter(assertion: Mapping[str, Any], kind: str, setting: Setting) -> Scorer | None:
    value = assertion.get("value")
    is_not_all = assertion["type"] in ("not-contains-all", "not-icontains-all")  # Our `not` means none of them.
    if not (kind in _IN_THE_ADAPTER or is_not_all or (kind == "is-xml" and not value)):
        return None
    options = {
        key: assertion[key]
        for key in ("type", "value", "threshold", "config", "metric")
        if assertion.get(key) is not None
    }
    options |= {"value": _listed(value)} if is_not_all else {}
    options |= {"graded": True} if setting.graded else {}
    is_file = isinstance(value, str) and value.startswith(FILE)
    files = {"files": [re.sub(r":[\w.]+$", "", str(value).removeprefix(FILE))]} if is_file else {}
    return {"python": f"{ADAPTER}:check", "with": options, **files}


def _own_scorer(assertion: Mapping[str, Any], kind: str, setting: Setting, steps: list[Any]) -> Scorer:
    value, threshold = assertion.get("value"), assertion.get("threshold")
    if isinstance(value, str) and value.startswith(FILE):
        raise NotCarried(f"a '{kind}' assertion whose value comes from code")
    if kind in _CRITERIA:
        return _judged(assertion, kind, setting)
    if kind in ("is-json", "contains-json", *_OF_CALLS):
        return _of_json(kind, specs.parse(value.encode(), kind) if isinstance(value, str) else value, setting, steps)
    if kind in ("latency", "cost"):
        if not isinstance(threshold, int | float):
            raise NotCarried(f"a '{kind}' assertion with no threshold")
        return {"max_seconds": threshold / 1000} if kind == "latency" else {"max_usd": threshold}
    if kind in ("similar", "similar:cosine"):
        bar = min(max(0.75 if threshold is None else threshold, LOWEST_BAR), 0.999999)
        return {"similar": value, "model": setting.model("embedding", assertion.get("provider")), "pass_at": bar}
    if kind not in ("equals", "regex", "starts-with") and not _CONTAINS.fullmatch(kind):
        raise NotCarried(f"the assertion '{kind}' has no counterpart; write it as a python or command scorer")
    if value is None:
        raise NotCarried(f"a '{kind}' assertion with no value")
    return _of_text(kind, value) | {"verbatim": True}


def _of_text(kind: str, value: Any) -> Scorer:
    if contains := _CONTAINS.fullmatch(kind):
        name = "contains_any" if contains[2] == "-any" else "contains"
        return {name: _listed(value) if contains[2] else as_text(value)} | (
            {"ignore_case": True} if contains[1] else {}
        )
    if kind == "equals":
        return {"equals": value if isinstance(value, dict | list) else as_text(value)}
    if kind == "starts-with":
        return {"regex": r"\A" + re.sub(r"\\\{\\\{(.*?)\\\}\\\}", r"{{\1}}", re.escape(as_text(value)))}
    return {"regex": in_python(as_text(value))}


def _listed(value: Any) -> list[str]:
    if isinstance(value, str):
        return [part.strip() for part in next(csv.reader([value], skipinitialspace=True), []) if part.strip()]
    return list(map(as_text, items_of(value)))


def _of_json(kind: str, schema: Any, setting: Setting, steps: list[Any]) -> Scorer:
    if kind == "is-json":
        return {"json_schema": schema or True, "verbatim": True}
    if kind == "contains-json":
        setting.differs("contains-json takes only JSON, and not the YAML or unclosed objects that promptfoo lets pass")
        steps.append({"read": "objects"})
        moved = {key: schema[key] for key in ("$defs", "definitions") if key in (schema or {})}
        return {"json_schema": {"contains": schema or {}, **moved}}
    if not setting.tools:
        raise NotCarried("a check of tool calls where the providers do not all have the same tools")
    steps.append({"read": "calls"})
    functions = [tool.get("function", tool) for tool in setting.tools]
    calls = [
        {"properties": {"name": {"const": each["name"]}, "arguments": {"type": "object", **each.get("parameters", {})}}}
        for each in functions
    ]
    return {"json_schema": {"minItems": 1, "items": {"anyOf": calls}}}


def _judged(assertion: Mapping[str, Any], kind: str, setting: Setting) -> Scorer:
    """Without a threshold a criterion holds or not. With one, it is judged in tenths."""
    context, guidance = assertion.get("contextTransform"), assertion.get("rubricPrompt")
    if context and not _FIELD_OF_THE_OUTPUT.fullmatch(context):
        raise NotCarried("a contextTransform that is more than a field of the output")
    if guidance:
        setting.differs("a rubricPrompt is now the rubric's guidance, and not the judge's whole prompt")
        assertion = {**assertion, "value": assertion.get("value") or "The output passes by the guidance"}
    is_a_measure = kind.startswith(("answer-", "context-"))
    if "{}" in _CRITERIA[kind] and not assertion.get("value"):
        raise NotCarried(f"a '{kind}' assertion with no value")
    setting.differs(
        f"{kind} is a judge's estimate here, and not promptfoo's formula; check its threshold"
        if is_a_measure
        else f"{kind} is asked in trueloop's words, and its judge also sees the prompt"
    )
    threshold = assertion.get("threshold")
    threshold = (0 if is_a_measure else 0.7 if kind == "g-eval" else None) if threshold is None else float(threshold)
    levels = ({1: "This holds"} if threshold is None and not setting.graded else _DEGREES) | {0: "This does not hold"}
    values = items_of(assertion.get("value")) if kind == "g-eval" else [assertion.get("value")]
    dimensions = [
        {"name": _CRITERIA[kind].format(as_text(each).strip()), "levels": levels, "quote": False} for each in values
    ]
    rubric: dict[str, Any] = {"dimensions": dimensions, "model": setting.model("text", assertion.get("provider"))}
    rubric |= {"guidance": guidance} if guidance else {}
    rubric |= {"context": f"{{{{{context}}}}}"} if context else {}
    return {"rubric": rubric} | ({} if threshold is None else {"pass_at": min(max(threshold, LOWEST_BAR), 1)})
