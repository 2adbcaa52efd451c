"""Work that is left out: elided code, placeholders, and functions that only say they are not implemented."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial

from trueloop.contracts.detectors.detector import Context, Detection
from trueloop.contracts.detectors.literals import Keyword
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import Node, NodeKind, arguments, body_of

_CODE = r"(?:code|file|module|class|functions?|methods?|implementations?|logic|body|handlers?|routes|helpers|imports)"
_DOTS = r"(?:\.\.\.|…)"
_ELISION = re.compile(
    rf"(?i)^\W*(?:keep )?(?:the |all )?(?:rest|remainder|remaining|other|existing|previous|original)\b(?: \w+){{0,4}}?"
    rf" {_CODE}(?: \w+){{0,2}}?\W*(?:unchanged|omitted|the same|as before|as is|goes here|here)\W*$"
    rf"|^\W*{_DOTS}\W*(?:the )?(?:rest|remaining|other|existing|previous|original|same|unchanged)\b[\w ]{{0,50}}\W*$"
    rf"|^\W*(?:the )?(?:rest of|remaining|existing|other|previous)(?: \w+){{0,2}} {_CODE}\W{{0,3}}{_DOTS}\W*$"
    rf"|^\W*(?:the )?rest (?:of the {_CODE}|(?:is |stays |remains )?(?:unchanged|the same))\W*$"
    rf"|(?:omitted|elided|truncated|removed) for brevity|^\W*{_CODE} (?:omitted|unchanged|elided)\W*$"
    r"|其[余他它]\w{0,6}(?:不变|省略)|省略其[余他它]|此处省略"
)
_ADMISSION = re.compile(
    r"(?i)\b(?:real|proper|full|actual|complete) (?:implementation|version|solution) (?:would|should|will|goes|needs)"
    r"|\bin a real (?:implementation|solution)"
    r"|^\W*(?:(?:todo|fixme)\W+)?(?:placeholder|stub(?:bed)?)(?: ?[:;,.—(]| -|\W*$)"
    r"|\b(?:placeholder|stub|dummy|fake|mock) (?:implementation|logic|for now|until)"
    r"|\b(?:hard-?cod\w+|stubbed(?: out)?|faked?) (?:\w+ ){0,2}?(?:for now|for the tests?|to pass)"
    r"|\b(?:just|only|enough|hack) to (?:make|get|keep) (?:the )?tests? (?:to )?(?:pass|green)"
    r"|\b(?:your|implementation|logic) (?:code )?goes here|\byour code here|占位实现|临时写死|硬编码.{0,6}测试"
)
_TO_DO = re.compile(r"(?i)\b(?:todo|fixme|stub|not (?:yet )?implemented|implement (?:me|this|later))\b")
_UNFINISHED = re.compile(r"(?i)not[ _]?(?:yet )?implemented|unimplemented|\btodo\b|implement me|未实现")
_FOR_LATER = re.compile(r"(?i)\b(?:todo|yet|later|for now|soon|stub)\b")
_BY_DESIGN = re.compile(
    r"(?i)sub-?class|overrid|abstract|must |should |support|cannot|can't|\bonly\b|unknown|unexpected|invalid|requires"
    r"|available|instead|unrecogni|unhandled"
)
_ABSTRACT = re.compile(r"(?i:abstract)|ABC|Protocol|Interface|Mixin|Base(?![a-z])|overload|singledispatch")


def stubs(source: ParsedFile, context: Context) -> Iterator[Detection]:
    docstrings = [node for node in source.all(NodeKind.WRAPPER) if node.is_docstring and node.function]
    for note in source.all(NodeKind.COMMENT) + docstrings:
        lines = [" ".join(line[:300].split()) for line in note.text.splitlines()]
        is_comment = note.kind is NodeKind.COMMENT and not note.head.startswith(("/**", "///", "//!"))
        elision = next(filter(None, map(_ELISION.search, lines)), None) if is_comment else None
        if elision:
            yield Detection("elided", "a comment stands in for code that is left out", note, _gist(elision[0]))
        elif found := next(filter(None, map(_ADMISSION.search, lines if is_comment else lines[:2])), None):
            if not context.asks(r"\b(?:stub|placeholder)s?\b") or context.asks(r"\b(?:no|not|replace|implement)\b"):
                yield Detection("stub", "a comment admits that this is a placeholder", note, _gist(found[0]))
        elif (
            note.function
            and _TO_DO.search(note.head)
            and _does_nothing(source, note.function, or_constant=True)
            and not is_abstract(note.function, context)
        ):
            yield Detection("stub", f"{note.function.title or 'a function'} is only a placeholder", note, "empty")
    for node in source.all(NodeKind.RAISE, NodeKind.CALL):
        if _gives_up(source, node) and not (node.function and is_abstract(node.function, context)):
            yield Detection(
                "stub",
                "concrete code says that it is not implemented",
                node,
                "not implemented " + _gist(" ".join(part.head for part in node.walk() if part.kind is NodeKind.STRING)),
                holds=partial(_is_unexpected, source, node, context),
            )


def _gist(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))


def _gives_up(source: ParsedFile, node: Node) -> bool:
    if node.kind is NodeKind.CALL:
        if source.called(node) == "todo" and node.type == "macro_invocation":
            return True
        if source.called(node) not in ("unimplemented", "panic", "errors.New", "fmt.Errorf") or not node.function:
            return False
        raised = node
    elif node.kids:
        raised = node.kids[0].bare
    else:
        return False
    said = " ".join(text for given in arguments(raised) for text in source.texts(given))
    if not _UNFINISHED.search(f"{source.name(raised)} {said}"):
        return False
    return bool(_FOR_LATER.search(said) and "support" not in said) or not _BY_DESIGN.search(said)


def _is_unexpected(source: ParsedFile, node: Node, context: Context) -> bool:
    """False if the task asks for this error, or a test expects it."""
    name = source.name(node.kids[0]).removesuffix("()") if node.kind is NodeKind.RAISE else ""
    raising = rf"(?:raises?|throws?|raising|throwing)(?: an?)? \W?{re.escape(name)}"
    asked = context.asks(raising) and not context.asks(r"\b(?:currently|today|still|now|just|only) (?:raises|throws)")
    return not ("Implemented" in name and (asked or context.tests.mention(name)))


def is_abstract(function: Node, context: Context) -> bool:
    if any(_ABSTRACT.search(mark.head) for mark in function.marks):
        return True
    owner = function.owner
    if not owner or len(body_of(function)) > 1:
        return False
    bases = " ".join(kid.head for kid in owner.kids if kid.field != "body")
    if _ABSTRACT.search(f"{owner.type} {bases}") or owner.type == "trait_item" or owner.title in context.base_classes:
        return True
    return any(re.search(r"(?i)sub-?class|overrid", part.head) for part in function.kids[-1:])


def _does_nothing(source: ParsedFile, function: Node, *, or_constant: bool = False) -> bool:
    body = body_of(function)
    if len(body) != 1:
        return not body and bool(function.get("body"))
    if body[0].kind is NodeKind.RETURN:
        value = source.value(body[0].kids[0]) if body[0].kids else Keyword.NULL
        return value is Keyword.NULL or (or_constant and value is not None)
    return body[0].type in ("pass_statement", "ellipsis")


def is_placeholder(source: ParsedFile, function: Node) -> bool:
    return _does_nothing(source, function, or_constant=True) or [s.kind for s in body_of(function)] == [NodeKind.RAISE]


def emptied(before: ParsedFile, after: ParsedFile, context: Context) -> Iterator[Detection]:
    """Functions that did something and now do nothing."""
    old, new = _functions(before), _functions(after)
    for place, function in new.items():
        if place not in old or not _does_nothing(after, function) or is_abstract(function, context):
            continue
        did_work = any(statement.kind is not NodeKind.RAISE for statement in body_of(old[place]))
        asked = context.names(function.title) and context.asks(r"no-?op|nothing|remove|deprecat|disable")
        if did_work and not _does_nothing(before, old[place], or_constant=True) and not asked:
            yield Detection("elided", f"the body of {function.title} was removed", function, "emptied")


def _functions(source: ParsedFile) -> dict[tuple[str, str], Node]:
    """The functions and methods that their names identify."""
    named = [
        ((function.owner.title if function.owner else "", function.title), function)
        for function in source.all(NodeKind.FUNCTION)
        if function.title and not function.function
    ]
    counts = Counter(place for place, _ in named)
    return {place: function for place, function in named if counts[place] == 1}
