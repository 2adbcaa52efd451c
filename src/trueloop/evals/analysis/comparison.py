"""Whether a delta is a gain, a loss or noise."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from trueloop.core import stats
from trueloop.core.delta import CaseScore, Delta
from trueloop.core.results import Result
from trueloop.core.text import listed
from trueloop.evals.analysis.figures import FigureShift, paired, read_all
from trueloop.evals.analysis.guards import breach, formula_of, formulas_of, measured_guards
from trueloop.evals.analysis.summary import units
from trueloop.evals.spec.improve import Improve

ALPHA = 0.05

Direction = Literal["better", "worse", "undecided"]
Pairs = Mapping[str, tuple[CaseScore, CaseScore]]


@dataclass(frozen=True)
class Shift:
    """How the score moved on the cases that two runs share."""

    verdict: Direction
    before: float
    after: float
    difference: float
    interval: tuple[float, float]
    """95%, of the difference."""
    p: float
    """Two-sided, from a paired sign-flip test with one vote for each case, or for each group of cases."""
    cases: int
    cases_needed: int | None = None
    """When undecided: about how many cases would settle a difference of this size."""


def shift(pairs: Pairs, groups: Mapping[str, str], alpha: float = ALPHA) -> Shift:
    before, after, moved, votes = stats.Mean(), stats.Mean(), stats.Mean(), []
    for old, new in pairs.values():
        before.add(old.score, old.weight)
        after.add(new.score, old.weight)
    for value, weight in units(
        ((case, new.score - old.score, old.weight) for case, (old, new) in pairs.items()), groups
    ):
        moved.add(value, weight)
        votes.append(value * weight)
    p = min(1.0, 2 * stats.sign_flip_p(votes if moved.value > 0 else (-vote for vote in votes)))
    verdict: Direction = "undecided" if p > alpha else "better" if moved.value > 0 else "worse"
    needed = stats.units_needed(votes) if verdict == "undecided" else None
    needed = needed and max(len(pairs) + 1, needed * len(pairs) // len(votes))
    return Shift(
        verdict, before.value, after.value, moved.value, moved.interval_of_differences(), p, len(pairs), needed
    )


@dataclass(frozen=True)
class Comparison:
    """How the score moved, overall and in each family, and which cases changed."""

    overall: Shift
    families: dict[str, Shift]
    fixed: list[str]
    broken: list[str]
    objections: list[str]
    """Why a gain in the overall score is not simply `better`."""
    figures: dict[str, FigureShift] = field(default_factory=dict)
    broke_a_guard: bool = False

    @classmethod
    def of(cls, delta: Delta, groups: Mapping[str, str] | None = None, protected: Collection[str] = ()) -> "Comparison":
        groups = groups or {}
        members = _by_family(delta)
        # The more families, the likelier that one of them moves by chance.
        named = sorted(members) if any(members) else []
        families = {name: shift(members[name], groups, ALPHA / len(named)) for name in named}
        overall, objections = shift(delta.pairs, groups), []
        if lost := sorted(case for case in delta.broken if case in protected):
            objections.append(f"protected cases broke: {listed(lost)}")
        if harmed := [name or "(none)" for name, moved in families.items() if moved.verdict == "worse"]:
            objections.append(f"these families got worse: {listed(harmed)}")
        if objections and overall.verdict == "better":
            overall = replace(overall, verdict="undecided")
        return cls(overall, families, sorted(delta.fixed), sorted(delta.broken), objections)

    def with_figures(
        self,
        spec: Improve | None,
        reported: Collection[str],
        before: Iterable[Result],
        after: Iterable[Result],
        groups: Mapping[str, str],
    ) -> "Comparison":
        """Adds how the suite's figures moved. A change that breaks a guard is worse, whatever the score does."""
        formulas, guards = formulas_of(spec, reported), measured_guards(spec)
        wanted = [*(formula_of(guard, reported) for guard in guards), *formulas.values()]
        if not wanted or not self.overall.cases:
            return self
        pairs = list(zip(read_all(wanted, before), read_all(wanted, after), strict=True))
        found = (
            breach(guard, old, new.after(old, tried=old.parts), sampled=True)
            for guard, (old, new) in zip(guards, pairs, strict=False)
            if old.parts or new.parts
        )
        breaches = [each.message for each in found if each]
        return replace(
            self,
            overall=replace(self.overall, verdict="worse") if breaches else self.overall,
            objections=[*self.objections, *breaches],
            broke_a_guard=bool(breaches),
            figures={old.formula.name: paired(old, new, groups) for old, new in pairs[len(guards) :]},
        )

    @classmethod
    def of_tests(cls, delta: Delta) -> "Comparison":
        """Tests are no sample, so no chance is allowed for: one that broke is worse, and else one fixed is better."""

        def exact(pairs: Pairs) -> Shift:
            moved = Delta(dict(pairs), (), ())
            verdict: Direction = "worse" if moved.broken else "better" if moved.fixed else "undecided"
            return replace(shift(pairs, {}), verdict=verdict, cases_needed=None)

        members = _by_family(delta)
        families = {name: exact(members[name]) for name in sorted(members)} if len(members) > 1 else {}
        return cls(exact(delta.pairs), families, sorted(delta.fixed), sorted(delta.broken), [])


def _by_family(delta: Delta) -> Mapping[str, Pairs]:
    members: defaultdict[str, dict[str, tuple[CaseScore, CaseScore]]] = defaultdict(dict)
    for case, (old, new) in delta.pairs.items():
        members[new.family][case] = old, new
    return members
