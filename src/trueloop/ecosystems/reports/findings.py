"""The errors in a linter's, a type checker's or a compiler's log, and which of them are new."""

import difflib
import functools
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from trueloop.core.text import clip, plain
from trueloop.ecosystems.reports.logs import FINDING

_HEADING = re.compile(r"^(?:\S[^\n]*|  \S{1,300}\.\w{1,10}(?::\d+:\d+)?$)", re.MULTILINE)  # ESLint's, and XO's
_PLACE = re.compile(r"[:(\[ ]*(\d+)(?:[:,]\d+)?[)\]]?:?(?: -)? *")
_FILE_AND_LINE = re.compile(r"(.*?)(?::(\d+)(?::\d+)?)?:?")
_NUMBER = re.compile(r"\b\d+\b")
_CUT_SHORT = re.compile(r"Diagnostics not shown|errors prevented further checking|too many errors")
_LINE_BYTES = 200
_ALIKE = 0.7
_MOST_COMPARED = 50


@dataclass(frozen=True, slots=True)
class Finding:
    """One error. A freeze stores these: a new field needs a default."""

    path: str
    line: int
    message: str
    source: str = ""
    """The line of code that it points at, where that could be read."""

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        return f"{place}: {self.message}"

    @property
    def is_warning(self) -> bool:
        return self.message.startswith(("warning", "⚠"))

    @property
    def kind(self) -> str:
        """Its message, without the numbers of lines and the lengths that it may quote."""
        return _NUMBER.sub("#", self.message)


def findings_in(output: str) -> list[Finding]:
    """The distinct errors that the output shows, in any form that we know."""
    return list(dict(_by_wording(plain(output))).values())


def _by_wording(text: str) -> Iterator[tuple[tuple[str, str], Finding]]:
    heading, searched = "", 0
    for match in FINDING.finditer(text):
        if match["listed"]:
            heading = [heading, *_HEADING.findall(text, searched, match.start())][-1]
            searched = match.end()
            mark = "⚠ " if "⚠" in match["listed"] else ""
            yield (heading, match["listed"]), _placed(_at(heading, "").path, match["listed"].lstrip(" ✖⚠"), mark)
        elif match["file"]:
            yield (match["file"], match["said"]), _placed(match["file"], match["said"])
        elif match["headed"]:
            message, _, place = match["headed"].partition("\n")
            yield ("", match[0]), _at(place.strip().removeprefix("-->"), message)
        else:
            yield ("", match[0]), _at(match["unformatted"].partition(" at line ")[0], "is not formatted")


def _placed(path: str, said: str, mark: str = "") -> Finding:
    """From words that begin with a line and a column."""
    place = _PLACE.match(said)
    assert place, "the patterns of findings demand one"
    return Finding(path.removeprefix("./"), int(place[1]), mark + " ".join(said[place.end() :].split()))


def _at(place: str, message: str) -> Finding:
    found = _FILE_AND_LINE.fullmatch(place.strip())
    assert found, "it matches any line"
    return Finding(found[1].removeprefix("./"), int(found[2] or 0), message)


def with_sources(findings: Sequence[Finding], read: Callable[[str], str]) -> tuple[Finding, ...]:
    @functools.lru_cache(maxsize=8)
    def lines(path: str) -> list[str]:
        return read(path).split("\n")

    def source(finding: Finding) -> str:
        code = lines(finding.path)[finding.line - 1 : finding.line] if finding.line else []
        return clip(" ".join("".join(code).split()), _LINE_BYTES)

    return tuple(replace(finding, source=source(finding)) for finding in findings)


def lists_them_all(output: str) -> bool:
    """False where the tool says that it stopped short, so that a new error could hide behind the old ones."""
    return not _CUT_SHORT.search(output)


def new_among(findings: Sequence[Finding], old: Sequence[Finding]) -> list[Finding]:
    """Each old error accounts for one: on the same code, in any file, or else on like code in the same file."""
    if not all(finding.is_warning for finding in old):  # Then warnings are not known to fail the check.
        findings = [finding for finding in findings if not finding.is_warning]
    keys: tuple[Callable[[Finding], Hashable], ...] = (
        lambda finding: (finding.kind, finding.source, finding.path),
        lambda finding: (finding.kind, finding.source or finding.path),
        lambda finding: (finding.kind, finding.path),
    )
    for key in keys:
        findings, old = _unpaired(findings, old, key)
    return list(findings)


def _unpaired(
    findings: Sequence[Finding], old: Sequence[Finding], key: Callable[[Finding], Hashable]
) -> tuple[list[Finding], list[Finding]]:
    waiting: dict[Hashable, list[Finding]] = {}
    for finding in reversed(old):
        waiting.setdefault(key(finding), []).append(finding)
    unpaired = []
    for finding in findings:
        candidates = waiting.get(key(finding), [])
        nearest = reversed(range(len(candidates))[-_MOST_COMPARED:])
        index = next((index for index in nearest if _alike(candidates[index].source, finding.source)), None)
        if index is None:
            unpaired.append(finding)
        else:
            del candidates[index]
    return unpaired, [finding for left in waiting.values() for finding in reversed(left)]


def _alike(before: str, after: str) -> bool:
    return before == after or difflib.SequenceMatcher(None, before, after, autojunk=False).ratio() >= _ALIKE
