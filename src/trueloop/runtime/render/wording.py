"""Words and figures that read the same in every format."""

import itertools
import re
from collections.abc import Sequence
from datetime import datetime

from trueloop.core.results import Usage
from trueloop.core.text import clip, plain

_TONES = {
    "good": {"done", "passed", "met", "better", "accepted", "improved", "promoted", "proved", "fixed"},
    "doubt": {
        "review",
        "conflict",
        "question",
        "sent_back",
        "unproved",
        "partial",
        "interrupted",
        "undecided",
        "unconfirmed",
        "gaps",
        "silent",
    },
    "quiet": {
        "running",
        "skipped",
        "pending",
        "blocked",
        "frozen",
        "dropped",
        "held",
        "not_needed",
        "same",
        "not_compared",
    },
}


def tone(state: str) -> str:
    return next((name for name, states in _TONES.items() if state in states), "bad")


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def moment(iso: str) -> str:
    """A time in this machine's time zone, which it names, since a report is read elsewhere too."""
    return datetime.fromisoformat(iso).astimezone().strftime("%Y-%m-%d %H:%M %Z")


def short_labels(names: Sequence[object], width: int = 12) -> list[str]:
    """Labels of about that width, which differ wherever the names do. What long names share is cut first."""
    texts = list(map(str, names))
    long = list(dict.fromkeys(text for text in texts if len(text) > width))
    shared = len(list(itertools.takewhile(lambda letters: len(set(letters)) == 1, zip(*long, strict=False))))

    def cut(text: str, start: int) -> str:
        start = max(0, min(start, len(text) - width))
        return f"{'…' if start else ''}{text[start : start + width]}{'…' if start + width < len(text) else ''}"

    for start in (0, max(0, shared - 2), max(map(len, texts), default=0)):
        labels = [cut(text, start) for text in texts]
        if len(set(labels)) == len(set(texts)):
            return labels
    return [f"{number}: {cut(text, 0)}" for number, text in enumerate(texts, 1)]


def exit_words(code: int, said: str) -> str:
    """An agent's last line, with its exit code unless that is 0."""
    last = clip(plain(said).strip().rpartition("\n")[2], 240 if code else 160)
    return ": ".join(filter(None, (f"the agent exited with {code}", last))) if code else last and f"agent: {last}"


def cost(usage: Usage) -> str:
    tokens = usage.input_tokens + usage.output_tokens
    parts = [f"${usage.usd:.2f}"] if usage.usd is not None else []
    return ", ".join([*parts, f"{tokens:,} tokens"] if tokens else parts) or "not reported"


def markdown_text(text: str) -> str:
    """One line that Markdown shows as it is, in a table too, and that mentions nobody."""
    return re.sub(r"([\\`*_\[\]<>|#~&!$])", r"\\\1", " ".join(plain(text).split())).replace("@", "@\u200b")


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that nothing in `text` can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{plain(text).strip(chr(10))}\n{fence}"


def titled(title: str, lines: list[str]) -> list[str]:
    """A Markdown section, or nothing if it has no lines."""
    return ["", f"### {title}", "", *lines] if lines else []
