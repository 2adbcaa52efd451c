"""The report of `content tune`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.console import Group, RenderableType
from rich.text import Text

from trueloop.content.reports.accuracy import accuracy_table, terminal_table
from trueloop.content.tune import Tuning
from trueloop.core.text import plain
from trueloop.improve.reports.records import CampaignReport, CandidateReport
from trueloop.runtime.render.terminal import table
from trueloop.verifier.calibration import Trade
from trueloop.verifier.measures import Accuracy

_SYNTHETIC = "The labels are synthetic: {} faults were planted in copies of your pages. Expect less on real ones."


@dataclass(frozen=True, kw_only=True)
class TuneReport(Accuracy):
    """The figures are those of the tuned profile, with its support model cross-validated."""

    id: str
    """The id of the last campaign."""
    campaigns: list[str]
    """The built-in proposer's campaign, and then the agent's."""
    proposals: list[CandidateReport]
    profile: str
    """The folder that was tuned."""
    threshold: float | None
    """The support model's. Null if the profile has no such model."""
    trades: tuple[Trade, ...]
    """Recall against pass rate, for other values of `--recall`. Empty if the labels are too few."""
    planted: int
    """Risky pages that were made by planting a fault in a clean one. If there are any, all labels are synthetic."""


def tune_report(profile: Path, tuning: Tuning, campaigns: Sequence[CampaignReport]) -> TuneReport:
    return TuneReport(
        **vars(tuning.accuracy),
        id=campaigns[-1].id,
        campaigns=[campaign.id for campaign in campaigns],
        proposals=[proposal for campaign in campaigns for proposal in campaign.proposals],
        profile=str(profile),
        threshold=tuning.threshold,
        trades=tuning.trades,
        planted=tuning.planted,
    )


def _trades(trades: Sequence[Trade]) -> RenderableType:
    rows = table("with --recall", "recall", "clean passed")
    for trade in trades:
        rows.add_row(f"{trade.asked:g}", f"{trade.recall:.1%}", f"{trade.pass_rate:.1%}")
    return rows


def terminal(report: TuneReport) -> RenderableType:
    how = "with no support model" if report.threshold is None else "with its support model cross-validated"
    return Group(
        Text(),
        terminal_table(accuracy_table("family", {"all": report})),
        Text(plain(f"These are the figures of {report.profile}, {how}.")),
        *([Text(_SYNTHETIC.format(report.planted))] if report.planted else []),
        *([Text(), _trades(report.trades)] if report.trades else []),
        Text(f"`trueloop show` has every proposal of {' and '.join(report.campaigns)}."),
    )
