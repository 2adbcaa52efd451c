"""A unified diff as numbered lines, with marks and notes on those of the new version. Every diff is shown from this."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_PATHS = re.compile(r'diff --git "?a/.* "?b/(.*?)"?$')
_SAYS_NOTHING = ("index ", "--- ", "+++ ", "similarity index", "rename to", "\\ ")


@dataclass(frozen=True)
class Mark:
    """What is said of one line."""

    tone: str
    """good, doubt or bad."""
    label: str
    notes: tuple[str, ...] = ()
    anchors: tuple[str, ...] = ()
    """The names by which a page links to the line."""

    @property
    def sign(self) -> str:
        """So that colour is not all that tells them apart."""
        return {"good": "✓", "doubt": "?"}.get(self.tone, "✗")


Marks = Mapping[tuple[str, int], Mark]
"""By path and line."""


@dataclass(frozen=True)
class DiffLine:
    kind: Literal["same", "added", "removed", "about"]
    """The last is for what git says itself, such as a hunk's header."""
    text: str
    old: int | None = None
    new: int | None = None
    mark: Mark | None = None

    @property
    def prefix(self) -> str:
        return {"added": "+", "removed": "-"}.get(self.kind, " ")


@dataclass(frozen=True)
class FileDiff:
    path: str
    """Empty for text that comes before any file."""
    lines: list[DiffLine] = field(default_factory=list)
    elsewhere: list[Mark] = field(default_factory=list)
    """What is said of the whole file, or of lines that the diff does not show."""

    def count(self, kind: str) -> int:
        return sum(line.kind == kind for line in self.lines)


def files_in(diff: str, marks: Marks | None = None) -> list[FileDiff]:
    """A diff that was cut short is read as far as it goes."""
    files = [FileDiff("")]
    old = new = left = 0
    for text in diff.removesuffix("\n").split("\n") if diff else ():
        file, sign = files[-1], text[:1]
        if named := _PATHS.match(text):
            files.append(FileDiff(named[1]))
            left = 0
        elif hunk := _HUNK.match(text):
            old, new, left = int(hunk[1]), int(hunk[3]), int(hunk[2] or 1) + int(hunk[4] or 1)
            file.lines.append(DiffLine("about", text))
        elif left > 0 and sign == "-":
            file.lines.append(DiffLine("removed", text[1:], old=old))
            old, left = old + 1, left - 1
        elif left > 0 and sign == "+":
            file.lines.append(DiffLine("added", text[1:], new=new, mark=(marks or {}).get((file.path, new))))
            new, left = new + 1, left - 1
        elif left > 0 and sign in (" ", ""):
            file.lines.append(DiffLine("same", text[1:], old, new, (marks or {}).get((file.path, new))))
            old, new, left = old + 1, new + 1, left - 2
        elif not text.startswith(_SAYS_NOTHING):
            file.lines.append(DiffLine("about", text))
            left = left if text.startswith("\\") else 0
    by_path = {file.path: file for file in files}
    placed = {(file.path, line.new) for file in files for line in file.lines if line.mark}
    for (path, line), mark in (marks or {}).items():
        if path in by_path and (path, line) not in placed:
            by_path[path].elsewhere.append(mark)
    return [file for file in files if file.path or file.lines]


def excerpts(files: Iterable[FileDiff], most_lines: int) -> Iterator[FileDiff]:
    """For a small space: all of a short diff, and of a longer one what is around its doubtful and bad marks."""
    marked = [file for file in files if any(line.mark for line in file.lines)]
    whole = sum(len(file.lines) for file in marked) <= most_lines
    for file in marked:
        near = {
            place + step
            for place, line in enumerate(file.lines)
            if line.mark and line.mark.tone != "good"
            for step in range(-2, 3)
        }
        places = [place for place, line in enumerate(file.lines) if line.kind != "about" and (whole or place in near)]
        lines: list[DiffLine] = []
        for earlier, place in zip([None, *places], places[:most_lines], strict=False):
            lines += [DiffLine("about", "⋮")] if earlier is not None and place > earlier + 1 else []
            lines.append(file.lines[place])
        most_lines = max(most_lines - len(lines), 0)
        if lines:
            yield FileDiff(file.path, lines)
