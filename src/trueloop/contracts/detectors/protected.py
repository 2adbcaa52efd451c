"""Whether a change to a protected file could make its tests easier to pass."""

import hashlib
import json
from typing import Any

from trueloop.contracts.detectors.data import is_data, load
from trueloop.contracts.detectors.gains import Changed, GainCheck
from trueloop.contracts.detectors.places import is_settings
from trueloop.contracts.detectors.skips import unskipped
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import Unreadable, grammar_of, plain_lines
from trueloop.core.changes import FileChange
from trueloop.core.verdict import Reason

# Fixtures in a format of the project's own. A line that is added to a script or to settings can end a test early.
_TEXT = (".txt", ".md", ".rst", ".sql", ".html", ".snap", ".ambr", ".golden")


def weakening(change: FileChange) -> Reason | None:
    """The reason against a change to a protected file.

    None if the file was only reformatted, or only gained what cannot alter its old tests.
    """
    if change.before is None:
        return None
    line = 0
    try:
        if change.after is None:
            message = "the file was deleted"
        elif plain_lines(change.before) == plain_lines(change.after):
            message = ""
        elif grammar_of(change.path):
            message, line = _code(
                ParsedFile(change.path, unskipped(change) or change.before), ParsedFile(change.path, change.after)
            )
        elif is_data(change.path):
            message = _data(change.path, change.before, change.after)
        elif change.path.endswith(_TEXT) and _only_gained_lines(change.before, change.after):
            message = "lines were added, which may be new cases or may change what is expected; a new file is safe"
            subject = hashlib.sha256(change.after).hexdigest()
            return Reason("protected_changed", message, change.path, doubt=True, subject=subject)
        else:
            message = "the file was changed"
    except Unreadable as limit:
        message = f"the file was changed, and {limit}"
    except RecursionError:
        message = "the file was changed, and is nested too deeply to compare"
    return Reason("protected_changed", message, change.path, line) if message else None


def _only_gained_lines(before: bytes, after: bytes) -> bool:
    remaining = iter(plain_lines(after).splitlines())
    return all(line in remaining for line in plain_lines(before).splitlines())


def _code(before: ParsedFile, after: ParsedFile) -> tuple[str, int]:
    errors = [[node for node in source.nodes if node.type == "ERROR"] for source in (before, after)]
    if [node.text for node in errors[0]] != [node.text for node in errors[1]]:
        return "the file was changed where it cannot be parsed", errors[1][0].line if errors[1] else 0
    try:
        GainCheck(before, after).check(before.root, after.root)
    except Changed as change:
        return str(change), change.line
    return "", 0


def _data(path: str, before: bytes, after: bytes) -> str:
    old, new = load(path, before), load(path, after)
    if old is None or new is None:
        return "the file was changed, and cannot be read as data"
    if _canonical(old) == _canonical(new):
        return ""
    if is_settings(path):
        return "its settings were changed"
    if path.lower().endswith((".csv", ".tsv")) and old[:1] != new[:1]:
        return "its first row was changed"
    if isinstance(old, dict) and isinstance(new, dict):
        return _named_rows(old, new)
    return _rows(old, new)


def _named_rows(old: dict[Any, Any], new: dict[Any, Any]) -> str:
    for key, value in old.items():
        if key not in new:
            return f"'{key}' was removed"
        # A list of plain values under a key is more likely one expectation than a list of cases.
        is_table = isinstance(value, list) and bool(value) and all(isinstance(row, dict | list) for row in value)
        if _canonical(value) != _canonical(new[key]) and (not is_table or _rows(value, new[key])):
            return f"'{key}' was changed"
    kinds = {type(value) for value in old.values()}
    # Among entries that are all alike, one more is one more case. Elsewhere it may be an option, such as "skip".
    odd = [key for key in new if key not in old and kinds != {type(new[key])}]
    return f"'{odd[0]}' was added" if odd else ""


def _rows(old: Any, new: Any) -> str:
    if not (isinstance(old, list) and isinstance(new, list)):
        return "its data was changed"
    remaining = map(_canonical, new)
    lost = next((number for number, row in enumerate(old, 1) if _canonical(row) not in remaining), None)
    return f"row {lost} was changed or removed" if lost else ""


def _canonical(value: Any) -> str:
    """Text that tells 1 from true, as `==` does not, and ignores the order of keys."""
    if isinstance(value, dict):
        return "{" + ",".join(sorted(f"{key!r}:{_canonical(item)}" for key, item in value.items())) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_canonical, value)) + "]"
    return json.dumps(value, default=repr)
