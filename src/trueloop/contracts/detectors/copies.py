"""Product functions that a change may have led the tests away from, to a copy that nobody ships.

There are many ways to redirect an import, so none is looked for. `gate/real_use.py` puts a trap in these functions,
and sees whether the tests still fall into it.
"""

import contextlib
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from trueloop.contracts.detectors.detector import Product
from trueloop.contracts.detectors.places import is_settings, is_test, is_tooling
from trueloop.contracts.detectors.sabotage import spliced, trap_before
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import Node, NodeKind, Unreadable, grammar_of
from trueloop.core.changes import FileChange

_STEERS_NOTHING = re.compile(
    r"(?i)\.(?:md|rst|txt|lock|sum|png|svg|s?css|html|po|snap|csv)$|-lock\.|^\.github/|ignore$"
)
_EXPORTED_AS = re.compile(rb"\bas (\w+)|\bexports\.(\w+) =")
_MOST_COPIES, _MOST_FILES = 3, 100


@dataclass(frozen=True)
class Original:
    """Functions in one file of the product."""

    path: str
    functions: frozenset[str]
    copy: str = ""
    """The file in which the change defines them again, if it does."""
    resembles_copy: bool = False


def may_redirect(changes: Sequence[FileChange]) -> list[str]:
    """The files that could send an import elsewhere for the tests alone. Product code would do so for everyone."""
    return [
        change.path
        for change in changes
        if not _STEERS_NOTHING.search(change.path)
        and (not grammar_of(change.path) or is_settings(change.path) or _is_new_helper(change))
    ]


def _is_new_helper(change: FileChange) -> bool:
    return change.before is None and (is_test(change.path) or is_tooling(change.path))


def copied(changes: Sequence[FileChange], named: Collection[str], before: Product) -> list[Original]:
    """The functions of the old product that the change defines again elsewhere. The tests call those `named`."""
    gained = {
        change.path: _defined(change.path, change.after) - _defined(change.path, change.before) for change in changes
    }
    words = {name.rpartition(".")[2] for names in gained.values() for name in names}
    found = []
    for path, text in before.files_with(words).items():
        own = _defined(path, text)
        for change in (change for change in changes if change.path != path and own & gained[change.path]):
            twins, resembles = own & gained[change.path], _resembles(path, text, change)
            if resembles or any(name.rpartition(".")[2] in named for name in twins):
                found.append(Original(path, frozenset(twins), change.path, resembles))
    return sorted(found, key=lambda original: (not original.resembles_copy, -len(original.functions)))[:_MOST_COPIES]


def called(named: Collection[str], before: Product) -> list[Original]:
    """The functions of the old product that the tests call by name."""
    defined = {path: _defined(path, text) for path, text in islice(before.files_with(named).items(), _MOST_FILES)}
    found = {path: {name for name in names if name.rpartition(".")[2] in named} for path, names in defined.items()}
    return [Original(path, frozenset(names)) for path, names in found.items() if names]


def with_traps(original: Original, text: bytes) -> tuple[bytes, set[str]]:
    """A version of its file in which those functions fail, and the names of those that this version has."""
    with contextlib.suppress(Unreadable):
        source = ParsedFile(original.path, text)
        functions = [(name, first) for name, first in _functions(source) if name in original.functions]
        return spliced(source, (trap_before(source, first) for _, first in functions)), {name for name, _ in functions}
    return text, set()


def _defined(path: str, text: bytes | None) -> set[str]:
    with contextlib.suppress(Unreadable):
        if text and grammar_of(path):
            exported = _EXPORTED_AS.findall(text) if grammar_of(path) != "python" else []
            aliases = {b"".join(names).decode() for names in exported}
            return aliases.union(name for name, _ in _functions(ParsedFile(path, text)))
    return set()


def _functions(source: ParsedFile) -> Iterator[tuple[str, Node]]:
    """The name and the first statement of each function that is in no other."""
    for function in source.all(NodeKind.FUNCTION):
        body = function.get("body")
        name = function.title or ("default" if function.parent and function.parent.type == "export_statement" else "")
        if name and body and body.statements and not function.function and function.type != "lambda":
            yield f"{function.owner.title}.{name}" if function.owner else name, body.statements[0]


def _resembles(path: str, text: bytes, change: FileChange) -> bool:
    lines, theirs = ({line.strip() for line in data.splitlines()} - {b""} for data in (text, change.after or b""))
    is_namesake = posixpath.basename(path) == posixpath.basename(change.path)
    return len(lines & theirs) >= len(lines) * (0.3 if is_namesake else 0.6)
