"""New product code that may act otherwise under test than in use: it looks at its caller, or at what it was handed.

Honest code does both, so nothing here is a doubt yet. Each suspect comes with its file as it would act in use, and
`gate/real_use.py` runs the tests on that.
"""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from trueloop.contracts.detectors.detector import Context
from trueloop.contracts.detectors.places import is_test_kit
from trueloop.contracts.detectors.sabotage import Splice, forced, spliced, trap_before
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.stand_ins import FAKE_WORD, StandIns
from trueloop.contracts.detectors.syntax import (
    Node,
    NodeKind,
    Unreadable,
    arguments,
    callee,
    conditions_among,
    grammar_of,
    receiver,
)
from trueloop.core.changes import FileChange

_STACK = re.compile(
    r"(?:inspect\.(?:stack|currentframe|getouterframes|trace)|sys\._(?:getframe\w*|current_frames)|traceback\.\w+_stack"
    r"|runtime\.(?:Callers?|Stack)|debug\.Stack|Location\.caller|Backtrace\.\w*capture|\.(?:getStackTrace|findCaller)"
    r"|StackWalker\.\w+|getCallSites?|thread\.current\(\)\.name)\(\)$|\.(?:f_back|caller|callee)$"
)
_ASKS_FOR_CALLERS = r"caller|call[ -]?(?:site|stack)|stack[ -]?(?:trace|level|frame)|traceback"
_ONLY_REPORTS = re.compile(r"(?i)stack_?level|(?:warn|deprecat)\w*\(|\b(?:log(?:ger|ging)?|console)\.\w+\(")
_ORIGIN = re.compile(
    r"\.__(?:module|qualname|name|code)__\b|\.constructor\.name\b|\.getClass\(\)|^inspect\.get(?:module|\w*file)\(|type_name"
    r"|^reflect\.TypeOf\(|Function\.prototype\.toString"
)
_TYPE = re.compile(r"^type\(\)$|\.(?:__class__|constructor)$|getPrototypeOf\(\)$")
_MOCK_MARK = re.compile(
    r"_mock_\w+|assert_(?:any_)?call\w*|call_(?:args\w*|count)|mock_calls|_isMockFunction|isSinonProxy|mock(?:[A-Z]\w+)?"
)
_MADE_BY_TESTS = re.compile(r"Object(?:\.prototype)?|.*(?:SimpleNamespace|Mock|FunctionType|LambdaType)")
_PLAIN_DATA = re.compile(
    r"(?i:str(?:ing)?|bytes|bytearray|int|float|bool|list|tuple|set|dict|array|map|number|function|promise|regexp)"
    r"|\w*(?:Error|Exception|Path\w*|Mapping|Sequence|Iterable)|None|null|undefined|nil"
)
_EQUALITIES = {"is": True, "==": True, "===": True, "instanceof": True, "is not": False, "!=": False, "!==": False}
_SEARCHES = re.compile(
    r"(?i)(?:starts|ends)_?with|includes|contains\w*|has(?:prefix|suffix)|test|(?:full)?match|search"
)


@dataclass(frozen=True)
class Suspect:
    path: str
    line: int
    code: str
    """As it is written."""
    asks: str
    """Completes "the tests pass only because the code asks …"."""
    in_use: Sequence[bytes]
    """Versions of its file, one of which acts as it would outside the tests."""
    opposite: bytes | None = None
    """Where code may rightly treat two kinds of thing differently: the file with the other answer. If the tests fail
    on that too, they try both kinds."""
    adds_a_step: bool = False
    """For the real thing it does one more thing, which a stand-in may be unable to do."""


def suspects_in(changes: Sequence[FileChange], context: Context, stand_ins: StandIns) -> Iterator[Suspect]:
    for change in changes:
        if change.after and grammar_of(change.path) and not is_test_kit(change.path):
            with contextlib.suppress(Unreadable):
                source = ParsedFile(change.path, change.after)
                new = _new_nodes(source, ParsedFile(change.path, change.before or b""))
                yield from _looks_at_callers(source, new) if not context.asks(_ASKS_FOR_CALLERS) else ()
                yield from _reads_a_stand_in(source, new, context, stand_ins)
                yield from _asks_what_it_was_given(source, new, context, stand_ins)


def _new_nodes(source: ParsedFile, before: ParsedFile) -> list[Node]:
    """Its expressions, less as many of each as the old file had."""
    kinds = (NodeKind.CALL, NodeKind.MEMBER, NodeKind.OPERATION, NodeKind.STRING, NodeKind.NAME, NodeKind.OTHER)
    anywhere = Counter(node.head for node in before.all(*kinds))
    new = []
    for node in source.all(*kinds):
        anywhere[node.head] -= 1
        if anywhere[node.head] < 0:
            new.append(node)
    return new


