"""Runs side by side, on the cases whose scores mean the same in each."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from trueloop.core.delta import Delta
from trueloop.core.results import Result, Status
from trueloop.core.text import counted, listed
from trueloop.evals.analysis.comparison import Comparison
from trueloop.evals.spec.version import Revision
from trueloop.evals.usecases.runs import StoredRun


@dataclass
class _Burden:
    """What a run's trials took, the judges' cost aside."""

    trials: int = 0
    errors: int = 0
    seconds: float = 0.0
    tokens: int = 0
    usd: float | None = None

    def add(self, result: Result) -> None:
        usage, judging = result.usage, (result.trace or {}).get("judging", {})
        self.trials += 1
        self.errors += result.status is Status.ERROR
        self.seconds += result.seconds
        self.tokens += usage.input_tokens + usage.output_tokens
        self.tokens -= judging.get("input_tokens", 0) + judging.get("output_tokens", 0)
        if usage.usd is not None and usage.usd != judging.get("usd"):
            self.usd = math.fsum((self.usd or 0, usage.usd, -(judging.get("usd") or 0)))

    def per_trial(self) -> dict[str, float | None]:
        totals = {"error_rate": self.errors, "latency": self.seconds, "cost": self.usd, "tokens": self.tokens or None}
        return {
            name: total / self.trials if self.trials and total is not None else None for name, total in totals.items()
        }


def compare(base: StoredRun, new: StoredRun, leave_out: Collection[str] = ()) -> dict[str, Any]:
    revision = Revision.between(base.suite_version, new.suite_version)
    tried = [base.home.ledger.cases_tried(run.id).difference(leave_out) for run in (base, new)]
    shared = {case for case in tried[0] & tried[1] if revision.is_alike(case)}
    burdens = _Burden(), _Burden()

    def alike(run: StoredRun, burden: _Burden) -> Iterator[Result]:
        for result in run.results():
            if result.case in shared:
                burden.add(result)
                yield result

    delta = Delta.between(alike(base, burdens[0]), alike(new, burdens[1]))
    documents = (run.suite_version.cases.document(case) for run in (base, new) for case in delta.broken)
    protected = {document["id"] for document in documents if document.get("split") == "protected"}
    comparison = Comparison.of(delta, new.suite_version.cases.groups, protected)
    overall = comparison.overall
    if new.missing and overall.verdict == "better":
        overall = replace(overall, verdict="undecided")  # The trials that it lacks may be the ones that it fails.
    before, after = (burden.per_trial() for burden in burdens)
    return {
        "base": base.id,
        "new": new.id,
        **asdict(overall),
        "fixed": comparison.fixed,
        "broken": comparison.broken,
        "families": {name: asdict(shift) for name, shift in comparison.families.items()},
        **{name: {"before": before[name], "after": after[name]} for name in before},
        "same_suite": base.suite_version.version == new.suite_version.version,
        "not_compared": sorted((tried[0] | tried[1]) - shared),
        "notes": [*comparison.objections, *_differences(base, new, revision, len(tried[0] | tried[1]) - len(shared))],
    }


def _differences(base: StoredRun, new: StoredRun, revision: Revision, left_out: int) -> Iterator[str]:
    if base.suite_version.version != new.suite_version.version:
        yield f"the suite versions differ: {base.suite_version.version} and {new.suite_version.version}"
    if revision.rescored:
        yield f"{listed(revision.rescored)} changed, so no scores are alike; `trueloop rescore {base.id}` makes them so"
    elif left_out:
        changed = [case for case in revision.changed if not revision.is_alike(case)]
        why = f"; changed: {listed(changed)}" if changed else ""
        yield f"{counted(left_out, 'case')} left out, being changed or in one run only{why}"
    for setting in ("repeats", "timeout"):
        if (before := getattr(base.suite, setting)) != (after := getattr(new.suite, setting)):
            yield f"{setting} went from {before:g} to {after:g}"
    yield from (f"{run.id} lacks {counted(run.missing, 'trial')}" for run in (base, new) if run.missing)


def compare_many(runs: Sequence[StoredRun]) -> dict[str, Any]:
    """The last against the first, and a row for each run with how it moved from the one before."""
    steps = [compare(*pair) for pair in itertools.pairwise(runs)]
    kept = (
        "id",
        "label",
        "started",
        "version",
        "commit",
        "score",
        "interval",
        "total",
        "error_rate",
        "latency",
        "usage",
    )
    rows: list[dict[str, Any]] = [
        {key: overview[key] for key in (*kept, "families")} | {"change": step}
        for overview, step in zip((run.overview() for run in runs), [None, *steps], strict=True)
    ]
    for row in rows[1:]:
        row["change"] = {key: row["change"][key] for key in ("verdict", "difference", "cases", "fixed", "broken")}
    return {**(steps[0] if len(steps) == 1 else compare(runs[0], runs[-1])), "runs": rows}
