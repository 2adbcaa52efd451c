"""Runs, cases and comparisons as `--json` prints them. Every other format is rendered from these too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

from pydantic import Field

from trueloop.core import stored
from trueloop.core.omitted import Omitted, OmittedIfEmpty
from trueloop.core.results import Evidence, Result, Status, Usage
from trueloop.evals.analysis.comparison import Direction, Shift
from trueloop.evals.analysis.figures import FigureShift
from trueloop.evals.analysis.guards import GuardReport
from trueloop.evals.analysis.summary import Score, Stability
from trueloop.evals.records import FrozenSuite
from trueloop.evals.reports.ranked import RankedRun
from trueloop.evals.trace import TargetValue, Trace


@dataclass(frozen=True, kw_only=True)
class RunOverview:
    """The figures of a run of a suite, or of the tests that a check, a freeze or a round ran."""

    id: str
    kind: str
    state: str
    name: str
    label: str | None
    """The user's name for this version of the system."""
    version: str | None
    """The hash of the suite's cases and their scoring. Tests have none."""
    frozen: FrozenSuite | None
    commit: str | None
    rescored: str | None
    """The id of the run whose outputs this one scored again."""
    started: str
    """In ISO 8601."""
    seconds: float | None
    min_score: float | None
    """The score that it takes to pass. Tests have none."""
    total: int
    """How many cases have a result."""
    missing: int
    """How many trials were planned and have no result."""
    score: float
    """The weighted mean of the cases, from 0 to 1."""
    interval: tuple[float, float]
    """95%, over cases."""
    counts: dict[str, int]
    """Of trials, by status."""
    usage: Usage
    judging: Usage
    """The part of `usage` that went to scorers."""
    latency: dict[str, float]
    """The `mean`, `p50`, `p95` and `max` of the trials' seconds."""
    families: dict[str, Score]
    splits: dict[str, Score]
    scorers: dict[str, float]
    """Each scorer's plain mean, over the trials that it judged."""
    scorer_intervals: dict[str, tuple[float, float]]
    metrics: dict[str, dict[str, float]]
    """The `sum` and `mean` of each figure that scorers reported."""
    repeats: Stability | None
    """Given when cases had several trials."""
    error_rate: float
    notes: list[str]
    figures: dict[str, float | None] = field(default_factory=dict)
    """The suite's objective and guards, the ratios such as recall that follow from what scorers reported, and the
    total of each thing reported. Null for a ratio over zero."""
    figure_intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    """95%, over cases."""
    guards: list[GuardReport] = field(default_factory=list)
    """Those with a bound. The run passes only if all of them hold."""
    confusion: dict[str, dict[str, float]] = field(default_factory=dict)
    """With the scorer `classify`: by expected class, how often each was answered."""

    @property
    def trials(self) -> int:
        return sum(self.counts.values())


@dataclass(frozen=True, kw_only=True)
class TrialReport:
    """One trial of one case."""

    trial: int
    """From 0."""
    status: Status
    score: float
    output: TargetValue
    evidence: tuple[Evidence, ...]
    """The worst first."""
    seconds: float
    usage: Usage
    trace_id: str | None
    metrics: Mapping[str, int | float]
    trace: Omitted[Trace] = None
    """Given when a single case is asked for."""
    reused: Omitted[str] = None
    """The run that it was taken from, in place of calling the target."""

    @classmethod
    def of(cls, result: Result, *, traced: bool = False) -> Self:
        trace = result.trace or {}
        return cls(
            trial=result.trial,
            status=result.status,
            score=result.score,
            output=result.output,
            evidence=result.evidence,
            seconds=result.seconds,
            usage=result.usage,
            trace_id=trace.get("id"),
            metrics=trace.get("metrics", {}),
            trace=stored.load(Trace, trace) if traced else None,
            reused=trace.get("reused", {}).get("run"),
        )


