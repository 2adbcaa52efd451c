"""A draft as Markdown, which the terminal shows too, or as one HTML page."""

import shlex

from rich.console import RenderableType
from rich.markdown import Markdown

from trueloop.contracts.reports.draft import DraftReport
from trueloop.core.text import clip, listed
from trueloop.runtime.render import pages
from trueloop.runtime.render.wording import fenced, markdown_text, titled, tone


def terminal(report: DraftReport) -> RenderableType:
    return Markdown(markdown(report), hyperlinks=False, code_theme="ansi_dark")


def html(report: DraftReport) -> str:
    return pages.page("draft.html", view=report, tone=tone)


def markdown(report: DraftReport) -> str:
    if report.why is None:
        return f"{report.id} is {report.state}, and has no draft.\n"
    criteria = [
        f"- {markdown_text(c.text)} ({markdown_text(listed(c.tests) or 'no test, so left to a person')})"
        for c in report.criteria
    ]
    failing = [f"- {markdown_text(test.id)}: {markdown_text(clip(test.message, 200))}" for test in report.failing]
    named = "" if report.subject == "trueloop.yaml" else f" {shlex.quote(report.subject)}"
    start = f"trueloop loop{named}{'' if report.failing else ' --allow-green'} --agent AGENT"
    step = f"Read and edit {markdown_text(listed(report.files, 10))}. Then `{start}` freezes them, and starts the work."
    why = markdown_text(report.why[:1].upper() + report.why[1:])
    lines = [
        *titled("Your requirement", [fenced(report.requirement, "text")] if report.requirement else []),
        *titled("The agent's reading", [fenced(report.task, "text")] if report.task != report.requirement else []),
        *titled("Analysis", [fenced(report.analysis, "text")] if report.analysis else []),
        *titled("Tests", [fenced(report.diff, "diff")] if report.diff else []),
        *titled("Old tests that now expect something else", [f"- {markdown_text(each)}" for each in report.edited]),
        *titled("Failing today", failing),
        *titled("Passing today, as guards", [f"- {markdown_text(test)}" for test in report.guards]),
        *titled("Criteria", criteria),
        *titled("Left out, as product code", [f"- {markdown_text(path)}" for path in report.dropped]),
        *titled("Problems", [f"- {markdown_text(problem)}" for problem in report.problems]),
        *titled("Next", [f"{why}.", step if report.files else ""]),
    ]
    return "\n".join(lines).strip() + "\n"
