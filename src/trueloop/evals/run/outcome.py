"""From a finished trial to what is stored: bounded, and without secrets."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from typing import Any

from trueloop.core.results import Evidence, Result, Status, Usage
from trueloop.core.secrets import is_word
from trueloop.core.text import clip, plain
from trueloop.evals.spec.masking import masked, replaced
from trueloop.evals.targets.base import MAX_OUTPUT_BYTES, TargetFailure
from trueloop.evals.trace import Judgement, Reuse, Scored, Step
from trueloop.evals.trial import File, Trial

MAX_DEPTH = 100
MAX_STEPS = 5_000
_MESSAGE_BYTES = 400
_DETAIL_BYTES = 20_000
_STEP_BYTES = 100_000

_CONTAINERS = (dict, list)
_encode = json.JSONEncoder(ensure_ascii=False, default=repr).encode
_decode = json.JSONDecoder(parse_constant=str).decode

Hidden = list[tuple[str, str]]
"""Each spelling of a secret, and the text that replaces it."""


@dataclass(slots=True)
class TrialScore:
    """What all the scorers together made of a trial."""

    status: Status
    score: float
    evidence: list[Evidence]
    scores: list[Scored] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    usage: Usage | None = None
    failure: str = ""
    scoring_from: int | None = None
    judgements: list[Judgement] = field(default_factory=list)
    reused: Reuse | None = None


@dataclass(frozen=True, slots=True)
class TrialOutcome:
    """A finished trial, ready to be stored."""

    result: Result
    files: list[File]
    size: int
    """Roughly, in bytes."""
    is_unpriced: bool = False
    """The target or its judges used tokens at no known price, so the result's cost is only a part."""


def measure(output: Any) -> int:
    """The size of an output, which must be a JSON value within the limits."""
    if not isinstance(output, str):
        if _too_deep(output):
            raise TargetFailure(f"the output is nested deeper than the limit of {MAX_DEPTH}", kind="too_large")
        try:
            output = json.dumps(output, ensure_ascii=False, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise TargetFailure(f"the output is no JSON value: {error}", kind="bad_output") from None
    if len(output) > MAX_OUTPUT_BYTES:
        raise TargetFailure(f"the output is larger than the limit of {MAX_OUTPUT_BYTES // 10**6} MB", kind="too_large")
    return len(output)


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        inner: list[Any] = []
        for item in level:
            if isinstance(item, _CONTAINERS):
                inner += item.values() if isinstance(item, dict) else item
        if not inner:
            return False
        level = inner
    return True


def outcome_of(trial: Trial, output: Any, size: int, scored: TrialScore, hidden: Hidden) -> TrialOutcome:
    """Secrets are masked before anything is cut short, which could leave half of one."""
    case = trial.case
    # Guards and comparisons go by these names, so a weak password that happens to be one must not change them.
    keys = [pair for pair in hidden if not is_word(pair[0])]
    evidence = tuple(
        Evidence(
            replaced(item.source, keys),
            clip(" ".join(plain(masked(item.message, hidden)).split()), _MESSAGE_BYTES),
            item.detail and clip(masked(item.detail, hidden), _DETAIL_BYTES),
        )
        for item in scored.evidence
    )
    parts = {
        "id": trial.trace_id,
        "steps": [_step(step, hidden) for step in trial.steps[:MAX_STEPS]],
        "attachments": [
            {"name": file.name, "media_type": file.media_type, "digest": hashlib.sha256(file.content).hexdigest()}
            for file in trial.files
        ],
        "scores": [
            {"scorer": replaced(each.scorer, keys), "score": each.score, "weight": each.weight, "passed": each.passed}
            for each in scored.scores
        ],
        "metrics": {replaced(name, keys): value for name, value in scored.metrics.items()},
        "scoring_from": scored.scoring_from,
        "judging": scored.usage and asdict(scored.usage),
        "failure": scored.failure,
        "judgements": [_judgement(each, hidden, keys) for each in scored.judgements],
        "reused": scored.reused and asdict(scored.reused),
    }
    result = Result(
        case=case.id,
        status=scored.status,
        score=scored.score,
        evidence=evidence,
        family=replaced(case.family, keys),
        split=case.split or "",
        weight=case.weight,
        trial=trial.number,
        seconds=trial.seconds,
        usage=trial.usage + scored.usage if scored.usage else trial.usage,
        output=replaced(output, hidden) if hidden else output,
        trace={name: part for name, part in parts.items() if part},
    )
    is_unpriced = _is_unpriced(trial.usage) or (scored.usage is not None and _is_unpriced(scored.usage))
    return TrialOutcome(result, trial.files, size + sum(len(file.content) for file in trial.files), is_unpriced)


def _is_unpriced(usage: Usage) -> bool:
    return usage.usd is None and bool(usage.input_tokens or usage.output_tokens)


def _judgement(judgement: Judgement, hidden: Hidden, keys: Hidden) -> dict[str, Any]:
    kept = {
        "key": judgement.key,
        "score": judgement.score,
        "message": clip(masked(judgement.message, hidden), _MESSAGE_BYTES),
        "detail": clip(masked(judgement.detail, hidden), _DETAIL_BYTES),
        "metrics": replaced(dict(judgement.metrics), keys),
    }
    return kept | {"run": judgement.run} if judgement.run else kept


def _step(step: Step, hidden: Hidden) -> dict[str, Any]:
    kept: dict[str, Any] = {"number": step.number, "kind": step.kind}
    for name, value in (("name", step.name), ("input", step.input), ("output", step.output), ("error", step.error)):
        if value is not None and value != "":
            kept[name] = _bounded(value, hidden)
    if step.seconds is not None:
        kept["seconds"] = step.seconds
    return kept


def _is_small_record(value: Any) -> bool:
    """Texts by name, as most requests and answers are. These need no trip through JSON to be safe to store."""
    try:
        return type(value) is dict and len("".join([*value, *value.values()])) < _STEP_BYTES // 10
    except TypeError:
        return False


def _bounded(value: Any, hidden: Hidden) -> Any:
    if isinstance(value, str):
        return clip(masked(value, hidden), _STEP_BYTES)
    if _is_small_record(value):
        return replaced(value, hidden) if hidden else dict(value)
    if _too_deep(value):
        return "[nested too deeply to keep]"
    text = _encode(value)
    if len(text) > _STEP_BYTES:
        return clip(replaced(text, hidden), _STEP_BYTES)
    return replaced(_decode(text), hidden) if hidden else _decode(text)
