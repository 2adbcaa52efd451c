"""A suite's `improve` block: the goal, and the bounds within which proposals must stay."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from trueloop.core.fields import Patterns, Seconds, Text, Texts, Variables
from trueloop.core.specs import Spec
from trueloop.evals.spec.targets import TextsByName
from trueloop.workcopy.sandbox.spec import SandboxRules

Layer = Literal["context", "memory", "skill", "protocol", "orchestration", "verification", "governance"]
LAYERS: tuple[Layer, ...] = get_args(Layer)
SIZE = "size"


class Measure(Spec):
    """Names a figure."""

    metric: Text
    """score, usd, tokens, seconds, tool_calls, tool_errors or size; a scorer's name; a figure that a scorer reports;
    or a ratio that follows from those, such as recall or pass_rate."""
    over: Texts = ()
    """Divide its sum by the sum of these, not by the number of cases. Recall is `metric: tp, over: [tp, fn]`."""
    name: Text | None = None
    family: Text | None = None
    """Only the cases of this family count."""
    files: Patterns = ()
    """For size, which is in characters: the files that count. By default all that are editable."""

    @model_validator(mode="after")
    def _files_are_for_size(self) -> Self:
        if self.files and self.metric != SIZE:
            raise ValueError("files goes with `metric: size`")
        return self

    @property
    def label(self) -> str:
        ratio = f"{self.metric} / ({' + '.join(self.over)})" if self.over else self.metric
        return self.name or (f"{ratio} in {self.family}" if self.family else ratio)

    @property
    def more_is_better(self) -> bool:
        raise NotImplementedError

    @property
    def sign(self) -> int:
        return 1 if self.more_is_better else -1


class Objective(Measure):
    """The figure that proposals are to move, in place of the score."""

    should: Literal["rise", "fall"]

    @property
    def more_is_better(self) -> bool:
        return self.should == "rise"


class Guard(Measure):
    """A figure that may not be traded away. `eval` fails where one is out of its bound."""

    may_not: Literal["fall", "rise"] | None = None
    by: float = Field(default=0, ge=0)
    """With may_not: the share of its value by which it may move all the same, such as 0.1."""
    at_least: float | None = None
    at_most: float | None = None

    @model_validator(mode="after")
    def _one_bound(self) -> Self:
        if sum(bound is not None for bound in (self.may_not, self.at_least, self.at_most)) != 1:
            raise ValueError("a guard has exactly one of may_not, at_least and at_most")
        if self.by and not self.may_not:
            raise ValueError("by goes with may_not")
        return self

    @property
    def more_is_better(self) -> bool:
        return self.may_not == "fall" or self.at_least is not None

    @property
    def bound(self) -> float | None:
        return self.at_least if self.more_is_better else self.at_most

    @property
    def demand(self) -> str:
        """What the figure must do, such as `be at least 0.9` or `not rise`."""
        if self.bound is not None:
            return f"be at {'least' if self.more_is_better else 'most'} {self.bound:g}"
        return f"not {self.may_not}" + (f" by more than {self.by:.0%}" if self.by else "")


class Limits(Spec):
    rounds: int = Field(default=20, ge=1)
    stalled: int = Field(default=20, ge=1)
    """Rounds in a row in which nothing was accepted."""
    score: float = Field(default=1, gt=0, le=1)
    """Stop once the best candidate has this score on the train, validation and protected cases."""
    minutes: float | None = Field(default=None, gt=0)
    round_minutes: float = Field(default=60, gt=0)
    """Time for the proposer in one round."""
    usd: float | None = Field(default=None, gt=0)
    """For proposers, targets and judges together."""
    case_runs: int | None = Field(default=None, ge=1)


class Variation(Spec):
    """Another setting in which the test split is run at the end."""

    timeout: Seconds | None = None
    model: Text | None = None
    """For a model target: another model's name."""
    env: TextsByName = Field(default_factory=dict)


def _layers(value: Any) -> Any:
    if not isinstance(value, dict):
        raise ValueError("list the files by layer, as in `context: [prompt.md]`")
    if unknown := [key for key in value if key not in LAYERS]:
        raise ValueError(f"'{unknown[0]}' is no layer; the layers are {', '.join(LAYERS)}")
    return value


def _unless_the_default(objective: Objective | None) -> Objective | None:
    return None if objective == Objective(metric="score", should="rise") else objective


class Improve(Spec):
    goal: Text | None = None
    """What the proposer should know of the system's purpose."""
    editable: Annotated[dict[Layer, Patterns], BeforeValidator(_layers), Field(min_length=1)]
    """Gitignore patterns, by layer. One proposal stays in one layer."""
    forbidden: Patterns = ()
    """Never changed, even where `editable` covers them."""
    private: Patterns = ()
    """Kept from proposers and candidates, as the suite, its cases and its scorers are."""
    include: Texts = ()
    """Ignored files that the system needs, such as .env. Candidates get them, and proposers do not."""
    env: Variables = ()
    """Names of variables that candidates get, beyond the harmless ones and those that the suite names."""
    agent_env: Variables = ()
    """Names of variables that proposers get, beyond the harmless ones and their preset's."""
    load: Text | None = None
    """A command that must succeed before any case runs."""
    max_lines: int = Field(default=200, ge=1)
    """Lines that one proposal may add and remove."""
    objective: Annotated[Objective | None, AfterValidator(_unless_the_default)] = None
    """By default the score should rise."""
    guards: tuple[Guard, ...] = ()
    contract: Text | None = None
    """A contract's file. A candidate is accepted only if it meets the contract, with the tests as they are now."""
    settings: dict[Text, Variation] = Field(default_factory=dict)
    sandbox: SandboxRules = SandboxRules()
    stop: Limits = Limits()
