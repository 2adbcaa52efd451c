"""A failure's text cut down to what mends it: the assertion, its diff and the project's own frames."""

import re
from collections.abc import Iterator
from itertools import groupby

from trueloop.core.text import clip

DETAIL_BYTES = 4000
LINE_BYTES = 400

_FOREIGN = re.compile(
    r"site-packages/|dist-packages/|node_modules/|/lib/python\d|<frozen |\bnode:[a-z_]|\(<anonymous>\)|\(index \d+\)"
    r"|/rustc/|/\.cargo/registry/|/pkg/mod/|/src/(?:runtime|testing|reflect)/|_testmain\.go"
    r"|at (?:java\.base/|java\.|jdk\.|sun\.|junit\.|org\.(?:junit|opentest4j|apache\.maven|testng)\.)"
)
_PYTHON_FRAME = re.compile(r'\s+File "')
_PYTEST_SHORT_FRAME = re.compile(r"\S+:\d+: in ")
_PYTEST_PLACE = re.compile(r"\S+:\d+: ?\w*$")
_PYTEST_RULE = re.compile(r"^(?:_ ){10,}_? ?$", re.MULTILINE)
_AT_FRAME = re.compile(r"\s*(?:at|\u276f) ")
_NUMBERED_FRAME = re.compile(r"\s+\d+: \S")
_GO_FRAME = re.compile(r"\t\S+\.go:\d+")
_TELLING = re.compile(
    r"[E>] |\s*(?:at |File \"|\u276f |left:|right:|Expected|Received|panic|thread ')"
    r"|\S+:\d+:|\s*\S*(?:Error|Exception)\b"
)


def essence(text: str) -> str:
    lines = [clip(line.rstrip(), LINE_BYTES) for line in own_frames(_own_sections(text).split("\n"))]
    lines = [line for line, _ in groupby(lines)]
    whole = "\n".join(lines).strip("\n")
    if len(whole.encode()) <= DETAIL_BYTES:
        return whole
    return clip("\n".join(_around_telling(lines)).strip("\n"), DETAIL_BYTES)


def own_frames(lines: list[str]) -> list[str]:
    """Without the stack frames of libraries and runtimes, in each runner's spelling."""
    kept: list[str] = []
    quoted_below = ""  # How the source lines of a dropped frame are indented.
    for line in lines:
        if quoted_below and line.startswith(quoted_below):
            continue
        quoted_below = ""
        if not _FOREIGN.search(line):
            kept.append(line)
        elif _PYTHON_FRAME.match(line) or _PYTEST_SHORT_FRAME.match(line):
            quoted_below = " " * (len(line) - len(line.lstrip()) + 1)
        elif _GO_FRAME.match(line):
            del kept[-1:]
        elif not _AT_FRAME.match(line):
            kept.append(line)
        elif kept and _NUMBERED_FRAME.match(kept[-1]):
            kept.pop()
    return kept


def _own_sections(text: str) -> str:
    """pytest quotes a whole function for a frame. Of a library's, only the error itself is kept."""
    sections = []
    for section in _PYTEST_RULE.split(text):
        lines = section.strip("\n").split("\n")
        if _PYTEST_PLACE.match(lines[-1]) and _FOREIGN.search(lines[-1]):
            start = 0
            if _PYTEST_SHORT_FRAME.match(lines[0]):  # The frames in between come first, in the short form.
                start = lines.index("") if "" in lines else 0
            lines = lines[:start] + [line for line in lines[start:] if line.startswith("E ")]
        sections.append("\n".join(lines))
    return "\n\n".join(sections)


def _around_telling(lines: list[str]) -> Iterator[str]:
    wanted = {*range(12), *range(len(lines) - 12, len(lines))}
    for index, line in enumerate(lines):
        if _TELLING.match(line):
            wanted.update((index - 1, index, index + 1))
    for index, line in enumerate(lines):
        if index in wanted:
            yield line
        elif index - 1 in wanted:
            yield "[…]"
