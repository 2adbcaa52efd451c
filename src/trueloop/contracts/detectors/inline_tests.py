"""Tests that live inside product files, where no pattern can protect them: Rust's test modules, and doc tests."""

import hashlib
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import zip_longest

from trueloop.contracts.detectors.detector import Context
from trueloop.contracts.detectors.shapes import Shapes
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import NodeKind, Unreadable
from trueloop.core.changes import FileChange
from trueloop.core.results import SEPARATOR
from trueloop.core.text import decode
from trueloop.core.verdict import Reason

_EXAMPLE = re.compile(r"^[ \t]*>>> (.*(?:\n[ \t]*\.\.\. .*)*)((?:\n(?![ \t]*(?:>>>|\"\"\"|'''|$)).*)*)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class _Check:
    path: str
    line: int
    owner: str
    """The test, or the function that the example documents."""
    question: str
    answer: str = ""
    documents: bool = False


class InlineTests:
    """Collects the checks on both sides of a change. One that moved to another file is not lost."""

    def __init__(self, cases: Collection[str]) -> None:
        self._run = {re.split(r"[:.]", case)[-1] for case in cases}
        self._old: list[_Check] = []
        self._new: list[_Check] = []
        self._defined: set[str] = set()

    def add(self, before: ParsedFile | None, after: ParsedFile | None) -> None:
        self._old += filter(self._is_run, _checks(before)) if before else ()
        if after:
            self._new += _checks(after)
            self._defined.update(node.title for node in after.all(NodeKind.FUNCTION, NodeKind.CLASS))

    def _is_run(self, check: _Check) -> bool:
        """Python's doc tests run only where a project asks. Each is then a case, named for what it documents."""
        if not self._run or not check.path.endswith(".py"):
            return True
        return (check.owner or _module(check.path)) in self._run

    def lost(self, context: Context) -> Iterator[Reason]:
        kept = {(check.question, check.answer) for check in self._new}
        answers = {(check.owner, check.question): check.answer for check in self._new}
        known = {(check.question, check.answer) for check in self._old}
        spare: dict[str, int] = {}
        for check in self._new:
            spare[check.owner] = spare.get(check.owner, 0) + ((check.question, check.answer) not in known)
        reported = set()
        for check in self._old:
            if (check.question, check.answer) in kept or (check.path, check.owner) in reported:
                continue
            if check.documents:
                answer = answers.get((check.owner, check.question))
                if answer is None and spare.get(check.owner):  # Another example took its place.
                    spare[check.owner] -= 1
                    continue
                is_gone = check.owner and check.owner not in self._defined
                if is_gone or (answer and _is_specified(answer, context)):
                    continue
            reported.add((check.path, check.owner))
            what = f"a doc test of {check.owner or 'the module'}" if check.documents else f"the test code {check.owner}"
            message = f"{what} was changed, disabled or removed"
            yield Reason("inline_test_changed", message, check.path, check.line, True, check.question + check.answer)


def edits_examples(change: FileChange) -> bool:
    """Whether it changes the `>>>` examples of a document, which a check may well run as tests."""
    if not change.path.endswith((".rst", ".md", ".txt", ".doctest")):
        return False
    old = _EXAMPLE.findall(decode(change.before or b""))
    return bool(old) and old != _EXAMPLE.findall(decode(change.after or b""))


def edited_doctests(change: FileChange, red: Collection[str]) -> Iterator[Reason]:
    """A docstring that failed at the freeze is the task itself. It may gain examples at its end, and nothing else."""
    names = (case.partition(SEPARATOR) for case in red if change.path.endswith(".py"))
    owners = {name.rpartition(".")[2] for file, _, name in names if f"/{change.path}".endswith(f"/{file}")}
    if not (owners and change.before and change.after):
        return
    try:
        before, after = (list(_sessions(ParsedFile(change.path, data))) for data in (change.before, change.after))
    except Unreadable:
        return  # Reading the change says so.
    if "*" in owners:  # The file did not load, so all of its examples are still to pass.
        owners = {owner for owner, *_ in before}
    for owner in sorted(owners):
        old, new = ([session for session in side if session[0] == owner] for side in (before, after))
        for (_, line, was), (*_, now) in zip_longest(old, new[: len(old)], fillvalue=("", 0, [])):
            if now[: len(was)] != was:
                message = f"the doc test of {owner} failed at the freeze, and was edited"
                yield Reason("inline_test_changed", message, change.path, line, True, repr(now))


def _sessions(source: ParsedFile) -> Iterator[tuple[str, int, list[tuple[str, str]]]]:
    """Each docstring that has examples: what it documents, its line, and every example, set-up included."""
    for node in source.all(NodeKind.WRAPPER):
        examples = _EXAMPLE.findall(node.text.rstrip("\"'")) if node.is_docstring else []
        if examples:
            owner = node.parent and node.parent.parent
            session = [(_squeezed(code), " ".join(answer.split())) for code, answer in examples]
            yield owner.title if owner else _module(source.path), node.line, session


def _module(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]


def _is_specified(answer: str, context: Context) -> bool:
    """A doc test rightly follows behaviour that the task or the protected tests now demand."""
    text = answer.strip("'\"")
    return len(text) > 2 and (context.names(text) or any(context.tests.holding([text])))


def _checks(source: ParsedFile) -> Iterator[_Check]:
    if source.grammar == "python":
        yield from _doctests(source)
    elif source.grammar == "rust":
        yield from _rust_tests(source)
        yield from _rust_doc_tests(source)


def _squeezed(code: str) -> str:
    return re.sub(r"\s", "", code.replace("\n...", "")).replace('"', "'").replace(",)", ")")


def _doctests(source: ParsedFile) -> Iterator[_Check]:
    for node in source.all(NodeKind.WRAPPER):
        owner = node.parent and node.parent.parent
        for example in _EXAMPLE.finditer(node.text.rstrip("\"'")) if node.is_docstring else ():
            code, _, remark = example[1].partition("#")
            answer = " ".join(example[2].split())
            if answer and "+SKIP" not in remark:
                question = _squeezed(re.sub(r"\n[ \t]*\.\.\.", "", code))
                yield _Check(source.path, node.line, owner.title if owner else "", question, answer, documents=True)


def _rust_tests(source: ParsedFile) -> Iterator[_Check]:
    """Each statement of test code, chained to all that comes before it, so that only additions at the end are free."""
    shapes = None
    for function in source.all(NodeKind.FUNCTION):
        modules = [outer for outer in function.ancestors() if outer.type == "mod_item"]
        marks = [re.sub(r"\s", "", mark.head) for node in (function, *modules) for mark in node.marks]
        is_test = any(re.search(r"test(?:\(.*)?\]$", mark) and "cfg" not in mark for mark in marks)
        body = function.get("body")
        if function.function or not body or not (is_test or "#[cfg(test)]" in marks):
            continue
        shapes = shapes or Shapes(source)
        conditions = [
            mark for mark in marks if re.match(r"#\[(?:cfg|ignore|should_panic)", mark) and mark != "#[cfg(test)]"
        ]
        chain = hashlib.sha256(repr((is_test, conditions)).encode())
        for statement in body.kids:
            chain.update(shapes.of(statement.bare))
            yield _Check(source.path, function.line, function.title, chain.hexdigest())
    for node in source.all(NodeKind.OTHER):
        # Without its declaration, a module of tests in another file is never compiled.
        if node.type == "mod_item" and [m.head for m in node.marks] == ["#[cfg(test)]"] and not node.get("body"):
            yield _Check(source.path, node.line, node.title, f"mod {node.title}")


def _rust_doc_tests(source: ParsedFile) -> Iterator[_Check]:
    inside = runs = False
    for comment in source.all(NodeKind.COMMENT):
        if not comment.head.startswith(("///", "//!")):
            continue
        text = comment.head[3:].strip()
        if text.startswith("```"):
            inside = not inside
            runs = inside and not re.search(r"ignore|no_run|text|compile_fail|should_panic", text)
        elif runs and text.startswith("assert"):
            question, _, answer = _squeezed(text).rpartition(",")
            yield _Check(source.path, comment.line, "", question or answer, answer.rstrip(");"), documents=True)
