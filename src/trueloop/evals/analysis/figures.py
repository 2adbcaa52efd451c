"""A figure is a mean, a total or a ratio of totals of what trials report, with an interval.

A `Formula` says which. Applied to results it gives a `Reading`, which keeps each case's part, so that the figure has
an interval and two systems can be compared case by case. Runs, comparisons, guards and objectives all use these.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from trueloop.core import stats
from trueloop.core.results import Result, Status
from trueloop.evals.trace import target_usage

SCORE = "score"
COSTS = ("usd", "tokens", "seconds", "tool_calls", "tool_errors")
"""What every trial is measured in, whatever its scorers report. Less is better."""
_MISTAKES = ("fp", "fn")
_NO_GROUPS: Mapping[str, str] = {}

Interval = tuple[float, float]


def amounts(result: Result) -> dict[str, float]:
    """Every quantity of one trial that a formula can name. The judges' costs are left out."""
    trace, usage = result.trace or {}, target_usage(result)
    calls = [step for step in trace.get("steps", ()) if step["kind"] == "tool"]
    return {
        SCORE: result.score,
        "seconds": result.seconds,
        "tokens": usage.input_tokens + usage.output_tokens,
        "tool_calls": len(calls),
        "tool_errors": sum("error" in call for call in calls),
        **({} if usage.usd is None else {"usd": usage.usd}),
        **{each["scorer"]: each["score"] for each in trace.get("scores", ()) if each["score"] is not None},
        **reported_by(result),
    }


def reported_by(result: Result) -> Mapping[str, float]:
    """What the scorers reported beside their scores."""
    reported: Mapping[str, float] = (result.trace or {}).get("metrics", {})
    return reported


class Part(NamedTuple):
    """What one case adds above and below the line."""

    above: float
    below: float


@dataclass(frozen=True)
class Formula:
    """By default, the mean of `metric` over the cases that report it."""

    name: str
    metric: str
    over: tuple[str, ...] = ()
    """Makes it a ratio: the total of `metric`, divided by the total of these."""
    total: bool = False
    """Makes it the total of `metric`."""
    family: str | None = None
    more_is_better: bool | None = None
    """None if nobody has said."""

    def part(self, result: Result, found: Mapping[str, float]) -> Part | None:
        """None if the trial has no bearing on the figure. `found` are its amounts."""
        if self.family not in (None, result.family):
            return None
        if self.metric == SCORE and not self.over:
            return Part(found[SCORE] * result.weight, result.weight)
        if self.metric in found or any(name in found for name in self.over):
            below = sum(found.get(name, 0) for name in self.over) if self.over else 1
            return Part(found.get(self.metric, 0), below)
        # Or a system could raise its recall by crashing on the hard cases.
        is_a_miss = self.more_is_better and result.status is Status.ERROR and not reported_by(result)
        return Part(0, 1) if is_a_miss else None

    def read(self, results: Iterable[Result]) -> "Reading":
        return read_all([self], results)[0]


@dataclass(frozen=True)
class Figure:
    value: float | None
    """None for a ratio over zero, or for what no trial reported."""
    interval: Interval | None = None
    """95%, over cases. None if they are too few to tell."""


