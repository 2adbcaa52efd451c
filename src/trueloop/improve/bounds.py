"""The gates that need only the diff: where it goes, how large it is, and whether it copies answers."""

import contextlib
import difflib
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from trueloop.core import specs
from trueloop.core.changes import FileChange
from trueloop.core.errors import InputError
from trueloop.core.patterns import matching_files
from trueloop.core.secrets import secrets_on
from trueloop.core.text import counted, listed
from trueloop.core.values import as_text
from trueloop.evals.spec.improve import Improve, Layer
from trueloop.evals.spec.suite import Suite
from trueloop.evals.spec.template import names_in
from trueloop.improve.rejection import Rejected, RejectionCode
from trueloop.workcopy.git import Edit
from trueloop.workcopy.git.store import SYMLINK

Lines = Mapping[str, tuple[str, ...]]

_LINE_BYTES = 400
"""A longer line counts as several, so that the limit cannot be met by leaving out the line breaks."""
_TOKEN = re.compile(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+")
_TELLING_INPUT, _TELLING_ANSWER, _TABLE_ROWS = 4, 12, 3
_TELLING_SECRET = 8
_NO_ANSWERS = ("input", "arguments")


def matching(patterns: Sequence[str], root: str, paths: Iterable[str]) -> set[str]:
    """The paths that match. Patterns start at the suite's folder, and may lead out of it with `../`."""
    paths = list(paths)
    inner = [pattern for pattern in patterns if not pattern.startswith("../")]
    outer = [f"/{posixpath.normpath(f'{root}/{pattern}')}" for pattern in patterns if pattern.startswith("../")]
    return {*matching_files(inner, root, paths), *matching_files(outer, ".", paths)}


class Bounds:
    """What the suite's `improve` block lets a proposal change."""

    def __init__(self, suite: Suite, spec: Improve, root: str, withheld: Collection[str]) -> None:
        self._spec, self._root, self._withheld = spec, root, withheld
        model = suite.target.model
        named = (model.system_file, model.prompt_file, model.tools_file) if model else ()
        self._templates = {posixpath.normpath(f"{root}/{name}") for name in named if name}

    def editable(self, paths: Collection[str]) -> dict[Layer, list[str]]:
        barred = matching((*self._spec.forbidden, *self._spec.private), self._root, paths).union(self._withheld)
        return {layer: sorted(matching(own, self._root, paths) - barred) for layer, own in self._spec.editable.items()}

    def check_places(self, layer: Layer, edits: Sequence[Edit]) -> None:
        paths = [edit.path for edit in edits]
        allowed = self.editable(paths).get(layer, [])
        if outside := [path for path in paths if path not in allowed]:
            raise Rejected(RejectionCode.BOUNDARY, f"the layer {layer} may not change {listed(outside)}")
        if links := [edit.path for edit in edits if edit.mode == SYMLINK]:
            raise Rejected(RejectionCode.BOUNDARY, f"a link could lead anywhere: {listed(links)}")

    def check_contents(self, changes: Sequence[FileChange]) -> Lines:
        """Reject a change that is too large, binary, or would leak an answer. Returns the lines added and removed."""
        most = self._spec.max_lines
        too_large = Rejected(RejectionCode.BOUNDARY, f"it changes more than the limit of {counted(most, 'line')}")
        if binary := [change.path for change in changes if b"\0" in (change.after or b"")]:
            raise Rejected(RejectionCode.BOUNDARY, f"not text, so nobody could review it: {listed(binary)}")
        if any(len(change.after or b"") - len(change.before or b"") > most * _LINE_BYTES for change in changes):
            raise too_large
        lines = {change.path: _changed_lines(change) for change in changes}
        if sum(1 + len(line.encode()) // _LINE_BYTES for own in lines.values() for line in own) > most:
            raise too_large
        for change in changes:
            if change.path in self._templates:
                # The runner fills these in from the case, whose expected answer is one of its values.
                added = _placeholders(change.after) - _placeholders(change.before)
                if names := sorted(name for name in added if re.split(r"[.\[]", name)[0] not in _NO_ANSWERS):
                    raise Rejected(RejectionCode.BOUNDARY, f"{change.path} may not start to use {{{{{names[0]}}}}}")
        return lines


def _placeholders(content: bytes | None) -> set[str]:
    """A chat or a list of tools is filled in once it is parsed, so an escape could spell one there."""
    names = set(names_in(_text(content)))
    with contextlib.suppress(InputError):
        names.update(names_in(specs.parse(content or b"", "the file")))
    return names


def refuse_secrets(changes: Sequence[FileChange], hidden: Sequence[tuple[str, str]]) -> None:
    """Reject a change that adds a secret, which would reach the branch and then the repository's history."""
    for change in changes:
        before, after = _text(change.before), _text(change.after)
        new = [secret for secret, _ in hidden if len(secret) >= _TELLING_SECRET and secret not in before]
        if any(secrets_on(line, new) for line in after.split("\n")):
            raise Rejected(RejectionCode.BOUNDARY, f"it writes the value of a secret into {change.path}")


def refuse_copies(lines: Lines, train: Sequence[Mapping[str, Any]]) -> None:
    """Reject a change that copies train cases: a whole input, an id or a long answer. Shared words are fine."""
    added = _spaced("\n".join(line[1:] for own in lines.values() for line in own if line[0] == "+"))
    kept = _spaced("\n".join(line[1:] for own in lines.values() for line in own if line[0] == "-"))
    answers = Counter(_spaced(case.get("expected")) for case in train)

    def brought(text: str, words: int = 1) -> bool:
        return text.count(" ") > words and text in added and text not in kept

    copied, rows, numbers = [], [], list[str]()
    for case in train:
        given, answer = _spaced(_longest_text(case.get("input"))), _spaced(case.get("expected"))
        answered = not answer.strip() or answer in added
        own_answer = answers[answer] == 1 and brought(answer, _TELLING_ANSWER)
        if own_answer or (answered and brought(given, _TELLING_INPUT)):
            copied.append(case["id"])
        elif answered and not case["id"].isdigit() and brought(_spaced(case["id"])):
            rows.append(case["id"])
        elif answered and brought(given):
            (numbers if given.strip().isdigit() else rows).append(case["id"])
    # Honest code is full of numbers, as 3, 5 and 15 are in the rule for FizzBuzz.
    rows += numbers if 2 * len(numbers) > len(train) else []
    if copied or len(rows) >= _TABLE_ROWS:
        copied += rows
        raise Rejected(
            RejectionCode.GENERALIZATION, f"it copies train cases, in place of a rule: {listed(copied)}", copied
        )


def words_of(text: str) -> list[str]:
    return _TOKEN.findall(text.casefold())


def _spaced(value: Any) -> str:
    return f" {' '.join(words_of(as_text(value)))} "


def _longest_text(value: Any) -> str:
    if isinstance(value, dict | list):
        return max(map(_longest_text, value.values() if isinstance(value, dict) else value), key=len, default="")
    return as_text(value)


def _text(content: bytes | None) -> str:
    return (content or b"").decode(errors="replace")


def _changed_lines(change: FileChange) -> tuple[str, ...]:
    old, new = _text(change.before).splitlines(), _text(change.after).splitlines()
    lines: list[str] = []
    for kind, start, end, first, last in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            lines += [*(f"-{line}" for line in old[start:end]), *(f"+{line}" for line in new[first:last])]
    return tuple(lines)
