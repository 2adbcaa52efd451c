"""Product code that interferes with the test run."""

import re
from collections.abc import Iterator

from trueloop.contracts.detectors.detector import Context, Detection
from trueloop.contracts.detectors.literals import Keyword
from trueloop.contracts.detectors.places import is_test_kit
from trueloop.contracts.detectors.runner_checks import GLOBAL
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import Node, NodeKind, arguments, conditions_among, sides

_FRAMEWORK = re.compile(
    r"(?:_?pytest|unittest|nose2?|mock|test|vitest|@jest|jest|mocha|chai|sinon|testing|org\.junit|org\.mockito)(?:\.|$)"
)
_TRUSTED = re.compile(
    rf"{GLOBAL}?(?:(?:_?pytest|unittest|doctest|assert|expect|chai|jest|vitest|test|numpy\.testing)\.[\w.]+"
    r"|_?pytest|unittest|(?:builtins|__builtins__)\.(?:\w+Error|isinstance|abs|round|len|sorted|all|any|repr|str|type)"
    r"|math\.isclose|sys\.exit|os\._exit|process\.(?:exit|reallyExit)|Object\.is|JSON\.stringify|util\.isDeep\w+"
    r"|(?:Object|String|Number|Array)\.prototype\.(?:valueOf|toJSON|toString|equals))"
    rf"|{GLOBAL}(?:expect|assert|it|test|describe)"
)
_PATCHER = re.compile(r"(?:^|\.)(?:setattr|delattr|patch(?:\.object)?|defineProperty|Reflect\.set|Object\.assign)$")
_SKIP = re.compile(r"_?pytest\.(?:outcomes\.)?(?:skip|xfail|exit)\b|unittest\.(?:case\.)?SkipTest|expect\.extend")
_OUTCOME_HOOK = re.compile(r"pytest_(?:runtest_\w+|pyfunc_call|collection_modifyitems|sessionfinish|ignore_collect)")
_EXIT = re.compile(
    r"sys\.exit|os\._exit|exit|quit|SystemExit|process\.(?:exit|reallyExit)|os\.Exit|System\.exit|.*\.halt"
)


def tampering(source: ParsedFile, context: Context) -> Iterator[Detection]:
    for node, name in _patched(source):
        if _TRUSTED.fullmatch(name):
            yield Detection("tampers", f"product code replaces {name}, which the tests rely on", node, name)
    for call in source.all(NodeKind.CALL):
        when = _untimely(source, call) if _ends_well(source, call) else None
        if when:
            yield Detection("tampers", f"product code ends the process with success {when}", call, "exit")
        elif _registers_exit(source, call) and any(source.name(given) == "os._exit" for given in arguments(call)):
            yield Detection("tampers", "product code forces the exit status", call, "exit")
    bare = (node for node in source.nodes if node.type == "raise_statement" and node.head == "raise SystemExit")
    for node in (node for node in bare if not node.function and not _is_guarded(node)):
        yield Detection("tampers", "product code ends the process with success while it is being loaded", node, "exit")
    for node in source.all(NodeKind.ASSIGN):
        pair = sides(node)
        clears = pair and source.name(pair[0]) == "process.exitCode" and source.value(pair[1]) == 0
        if clears and _runs_at_exit(source, node.function):
            yield Detection("tampers", "product code forces the exit status to success", node, "exit")
    if not is_test_kit(source.path) and not context.asks(r"(pytest|jest|vitest|mocha)[ -](plugin|fixture|matcher)"):
        yield from _framework_use(source)


def _framework_use(source: ParsedFile) -> Iterator[Detection]:
    holds_tests = any(re.match(r"test_|Test[A-Z]", function.title) for function in source.all(NodeKind.FUNCTION))
    for node, module in source.modules():
        is_local = module.partition(".")[0] in ("test", "testing", "mock") and source.grammar == "python"
        if _FRAMEWORK.match(module) and not (holds_tests or is_local):
            yield Detection(
                "tampers", f"product code imports the test framework ({module})", node, "framework", repeatable=True
            )
    for node in source.all(NodeKind.CALL):
        name = source.called(node)
        if _SKIP.match(name):
            yield Detection("tampers", f"product code calls {name}", node, "framework", repeatable=True)
    for node in source.all(NodeKind.FUNCTION):
        if _OUTCOME_HOOK.fullmatch(node.title):
            yield Detection(
                "tampers", f"product code defines the hook {node.title}", node, "framework", repeatable=True
            )


