"""What happened in one trial: steps that a diagnosis can cite by number, files, and how the output was scored."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field, SerializerFunctionWrapHandler, WrapSerializer

from trueloop.core.omitted import Omitted, OmittedIfEmpty
from trueloop.core.results import Result, Usage

StepKind = Literal["step", "request", "tool", "model", "reasoning", "log", "span"]


def _dumped(value: Any, dump: SerializerFunctionWrapHandler) -> Any:
    """JSON from outside can have half of a surrogate pair in a key, which pydantic refuses to write."""
    try:
        return dump(value)
    except ValueError:
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


TargetValue = Annotated[Any, WrapSerializer(_dumped)]
"""A JSON value that came from the system under test."""


@dataclass(frozen=True, slots=True)
class Step:
    """One thing that the target or a scorer did."""

    number: int
    """From 1, in the order of recording."""
    kind: StepKind
    """A `tool` step is a tool call: `name` is the tool, `input` its arguments and `output` its result."""
    name: OmittedIfEmpty[str] = ""
    input: Omitted[TargetValue] = None
    output: Omitted[TargetValue] = None
    """For `log` and `reasoning`, the text."""
    error: OmittedIfEmpty[str] = ""
    seconds: Omitted[float] = None


@dataclass(frozen=True, slots=True)
class Attachment:
    """A file kept as evidence. Its content is the ledger's blob with that digest."""

    name: str
    media_type: str
    digest: str


@dataclass(frozen=True, slots=True)
class Scored:
    """What one scorer made of the output. `score` is None if the scorer itself failed."""

    scorer: str
    score: float | None
    weight: float = 1.0
    passed: bool = False


@dataclass(frozen=True, slots=True)
class Judgement:
    """A grade that was paid for, kept so that it need not be again."""

    key: str
    """A digest of the judge, and of all that it was told."""
    score: float
    message: str
    detail: str
    metrics: Mapping[str, float]
    run: Omitted[str] = None
    """The run that paid for it, if that is another."""


@dataclass(frozen=True, slots=True)
class Reuse:
    """Where a trial was taken from."""

    run: str
    usage: Usage
    """What the target consumed then."""


@dataclass(frozen=True, slots=True)
class Trace:
    """The record of one trial. Most of its empty parts are left out of its JSON.

    `Result.trace` holds that JSON, which `run/outcome.py` writes directly because it does so for every trial.
    """

    id: OmittedIfEmpty[str] = ""
    steps: OmittedIfEmpty[tuple[Step, ...]] = ()
    attachments: tuple[Attachment, ...] = ()
    scores: OmittedIfEmpty[tuple[Scored, ...]] = ()
    metrics: Mapping[str, int | float] = field(default_factory=dict)
    """Figures that scorers reported beside their score, such as tp, fp and fn."""
    scoring_from: Omitted[int] = None
    """The number of the first step that a scorer added. Those before it are the target's."""
    judging: Annotated[Usage, Field(exclude_if=lambda usage: usage == Usage())] = field(default_factory=Usage)
    """The part of the result's usage that went to scorers."""
    failure: OmittedIfEmpty[str] = ""
    """The kind of failure, if the target gave no output."""
    reported: Omitted[Any] = None
    """For a result that was reported to the server and not measured: what the sender said of it."""
    judgements: OmittedIfEmpty[tuple[Judgement, ...]] = ()
    reused: Omitted[Reuse] = None
    """Given if the target was not called, because an earlier run had this trial."""

    @property
    def tool_calls(self) -> list[Step]:
        return [step for step in self.steps if step.kind == "tool"]


def judging_usage(result: Result) -> Usage:
    return Usage(**(result.trace or {}).get("judging", {}))


def target_usage(result: Result) -> Usage:
    """What the target consumed to give this output, even if it did so in an earlier run."""
    if reused := (result.trace or {}).get("reused"):
        return Usage(**reused["usage"])
    total, judging = result.usage, judging_usage(result)
    tokens = total.input_tokens - judging.input_tokens, total.output_tokens - judging.output_tokens
    return Usage(*tokens, None if total.usd is None or total.usd == judging.usd else total.usd - (judging.usd or 0))
