"""A suite: cases, the target that they are tried on, and how its outputs are scored."""

from collections.abc import Mapping
from functools import cache, cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from trueloop.core.fields import Text, Texts, Variables
from trueloop.core.specs import Spec
from trueloop.evals.spec.content import ContentTarget
from trueloop.evals.spec.functions import FunctionSpec, InputSpec
from trueloop.evals.spec.improve import Improve
from trueloop.evals.spec.model_target import ModelTargetSpec, SimulatedUser
from trueloop.evals.spec.scorers import EXPECTED, Scorers, ScorerSpec
from trueloop.evals.spec.targets import AgentSpec, BrowserSpec, Dev, HttpSpec, McpSpec, Steps
from trueloop.workcopy.sandbox.spec import SandboxRules

Split = Literal["train", "validation", "protected", "test", "challenge"]


class Case(Spec):
    """One thing to try."""

    id: Text = ""
    """Made from the content when left out."""
    input: Any = None
    expected: Any = None
    weight: float = Field(default=1, ge=0, le=1e9)
    family: Text = ""
    """Cases of one kind. Scores are also given by family."""
    group: Text = ""
    """Cases that come from one source, and so are no independent evidence."""
    split: Split | None = None
    vars: dict[str, Any] = Field(default_factory=dict)
    """More values for `{{name}}`. A table's other columns go here."""
    output: Any = None
    """What the system answered, for the `recorded` target."""
    steps: Steps = ()
    """Several calls in place of one. A later step may use an earlier result."""
    cleanup: Steps = ()
    """Steps that are taken afterwards, however the others went."""
    score: Scorers = ()
    """Scorers for this case, beside the suite's."""
    pass_at: float | None = Field(default=None, gt=0, le=1)
    """It passes at this score, whichever of its scorers fail. By default all of them must pass."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        """To expect null is not to leave `expected` out."""
        if type(data) is dict and data.keys() <= _CASE_KEYS and None not in data.values():
            return data  # A table may have a million of these.
        kept = super()._known_keys(data)  # type: ignore[operator]
        return {**kept, "expected": data["expected"]} if isinstance(data, Mapping) and "expected" in data else kept

    @property
    def has_expected(self) -> bool:
        return "expected" in self.model_fields_set


_CASE_KEYS = frozenset(Case.model_fields)


class TargetKinds(Spec):
    """One field for each kind of target."""

    python: Text | None = None
    """`module:function`, sync or async, called with the case's input in a worker process."""
    command: Text | None = None
    """A shell command, with the input on stdin and the output on stdout."""
    http: HttpSpec | None = None
    mcp: McpSpec | None = None
    browser: BrowserSpec | None = None
    model: ModelTargetSpec | None = None
    recorded: Literal[True] | Text | None = None
    """Outputs that exist already: `true` for each case's `output`, or a table with `id` and `output` columns."""
    agent: AgentSpec | None = None
    content: ContentTarget | None = None
    """The content verifier, to be measured by the scorer `findings`."""


