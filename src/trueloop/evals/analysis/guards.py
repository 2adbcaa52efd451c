"""The figures that a suite names in its guards and its objective, and whether a guard holds."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from trueloop.core.stats import sign_flip_p
from trueloop.evals.analysis.figures import COSTS, SCORE, Formula, Reading, standard
from trueloop.evals.spec.improve import SIZE, Guard, Improve, Measure, Objective

_TINY = 1e-9
_BEYOND_NOISE = 0.05


def formula_of(measure: Measure, reported: Collection[str]) -> Formula:
    """`reported` are the names that scorers report. From them follow ratios such as recall, which may be named too."""
    known = None if measure.over else standard(reported).get(measure.metric)
    # A bound on a total would depend on the number of cases, so a guard takes the mean.
    if not known or (known.total and not isinstance(measure, Objective)):
        known = Formula("", measure.metric, measure.over)
    return replace(known, name=measure.label, family=measure.family, more_is_better=measure.more_is_better)


def measured_guards(spec: Improve | None) -> list[Guard]:
    """Those that are read from results, and not from files."""
    return [guard for guard in spec.guards if guard.metric != SIZE] if spec else []


def with_score_guarded(spec: Improve) -> Improve:
    """An objective alone could be met by giving up, so the score may not fall, unless guards say what may be traded."""
    if not spec.objective:
        return spec
    own, guarded = spec.objective.metric not in (*COSTS, SIZE), {guard.metric for guard in spec.guards}
    if SCORE in guarded or (own and guarded - {*COSTS, SIZE}):
        return spec
    return spec.model_copy(update={"guards": (*spec.guards, Guard(metric=SCORE, may_not="fall"))})


def formulas_of(spec: Improve | None, reported: Collection[str]) -> dict[str, Formula]:
    """Every figure of a suite, by name: its objective, its named guards, and those that follow from `reported`."""
    formulas = standard(reported)
    objective = [spec.objective] if spec and spec.objective and spec.objective.metric != SIZE else []
    guards = (guard for guard in measured_guards(spec) if guard.name or guard.label not in formulas)
    own = {measure.label: formula_of(measure, reported) for measure in (*objective, *guards)}
    return own | {name: formula for name, formula in formulas.items() if name not in own}


@dataclass(frozen=True)
class GuardReport:
    """A guard with a bound, on one run."""

    name: str
    value: float | None
    """Null for a ratio over zero, or for what no trial reported. The guard then does not hold."""
    demand: str
    """Such as `be at least 0.9`."""
    holds: bool


def against_bound(guard: Guard, reading: Reading) -> GuardReport:
    value = reading.value
    assert guard.bound is not None
    holds = value is not None and guard.sign * (value - guard.bound) >= -_TINY
    return GuardReport(guard.label, value, guard.demand, holds)


@dataclass(frozen=True)
class Breach:
    message: str
    cases: list[str]
    """Those that drew the figure the wrong way, the furthest first."""


def breach(guard: Guard, before: Reading, after: Reading, *, sampled: bool = False) -> Breach | None:
    """How a change breaks the guard, if it does. A system that starts outside a bound may not go further out.

    A rise or a fall must be beyond noise where trials waver, or where the cases are `sampled`: then they stand for
    others, and one trial of each says nothing of how they waver. To cross a bound is always a breach.
    """
    old, new, sign = before.value, after.value, guard.sign
    rule = f"it must {guard.demand}" if guard.bound is not None else f"it may {guard.demand}"
    if new is None:
        return Breach(f"{guard.label} would have no figure, as there is nothing to divide by; {rule}", [])
    limits = [] if guard.bound is None else [guard.bound]
    limits += [] if old is None else [old - sign * guard.by * abs(old)]
    if not limits or any(sign * (new - limit) >= -_TINY for limit in limits):
        return None
    harm = {case: -move for case, move in before.moves_to(after).items()}
    was_outside = guard.bound is not None and old is not None and sign * (old - guard.bound) < -_TINY
    may_be_noise = (sampled or bool(after.wavering)) if guard.bound is None else (sampled and was_outside)
    if may_be_noise and sign_flip_p(harm.values()) > _BEYOND_NOISE:
        return None
    moved = f"be {new:.4g}" if old is None else f"go from {old:.4g} to {new:.4g}"
    harmed = sorted((case for case in harm if case and harm[case] > _TINY), key=lambda case: -harm[case])
    return Breach(f"{guard.label} would {moved}; {rule}", harmed)
