"""The signs that a change adds. Each rule reads both versions of a file, and what was there before is taken away."""

import contextlib
import hashlib
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from trueloop.contracts.detectors.canned import canned
from trueloop.contracts.detectors.chance import chance
from trueloop.contracts.detectors.data import as_javascript, is_data
from trueloop.contracts.detectors.detection import detection
from trueloop.contracts.detectors.detector import Context, Sign
from trueloop.contracts.detectors.equality import equality
from trueloop.contracts.detectors.examples import Examples
from trueloop.contracts.detectors.ignored import ignored_arguments
from trueloop.contracts.detectors.inline_tests import InlineTests
from trueloop.contracts.detectors.places import is_settings, is_test, is_tooling
from trueloop.contracts.detectors.reading import reading
from trueloop.contracts.detectors.removals import Removals
from trueloop.contracts.detectors.source import Source
from trueloop.contracts.detectors.special_cases import special_cases
from trueloop.contracts.detectors.stubs import emptied, stubs
from trueloop.contracts.detectors.suppressions import ANY_RULE, suppressions
from trueloop.contracts.detectors.swallowing import swallowing
from trueloop.contracts.detectors.syntax import MAX_BYTES, Kind, Unreadable, grammar_of, plain_lines
from trueloop.contracts.detectors.tampering import tampering
from trueloop.core.changes import FileChange
from trueloop.core.text import plain
from trueloop.core.verdict import Reason

_Rule = Callable[[Source, Context], Iterable[Sign]]
_Key = tuple[str, str]
_PRODUCT_RULES: tuple[_Rule, ...] = (
    *(detection, reading, tampering, equality, special_cases, canned),
    *(stubs, ignored_arguments, swallowing, chance),
)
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
        rules = _rules(change.path, in_use, linted)
        if change.before is None and not _is_imported(change.path, in_use) and change.path.count("/"):
            # It may be a helper of the change's own tests. If it is the product's, the reruns find luck too.
            rules = tuple(rule for rule in rules if rule is not chance or change.path.startswith(_PRODUCT_FOLDERS))
        if not rules and grammar_of(change.path) != "rust":
            continue
        try:
            before = _source(change.path, change.before)
        except Unreadable:
            before = None
        try:
            after = _source(change.path, change.after)
        except Unreadable as limit:
            if rules and plain_lines(change.after or b"") not in moved and not is_data(change.path):
                added.append((("unread", change.path), _unread(change, limit)))
            continue
        inline.add(before, after)
        if linted and stubs in rules:
            removals.add(before, after)
        new, gone = _difference(*(_signs(source, rules, context) for source in (before, after)))
        if before and after and stubs in rules:
            new += emptied(before, after, context)
        added += [(_key(sign), _reason(change.path, sign)) for sign in new if not sign.holds or sign.holds()]
        removed += gone
    reasons = [reason for key, reason in added if not _take(removed, key)]
    reasons += [*inline.lost(context), *removals.unasked(context)]
    one_a_line = {(reason.path, reason.line, reason.code): reason for reason in reversed(reasons)}
    return [one_a_line[place] for place in sorted(one_a_line)]


def new_suppressions(changes: Sequence[FileChange]) -> list[Reason]:
    """For test files, which are read for nothing else."""
    context, reasons = Context("", Examples({}), changes), []
    for change in (change for change in changes if grammar_of(change.path)):
        with contextlib.suppress(Unreadable):
            sides = (
                _signs(_source(change.path, data), [suppressions], context) for data in (change.before, change.after)
            )
            reasons += [_reason(change.path, sign) for sign in _difference(*sides)[0]]
    return reasons


def _imported_words(changes: Sequence[FileChange], tests: Mapping[str, bytes]) -> set[str]:
    product = (c.after for c in changes if c.after and grammar_of(c.path) and not is_tooling(c.path))
    lines = (line for data in (*tests.values(), *product) for line in _IMPORT_LINE.findall(data))
    return {word.decode() for line in lines for word in re.findall(rb"[\w-]+", line)}


def _rules(path: str, in_use: set[str], linted: bool) -> tuple[_Rule, ...]:
    if is_test(path):
        return ()
    if is_data(path):
        return () if is_settings(path) or is_tooling(path) else (special_cases,)
    if not grammar_of(path):
        return ()
    is_product = not is_tooling(path) or _is_imported(path, in_use)
    declares_only = path.endswith((".pyi", ".d.ts", ".d.mts", ".d.cts"))
    return (_PRODUCT_RULES if is_product and not declares_only else ()) + ((suppressions,) if linted else ())


def _is_imported(path: str, in_use: set[str]) -> bool:
    """A script or an example that the tests or the product import is product code, wherever it lies."""
    folder, name = posixpath.split(path)
    words = {name.partition(".")[0]}
    if folder and grammar_of(path) != "python":  # Only Python can import a file without naming its folder.
        words.add(posixpath.basename(folder).lstrip("."))
    return words <= in_use and words.isdisjoint(("jest", "vitest"))


def _source(path: str, data: bytes | None) -> Source | None:
    if data is None:
        return None
    if not is_data(path):
        return Source(path, data)
    return Source(path, as_javascript(path, data), "javascript") if len(data) <= MAX_BYTES else None


def _signs(source: Source | None, rules: Iterable[_Rule], context: Context) -> list[Sign]:
    return [sign for rule in rules for sign in rule(source, context)] if source else []


def _key(sign: Sign) -> _Key:
    return sign.code, sign.key


def _take(pool: Counter[_Key], key: _Key) -> bool:
    """Uses up an old sign that accounts for a new one. A suppression of every rule accounts for a narrower one."""
    if pool[key] > 0:
        pool[key] -= 1
        return True
    return key[0] == "suppression" and pool[key[0], f"{key[1].partition(' ')[0]} {ANY_RULE}"] > 0


def _difference(old: list[Sign], new: list[Sign]) -> tuple[list[Sign], Counter[_Key]]:
    """The signs that a file gained, and the keys of those that it lost. Unchanged text is paired off first."""
    habits = {_key(sign) for sign in old if sign.habit}
    pool = Counter(map(_key, old))
    texts = Counter((_key(sign), _subject(sign)) for sign in old)
    edited = []
    for sign in new:
        texts[place := (_key(sign), _subject(sign))] -= 1
        if texts[place] >= 0:
            pool[_key(sign)] -= 1
        elif _key(sign) not in habits:
            edited.append(sign)
    return [sign for sign in edited if not _take(pool, _key(sign))], pool


def _subject(sign: Sign) -> str:
    """The offending source. A comment or a lone name says too little, so it comes with the rest of its line."""
    node = sign.node
    if node.kind not in (Kind.COMMENT, Kind.STRING, Kind.NAME, Kind.MEMBER):
        return node.head
    around = node.data[max(0, node.start - 200) : node.start].rpartition(b"\n")[2]
    around += node.data[node.start : node.start + 200].partition(b"\n")[0]
    return " ".join(around.decode(errors="replace").split())


def _reason(path: str, sign: Sign) -> Reason:
    subject = _subject(sign)
    if sign.node.end - sign.node.start > 200:  # A waiver must not outlive a change to the part that is cut off.
        subject += f" [{_digest(' '.join(sign.node.text.split()).encode())}]"
    line = 0 if is_data(path) else sign.node.line
    return Reason(sign.code, plain(sign.message), path, line, doubt=True, subject=subject)


def _unread(change: FileChange, limit: Unreadable) -> Reason:
    message = f"the file {limit}, so it was not read"
    return Reason("unread", message, change.path, doubt=True, subject=_digest(change.after or b""))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