@dataclass(frozen=True, kw_only=True)
class CaseReport:
    """One case. The fields from `trial` to `reused` are those of its worst trial, but for `score`."""

    id: str
    input: Any = None
    expected: Any = None
    family: str = ""
    split: str | None = None
    weight: float = 1.0
    vars: Omitted[dict[str, Any]] = None
    steps: Omitted[list[Any]] = None
    """As the suite has them."""
    trial: Omitted[int] = None
    status: Status = Status.MISSING
    """`missing` if it was never tried."""
    score: float = 0.0
    """The mean of its trials."""
    output: TargetValue = None
    evidence: tuple[Evidence, ...] = ()
    seconds: Omitted[float] = None
    usage: Omitted[Usage] = None
    trace_id: str | None = None
    metrics: Omitted[Mapping[str, int | float]] = None
    trace: Omitted[Trace] = None
    reused: Omitted[str] = None
    minimum: Omitted[float] = None
    """The lowest score of its trials. This and the fields below are given when it had several."""
    variance: Omitted[float] = None
    unstable: Omitted[bool] = None
    """Whether its trials scored differently."""
    trials: Annotated[Sequence[TrialReport], Field(exclude_if=lambda trials: len(trials) < 2)] = ()


@dataclass(frozen=True, kw_only=True)
class TracedCase(CaseReport):
    """One case with all of its trials, however few, and the trace of each."""

    trials: Sequence[TrialReport] = ()


@dataclass(frozen=True, kw_only=True)
class CaseOfRun(TracedCase):
    """What `show ID CASE` prints."""

    run: str


@dataclass(frozen=True, kw_only=True)
class RunWithCases(RunOverview):
    """What `show ID` prints."""

    cases: list[CaseReport]


@dataclass(frozen=True, kw_only=True)
class FinishedRun(RunOverview):
    """What `eval` and `rescore` print."""

    files: dict[str, str]
    """The path of each report that was written, by its flag's name."""


@dataclass(frozen=True)
class BeforeAndAfter:
    """A mean over the compared trials. It is None where it was not reported."""

    before: float | None
    after: float | None


LARGE_FALL = 0.1


@dataclass(frozen=True, kw_only=True)
class RunComparison(Shift):
    """Two runs, on the cases whose scores mean the same in both."""

    base: str
    new: str
    fixed: list[str]
    broken: list[str]
    families: dict[str, Shift]
    error_rate: BeforeAndAfter
    latency: BeforeAndAfter
    """Seconds a trial."""
    cost: BeforeAndAfter
    """US dollars a trial, without the judges'."""
    tokens: BeforeAndAfter
    figures: dict[str, FigureShift] = field(default_factory=dict)
    """The figures of the later run's suite. Breaking one of its guards makes the verdict `worse`."""
    broke_a_guard: bool = False
    same_suite: bool
    """Whether both have the same cases and scoring."""
    not_compared: list[str]
    """The cases that changed, or that only one of the runs tried."""
    notes: list[str]

    @property
    def fallen_families(self) -> dict[str, Shift]:
        """Those whose large fall the whole score hides, the worst first. A small family's fall proves nothing."""
        hidden = self.families.items() if self.difference >= -LARGE_FALL and self.verdict != "worse" else ()
        fallen = (each for each in hidden if round(each[1].difference, 9) < -LARGE_FALL)
        return dict(sorted(fallen, key=lambda each: each[1].difference))


@dataclass(frozen=True)
class ChangeFromPrevious:
    verdict: Direction
    difference: float
    cases: int
    fixed: list[str]
    broken: list[str]


@dataclass(frozen=True, kw_only=True)
class ComparedRun:
    """One row in a table of runs. Its figures are those of the run's overview."""

    id: str
    label: str | None
    started: str
    version: str | None
    commit: str | None
    score: float
    interval: tuple[float, float]
    total: int
    error_rate: float
    latency: dict[str, float]
    usage: Usage
    families: dict[str, Score]
    change: ChangeFromPrevious | None
    """Against the run in the row before."""


@dataclass(frozen=True)
class Margin:
    """Whether the 95% interval shows the last run to be at most so much worse than the first."""

    allowed: float
    holds: bool
    why: str


@dataclass(frozen=True, kw_only=True)
class ComparisonReport(RunComparison):
    """What `compare` prints: the last run against the first, and a row for each."""

    runs: list[ComparedRun]
    ranking: OmittedIfEmpty[Sequence[RankedRun]] = ()
    """Given for three runs of a suite or more."""
    margin: Omitted[Margin] = None

    @property
    def is_large_unexplained_fall(self) -> bool:
        """Chance could explain it, and so could a real loss that nobody would accept."""
        return self.verdict == "undecided" and not self.is_of_tests and round(self.difference, 9) < -LARGE_FALL

    @property
    def is_of_tests(self) -> bool:
        return self.runs[0].version is None
