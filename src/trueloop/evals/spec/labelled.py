"""Cases for the scorer `findings`: a page, and the faults that people marked on it."""

from typing import Any

from trueloop.core.errors import InputError
from trueloop.core.values import as_text, structured
from trueloop.evals.spec import template
from trueloop.evals.spec.scorers import EXPECTED, ScorerSpec
from trueloop.evals.spec.suite import Case, Suite
from trueloop.runtime.tables import heading
from trueloop.verifier.samples import COLUMNS, Label, labels_in


def as_labelled(case: Case, suite: Suite) -> Case:
    """A row under the columns that `content` reads, as a case. Its labels become `expected`, where no target looks.

    With no input, its page becomes that, together with its source if it has one.
    """
    others, fields = dict(case.vars), {}
    columns = {
        key: next((name for name in others if heading(name) in COLUMNS[key]), None)
        for key in ("findings", "output", "source")
    }
    given = case.input
    if columns["findings"] and not case.has_expected:
        labels = others.pop(columns["findings"])
        fields["expected"] = [] if labels is None else labels
        given = None if given == labels else given  # 问题 heads both questions and faults.
    page = others.get(columns["output"] or "", None if suite.target.recorded is True else case.output)
    if given is None and page is not None:
        source = others.get(columns["source"] or "")
        fields["input"] = page if source is None else {"page": page, "source": structured(source)}
    return case.model_copy(update={**fields, "vars": others})


def page_of(spec: ScorerSpec, suite: Suite, case: Case) -> str:
    """The text that findings and labels point into. Raises `InputError`."""
    content = suite.target.content
    if written := spec.page or (content.page if content else None):
        return as_text(_filled(written, case))
    if not isinstance(case.input, dict):
        return as_text(case.input)
    texts = {name: value for name, value in case.input.items() if isinstance(value, str)}
    named = [text for name, text in texts.items() if heading(name) in (*COLUMNS["output"], "text")]
    if not named and len(texts) != 1:
        raise InputError(
            "findings: say which text is checked, as in `{findings: '{{expected}}', page: '{{input.body}}'}`"
        )
    return (named or list(texts.values()))[0]


def labels_of(spec: ScorerSpec, case: Case, page: str) -> tuple[Label, ...]:
    """Raises `InputError`."""
    return labels_in(case.expected if spec.value == EXPECTED else _filled(spec.value, case), page)


def _filled(written: Any, case: Case) -> Any:
    own = {"input": case.input, "expected": case.expected, "id": case.id, "vars": case.vars}
    try:
        return template.fill(written, {**case.vars, **own})
    except template.Unfilled as error:
        raise InputError(f"findings: {error}") from None
