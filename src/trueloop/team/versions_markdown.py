"""The report of a task's versions, as Markdown."""

from trueloop.core.text import clip, listed
from trueloop.runtime.render.wording import markdown_text, titled
from trueloop.team.usecases.versions import TaskVersion, VersionsReport

_SUMMARY_BYTES = 600


def markdown(report: VersionsReport) -> str:
    cases = [
        f"{each.case_id}, {each.status}: {each.evidence}"
        + (f" Suggested: {each.suggestion}" if each.suggestion else "")
        for each in report.open_cases
    ]
    issues = [
        f"{each.severity} issue{', said to be fixed' if each.status == 'fixed' else ''}: {each.description}"
        for each in report.open_issues
    ]
    left = [f"- {markdown_text(text)}" for text in (*cases, *issues)]
    nothing = "Nothing." if report.reported or report.measured else "No version has been tried yet."
    lines = [f"## {markdown_text(report.name)}"]
    lines += titled("Reported by agents", _table(report.reported))
    lines += titled("Measured", _table(report.measured))
    return "\n".join([*lines, *titled("What is left", left or [nothing])]) + "\n"


def _table(versions: list[TaskVersion]) -> list[str]:
    rows = [["version", "score", "fixed", "broken", "what changed"], ["---"] * 5, *map(_row, versions)]
    return [f"| {' | '.join(map(markdown_text, row))} |" for row in rows] if versions else []


def _row(version: TaskVersion) -> list[str]:
    change = version.change
    score = "" if version.score is None else f"{version.score:g}"
    moved = [listed(change.fixed, 10), listed(change.broken, 10)] if change else ["", ""]
    files = f"({listed(version.files)})" if version.files else ""
    verdict = f" ({change.difference:+g}, {change.verdict})" if change else ""
    return [version.version, score + verdict, *moved, f"{clip(version.summary, _SUMMARY_BYTES)} {files}"]
