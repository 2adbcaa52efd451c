"""A campaign as Markdown and as a page."""

from collections.abc import Callable
from types import ModuleType
from typing import TypedDict

from trueloop.improve.reports import wording as words
from trueloop.improve.reports.records import CampaignReport, CandidateReport
from trueloop.runtime.render import pages
from trueloop.runtime.render.wording import fenced, markdown_text, titled, tone


def markdown(report: CampaignReport) -> str:
    lines = [f"## {markdown_text(report.name)}: {report.state.replace('_', ' ')}", ""]
    lines += [f"- **{label}**: {markdown_text(text)}" for label, text in words.figures(report)]
    lines += titled("Warnings", [f"- {markdown_text(text)}" for text in words.warnings(report)])
    for section in words.sections(report):
        rows = [section.headings, ["---"] * len(section.headings), *section.rows]
        lines += titled(section.title, [f"| {' | '.join(map(markdown_text, row))} |" for row in rows])
    for each in words.candidates(report):
        lines += candidate_markdown(each)
    return "\n".join(lines) + "\n"


def candidate_markdown(candidate: CandidateReport) -> list[str]:
    facts = [f"- **{label}**: {markdown_text(text)}" for label, text in words.details(candidate)]
    diff = ["", fenced(candidate.diff, "diff")] if candidate.diff else []
    return titled(markdown_text(f"{candidate.name}, {candidate.verdict}: {candidate.title}"), [*facts, *diff])


class CampaignPageValues(TypedDict):
    """What `improve_body.html` needs."""

    view: CampaignReport
    words: ModuleType
    tone: Callable[[str], str]


def html_values(report: CampaignReport) -> CampaignPageValues:
    return {"view": report, "words": words, "tone": tone}


def html(report: CampaignReport) -> str:
    return pages.page("improve.html", **html_values(report))
