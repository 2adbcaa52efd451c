"""A campaign in a terminal."""

from collections.abc import Iterable, Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from trueloop.core.text import clip, listed, plain
from trueloop.improve.rejection import RejectionCode
from trueloop.improve.reports import wording as words
from trueloop.improve.reports.records import CampaignReport, CandidateReport
from trueloop.runtime.render.terminal import badge, table


def candidate_line(candidate: CandidateReport) -> RenderableType:
    why = " ".join(plain(words.outcome(candidate)).split())
    sacrificed = (
        f" ({listed(candidate.cases, 3)})" if candidate.reason is RejectionCode.REGRESSION and candidate.cases else ""
    )
    name = f"{candidate.name:<6} "
    return Group(
        Text.assemble(name, badge(candidate.verdict), f"  {clip(plain(candidate.title), 80)}"),
        Padding(Text(clip(why, 300) + plain(sacrificed), "dim"), (0, 0, 0, len(name)), expand=False),
    )


def campaign(report: CampaignReport, *, proposals: bool) -> RenderableType:
    why = f"\n{plain(report.why)}" if report.why else ""
    heading = Text.assemble(badge(report.state), f"  {plain(report.name)}  {report.id}", (why, "dim"))
    shown: list[RenderableType] = [heading, _table(["", ""], words.figures(report))]
    candidates = words.candidates(report) if proposals else []
    if candidates:
        shown += [Text("\nProposals", "bold"), *map(candidate_line, candidates)]
    for section in words.sections(report):
        shown += [Text(f"\n{section.title}", "bold"), _table(section.headings, section.rows)]
    closing = [Text.assemble(("warning: ", "yellow"), plain(text)) for text in words.warnings(report)]
    closing += [Text(plain(step)) for step in words.next_steps(report)]
    if report.proposals:
        closing.append(Text(f"`trueloop show {report.id} NAME` has a proposal's diff and cases.", "dim"))
    return Group(*shown, Text(), *closing)


def candidate_in_full(candidate: CandidateReport) -> RenderableType:
    heading = Text.assemble(badge(candidate.verdict), f"  {candidate.name}  {plain(candidate.title)}")
    styles = {"+": "green", "-": "red"}
    diff = (Text(line, styles.get(line[:1], "")) for line in plain(candidate.diff).splitlines())
    return Group(heading, _table(["", ""], words.details(candidate)), Text(), *diff)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> RenderableType:
    made = table(*map(plain, headings))
    for row in rows:
        made.add_row(*map(plain, row))
    return made
