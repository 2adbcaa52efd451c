"""Lint, type-check, compile and crash logs: the part that matters."""

import re
from pathlib import Path

from trueloop.core.text import clip, plain
from trueloop.ecosystems.reports.frames import LINE_BYTES, own_frames
from trueloop.ecosystems.reports.place import without

_GAP = "[…]"
_LINES_BEFORE, _LINES_AFTER = 2, 10
_MOST_PASSAGES = 20_000

# Every pattern starts at a line's start and looks at a bounded stretch of it, which keeps the search linear.
# A file's name has a suffix that starts with a letter, which a time of day or an address has not.
_FILE = r"(?=[^\n:(]{0,300}\.[A-Za-z]\w{0,10}+[:(])[^\s:(]{1,300}+(?:[ ][^\s:(]{1,100}+){0,4}+"
FINDING = re.compile(
    rf"""^(?:
      (?P<headed>(?!note|help)\S[^\n]{{0,500}}+\n[ ]{{1,8}}-->[ ][^\n]{{1,300}})      # rustc, clippy, ruff
    | (?P<listed>[ ]{{1,8}}\d{{1,7}}:\d{{1,5}}[ ]{{1,8}}(?:error|warning)[ ][^\n]{{0,500}}   # eslint
        | [ ]{{2}}[✖⚠][ ]{{1,8}}\d{{1,7}}:\d{{1,5}}[ ][^\n]{{1,500}})                  # xo
    | (?:\[ERROR\][ ]|vet:[ ]|[ ]{{2}}(?=/))?+(?P<file>{_FILE})
      (?P<said>(?::\d{{1,7}}+(?::\d{{1,5}}+)?+(?::[ ]|[ ]-[ ]|[ ](?=lint/))           # mypy, go, flake8, pyright, biome
        | \(\d{{1,7}},\d{{1,5}}\):[ ]                                                  # tsc
        | :\[\d{{1,7}},\d{{1,5}}\][ ]                                                  # Maven
      )(?!note:|in[ ]|information:)[^\n]{{1,500}})
    | (?:[Ww]ould[ ]reformat:?|Diff[ ]in|\[warn\](?![ ]Code[ ]style))[ ](?P<unformatted>[^\n]{{1,300}})
    )""",
    re.MULTILINE | re.VERBOSE,
)
_CRASH = re.compile(
    r"^[ \t#E]{0,8}+(?:Traceback \(|panic: |fatal error|thread '|(?:\[ERROR\]|ERROR|FATAL|FAIL|error)\b|Segmentation"
    r"|[\w.]{0,80}(?:Error|Exception)\b)",
    re.MULTILINE,
)


def excerpt(output: str, limit: int, *, seen_at: Path) -> str:
    """Within `limit` bytes: the first distinct errors with the lines around them, then the end of the log."""
    text = without(plain(output), seen_at).strip("\n")
    if len(text) <= limit and len(text.encode()) <= limit:
        return "\n".join(own_frames(text.split("\n")))
    passages, end = _passages(text, FINDING, limit * 3 // 4)
    if not passages:
        passages, end = _passages(text, _CRASH, limit * 3 // 4)
    head = "\n".join(passages) if passages else _tidy(text[: limit // 4]).encode()[: limit // 4].decode(errors="ignore")
    room = limit - len(f"{head}\n{_GAP}\n".encode())
    if room <= 0:
        return text.encode()[: max(limit, 0)].decode(errors="ignore")
    tail = _tidy(text[max(end, len(text) - 4 * room) :]).encode()
    if len(tail) > room:
        tail = tail[-room:].partition(b"\n")[2] or tail[-room:]
    return f"{head}\n{_GAP}\n{tail.decode(errors='ignore')}" if tail else head


def _passages(text: str, pattern: re.Pattern[str], room: int) -> tuple[list[str], int]:
    """The stretches of `text` around distinct matches, while they fit, and where the last one ends."""
    passages: list[str] = []
    shown: set[str] = set()
    end = position = 0
    for _ in range(_MOST_PASSAGES):
        match = pattern.search(text, position)
        if not match:
            break
        position = _line_end(text, match.end())
        line = text[match.start() : position][:LINE_BYTES]
        if line in shown:
            continue
        shown.add(line)
        start = match.start()
        for _ in range(_LINES_BEFORE):
            start = max(end, text.rfind("\n", end, max(start - 1, end)) + 1)
        for _ in range(_LINES_AFTER):
            position = _line_end(text, position + 1)
        passage = ("" if start == end else _GAP + "\n") + _tidy(text[start:position])
        if len(passage.encode()) >= room:
            if not passages:
                passages.append(_tidy(text[match.start() : position]).encode()[:room].decode(errors="ignore"))
            break
        passages.append(passage)
        room -= len(passage.encode()) + 1
        end = position + 1
    return passages, end


def _line_end(text: str, position: int) -> int:
    found = text.find("\n", position)
    return len(text) if found < 0 else found


def _tidy(text: str) -> str:
    return "\n".join(own_frames([clip(line, LINE_BYTES) for line in text.split("\n")]))