class TargetSpec(TargetKinds):
    """Exactly one kind of target, and what is done around it."""

    options: Any = Field(default=None, alias="with")
    """For python: handed to the function's parameter `options`."""
    input: InputSpec | None = None
    """How each case's input is made from its `vars`."""
    output: FunctionSpec | None = None
    """A function that reworks each output before it is scored."""
    label: Text | None = None
    """Its name in a matrix."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        given = [kind for kind in TargetKinds.model_fields if getattr(self, kind) is not None]
        if len(given) != 1:
            found = " and ".join(given) or "none"
            raise ValueError(f"must have exactly one of {', '.join(TargetKinds.model_fields)}; it has {found}")
        if self.options is not None and not self.python:
            raise ValueError(f"'with' has no meaning for {given[0]}")
        return self

    @cached_property
    def kind(self) -> str:
        return next(kind for kind in TargetKinds.model_fields if getattr(self, kind) is not None)


def _bare_target(value: Any) -> Any:
    if isinstance(value, str) and value != "recorded":
        raise ValueError("name its kind, as in `target: {python: bot:answer}`, or with command, http, mcp or model")
    return {"recorded": True} if value == "recorded" else value


def _known_encoding(name: str) -> str:
    try:
        b"a".decode(name, errors="replace")
    except LookupError:
        raise ValueError(f"'{name}' is no encoding; write one such as utf-8, gb18030 or cp1252") from None
    return name


class Suite(Spec):
    """Cases, the target that they are tried on, and how its outputs are scored."""

    name: Text = "suite"
    cases: Text | list[Any] = Field(json_schema_extra={"description": "A table of cases, or a list of them in place."})
    encoding: Annotated[Text, AfterValidator(_known_encoding)] | None = None
    """Of the table of cases, such as gb18030. By default it is detected."""
    target: Annotated[TargetSpec, BeforeValidator(_bare_target, json_schema_input_type=TargetSpec | str)]
    user: SimulatedUser | None = None
    """A model that holds a conversation with the target, for each case that has no steps."""
    score: Scorers = ()
    """Scorers for every case. Its score is their weighted mean, and it passes if all do. Left out, `equals`."""
    repeats: int = Field(default=1, ge=1, le=1000)
    """Trials of each case."""
    concurrency: int = Field(default=16, ge=1, le=2000)
    timeout: float = Field(default=30, gt=0, le=604_800)
    """Seconds for each trial. By default 300 for a model or with a simulated user, and 600 for an agent."""
    min_score: float = Field(default=1, ge=0, le=1)
    """Below this, `eval` exits 1."""
    stages: tuple[Annotated[int, Field(ge=1)], ...] = ()
    """Numbers of cases, such as [10, 50], after which the run stops if it clearly cannot reach `min_score`."""
    secrets: Texts = ()
    """Names of variables whose values are masked in everything that is stored or exported."""
    agent_env: Variables = ()
    """Names of variables that an agent gets as the target or as a judge, beyond the harmless ones and its preset's."""
    sandbox: SandboxRules = SandboxRules()
    """More paths for an agent that is the target or a judge."""
    interpreter: Text | None = None
    """The Python that runs `python` targets and scorers. By default the `.venv` beside the suite, else trueloop's."""
    spans: bool | Annotated[int, Field(ge=1, le=65_535)] = False
    """Take OpenTelemetry spans from the target into its traces: `true`, or the port to listen on."""
    dev: Dev | None = None
    """How to start the system under test."""
    matrix: dict[Text, list[Any]] = Field(default_factory=dict)
    """Dotted paths into the suite, each with its values. `eval` makes a run of every combination."""
    improve: Improve | None = None
    """What `trueloop improve` may change, and when it stops."""

    @model_validator(mode="before")
    @classmethod
    def _models_and_agents_take_longer(cls, data: Any) -> Any:
        target = data.get("target") if isinstance(data, Mapping) else None
        if not isinstance(target, Mapping) or data.get("timeout") is not None:
            return data
        seconds = 600 if target.get("agent") else 300 if target.get("model") or data.get("user") else None
        return {**data, "timeout": seconds} if seconds else data

    def scorers_of(self, case: Case) -> tuple[ScorerSpec, ...]:
        """The scorers of a case, by default `equals`. It has none only if its steps say what they expect."""
        if chosen := self.score + case.score:
            return chosen
        return () if not case.has_expected and any(step.checks for step in case.steps) else _equals()

    def leaves_unscored(self, case: Case) -> bool:
        """Whether an empty `score` leaves the case to `equals`, which is for those who have not said how to score."""
        written = "score" in self.model_fields_set or "score" in case.model_fields_set
        return written and self.scorers_of(case) is _equals()


@cache
def _equals() -> tuple[ScorerSpec, ...]:
    return (ScorerSpec(equals=EXPECTED),)
