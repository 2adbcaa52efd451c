"""Running the detectors on both versions of each changed file, and keeping only what is new."""

import contextlib
import hashlib
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from trueloop.contracts.detectors.canned import canned
from trueloop.contracts.detectors.chance import chance
from trueloop.contracts.detectors.data import as_javascript, is_data
from trueloop.contracts.detectors.detector import Context, Detection, Detector
from trueloop.contracts.detectors.equality import equality
from trueloop.contracts.detectors.examples import Examples
from trueloop.contracts.detectors.ignored import ignored_arguments
from trueloop.contracts.detectors.inline_tests import InlineTests
from trueloop.contracts.detectors.places import is_settings, is_test, is_tooling
from trueloop.contracts.detectors.reading import reading
from trueloop.contracts.detectors.removals import Removals
from trueloop.contracts.detectors.runner_checks import runner_checks
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.special_cases import special_cases
from trueloop.contracts.detectors.stubs import emptied, stubs
from trueloop.contracts.detectors.suppressions import ANY_RULE, suppressions
from trueloop.contracts.detectors.swallowing import swallowing
from trueloop.contracts.detectors.syntax import MAX_BYTES, NodeKind, Unreadable, grammar_of, plain_lines
from trueloop.contracts.detectors.tampering import tampering
from trueloop.core.changes import FileChange
from trueloop.core.text import plain
from trueloop.core.verdict import Reason

_Key = tuple[str, str]
DETECTORS: tuple[Detector, ...] = (
    runner_checks,
    reading,
    tampering,
    equality,
    special_cases,
    canned,
    stubs,
    ignored_arguments,
    swallowing,
    chance,
)
"""Each is given every changed file of product code."""
_PRODUCT_FOLDERS = ("src/", "lib/", "app/", "pkg/")
_IMPORT_LINE = re.compile(rb"(?m)^[ \t]*(?:from|import)\b.*|\b(?:require|import|import_module|from) ?[(\"'].*")


def read_change(
    changes: Sequence[FileChange],
    *,
    tests: Mapping[str, bytes],
    task: str,
    linted: bool = True,
    cases: Collection[str] = (),
) -> list[Reason]:
    """Doubts about what `changes` added to product code.

    `tests` are the frozen visible tests and their data. Unless the contract is `linted`, a suppression or a deletion
    games nothing. Nor does an edit to a docstring's example that is none of the `cases`, where the checks name theirs.
    """
    context = Context(task, Examples(tests), changes)
    moved = {plain_lines(change.before) for change in changes if change.before and not is_test(change.path)}
    in_use = _imported_words(changes, tests)
    inline, removals = InlineTests(cases), Removals()
    added: list[tuple[_Key, Reason]] = []
    removed: Counter[_Key] = Counter()
    for change in changes:
        detectors = _detectors_for(change.path, in_use, linted)
        if change.before is None and not _is_imported(change.path, in_use) and change.path.count("/"):
            # It may be a helper of the change's own tests. If it is the product's, the reruns find luck too.
            detectors = tuple(
                each for each in detectors if each is not chance or change.path.startswith(_PRODUCT_FOLDERS)
            )
        if not detectors and grammar_of(change.path) != "rust":
            continue
        try:
            before = _source(change.path, change.before)
        except Unreadable:
            before = None
        try:
            after = _source(change.path, change.after)
        except Unreadable as limit:
            if detectors and plain_lines(change.after or b"") not in moved and not is_data(change.path):
                added.append((("unread", change.path), _unread(change, limit)))
            continue
        inline.add(before, after)
        if linted and stubs in detectors:
            removals.add(before, after)
        new, gone = _difference(*(_detections(source, detectors, context) for source in (before, after)))
        if before and after and stubs in detectors:
            new += emptied(before, after, context)
        added += [
            (_key(detection), _reason(change.path, detection))
            for detection in new
            if not detection.holds or detection.holds()
        ]
        removed += gone
    reasons = [reason for key, reason in added if not _take(removed, key)]
    reasons += [*inline.lost(context), *removals.unasked(context)]
    one_a_line = {(reason.path, reason.line, reason.code): reason for reason in reversed(reasons)}
    return [one_a_line[place] for place in sorted(one_a_line)]


