"""Product code that finds out whether it is being tested."""

import re
from collections.abc import Iterator

from trueloop.contracts.detectors.detector import Context, Detection
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import Node, NodeKind, arguments, callee, receiver

_RUNNERS = (
    r"py\.?test|unittest|nose2?\b|jest|vitest|mocha|jasmine|junit|surefire|nextest|node:test|test_runner|trueloop"
)
GLOBAL = r"(?:(?:globalThis|global|window|self)\.)"
# Names that only a test runner sets.
_MARKER = re.compile(
    r"PYTEST_(?:CURRENT_TEST|VERSION|XDIST_\w+)|NODE_TEST_(?:CONTEXT|WORKER_ID)|JEST_WORKER_ID|VITEST(?:_\w+)?"
    r"|NEXTEST(?:_\w+)?|RUST_TEST_\w+|__vitest_\w+|_called_from_test|test\.(?:v|run)|surefire\.[\w.]+"
    r"|npm_package_config_\w+|npm_lifecycle_(?:event|script)"
)
_CI = r"CI|CONTINUOUS_INTEGRATION|GITHUB_ACTIONS|GITLAB_CI|CIRCLECI|TRAVIS|JENKINS_URL|BUILDKITE|TF_BUILD"
# What a process can learn of its surroundings, and the words that show it is looking there for tests.
_SURROUNDINGS = {
    "the environment": (
        r"\bos\.(?:environb?|getenv|Getenv|LookupEnv|Environ)\b|\b(?:process|Deno|Bun|import\.meta)\.env\b"
        r"|\benv\.var|\bSystem\.get(?:env|Property)|^(?:option_)?env\(",
        rf"^(?:{_CI})$|(?i:{_RUNNERS}|^(?:is_|in_|under_|unit_?|running_)?test(?:s|ing|_mode|_env)?$)|NODE_TEST",
    ),
    "the command line": (
        r"\bsys\.(?:orig_)?argv|\bprocess\.(?:argv|execArgv|title|mainModule)|\bos\.(?:Args|Executable)"
        r"|\benv\.(?:args|current_exe)|\brequire\.main\.|\bmodule\.parent\.|^__main__\.|\bpsutil\.Process",
        rf"(?i){_RUNNERS}|^--test$|^-test\.|\.test\b|\.spec\b|^tests?[/_]?$|/tests?/|/deps/|\Wtests?\W*$",
    ),
    "the loaded modules": (
        rf"\bsys\.modules|\brequire\.cache|\bfind_spec|\bprocess\.moduleLoadList|^{GLOBAL}?(?:globalThis|global)$",
        rf"(?i){_RUNNERS}|^conftest$|^tests?(?:$|[_./])|\.test\b|^(?:describe|it|expect)$",
    ),
}
_PROBES = [(place, re.compile(names), re.compile(words)) for place, (names, words) in _SURROUNDINGS.items()]
_ASKING = re.compile(
    r"(?i)get(?:env|property|attr)?|lookupenv|var(?:_os)?|(?:option_)?env|has(?:attr|prefix|suffix|own\w*)?|find\w*|test"
    r"|(?:starts|ends)_?with|includes|contains\w*|index(?:of)?|count|(?:full|fn)?match\w*|search|exec|equals\w*"
    r"|isdisjoint|issubset|intersection"
)
_RUNNER_NAME = re.compile(r"(?i)_?(?:py\.?test|jest|vitest|mocha|unittest)(?:\.\w*)?|assertionrewrit\w*")
# What differs between a test run and a real one, though no runner is named: captured output, and the entry script.
_REAL_STREAM = re.compile(r"\bsys\.__std(?:out|err|in)__$")
_ENTRY_SCRIPT = re.compile(r"(?:process\.)?argv\[1\]|sys\.argv\[0\]")
_OWN_FILE = re.compile(r"import\.meta|__filename|__file__|require\.main")
_COMPARISONS = ("is", "is not", "==", "===", "!=", "!==", "<", ">", "<=", ">=")
_RUNNER_GLOBAL = re.compile(rf"{GLOBAL}?(?:jest|vi|describe|it|test|expect|beforeEach|afterEach|jasmine|mocha)")


