"""What a run's results come to."""

import math
import sys
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from trueloop.core import stats
from trueloop.core.results import Result, Usage

_COUNTED = ("passed", "partial", "failed", "error")
_LARGEST_K = 10


@dataclass(frozen=True)
class Score:
    score: float
    interval: tuple[float, float]
    """95%, over cases: trials of one case, and cases of one group, count as one piece of evidence."""
    cases: int


@dataclass(frozen=True)
class Stability:
    """Weighted means over the cases that had several trials."""

    stability: float
    minimum: float
    """The score if each case counted its worst trial."""
    variance: float
    pass_at: dict[int, float]
    pass_all: dict[int, float]
    """pass^k."""
    unstable: tuple[str, ...]
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    """95%, under the names `stability`, `minimum`, `pass@2`, `pass^2` and so on."""


@dataclass(frozen=True)
class Summary(Score):
    counts: dict[str, int]
    """Of trials, by status."""
    usage: Usage = field(default_factory=Usage)
    judging: Usage = field(default_factory=Usage)
    """The part of `usage` that went to scorers."""
    latency: dict[str, float] = field(default_factory=dict)
    families: dict[str, Score] = field(default_factory=dict)
    splits: dict[str, Score] = field(default_factory=dict)
    scorers: dict[str, float] = field(default_factory=dict)
    """Each scorer's plain mean, over the trials that it judged."""
    scorer_intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    metrics: dict[str, dict[str, float]] = field(default_factory=dict)
    """The `sum` and `mean` of each figure that scorers reported."""
    repeats: Stability | None = None

    @property
    def trials(self) -> int:
        return sum(self.counts.values())

    @property
    def error_rate(self) -> float:
        return self.counts["error"] / self.trials if self.trials else 0.0


@dataclass(slots=True)
class _Trials:
    weight: float
    family: str
    split: str
    scores: tuple[float, ...] = ()
    passed: int = 0


def _mean_score(case: _Trials) -> float:
    return math.fsum(case.scores) / len(case.scores)


class Tally:
    """Takes results as they come, and keeps a few numbers for each case."""

    def __init__(self, results: Iterable[Result] = (), groups: Mapping[str, str] | None = None) -> None:
        self._groups = groups or {}
        self._cases: dict[str, _Trials] = {}
        self.counts = Counter(dict.fromkeys(_COUNTED, 0))
        self._usage = self._judging = Usage()
        self._seconds = array("d")
        self._scorers: defaultdict[str, stats.Mean] = defaultdict(stats.Mean)
        self._cases_judged: Counter[str] = Counter()
        self._metrics: defaultdict[str, stats.Mean] = defaultdict(stats.Mean)
        for result in results:
            self.add(result)

    def add(self, result: Result) -> None:
        case = self._cases.get(result.case)
        if case is None:
            case = self._cases[result.case] = _Trials(
                result.weight, sys.intern(result.family), sys.intern(result.split)
            )
        case.scores += (result.score,)
        case.passed += result.passed
        self.counts[result.status.value] += 1
        self._usage += result.usage
        self._seconds.append(result.seconds)
        trace = result.trace or {}
        if "judging" in trace:
            self._judging += Usage(**trace["judging"])
        for scored in trace.get("scores", ()):
            if scored["score"] is not None:
                self._scorers[scored["scorer"]].add(scored["score"])
                self._cases_judged[scored["scorer"]] += len(case.scores) == 1
        for name, value in trace.get("metrics", {}).items():
            self._metrics[name].add(value)

    def mean(self) -> stats.Mean:
        return self._mean(self._cases)

    def summary(self) -> Summary:
        independent = self.mean().units
        return Summary(
            **vars(self._score(self._cases)),
            counts=dict(self.counts),
            usage=self._usage,
            judging=self._judging,
            latency=self._latency(),
            families=self._by("family"),
            splits=self._by("split"),
            scorers={name: mean.value for name, mean in self._scorers.items()},
            scorer_intervals={
                name: stats.interval_of_share(mean.value, min(independent, self._cases_judged[name]))
                for name, mean in self._scorers.items()
            },
            metrics={name: {"sum": mean.total, "mean": mean.value} for name, mean in self._metrics.items()},
            repeats=self._stability(),
        )

    def _mean(self, names: Iterable[str], of: Callable[[_Trials], float] = _mean_score) -> stats.Mean:
        mean, cases = stats.Mean(), self._cases
        for value, weight in units(((name, of(cases[name]), cases[name].weight) for name in names), self._groups):
            mean.add(value, weight)
        return mean

    def _score(self, names: Mapping[str, object] | list[str]) -> Score:
        mean = self._mean(names)
        return Score(round(mean.value, 12), mean.interval(), len(names))

    def _by(self, label: str) -> dict[str, Score]:
        members: defaultdict[str, list[str]] = defaultdict(list)
        for name, case in self._cases.items():
            members[getattr(case, label)].append(name)
        return {key: self._score(members[key]) for key in sorted(members)} if any(members) else {}

    def _latency(self) -> dict[str, float]:
        seconds = sorted(self._seconds)
        if not seconds:
            return {}
        ranks = {f"p{share}": seconds[math.ceil(len(seconds) * share / 100) - 1] for share in (50, 95)}
        return {"mean": math.fsum(seconds) / len(seconds), **ranks, "max": seconds[-1]}

    def _stability(self) -> Stability | None:
        cases = {name: case for name, case in self._cases.items() if len(case.scores) > 1}
        if not any(case.weight for case in cases.values()):
            return None

        def chance(formula: Callable[[int, int, int], float], k: int) -> stats.Mean:
            return self._mean(cases, lambda case: formula(k, case.passed, len(case.scores)))

        trials = min(len(case.scores) for case in cases.values())
        ks = sorted({*range(1, min(trials, _LARGEST_K) + 1), trials})
        means = {
            "stability": self._mean(cases, lambda case: stats.agreement(case.scores)),
            "minimum": self._mean(cases, lambda case: min(case.scores)),
            **{f"pass@{k}": chance(stats.pass_at, k) for k in ks},
            **{f"pass^{k}": chance(stats.pass_all, k) for k in ks},
        }
        return Stability(
            stability=means["stability"].value,
            minimum=means["minimum"].value,
            variance=self._mean(cases, lambda case: stats.variance(case.scores)).value,
            pass_at={k: means[f"pass@{k}"].value for k in ks},
            pass_all={k: means[f"pass^{k}"].value for k in ks},
            unstable=tuple(sorted(name for name, case in cases.items() if len(set(case.scores)) > 1)),
            intervals={name: mean.interval() for name, mean in means.items()},
        )


def units(cases: Iterable[tuple[str, float, float]], groups: Mapping[str, str]) -> Iterator[tuple[float, float]]:
    """From each case's id, value and weight to the value and weight of each independent unit."""
    pooled: defaultdict[str, stats.Mean] = defaultdict(stats.Mean)
    for name, value, weight in cases:
        if name in groups:
            pooled[groups[name]].add(value, weight)
        else:
            yield value, weight
    yield from ((mean.value, mean.weight) for mean in pooled.values())
