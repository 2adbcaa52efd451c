"""What happened in one trial: steps that a diagnosis can cite by number, files, and how the output was scored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from trueloop.core.results import Usage

StepKind = Literal["step", "request", "tool", "model", "reasoning", "log", "span"]


@dataclass(frozen=True, slots=True)
class Step:
    number: int
    """From 1, in the order of recording."""
    kind: StepKind
    """A `tool` step is a tool call: `name` is the tool, `input` its arguments and `output` its result."""
    name: str = ""
    input: Any = None
    output: Any = None
    """For `log` and `reasoning`, the text."""
    error: str = ""
    seconds: float | None = None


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
class Trace:
    """`Result.trace` holds this as JSON values, without the parts that are empty; `stored.load` reads it back."""

    id: str = ""
    steps: tuple[Step, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    scores: tuple[Scored, ...] = ()
    metrics: Mapping[str, float] = field(default_factory=dict)
    """Figures that scorers reported beside their score, such as tp, fp and fn."""
    scoring_from: int | None = None
    """The number of the first step that a scorer added. Those before it are the target's."""
    judging: Usage = field(default_factory=Usage)
    """The part of the result's usage that went to scorers."""
    failure: str = ""
    """The kind of failure, if the target gave no output."""

    @property
    def tool_calls(self) -> list[Step]:
        return [step for step in self.steps if step.kind == "tool"]
