"""The phrases that every rendering of a verdict shares."""

from trueloop.contracts.reports.verdict import ProofReport, VerdictReport
from trueloop.core.text import counted, listed, plain
from trueloop.workcopy.sandbox.spec import Isolation

FAILURES_SHOWN = 10


def tally(report: VerdictReport) -> str:
    parts = [f"{report.passing} of {report.total} pass"]
    if report.hidden.total:
        parts.append(f"{report.hidden.total - report.hidden.failed} of {report.hidden.total} hidden")
    groups = {"fixed": report.fixed, "broken": report.broken, "skipped": report.skipped}
    parts += [f"{len(cases)} {word}" for word, cases in groups.items() if cases]
    parts += [counted(len(report.new_tests), "new test")] if report.new_tests else []
    return ", ".join([*parts, "sandboxed" if report.isolation is Isolation.SANDBOX else "no sandbox"])


def notes(report: VerdictReport) -> list[str]:
    excused = {"known to fail": report.known_failing, "flaky at the freeze": report.flaky, "skipped": report.skipped}
    lists = (f"{words}: {listed(cases, 10)}" for words, cases in excused.items() if cases)
    attached = [f"{file.test} attached {file.path}" for file in report.attachments[:FAILURES_SHOWN]]
    if more := len(report.attachments) - len(attached):
        attached.append(f"--json lists {counted(more, 'more attachment')}")
    return [*report.notes, *lists, *attached]


def proof_state(proof: ProofReport) -> str:
    return "held" if proof.held else proof.state


def proof_words(proof: ProofReport) -> str:
    if proof.state == "unproved":
        return "unproved: left to a person"
    hidden = [counted(proof.hidden, "hidden test")] if proof.hidden else []
    tests = plain(listed([*proof.tests, *hidden], 3))
    if proof.state == "unmet":
        return f"not passed: {tests or 'no test for it ran'}"
    if proof.held:
        return f"passed before the work too: {tests}"
    if proof.chosen_by_agent:
        return f"chosen by the agent, and seen to fail without the change: {tests}"
    return f"passed: {tests}"