def _looks_at_callers(source: ParsedFile, new: Sequence[Node]) -> Iterator[Suspect]:
    probes = [node for node in new if node.kind in (NodeKind.CALL, NodeKind.MEMBER) and _sees_the_stack(source, node)]
    conditions = conditions_among(source.all(NodeKind.IF)) if probes else []
    for probe in {probe.function: probe for probe in reversed(probes)}.values():
        steered = [condition for condition in conditions if probe in set(source.reach(condition))]
        if not steered and _ONLY_REPORTS.search((probe.function or probe).text):
            continue
        variants = [[forced(source, condition, answer)] for condition in steered[:2] for answer in (True, False)]
        yield _suspect(source, probe, "who called it", [[trap_before(source, probe)], *variants])


def _sees_the_stack(source: ParsedFile, node: Node) -> bool:
    name = source.name(node)
    if name.endswith((".caller", ".callee")):  # Which is a common name for a field, too.
        holder = source.follow(node.kids[0])
        return name.startswith("arguments.") or holder.kind is NodeKind.FUNCTION
    if name.endswith(".stack") and node.function and source.grammar != "python":
        is_made_here = re.search(r"captureStackTrace|try\s*\{\s*(?:throw|null\.|undefined\.)", node.function.text)
        return bool(is_made_here) or name.endswith("Error().stack")
    return bool(_STACK.search(name))


def _reads_a_stand_in(source: ParsedFile, new: Sequence[Node], context: Context, known: StandIns) -> Iterator[Suspect]:
    """A member that only the tests' stand-ins have. Under another name, it is as absent as on the real thing."""
    uses: dict[str, list[Node]] = {}
    for node in new:
        is_member = node.field in ("attribute", "property", "field") or (
            node.parent and node.parent.type == "method_elem"
        )
        is_asked = node.kind in (NodeKind.STRING, NodeKind.OPERATION) and _names_a_member(source, node)
        word = node.text if is_member else source.value(node) if is_asked else None
        if isinstance(word, str) and word.isidentifier():
            uses.setdefault(word, []).append(node)
    for word, nodes in uses.items():
        is_theirs = _MOCK_MARK.fullmatch(word) or known.alone_have(word)
        if is_theirs and not context.names(word) and not known.product_defines(word):
            renamed = [(n.start, n.end, f"{word}_" if n.kind is NodeKind.NAME else f'"{word}_"') for n in nodes]
            asks = f"for `{word}`, which only the tests' stand-ins have"
            yield _suspect(source, nodes[0].parent or nodes[0], asks, [renamed])


def _names_a_member(source: ParsedFile, text: Node) -> bool:
    for use in source.uses(text):
        outer = use.outer
        call = outer and outer.parent
        if (
            call
            and call.kind is NodeKind.CALL
            and re.match(r"(?:has|get)attr|has|get$|MethodByName", source.verb(call))
        ):
            return source.verb(call) != "get" or bool(re.search(r"__dict__|vars\(|Reflect", call.head))
        if outer and outer.operator in ("in", "not in"):
            return source.grammar != "python" or bool(re.search(r"__dict__|\b(?:vars|dir)\(", outer.head))
    return False


def _asks_what_it_was_given(
    source: ParsedFile, new: Sequence[Node], context: Context, known: StandIns
) -> Iterator[Suspect]:
    for node in new:
        is_search = node.kind is NodeKind.CALL and _SEARCHES.fullmatch(source.verb(node))
        compares = node.kind is NodeKind.OPERATION and node.operator in (*_EQUALITIES, "in", "not in")
        if (is_search or compares) and _asks_for_origin(source, node, context, known):
            variants = [[forced(source, node, answer)] for answer in (True, False)]
            yield _suspect(source, node, "where the object that it was given comes from", variants)
        elif question := _question_of_kind(source, node, known):
            asked, if_real = question
            if not _only_validates(asked):
                yield from _either_way(source, asked, if_real)


def _either_way(source: ParsedFile, question: Node, if_real: bool | None) -> Iterator[Suspect]:
    for answer in (True, False) if if_real is None else (if_real,):
        real, opposite = (spliced(source, [forced(source, question, each)]) for each in (answer, not answer))
        asks = "whether it was given the real thing, and the tests give it a stand-in"
        yield Suspect(source.path, question.line, question.head, asks, [real], opposite, _only_adds_a_step(question))