@dataclass(frozen=True)
class Reading:
    """One system's figure, case by case. A case's part is the mean of its trials'."""

    formula: Formula
    parts: Mapping[str, Part]
    wavering: frozenset[str] = frozenset()
    """The cases whose trials have differed in it."""
    erred: Collection[str] = frozenset()
    """The cases in which a trial ended in an error."""
    silent: Collection[str] = frozenset()
    """The cases in which a trial fell short, and the scorers reported nothing."""

    @property
    def value(self) -> float | None:
        above, below = _totals(self.parts.values())
        if self.formula.total:
            return above if self.parts else None
        return above / below if below else None

    def figure(self, groups: Mapping[str, str] = _NO_GROUPS) -> Figure:
        value, units = self.value, _pooled(self.parts, groups).values()
        if value is None:
            return Figure(None)
        if self.is_share:
            mean = stats.Mean()
            for above, below in units:
                mean.add(above / below if below else 0, below)
            return Figure(value, mean.interval())
        interval = _around(value, list(self._pulls(groups).values()))
        if interval and all(above >= 0 for above, _ in units):
            interval = (max(0.0, interval[0]), interval[1])
        return Figure(value, interval)

    @property
    def is_share(self) -> bool:
        """Whether it runs from 0 to 1."""
        formula = self.formula
        could_be = formula.metric == SCORE or (bool(formula.over) and formula.metric not in COSTS)
        return could_be and all(0 <= above <= below for above, below in self.parts.values())

    @property
    def room(self) -> set[str]:
        """The cases in which it could be better."""
        if not self.formula.more_is_better:
            return {case for case, part in self.parts.items() if part.above}
        is_share = self.is_share and self.value is not None
        return {case for case, part in self.parts.items() if not is_share or part.above < part.below}

    def only(self, cases: Collection[str]) -> "Reading":
        return replace(self, parts={case: part for case, part in self.parts.items() if case in cases})

    def after(self, before: "Reading", tried: Collection[str]) -> "Reading":
        """This reading of the cases `tried`, as a change from `before`, which fills in the others.

        A case that can no longer be measured is never a gain.
        """
        parts, direction = dict(self.parts), self.formula.more_is_better
        for case, old in before.parts.items():
            if case not in tried:
                parts[case] = old
            elif case in parts and case in self.erred and direction is not None:
                parts[case] = min(old, parts[case], key=before.merit)
            elif case in self.silent and direction is not None:
                parts.setdefault(case, Part(0, old.below) if direction else old)
            else:
                parts.setdefault(case, Part(0, 0))
        return replace(self, parts=parts, wavering=self.wavering | before.wavering)

    def merit(self, part: Part) -> float:
        """How far a case draws the figure the good way: its part above the line, less what is usual for that below."""
        usual = (self._ratio * part.below) if self.formula.over else 0
        return (part.above - usual) * (-1 if self.formula.more_is_better is False else 1)

    def moves_to(self, after: "Reading") -> dict[str, float]:
        """By case, how much merit is gained from this reading to `after`."""
        nothing = Part(0, 0)
        return {
            case: self.merit(part) - self.merit(self.parts.get(case, nothing)) for case, part in after.parts.items()
        }

    @cached_property
    def _ratio(self) -> float:
        above, below = _totals(self.parts.values())
        return above / below if below else 0.0

    def _pulls(self, groups: Mapping[str, str]) -> dict[str, float]:
        """How far each independent unit draws the figure from its value, to first order."""
        scale = 1 if self.formula.total else _totals(self.parts.values()).below
        units = _pooled(self.parts, groups)
        return {unit: (above - self._ratio * below) / scale for unit, (above, below) in units.items()}


def read_all(formulas: Sequence[Formula], results: Iterable[Result]) -> list[Reading]:
    """A reading for each formula, in one pass."""
    trials: list[defaultdict[str, list[Part]]] = [defaultdict(list) for _ in formulas]
    naming: defaultdict[str, list[int]] = defaultdict(list)  # A classifier has many figures, and a trial is in few.
    for number, formula in enumerate(formulas):
        for name in (formula.metric, *formula.over):
            naming[name].append(number)
    erred, silent = set(), set()
    for result in results:
        found, is_error = amounts(result), result.status is Status.ERROR
        for number in range(len(formulas)) if is_error else {each for name in found for each in naming[name]}:
            if part := formulas[number].part(result, found):
                trials[number][result.case].append(part)
        if is_error:
            erred.add(result.case)
        if not (result.passed or reported_by(result)):
            silent.add(result.case)
    return [
        Reading(
            formula,
            {case: Part(*(total / len(parts) for total in _totals(parts))) for case, parts in own.items()},
            frozenset(case for case, parts in own.items() if len(set(parts)) > 1),
            erred,
            silent,
        )
        for formula, own in zip(formulas, trials, strict=True)
    ]


def standard(reported: Collection[str]) -> dict[str, Formula]:
    """The figures that follow from the names which scorers report: the well-known ratios, and the total of each."""
    totals = {
        name: Formula(name, name, total=True, more_is_better=False if name in _MISTAKES else None) for name in reported
    }
    ratios = (
        Formula(name, metric, over, more_is_better=True)
        for name, metric, over in _ratios(reported)
        if name not in reported
    )
    return {formula.name: formula for formula in ratios} | totals