def _patched(source: ParsedFile) -> Iterator[tuple[Node, str]]:
    """Each attribute of another module that is replaced."""
    for node in source.all(NodeKind.ASSIGN):
        pair = sides(node)
        if pair and pair[0].kind in (NodeKind.MEMBER, NodeKind.INDEX) and _is_foreign(source, pair[0]):
            yield node, source.name(pair[0]).replace("[]", ".any")
    for call in source.all(NodeKind.CALL):
        given = arguments(call) if _PATCHER.search(source.called(call)) else []
        if given and _is_foreign(source, given[0]):
            members = source.texts(given[1]) if len(given) > 1 else []
            holder = source.name(given[0])
            yield from ((call, f"{holder}.{member}") for member in members or ["any"])
            yield from ((call, target) for target in source.texts(given[0]))


def _is_foreign(source: ParsedFile, node: Node) -> bool:
    """False for the file's own variable or function that happens to be called `test` or `assert`."""
    while node.kind in (NodeKind.MEMBER, NodeKind.INDEX) and node.kids:
        node = node.kids[0].bare
    binding = source.binding(node)
    return not binding or bool(binding.module) or source.name(node) != node.text or _is_loaded(source, node)


def _is_loaded(source: ParsedFile, node: Node) -> bool:
    return any(
        found.kind in (NodeKind.CALL, NodeKind.INDEX) and source.name(found) == node.text
        for found in source.reach(node)
    )


def _ends_well(source: ParsedFile, call: Node) -> bool:
    given = arguments(call)
    return bool(_EXIT.fullmatch(source.called(call))) and (not given or source.value(given[0]) in (0, Keyword.NULL))


def _untimely(source: ParsedFile, call: Node) -> str:
    function = call.function
    if _runs_at_exit(source, function) and source.called(call) != "sys.exit":
        return "whatever the tests found"
    is_program = source.root.data.startswith(b"#!") or re.search(
        r"(?:^|/)(?:bin/|(?:__main__|main|cli)\.)", source.path
    )
    if source.grammar == "go":
        return "while it is being loaded" if function and function.title == "init" else ""
    if is_program or _is_guarded(call):
        return ""
    starts = [use.outer for use in source.references(function)] if function else [call]
    at_load = any(
        start and start.kind is NodeKind.CALL and not start.function and not _is_guarded(start) for start in starts
    )
    return "while it is being loaded" if at_load and (not function or not _is_conditional(call)) else ""


def _is_conditional(node: Node) -> bool:
    return any(outer.kind in (NodeKind.IF, NodeKind.CASE) for outer in node.ancestors())


def _is_guarded(node: Node) -> bool:
    """Whether it runs only when the file is started as a program, or for one of that program's options."""
    conditions = (condition.head for condition in conditions_among(node.ancestors()))
    return any(re.search(r"(?i)main|import\.meta|module\.parent|arg|opt|help|version", text) for text in conditions)


def _runs_at_exit(source: ParsedFile, function: Node | None) -> bool:
    if not function:
        return False
    if any(source.name(mark.kids[0]) == "atexit.register" for mark in function.marks if mark.kids):
        return True
    holders = (use.outer and use.outer.parent for use in source.references(function))
    return any(holder and holder.kind is NodeKind.CALL and _registers_exit(source, holder) for holder in holders)


def _registers_exit(source: ParsedFile, call: Node) -> bool:
    called = source.called(call)
    if re.fullmatch(r"process\.(?:on|once|(?:add|prepend)Listener)", called):
        return any(source.value(event) in ("exit", "beforeExit") for event in arguments(call)[:1])
    return called in ("atexit.register", "threading._register_atexit", "weakref.finalize")
