"""`findings` checks a verifier, ours or the user's, against the faults that people marked on each page."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from trueloop.core import stored
from trueloop.core.errors import InputError
from trueloop.core.text import clip, counted
from trueloop.core.values import as_text, structured
from trueloop.evals.scorers.base import Grade, ScorerFailure
from trueloop.evals.scorers.matching import shown
from trueloop.evals.spec.labelled import labels_of, page_of
from trueloop.evals.spec.scorers import ScorerSpec
from trueloop.evals.spec.suite import Suite
from trueloop.evals.trial import Trial
from trueloop.verifier import Finding, Verification
from trueloop.verifier.measures import counts, is_found, is_true
from trueloop.verifier.samples import Label

_KIND_KEYS = ("kind", "rule", "type", "category")
_AROUND, _QUOTE_BYTES = 120, 300
_SENTENCE_END = re.compile(r"[.!?](?=\s)|[。！？\n]")
_MISTAKE = re.compile(r"^(missed|false alarm)(?: \((.*?)\))?: .*", re.MULTILINE)


class Mistake(NamedTuple):
    is_miss: bool
    """Otherwise it is a false alarm."""
    kind: str
    line: str


def mistakes_in(detail: str) -> list[Mistake]:
    """Reads back the detail of this scorer's evidence."""
    return [Mistake(found[1] == "missed", found[2] or "", found[0]) for found in _MISTAKE.finditer(detail)]


def findings(spec: ScorerSpec, suite: Suite, trial: Trial, output: Any) -> Grade:
    """The score is the page's F1, and 1 for a clean page with no finding."""
    try:
        page = page_of(spec, suite, trial.case)
        labels = labels_of(spec, trial.case, page)
    except InputError as error:
        raise ScorerFailure(str(error)) from None
    try:
        verification = _verification(suite, output, page, labels)
    except ValueError as error:
        return Grade(0.0, str(error), metrics=counts(labels, (), unverified=True))
    if verification.failures:  # The labels that the judge would have found are not misses.
        raise ScorerFailure(verification.failures[0], "\n".join(verification.failures))
    found = verification.findings
    tally = counts(labels, found, unverified=verification.verdict == "unverified")
    tp, errors = tally["tp"], tally["fp"] + tally["fn"]
    message = f"{tp} of {counted(len(labels), 'label')} found, with {counted(tally['fp'], 'false alarm')}"
    detail = "\n".join([*_side_by_side(labels, found, page), *verification.gaps])
    return Grade(2 * tp / (2 * tp + errors) if errors else 1, message, detail, tally)


def _verification(suite: Suite, output: Any, page: str, labels: Sequence[Label]) -> Verification:
    """Raises ValueError for an output that is no list of findings."""
    if suite.target.content and output is not None:
        return stored.load(Verification, output)
    items = structured(output)
    if isinstance(items, dict) and "findings" in items:
        items = items["findings"]
    if not isinstance(items, list):
        raise ValueError(f"expected a list of {{start, end}} or of quotes, got {shown(output)}")
    return Verification(tuple(_finding(item, page, labels) for item in items))


def _finding(item: Any, page: str, labels: Sequence[Label]) -> Finding:
    """One that is nowhere on the page meets no label that has a place."""
    if isinstance(item, list) and len(item) == 2:
        item = {"start": item[0], "end": item[1]}
    fields = item if isinstance(item, dict) else {"text": item}
    start, end, text = fields.get("start"), fields.get("end"), fields.get("text") or fields.get("quote")
    kind = as_text(next((fields[key] for key in _KIND_KEYS if fields.get(key)), ""))
    message = as_text(fields.get("message"))
    has_offsets = isinstance(start, int) and isinstance(end, int)
    if not has_offsets and not (isinstance(text, str) and text):
        raise ValueError(f"a finding is {{start, end}} or an exact quote, not {shown(item)}")
    if isinstance(start, int) and isinstance(end, int) and 0 <= start < end <= len(page):
        return Finding(start, end, page[start:end], kind, message)
    text = as_text(text)
    places = re.finditer(re.escape(text), page) if text else ()
    quoted = [Finding(place.start(), place.end(), text, kind, message) for place in places]
    nowhere = Finding(None, None, text or f"{start} to {end}", kind, "It is not on the page.")
    return max(quoted, key=lambda finding: is_true(finding, labels), default=nowhere)


def _side_by_side(labels: Sequence[Label], found: Sequence[Finding], page: str) -> Iterator[str]:
    for label in labels:
        if is_found(label, found):
            by = next(finding for finding in found if is_true(finding, [label]))
            yield f"{_heading('found', label.kind)} {_quote(label.text)} as {_quote(by.text)}"
        else:
            yield f"{_heading('missed', label.kind)} {_in_its_sentence(label, page)}"
    for finding in found:
        if not is_true(finding, labels):
            said = _one_line(finding.message)
            yield f"{_heading('false alarm', finding.kind)} {_in_its_sentence(finding, page)} {said}".rstrip()


def _heading(verdict: str, kind: str) -> str:
    return f"{verdict} ({_one_line(kind)}):" if kind else f"{verdict}:"


def _in_its_sentence(span: Label | Finding, page: str) -> str:
    if span.start is None or span.end is None:
        return _quote(span.text)
    before = _SENTENCE_END.split(page[max(0, span.start - _AROUND) : span.start])[-1]
    after = _SENTENCE_END.split(page[span.end : span.end + _AROUND])[0]
    after = "" if span.text.endswith((".", "!", "?", "。", "！", "？")) else after
    return _quote(span.text) + (f" in {_quote(before + span.text + after)}" if (before + after).strip() else "")


def _quote(text: str) -> str:
    return f"“{_one_line(text)}”" if text else "(the whole page)"


def _one_line(text: str) -> str:
    return clip(" ".join(text.split()), _QUOTE_BYTES)
