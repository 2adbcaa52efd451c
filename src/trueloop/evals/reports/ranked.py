"""Several runs of one suite side by side: as a ranking, and as a grid of outputs."""

from dataclasses import dataclass, field
from typing import Any, Literal

from trueloop.core.results import Status, Usage
from trueloop.evals.analysis.figures import Figure

Standing = Literal["best", "not_told_apart", "worse", "dropped", "unfinished", "broke_a_guard", "not_comparable"]
Change = Literal["broken", "worse", "fixed", "better", "not_compared", "same"]
"""The gravest first. A case is `worse` or `better` if its score moved, and it neither began nor ceased to pass."""


@dataclass(frozen=True, kw_only=True)
class RankedRun:
    id: str
    label: str | None
    values: dict[str, Any]
    """Its values of the matrix, by the matrix's keys."""
    rank: int
    """From 1."""
    standing: Standing
    """Against the best, by a paired test whose level of 0.05 is shared among the comparisons."""
    p: float | None
    score: float
    interval: tuple[float, float]
    figure: Figure
    """What it is ranked by: the suite's objective, or else the score."""
    total: int
    """How many cases have a result."""
    error_rate: float
    latency: dict[str, float]
    usd: float | None
    """For one trial, without the judges. A reused trial counts at what it first cost."""
    tokens: float | None


@dataclass(frozen=True, kw_only=True)
class MatrixReport:
    """What `eval` prints for a suite with a matrix."""

    name: str
    best: str | None
    """The id of the best run. Null if none is whole and keeps its guards."""
    ranked_by: str
    runs: list[RankedRun]
    """In the matrix's order."""
    usage: Usage
    """What all the runs consumed."""
    notes: list[str]
    files: dict[str, str] = field(default_factory=dict)
    """The path of each report that was written, by its flag's name."""


@dataclass(frozen=True)
class GridColumn:
    run: str
    label: str


@dataclass(frozen=True)
class GridCell:
    """One run on one case: the mean score of its trials, and the rest from the worst of them."""

    status: Status
    score: float
    output: Any
    why: str


@dataclass(frozen=True)
class GridRow:
    case: str
    input: Any
    expected: Any
    cells: list[GridCell | None]
    """One for each column. None where the run did not try the case."""
    title: str = ""
    family: str = ""
    change: Change | None = None
    """From the first run to the last, in a comparison."""


@dataclass(frozen=True)
class Grid:
    columns: list[GridColumn]
    rows: list[GridRow]
    caption: str
