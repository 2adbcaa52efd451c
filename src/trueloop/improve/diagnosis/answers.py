"""Causes that show in the answer and in what the scorers said of it."""

import re
from collections import Counter
from collections.abc import Iterable

from trueloop.core.values import as_text
from trueloop.evals.spec.improve import Layer
from trueloop.improve.diagnosis.sample import CaseTrial, Cause, Explanation, excerpt, general

_DECLINES = re.compile(
    r"\b(?:I|we)(?: (?:can ?not|can't|cannot|don't know|do not know|am unable|am not able)|'m (?:unable|not able))"
    r"|无法|不知道|不能回答",
    re.IGNORECASE,
)
_LIMITS = ("max_seconds", "max_usd", "max_tokens")
_STOCK = 3
_LABEL = 24


def stock_answers(bad: Iterable[CaseTrial]) -> set[str]:
    """Wrong answers that were given to several cases. A label is only one if each of them wanted something else."""
    pairs = set()
    for sample in bad:
        answer = as_text(sample.result.output)
        pairs.add((answer, sample.result.case if len(answer) > _LABEL else as_text(sample.case.get("expected"))))
    return {answer for answer, different in Counter(answer for answer, _ in pairs).items() if different >= _STOCK}


def of_answer(sample: CaseTrial, stock: set[str]) -> Explanation:
    result = sample.result
    scorer = result.evidence[0].source if result.evidence else ""
    final = f"The answer failed {scorer}" if scorer else "The case failed"
    behaviour, mechanism, layer = _form(sample, scorer) or _substance(sample, scorer, stock)
    cited = [step for step in sample.steps if step.error] or sample.steps[-1:]
    return Explanation(Cause(final, behaviour, mechanism, layer), tuple(step.number for step in cited), result.message)


def _form(sample: CaseTrial, scorer: str) -> tuple[str, str, Layer] | None:
    result = sample.result
    answer, expected = as_text(result.output), as_text(sample.case.get("expected"))
    if scorer in _LIMITS:
        return "It uses more than its allowance", "Nothing bounds the work that one case may take", "orchestration"
    if any(step.kind == "model" and step.error for step in sample.steps):
        return "The model's answer is cut short", "The limit of tokens is too low for what it is asked", "protocol"
    if step := next((step for step in sample.steps if step.kind == "step" and step.error), None):
        return f"{step.name}: {general(step.error)}", "This step does not leave what the next ones need", "protocol"
    if not answer.strip():
        return "It answers nothing", "Some path ends without producing an answer", "protocol"
    if scorer.startswith("json_schema") or result.message.startswith("nothing is at"):
        return (
            f"Its form is off: {general(result.message)}",
            "The output's form is not laid down or checked",
            "protocol",
        )
    wrapped = expected.strip() and re.search(rf"(?<!\w){re.escape(expected.strip())}(?!\w)", answer, re.IGNORECASE)
    if scorer == "equals" and wrapped:
        behaviour = "It has the expected answer, but in another form or among other words"
        return behaviour, "The output's form is not laid down or checked", "protocol"
    return None


def _substance(sample: CaseTrial, scorer: str, stock: set[str]) -> tuple[str, str, Layer]:
    result = sample.result
    answer, metrics = as_text(result.output), sample.trace.metrics
    if _DECLINES.search(answer[:300]):
        return "It declines to answer", "It lacks what it needs to answer, or its rules are too strict", "context"
    if answer in stock:
        behaviour = f'It gives one answer to many different inputs: "{excerpt(answer, 80)}"'
        return behaviour, "Inputs that it does not recognise fall through to a default", "skill"
    if scorer.startswith("rubric") and metrics:
        weakest = min(metrics, key=lambda name: metrics[name])
        return f"It is weakest on: {weakest}", "It is not told what a good answer has in this respect", "context"
    behaviour = f"It goes wrong in {result.family}" if result.family else "It goes wrong"
    return behaviour, "The trace shows no fault, so it may lack the knowledge or the rule for such cases", "context"
