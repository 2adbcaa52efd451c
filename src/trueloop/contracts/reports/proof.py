"""The proof of a change, for people: in words, in a terminal, in Markdown, and as GitHub's annotations."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from trueloop.contracts.gate.proof import ChangeProof, Gap, Level
from trueloop.core.text import clip, counted, listed, plain
from trueloop.runtime.render.diffs import DiffLine, FileDiff, Mark, Marks, excerpts, files_in
from trueloop.runtime.render.wording import fenced, markdown_text

if TYPE_CHECKING:
    from rich.text import Text

_LINES_IN_A_TERMINAL, _LINES_IN_MARKDOWN = 40, 150
_GAPS_LISTED = 20
_LINE_BYTES = 200
_STYLES = {"good": "green", "doubt": "yellow", "bad": "red"}
_LEGEND = "✓ proved   ? a fault goes unnoticed   ✗ no test runs it"


def findings(proof: ChangeProof) -> list[str]:
    """What was found, a sentence for each experiment."""
    if proof.level is Level.NOT_NEEDED:
        return ["no behaviour can have changed"]
    tests, faults = proof.shown_by, proof.mutants
    shown = f"{counted(len(tests), 'test')} failed without the change: {listed(tests, 3)}"
    caught = f"{faults.caught} of {counted(faults.tried, 'planted fault')} caught"
    unrun = sum(gap.kind == "not_run" for gap in proof.gaps)
    return [
        shown if tests else "no test fails without the change",
        *([caught] if faults.tried else []),
        *([f"{counted(unrun, 'changed statement')} never ran"] if unrun else []),
        *proof.left_out,
    ]


def marks(proof: ChangeProof) -> Marks:
    found = {(path, line): Mark("good", "proved") for path, lines in proof.proved_lines.items() for line in lines}
    by_line: dict[tuple[str, int], list[Gap]] = {}
    for gap in proof.gaps:
        by_line.setdefault((gap.path, gap.line), []).append(gap)
    for place, gaps in by_line.items():
        notes = tuple(gap.words for gap in gaps if gap.kind == "not_noticed")
        is_run = len(notes) == len(gaps)
        found[place] = Mark("doubt", "a fault goes unnoticed", notes) if is_run else Mark("bad", "never runs", notes)
    return found


def in_terminal(proof: ChangeProof) -> list["Text"]:
    from rich.text import Text

    lines = [Text(plain(sentence)) for sentence in findings(proof)]
    files, rest = _shown(proof, _LINES_IN_A_TERMINAL)
    for file in files:
        lines.append(Text(f"\n{plain(file.path)}", "bold"))
        for line in file.lines:
            style = _STYLES[line.mark.tone] if line.mark else "dim"
            gutter, code = _row(line)
            row = Text.assemble((gutter, style), (f"{line.prefix} {code}".rstrip(), "" if line.mark else "dim"))
            row.no_wrap, row.overflow = True, "ellipsis"
            lines += [row, *(Text(f"{'':9}{plain(note)}", style) for note in (line.mark.notes if line.mark else ()))]
    legend = [Text(f"\n{_LEGEND}", "dim")] if files else []
    return [*lines, *(Text(plain(line), "yellow") for line in rest), *legend]


def in_markdown(proof: ChangeProof) -> Iterator[str]:
    yield from (f"- {markdown_text(sentence)}" for sentence in findings(proof))
    files, rest = _shown(proof, _LINES_IN_MARKDOWN)
    for file in files:
        rows = []
        for line in file.lines:
            rows.append(f"{line.prefix} {''.join(_row(line))}".rstrip())
            rows += [f"! {'':7}{note}" for note in (line.mark.notes if line.mark else ())]
        yield from ("", f"**{markdown_text(file.path)}**", "", fenced("\n".join(rows), "diff"))
    yield from ("", _LEGEND) if files else ()
    yield from ("", *(f"- {markdown_text(line)}" for line in rest)) if rest else ()


def annotations(proof: ChangeProof) -> Iterator[tuple[str, int, str, str]]:
    """A path, line, title and message for each line with a gap. GitHub shows ten, so unrun lines in a row share one."""
    last: tuple[str, int] | None = None
    for (path, line), mark in sorted(marks(proof).items()):
        follows = mark.tone == "bad" and last and last[0] == path and line - last[1] <= 2
        last = (path, line) if mark.tone == "bad" else None
        if mark.tone != "good" and not follows:
            yield path, line, f"trueloop: {mark.label}", "\n".join(mark.notes) or "no test runs this"


def _shown(proof: ChangeProof, most_lines: int) -> tuple[list[FileDiff], list[str]]:
    """As much of the diff as fits, and a line for each of the first gaps beyond it."""
    files = list(excerpts(files_in(proof.diff, marks(proof)), most_lines))
    places = {(file.path, line.new) for file in files for line in file.lines}
    beyond = [f"{gap.path}:{gap.line}: {gap.words}" for gap in proof.gaps if (gap.path, gap.line) not in places]
    more = len(beyond) - _GAPS_LISTED
    return files, beyond[:_GAPS_LISTED] + ([f"and {more} more, which --json lists"] if more > 0 else [])


def _row(line: DiffLine) -> tuple[str, str]:
    return f"{line.new or '':>4} {line.mark.sign if line.mark else ' '} ", clip(
        plain(line.text).expandtabs(4), _LINE_BYTES
    )
