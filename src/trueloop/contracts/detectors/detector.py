"""What a detector is given, and what it finds."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from trueloop.contracts.detectors.examples import Examples
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import Node
from trueloop.core.changes import FileChange


@dataclass(frozen=True, slots=True)
class Detection:
    """A piece of code that a detector objects to. If the change added it, it becomes a doubt."""

    code: str
    """The reason code, as docs/verdicts.md lists it."""
    message: str
    node: Node
    """Where it is. A waiver holds while this text stays the same."""
    key: str
    """What stays the same when the code is moved, renamed or reformatted. A detection with an old key is not new."""
    repeatable: bool = False
    """A file that did this before may do more of it."""
    holds: Callable[[], bool] | None = None
    """The costly part of the detector, asked only of what is new."""


@dataclass
class Context:
    """What a detector knows besides its file."""

    task: str
    """With the text of the criteria."""
    tests: Examples
    changes: Sequence[FileChange]

    def asks(self, pattern: str) -> bool:
        """Whether the task speaks of something, in any letter case."""
        return bool(re.search(pattern, self.task, re.IGNORECASE))

    def names(self, text: str) -> bool:
        """Whether the task holds this very word or phrase."""
        return self.asks(rf"(?<![A-Za-z0-9_]){re.escape(text)}(?![A-Za-z0-9_])")

    def about(self, name: str) -> str:
        """The task's paragraphs and list items that name a definition. A plain word must be written as code."""
        if not name or name not in self.task:
            return ""
        word = re.escape(name)
        is_plain = name.isalpha() and name[1:] == name[1:].lower()
        named = re.compile(rf"[`.]{word}\b|\b{word}\(" if is_plain else rf"\b{word}\b")
        return "\n".join(filter(named.search, re.split(r"\n\s*(?:\n|[-*] |\d+[.)] )", self.task)))

    @cached_property
    def base_classes(self) -> set[str]:
        """The names that classes in the change, or in the tests, derive from."""
        files = [change.after or b"" for change in self.changes] + list(self.tests.files.values())
        lists = (found for data in files for found in re.findall(rb"class \w+ ?(?:\(|extends )([^(){:]{1,200})", data))
        return {name.decode() for bases in lists for name in re.findall(rb"\w+", bases)}


@dataclass(frozen=True)
class Product:
    """The product's source files in one snapshot, changed or not."""

    paths: Callable[[], Collection[str]]
    files_with: Callable[[Collection[str]], Mapping[str, bytes]]
    """Those that hold any of these words."""


Detector = Callable[[ParsedFile, Context], Iterable[Detection]]
