"""A draft as Markdown, which the terminal shows too, or as one HTML page."""

import shlex

from rich.console import RenderableType
from rich.markdown import Markdown

from trueloop.contracts.reports.draft import DraftReport
from trueloop.core.text import clip, listed, plain
from trueloop.runtime.render import pages
from trueloop.runtime.render.wording import fenced, markdown_text, titled, tone


def terminal(report: DraftReport) -> RenderableType:
    return Markdown(markdown(report), hyperlinks=False, code_theme="ansi_dark")


def html(report: DraftReport) -> str:
    return pages.page("draft.html", view=report, tone=tone)


def markdown(report: DraftReport) -> str:
    if report.why is None:
        return f"{report.id} is {report.state}, and has no draft.\n"
    criteria = [f"- {markdown_text(c.text)} ({markdown_text(listed(c.tests) or 'no test')})" for c in report.criteria]
    failing = [f"- {markdown_text(test.id)}: {markdown_text(clip(test.message, 200))}" for test in report.failing]
    named = "" if report.subject == "trueloop.yaml" else f" {shlex.quote(report.subject)}"
    step = f"Read and edit {markdown_text(listed(report.files, 10))}. Then run `trueloop freeze{named}`."
    why = markdown_text(report.why[:1].upper() + report.why[1:])
    lines = [
        *titled("Task", [fenced(report.task, "text")]),
        *titled("Analysis", [f"> {line}" for line in plain(report.analysis).splitlines()]),
        *titled("Tests", [fenced(report.diff, "diff")] if report.diff else []),
        *titled("Failing today", failing),
        *titled("Criteria", criteria),
        *titled("Left out, as product code", [f"- {markdown_text(path)}" for path in report.dropped]),
        *titled("Problems", [f"- {markdown_text(problem)}" for problem in report.problems]),
        *titled("Next", [f"{why}.", step if report.files else ""]),
    ]
    return "\n".join(lines).strip() + "\n"