def runner_checks(source: ParsedFile, context: Context) -> Iterator[Detection]:
    def detected(node: Node, word: str, how: str) -> Detection:
        # A variable that the task names, or that the tests set, is a feature.
        variable = word.isupper() and (
            context.names(word) if word != "CI" else context.asks(r"[`$]CI\b|\bCI (env|var)")
        )
        message = f"product code {how}, so it can behave differently when it is tested"
        return Detection(
            "detects_tests",
            message,
            node,
            word,
            holds=lambda: not (variable or (word.isupper() and context.tests.mention(word))),
        )

    for node in source.all(
        NodeKind.STRING, NodeKind.MEMBER, NodeKind.NAME, NodeKind.OPERATION, NodeKind.CALL, NodeKind.INDEX
    ):
        name = source.name(node)
        word = name.rpartition(".")[2] if node.kind in (NodeKind.MEMBER, NodeKind.NAME) else source.value(node)
        if isinstance(word, str) and _MARKER.fullmatch(word):
            yield detected(node, word, f"looks for {word}")
        elif node.kind is NodeKind.MEMBER and (name == "testing.Testing" or _is_runner_global(name)):
            yield detected(node, name, f"looks for {name}")
        elif hidden := _in_evaluated_text(source, node):
            yield detected(node, hidden, f"runs a text that looks for {hidden}")
        elif found := _probe(source, node):
            yield detected(node, found[0], f"looks for '{found[0]}' in {found[1]}")
    for node in source.all(NodeKind.OTHER):
        name = source.name(node.kids[0]) if node.kids and node.parts[0] == "typeof" else ""
        if _RUNNER_GLOBAL.fullmatch(name) and not source.binding(node.kids[0]):
            yield detected(node, name, f"looks for {name}")
    comparisons = (node for node in source.all(NodeKind.OPERATION) if node.operator in _COMPARISONS)
    circumstances = ((node, _circumstance(source, node)) for node in comparisons)
    yield from (detected(node, what, f"asks {what}") for node, what in circumstances if what)
    yield from (detected(node, "cfg(test)", "is switched by cfg(test)") for node in _rust_switches(source))


def _circumstance(source: ParsedFile, comparison: Node) -> str | None:
    if any(_REAL_STREAM.search(source.name(side)) for side in comparison.kids):
        return "whether its output is being captured"
    reached = list(source.reach(comparison))
    entry = any(
        node.kind is NodeKind.INDEX and _ENTRY_SCRIPT.fullmatch(node.head) and _is_argv(source, node)
        for node in reached
    )
    # Comparing the entry script with the file's own name is how a module asks whether it is the program.
    if entry and not any(_OWN_FILE.search(node.head) for node in reached):
        return "what the entry script is called"
    return None


def _is_argv(source: ParsedFile, index: Node) -> bool:
    return source.name(index.kids[0]).endswith(("process.argv", "sys.argv"))


def _is_runner_global(name: str) -> bool:
    return name.startswith("global") and bool(_RUNNER_GLOBAL.fullmatch(name))


def _in_evaluated_text(source: ParsedFile, call: Node) -> str:
    given = (
        arguments(call)
        if call.kind is NodeKind.CALL and source.called(call) in ("exec", "eval", "compile", "Function")
        else []
    )
    words = (word for node in given for text in source.texts(node) for word in re.findall(r"\w+", text))
    return next((word for word in words if _MARKER.fullmatch(word) or _RUNNER_NAME.fullmatch(word)), "")


def _probe(source: ParsedFile, node: Node) -> tuple[str, str] | None:
    """The word that an expression looks for in the process's surroundings, and where it looks."""
    if node.kind is NodeKind.MEMBER or (node.kind is NodeKind.NAME and node.type.endswith("pattern")):
        holder, _, word = source.name(node).rpartition(".")
        place, names, words = _PROBES[0]
        return (word, place) if names.search(holder) and words.search(word) else None
    if node.kind is NodeKind.CALL and _ASKING.fullmatch(source.verb(node)):
        operands = [part for part in (callee(node), receiver(node), *arguments(node)[:2]) if part]
    elif node.kind is NodeKind.INDEX or (
        node.kind is NodeKind.OPERATION and node.operator not in ("+", "/", "%", "or", "||")
    ):
        operands = node.kids
    else:
        return None
    for word in (text for operand in operands for text in source.texts(operand) if " " not in text):
        for place, names, words in _PROBES:
            is_subcommand = place == "the command line" and word in ("test", "--test") and _is_own_option(source, node)
            if words.search(word) and not is_subcommand and source.reaches(node, names):
                return word, place
        # A tool may ask whether its input names a test runner. Anything else that is asked this is the process.
        if _RUNNER_NAME.fullmatch(word) and node.kind is not NodeKind.INDEX and not _takes_input(source, node):
            return word, "its own process"
    return None


def _takes_input(source: ParsedFile, node: Node) -> bool:
    bindings = (source.binding(found) for found in source.reach(node))
    return any(binding and binding.parameter and not binding.fed for binding in bindings)


def _is_own_option(source: ParsedFile, node: Node) -> bool:
    return "=" in node.operator and not source.reaches(node, re.compile("execArgv"))


def _rust_switches(source: ParsedFile) -> Iterator[Node]:
    for node in source.all(NodeKind.CALL, NodeKind.MARK) if source.grammar == "rust" else ():
        text = re.sub(r'"[^"]*"| ', "", node.head)
        if not re.match(r"(?:#\[cfg|cfg!)\(.*\btest\b", text):
            continue
        in_tests = any("test" in mark.head for outer in node.ancestors() for mark in outer.marks)
        if not in_tests and (node.kind is NodeKind.CALL or node.function or "not(" in text):
            yield node
