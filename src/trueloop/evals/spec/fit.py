"""Whether a suite's scorers fit its target, and report what its guards and its objective name."""

from collections.abc import Collection, Iterable

from trueloop.core.text import listed
from trueloop.evals.analysis.figures import COSTS, SCORE, standard
from trueloop.evals.spec.improve import SIZE, Improve
from trueloop.evals.spec.scorers import ScorerSpec
from trueloop.evals.spec.suite import Suite

_SILENT = ("equals", "contains", "contains_any", "regex", "number", "json_schema", "tools", "todo")
_LIMITS = ("max_seconds", "max_usd", "max_tokens")
_NEEDS_A_TRACE = {"tools": "tool calls", "max_tokens": "tokens"}


def misfit(suite: Suite, scorers: Collection[ScorerSpec]) -> str:
    """What is wrong, or nothing. What a scorer of the user's own reports is known only once it has run."""
    kinds = {spec.kind for spec in scorers}
    blind = sorted(kinds.intersection(_NEEDS_A_TRACE)) if suite.target.command and not suite.spans else []
    if blind:
        unseen = _NEEDS_A_TRACE[blind[0]]
        return f"the scorer '{blind[0]}' cannot see the {unseen} of a command; `spans: true` takes them in"
    if "findings" in kinds and suite.target.browser:
        return "the scorer 'findings' needs a target that returns findings, and a browser returns a page"
    if not suite.improve or not kinds <= {*_SILENT, *_LIMITS, "findings", "content"}:
        return ""
    reported = ["findings"] if "content" in kinds else []
    if "findings" in kinds:
        from trueloop.verifier.measures import counts

        reported += counts((), ())
    return unknown_figure(suite.improve, [*COSTS, *(spec.label for spec in scorers)], reported)


def unknown_figure(spec: Improve, measured: Iterable[str], reported: Collection[str]) -> str:
    """A guard or an objective on a figure that nobody reports would let everything through."""
    amounts, ratios = {SCORE, SIZE, *measured, *reported}, standard(reported)
    named = [("objective", spec.objective), *(("guards", guard) for guard in spec.guards)]
    for key, measure in named:
        if not measure or (measure.metric in ratios and not measure.over):
            continue
        if unknown := [name for name in (measure.metric, *measure.over) if name not in amounts]:
            known = listed(sorted({*amounts, *ratios}), 40)
            return f"improve.{key}: no scorer reports '{unknown[0]}'; the figures are {known}"
    return ""
