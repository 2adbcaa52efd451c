"""Two samples of a system's traffic, such as before and after a release. No case is in both, so nothing is paired."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from trueloop.core.results import Result, Status
from trueloop.evals.analysis.figures import COSTS, SCORE, FigureShift, Formula, Movement, Part, Reading, unpaired

_ERRORS = Formula("error_rate", "errors", ("trials",), more_is_better=False)


@dataclass(frozen=True)
class Sample:
    results: Sequence[Result]
    """Each under an id of its own."""
    unscored: Collection[str] = ()

    def scores(self, family: str | None = None) -> Reading:
        formula = Formula(SCORE, SCORE, family=family, more_is_better=True)
        return formula.read(result for result in self.results if result.case not in self.unscored)

    def errors(self) -> Reading:
        return Reading(_ERRORS, {each.case: Part(each.status is Status.ERROR, 1) for each in self.results})


@dataclass(frozen=True, kw_only=True)
class SampleComparison:
    verdict: Movement
    """Of the score. It is `worse` too if the rate of errors or a family is."""
    sizes: tuple[int, int]
    """How many traces each sample has."""
    scored: tuple[int, int]
    """How many of them have a score."""
    figures: dict[str, FigureShift]
    """The score, the rate of errors, the mean cost, tokens, seconds and tool calls of a trace, and a suite's own."""
    families: dict[str, FigureShift]
    """The score of each."""


def compare_samples(before: Sample, after: Sample, own: Sequence[Formula] = ()) -> SampleComparison:
    """Totals in `own` become means, as the samples differ in size."""
    figures = {
        SCORE: unpaired(before.scores(), after.scores()),
        _ERRORS.name: unpaired(before.errors(), after.errors()),
    }
    costs = [Formula(name, name, more_is_better=None if name == "tool_calls" else False) for name in COSTS]
    for formula in (*costs, *(replace(each, total=False) for each in own)):
        shift = unpaired(formula.read(before.results), formula.read(after.results))
        if shift.before or shift.after:
            figures.setdefault(formula.name, shift)
    names = sorted({result.family for result in (*before.results, *after.results)} - {""})
    families = {name: unpaired(before.scores(name), after.scores(name), 0.05 / len(names)) for name in names}
    is_worse = any(shift.verdict == "worse" for shift in (figures[_ERRORS.name], *families.values()))
    return SampleComparison(
        verdict="worse" if is_worse else figures[SCORE].verdict,
        sizes=(len(before.results), len(after.results)),
        scored=(len(before.scores().parts), len(after.scores().parts)),
        figures=figures,
        families=families,
    )
