"""A loop or a plan as a file to pass on: Markdown, or one HTML page."""

from collections.abc import Iterator

from trueloop.contracts.reports.loop import LoopReport, PlanReport, RoundReport
from trueloop.contracts.reports.loop_words import AGENT_SAYS, agent_failed, agent_words, decisions, figures, next_steps
from trueloop.contracts.reports.verdict_files import TEMPLATE_WORDS, markdown_details
from trueloop.core.text import clip
from trueloop.runtime.render.wording import fenced, markdown_text, titled


def markdown(report: LoopReport | PlanReport) -> str:
    lines = [
        f"## trueloop: {report.state.replace('_', ' ')}",
        "",
        markdown_text(report.why or "It has not ended."),
        "",
        *(f"- **{name}:** {markdown_text(value)}" for name, value in figures(report)),
        *(["", progress_markdown(report)] if isinstance(report, PlanReport) else _loop_sections(report)),
        *titled("Decisions", [f"- {markdown_text(line)}" for line in decisions(report)]),
        *titled("Next", [f"- {step}" for step in next_steps(report)]),
        *titled("Diff", [fenced(report.diff, "diff")] if report.diff else []),
    ]
    return "\n".join(lines) + "\n"


def progress_markdown(report: PlanReport) -> str:
    """The table of features, which also goes into the plan's progress file."""
    cells = ((f"{f.id}: {f.title}", f.state.replace("_", " "), f.why, f.entry or "") for f in report.features)
    rows = (f"| {' | '.join(map(markdown_text, row))} |" for row in cells)
    about = f"Written by trueloop from the verdicts of {report.id}; an edit here changes nothing."
    return "\n".join(("### Progress", "", about, "", "| feature | state | why | record |", "|---|---|---|---|", *rows))


def html(report: LoopReport | PlanReport) -> str:
    from trueloop.runtime.render.pages import page

    return page(
        "plan.html" if isinstance(report, PlanReport) else "loop.html",
        view=report,
        figures=figures(report),
        steps=next_steps(report),
        decisions=decisions(report),
        agent_says=AGENT_SAYS,
        failed=agent_failed,
        agent_words=agent_words,
        **TEMPLATE_WORDS,
    )


def _loop_sections(report: LoopReport) -> Iterator[str]:
    yield from titled("Task", [fenced(clip(report.task, 4_000), "text")])
    if report.best:
        yield from markdown_details(report.best)
    yield from titled(AGENT_SAYS, [fenced(text, "text") for text in report.agent_says])
    if report.rounds:
        heading = ["| round | verdict | passing | fixed | broke |", "|---|---|---|---|---|"]
        yield from titled("Rounds", [*heading, *map(_round_row, report.rounds)])
    for round_ in report.rounds:
        if round_.diff is not None:
            yield from titled(f"Round {round_.round}", list(_round_in_full(round_)))
    yield from titled("Tried, with no gain", [f"- {markdown_text(line)}" for line in report.tried])


def _round_in_full(round_: RoundReport) -> Iterator[str]:
    yield from (f"- `{reason.code}` {markdown_text(reason.message)}" for reason in round_.reasons)
    for words in filter(None, (round_.said, round_.agent_notes)):
        yield from ("", "The agent said:", "", fenced(words, "text"))
    yield from ("", fenced(round_.diff, "diff") if round_.diff else "Nothing changed.")


def _round_row(round_: RoundReport) -> str:
    filled = 20 * round_.passing // max(1, round_.total)
    bar = f"`{'█' * filled:░<20}` {round_.passing}/{round_.total}"
    verdict = round_.verdict.replace("_", " ")
    return f"| {round_.round} | {verdict} | {bar} | {len(round_.fixed)} | {len(round_.broken)} |"