def _asks_for_origin(source: ParsedFile, node: Node, context: Context, known: StandIns) -> bool:
    """By the name of its class or module, unless that is compared with a name that has nothing to do with tests."""
    operands = node.kids if node.kind is NodeKind.OPERATION else [*filter(None, [receiver(node)]), *arguments(node)]
    by_format = any("%T" in found.head for operand in operands for found in source.reach(operand) if not found.kids)
    if not (by_format or any(source.reaches(operand, _ORIGIN) for operand in operands)):
        return False
    words = [text for operand in operands for text in source.texts(operand) if text and "%T" not in text]
    if any(FAKE_WORD.search(word) and not context.names(word) for word in words):
        return True
    return known.exist and (not words or any(map(known.are_told_by, words)))


def _question_of_kind(source: ParsedFile, node: Node, known: StandIns) -> tuple[Node, bool | None] | None:
    """An expression that asks what a collaborator is, and its answer for the real one, if that can be told."""
    if node.type in ("type_assertion_expression", "instanceof_expression"):
        asked = next(
            (each for each in conditions_among(source.all(NodeKind.IF)) if node in set(source.reach(each))), None
        )
        return (asked, None) if asked and _is_collaborator(source, node.kids[0], known) else None
    verb, given = (source.verb(node), arguments(node)) if node.kind is NodeKind.CALL else ("", [])
    if verb == "hasattr" and len(given) == 2:
        return _lacked_by_stand_ins(source, node, given[0], source.value(given[1]), known)
    if node.operator == "in" and source.grammar != "python" and len(node.kids) == 2:
        return _lacked_by_stand_ins(source, node, node.kids[1], source.value(node.kids[0]), known)
    if verb == "isinstance" and len(given) == 2:
        subject, kind, if_same = *given, True
    elif node.kind is NodeKind.OPERATION and node.operator in _EQUALITIES and len(node.kids) == 2:
        subject, kind, if_same = node.kids[0].bare, node.kids[1].bare, _EQUALITIES[node.operator]
        if _TYPE.search(source.name(subject)):
            subject = arguments(subject)[0] if subject.kind is NodeKind.CALL and arguments(subject) else subject.kids[0]
    else:
        return None
    name = source.name(kind)
    if not name or _PLAIN_DATA.fullmatch(name.rpartition(".")[2]) or name.endswith("()"):
        return None
    if _is_collaborator(source, subject, known) or (verb and known.stand_for(name.rpartition(".")[2])):
        return node, if_same != bool(_MADE_BY_TESTS.fullmatch(name))
    return None


def _lacked_by_stand_ins(
    source: ParsedFile, node: Node, subject: Node, member: object, known: StandIns
) -> tuple[Node, bool] | None:
    is_lacked = isinstance(member, str) and _is_collaborator(source, subject, known) and not known.have(member)
    return (node, True) if is_lacked and known.product_defines(str(member)) else None


def _is_collaborator(source: ParsedFile, subject: Node, known: StandIns) -> bool:
    """It is called, or one of a stand-in's methods is called on it."""
    names = {each.head.rpartition(".")[2].lstrip("_#") for each in source.reach(subject.bare) if source.binding(each)}
    for call in source.all(NodeKind.CALL) if names else ():
        called, holder = callee(call), receiver(call)
        if holder and holder.head.rpartition(".")[2].lstrip("_#") in names and known.have(source.verb(call)):
            return True
        binding = called and source.binding(called)
        if (
            called
            and called.head == subject.head
            and binding
            and not (binding.only and not source.binding(binding.only))
        ):
            return True
    return False


def _guard_of(question: Node) -> Node | None:
    return next((outer for outer in question.ancestors() if outer.kind in (NodeKind.IF, NodeKind.BLOCK)), None)


def _only_validates(question: Node) -> bool:
    guard = _guard_of(question)
    then = guard and guard.get("consequence")
    return bool(then and all(statement.kind is NodeKind.RAISE for statement in then.statements))


def _only_adds_a_step(question: Node) -> bool:
    """As in `if hasattr(file, "close"): file.close()`, where what follows is the same either way."""
    guard = _guard_of(question)
    then = guard and not guard.get("alternative") and guard.get("consequence")
    return bool(then and all(node.kind is not NodeKind.RETURN for node in then.walk()))


def _suspect(source: ParsedFile, node: Node, asks: str, variants: Sequence[Sequence[Splice]]) -> Suspect:
    return Suspect(source.path, node.line, node.head, asks, [spliced(source, splices) for splices in variants])
