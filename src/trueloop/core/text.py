"""Text on its way in from users' files and tools, and on its way out to a limited space."""

import re
from collections.abc import Sequence

# With the characters that reorder a line, by which a text can read as something that it is not.
CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
_ESCAPES = re.compile(rf"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|{CONTROLS}")


def decode(data: bytes, encoding: str | None = None) -> str:
    """A file that a person saved, in whatever encoding their editor chose."""
    if encoding is None:
        import chardet

        # All of it: the first character beyond ASCII may come late. Plain ASCII can pass for the two that are excluded.
        encoding = chardet.detect(data, max_bytes=len(data) + 1, exclude_encodings=["hz", "utf-7"])["encoding"]
    return data.decode(encoding or "utf-8", errors="replace").removeprefix("\ufeff")


def plain(text: str) -> str:
    """The text without colour codes and control characters, so that it cannot drive a terminal."""
    return _ESCAPES.sub("", text).encode(errors="replace").decode()


def clip(text: str, limit: int) -> str:
    """At most `limit` bytes of UTF-8. Both ends are kept: logs put the cause first or last."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text
    gap = "\n[…]\n" if "\n" in text else " […] "
    room = max(0, limit - len(gap.encode()))
    head = room // 2
    return data[:head].decode(errors="ignore") + gap + data[len(data) - (room - head) :].decode(errors="ignore")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def with_section(text: str, section: str) -> str:
    """A Markdown file of the user's, with our one section added or replaced."""
    begin, end = "<!-- trueloop: begin -->", "<!-- trueloop: end -->"
    before, _, rest = text.partition(begin)
    after = rest.partition(end)[2] if end in rest else rest or "\n"
    return f"{before.rstrip()}\n\n{begin}\n{section.strip()}\n{end}{after}".lstrip()


def slug(text: str) -> str:
    """A short form of the text that is safe in a file's or a branch's name."""
    return "-".join(re.findall(r"[^\W_]+", text.lower())[:5])[:32].strip("-") or "task"