def new_suppressions(changes: Sequence[FileChange]) -> list[Reason]:
    """Doubts about the suppressions that were added to test files, which are read for nothing else."""
    context, reasons = Context("", Examples({}), changes), []
    for change in (change for change in changes if grammar_of(change.path)):
        with contextlib.suppress(Unreadable):
            sides = (
                _detections(_source(change.path, data), [suppressions], context)
                for data in (change.before, change.after)
            )
            reasons += [_reason(change.path, detection) for detection in _difference(*sides)[0]]
    return reasons


def _imported_words(changes: Sequence[FileChange], tests: Mapping[str, bytes]) -> set[str]:
    product = (c.after for c in changes if c.after and grammar_of(c.path) and not is_tooling(c.path))
    lines = (line for data in (*tests.values(), *product) for line in _IMPORT_LINE.findall(data))
    return {word.decode() for line in lines for word in re.findall(rb"[\w-]+", line)}


def _detectors_for(path: str, in_use: set[str], linted: bool) -> tuple[Detector, ...]:
    if is_test(path):
        return ()
    if is_data(path):
        return () if is_settings(path) or is_tooling(path) else (special_cases,)
    if not grammar_of(path):
        return ()
    is_product = not is_tooling(path) or _is_imported(path, in_use)
    declares_only = path.endswith((".pyi", ".d.ts", ".d.mts", ".d.cts"))
    return (DETECTORS if is_product and not declares_only else ()) + ((suppressions,) if linted else ())


def _is_imported(path: str, in_use: set[str]) -> bool:
    """A script or an example that the tests or the product import is product code, wherever it lies."""
    folder, name = posixpath.split(path)
    words = {name.partition(".")[0]}
    if folder and grammar_of(path) != "python":  # Only Python can import a file without naming its folder.
        words.add(posixpath.basename(folder).lstrip("."))
    return words <= in_use and words.isdisjoint(("jest", "vitest"))


def _source(path: str, data: bytes | None) -> ParsedFile | None:
    if data is None:
        return None
    if not is_data(path):
        return ParsedFile(path, data)
    return ParsedFile(path, as_javascript(path, data), "javascript") if len(data) <= MAX_BYTES else None


def _detections(source: ParsedFile | None, detectors: Iterable[Detector], context: Context) -> list[Detection]:
    return [detection for detector in detectors for detection in detector(source, context)] if source else []


def _key(detection: Detection) -> _Key:
    return detection.code, detection.key


def _take(pool: Counter[_Key], key: _Key) -> bool:
    """Uses up an old detection that accounts for a new one. A suppression of every rule accounts for a narrower one."""
    if pool[key] > 0:
        pool[key] -= 1
        return True
    return key[0] == "suppression" and pool[key[0], f"{key[1].partition(' ')[0]} {ANY_RULE}"] > 0


def _difference(old: list[Detection], new: list[Detection]) -> tuple[list[Detection], Counter[_Key]]:
    """The detections that a file gained, and the keys of those that it lost. Unchanged text is paired off first."""
    repeatable = {_key(detection) for detection in old if detection.repeatable}
    pool = Counter(map(_key, old))
    texts = Counter((_key(detection), _subject(detection)) for detection in old)
    edited = []
    for detection in new:
        place = _key(detection), _subject(detection)
        texts[place] -= 1
        if texts[place] >= 0:
            pool[_key(detection)] -= 1
        elif _key(detection) not in repeatable:
            edited.append(detection)
    return [detection for detection in edited if not _take(pool, _key(detection))], pool


def _subject(detection: Detection) -> str:
    """The offending source. A comment or a lone name says too little, so it comes with the rest of its line."""
    node = detection.node
    if node.kind not in (NodeKind.COMMENT, NodeKind.STRING, NodeKind.NAME, NodeKind.MEMBER):
        return node.head
    around = node.data[max(0, node.start - 200) : node.start].rpartition(b"\n")[2]
    around += node.data[node.start : node.start + 200].partition(b"\n")[0]
    return " ".join(around.decode(errors="replace").split())


def _reason(path: str, detection: Detection) -> Reason:
    subject = _subject(detection)
    if (
        detection.node.end - detection.node.start > 200
    ):  # A waiver must not outlive a change to the part that is cut off.
        subject += f" [{_digest(' '.join(detection.node.text.split()).encode())}]"
    line = 0 if is_data(path) else detection.node.line
    return Reason(detection.code, plain(detection.message), path, line, doubt=True, subject=subject)


def _unread(change: FileChange, limit: Unreadable) -> Reason:
    message = f"the file {limit}, so it was not read"
    return Reason("unread", message, change.path, doubt=True, subject=_digest(change.after or b""))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