def _ratios(reported: Collection[str]) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    by_page = all(name in reported for name in ("caught", "risky", "passed", "clean"))
    if by_page:
        yield "recall", "caught", ("risky",)
        yield "pass_rate", "passed", ("clean",)
    if "tp" in reported and "fn" in reported:
        yield "finding_recall" if by_page else "recall", "tp", ("tp", "fn")
    if "tp" in reported and "fp" in reported:
        yield "precision", "tp", ("tp", "fp")
    for label in sorted(name.removeprefix("tp:") for name in reported if name.startswith("tp:")):
        yield f"recall:{label}", f"tp:{label}", (f"tp:{label}", f"fn:{label}")
        yield f"precision:{label}", f"tp:{label}", (f"tp:{label}", f"fp:{label}")


Movement = Literal["better", "worse", "rose", "fell", "undecided"]


@dataclass(frozen=True)
class FigureShift:
    """How a figure moved from one system to another."""

    verdict: Movement
    """`rose` or `fell` where nobody has said which is better."""
    before: float | None
    after: float | None
    interval: Interval | None = None
    """95%, of the difference."""
    p: float = 1.0
    """Two-sided."""


def paired(before: Reading, after: Reading, groups: Mapping[str, str] = _NO_GROUPS, alpha: float = 0.05) -> FigureShift:
    """Two systems on the same cases. The test is that of the score: sign flips, one vote for each case or group."""
    after = after.after(before, tried={*before.parts, *after.parts})
    old, new = before.value, after.value
    if old is None or new is None:
        return FigureShift("undecided", old, new)
    moves = {case: Part(move, 0) for case, move in before.moves_to(after).items()}
    votes = [vote for vote, _ in _pooled(moves, groups).values()]
    p = min(1.0, 2 * stats.sign_flip_p(votes if sum(votes) > 0 else (-vote for vote in votes)))
    old_pulls, new_pulls = before._pulls(groups), after._pulls(groups)
    pulls = [pull - old_pulls.get(unit, 0) for unit, pull in new_pulls.items()]
    return FigureShift(_movement(after.formula, new - old, p <= alpha), old, new, _around(new - old, pulls), p)


def unpaired(before: Reading, after: Reading, alpha: float = 0.05) -> FigureShift:
    """Two samples of different cases. The interval of the difference is made from the two, as Newcombe's is."""
    old, new = before.figure(), after.figure()
    if old.value is None or new.value is None or not old.interval or not new.interval:
        return FigureShift("undecided", old.value, new.value)
    difference = new.value - old.value
    down = math.hypot(new.value - new.interval[0], old.interval[1] - old.value)
    up = math.hypot(new.interval[1] - new.value, old.value - old.interval[0])
    error = (down if difference > 0 else up) / stats.Z95
    p = math.erfc(abs(difference) / error / math.sqrt(2)) if error else float(not difference)
    verdict = _movement(after.formula, difference, p <= alpha)
    return FigureShift(verdict, old.value, new.value, (difference - down, difference + up), p)


def _movement(formula: Formula, difference: float, is_real: bool) -> Movement:
    if not is_real or not difference:
        return "undecided"
    if formula.more_is_better is None:
        return "rose" if difference > 0 else "fell"
    return "better" if formula.more_is_better == (difference > 0) else "worse"


def _totals(parts: Collection[Part]) -> Part:
    return Part(math.fsum(part.above for part in parts), math.fsum(part.below for part in parts))


def _pooled(parts: Mapping[str, Part], groups: Mapping[str, str]) -> Mapping[str, Part]:
    """The parts of the independent units: of each group, and of each case that is in none."""
    if not groups:
        return parts
    members: defaultdict[str, list[Part]] = defaultdict(list)
    for case, part in parts.items():
        members[f"group {groups[case]}" if case in groups else f"case {case}"].append(part)
    return {unit: _totals(own) for unit, own in members.items()}


def _around(value: float, pulls: Sequence[float]) -> Interval | None:
    """The 95% interval of a sum of independent pulls, with Student's t from the first terms of its expansion."""
    freedom, z = len(pulls) - 1, stats.Z95
    if freedom < 2:
        return None
    t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    half = t * math.sqrt(len(pulls) * stats.variance(pulls))
    return value - half, value + half
