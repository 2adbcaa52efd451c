"""What `calibrate` and `prefer` print."""

from collections.abc import Iterator
from dataclasses import dataclass

from trueloop.core.results import Usage
from trueloop.core.text import counted, listed
from trueloop.evals.analysis.calibration import Estimate
from trueloop.evals.analysis.comparison import Direction
from trueloop.evals.analysis.figures import Figure
from trueloop.evals.records import Preference
from trueloop.evals.reports.wording import share, span
from trueloop.runtime.render.wording import cost


@dataclass(frozen=True, kw_only=True)
class CalibrationReport:
    """A run's scorers against people's labels."""

    run: str
    scorer: str | None
    """Null for all of them together."""
    labelled: int
    total: int
    agreement: float
    agreement_interval: tuple[float, float]
    kappa: float | None
    false_pass: Figure
    """Of what people failed, the share that the scorer passed."""
    false_fail: Figure
    """Of what people passed, the share that the scorer did not."""
    disagreements: list[str]
    judged: float
    """The scorer's own score, on all the cases."""
    labels_alone: Estimate
    corrected: Estimate
    """The share that people would pass, from the labels and the scorer together."""
    notes: list[str]


@dataclass(frozen=True)
class SampleToLabel:
    """What `calibrate --sample` wrote."""

    file: str
    cases: list[str]


@dataclass(frozen=True, kw_only=True)
class PreferenceReport:
    """Which of two runs' outputs a judge prefers."""

    base: str
    new: str
    verdict: Direction
    win_rate: float
    """Of the newer run, with a tie as half."""
    interval: tuple[float, float]
    p: float
    counts: dict[str, int]
    """Of cases, by outcome."""
    cases: list[Preference]
    usage: Usage


def _estimate(value: float | None, interval: tuple[float, float] | None) -> str:
    return "no such case" if value is None or not interval else f"{share(value)} (95%: {span(interval)})"


def calibration_figures(report: CalibrationReport) -> Iterator[tuple[str, str]]:
    yield "labelled", f"{report.labelled:,} of {counted(report.total, 'case')}"
    yield "agreement", _estimate(report.agreement, report.agreement_interval)
    yield "kappa", "none, as every verdict is the same" if report.kappa is None else f"{report.kappa:.2f}"
    yield "passes what people fail", _estimate(report.false_pass.value, report.false_pass.interval)
    yield "fails what people pass", _estimate(report.false_fail.value, report.false_fail.interval)
    yield "score by the scorer", share(report.judged)
    yield "by the labels alone", _estimate(report.labels_alone.score, report.labels_alone.interval)
    yield "corrected", _estimate(report.corrected.score, report.corrected.interval)


def preference_figures(report: PreferenceReport) -> Iterator[tuple[str, str]]:
    yield "win rate", f"{_estimate(report.win_rate, report.interval)}, p = {report.p:.2g}"
    yield "cases", ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in report.counts.items() if count)
    for outcome in ("won", "lost"):
        if cases := [each.case for each in report.cases if each.outcome == outcome]:
            yield outcome, listed(cases, 8)
    if failure := next((each.reason for each in report.cases if each.outcome == "error"), None):
        yield "first error", failure
    if report.usage != Usage():
        yield "cost", cost(report.usage)
