"""Figures that a proposal may not trade away."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from trueloop.core.errors import InputError
from trueloop.core.results import Result
from trueloop.core.text import listed
from trueloop.evals.spec.improve import Guard
from trueloop.improve.deciding import chance_of_gain
from trueloop.improve.rejection import Rejected, RejectionCode
from trueloop.improve.scoreboard import TINY

_BEYOND_NOISE = 0.05


@dataclass(frozen=True)
class GuardValue:
    """A guarded figure of one system: each case's part above and below the line."""

    parts: Mapping[str, tuple[float, float]]
    wavers: bool = False
    """Trials of one case have differed in it."""

    @property
    def value(self) -> float:
        below = math.fsum(part[1] for part in self.parts.values())
        return math.fsum(part[0] for part in self.parts.values()) / below if below else 0.0


def figures(result: Result) -> dict[str, float]:
    """Every figure of one trial that a guard can name."""
    trace, usage = result.trace or {}, result.usage
    calls = [step for step in trace.get("steps", ()) if step["kind"] == "tool"]
    judging = trace.get("judging", {})
    judged_tokens = judging.get("input_tokens", 0) + judging.get("output_tokens", 0)
    return {
        "score": result.score,
        "seconds": result.seconds,
        "tokens": usage.input_tokens + usage.output_tokens - judged_tokens,
        "tool_calls": len(calls),
        "tool_errors": sum("error" in call for call in calls),
        **({} if usage.usd is None else {"usd": usage.usd - (judging.get("usd") or 0)}),
        **{each["scorer"]: each["score"] for each in trace.get("scores", ()) if each["score"] is not None},
        **trace.get("metrics", {}),
    }


def require_known(guard: Guard, results: Sequence[Result]) -> None:
    """Refuse a guard on a figure that nobody reports, since it would let everything through."""
    known = {name for result in results if guard.family in (None, result.family) for name in figures(result)}
    if not known:
        raise InputError(f"improve.guards: no train, validation or protected case has the family '{guard.family}'")
    if unknown := [name for name in (guard.metric, *guard.over) if name not in known]:
        raise InputError(f"improve.guards: no case reports '{unknown[0]}'; they report {listed(sorted(known), 30)}")


def read(guard: Guard, results: Mapping[str, Sequence[Result]], before: GuardValue | None = None) -> GuardValue:
    """A guard's figure. A case that was not run counts as `before`, and one that no longer reports it counts as 0."""
    parts, wavers = dict(before.parts) if before else {}, bool(before and before.wavers)
    for case, trials in results.items():
        found = [figures(trial) for trial in trials if guard.family in (None, trial.family)]
        if found := [each for each in found if not each.keys().isdisjoint((guard.metric, *guard.over))]:
            above = [each.get(guard.metric, 0) for each in found]
            below = [sum(each.get(name, 0) for name in guard.over) if guard.over else 1 for each in found]
            parts[case] = (sum(above) / len(found), sum(below) / len(found))
            wavers = wavers or len(set(above)) > 1
        elif case in parts and guard.more_is_better:
            parts[case] = (0.0, parts[case][1])
    return GuardValue(parts, wavers)


def check(guard: Guard, start: GuardValue, parent: GuardValue, candidate: GuardValue) -> None:
    """Reject a candidate that breaks the guard. A system that starts outside a bound may not go further out.

    `may_not` also holds against the start, so that small steps cannot add up.
    """
    sign = 1 if guard.more_is_better else -1
    bound = guard.at_least if guard.more_is_better else guard.at_most
    for before in (parent, start) if bound is None else (parent,):
        limit = before.value - sign * guard.by * abs(before.value) if bound is None else bound
        if sign * (candidate.value - limit) >= -TINY or sign * (candidate.value - before.value) >= -TINY:
            continue
        # A case's pull on a ratio: its part above the line, less what its part below would usually bring.
        pulls = [{c: a - before.value * b for c, (a, b) in each.parts.items()} for each in (before, candidate)]
        harm = {case: sign * (pulls[0].get(case, 0) - pull) for case, pull in pulls[1].items()}
        if bound is None and candidate.wavers and chance_of_gain(harm.values()) > _BEYOND_NOISE:
            continue
        rule = f"it may not {guard.may_not}" if bound is None else f"the bound is {bound:g}"
        rule += f" by more than {guard.by:.0%}" if guard.by else ""
        moved = f"{guard.label} would go from {before.value:.4g} to {candidate.value:.4g}"
        sacrificed = sorted((case for case in harm if case and harm[case] > TINY), key=lambda case: -harm[case])
        raise Rejected(RejectionCode.REGRESSION, f"{moved}; {rule}", sacrificed)
