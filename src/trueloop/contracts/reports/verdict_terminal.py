"""A verdict or a freeze in a terminal."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from trueloop.contracts.reports import edited_tests
from trueloop.contracts.reports.proof import in_terminal
from trueloop.contracts.reports.verdict import FreezeReport, VerdictReport
from trueloop.contracts.reports.verdict_words import FAILURES_SHOWN, notes, proof_state, proof_words, tally
from trueloop.core.results import SEPARATOR
from trueloop.core.text import clip, listed, plain
from trueloop.runtime.render.terminal import badge, table

_MARKS = {"met": ("✓", "green"), "held": ("=", "dim"), "unmet": ("✗", "red"), "unproved": ("?", "yellow")}


def verdict(report: VerdictReport) -> RenderableType:
    return Group(Text.assemble(badge(report.verdict), "  ", tally(report)), *details(report))


def frozen(report: FreezeReport) -> RenderableType:
    red = f"{len(report.failing)} of {report.total} red"
    red += f", {len(report.skipped)} skipped" if report.skipped else ""
    return Group(
        Text.assemble((f"frozen as version {report.version}", "bold"), f"  {red}"),
        *_failures(report),
        *block("Changed since the last version", [Text(plain(change)) for change in report.changes]),
        *block("Known to fail", [Text(plain(listed(report.known_failing)))] if report.known_failing else []),
    )


def details(report: VerdictReport) -> Iterator[RenderableType]:
    """The reasons, the failures, the criteria and the notes."""
    reasons = table("", "")
    for reason in report.reasons:
        code = Text(reason.code, "yellow" if reason.doubt else "red")
        reasons.add_row(code, Text.assemble(plain(reason.message), (f"  [{reason.id}]" if reason.doubt else "", "dim")))
    yield from block("Why", [reasons] if report.reasons else [])
    if report.proof:
        yield Text.assemble(("\nProof  ", "bold"), badge(report.proof.level))
        yield from map(indented, in_terminal(report.proof))
    yield from block("Edited tests", list(edited_tests.terminal(report.edited_tests)))
    yield from _failures(report)
    criteria = table("", "")
    for proof in report.criteria:
        words = Text.assemble(plain(proof.text), "\n", (proof_words(proof), "dim"))
        criteria.add_row(Text(*_MARKS[proof_state(proof)]), words)
    yield from block("Criteria", [criteria] if report.criteria else [])
    yield from block("Notes", [Text(plain(note), "dim") for note in notes(report)])


def block(title: str, lines: Sequence[RenderableType]) -> Iterator[RenderableType]:
    """The lines under a title; or nothing, if there are none."""
    if lines:
        yield Text(f"\n{title}", "bold")
        yield from map(indented, lines)


def indented(part: RenderableType, by: int = 2) -> RenderableType:
    return Padding(part, (0, 0, 0, by), expand=False)


def _failures(report: VerdictReport | FreezeReport) -> Iterator[RenderableType]:
    shown = report.failures[:FAILURES_SHOWN]
    lines: list[RenderableType] = []
    for failure in shown:
        lines.append(Text.assemble(plain(failure.id), "  ", (clip(plain(failure.message), 200), "dim")))
        if SEPARATOR not in failure.id and failure.detail:  # A check's own message says little.
            lines.append(indented(Text(clip(plain(failure.detail).rstrip(), 1_200), "dim")))
    more = len(report.failing) - len(shown)
    if lines and more:
        lines.append(Text(f"and {more} more", "dim"))
    yield from block("Failing", lines)
