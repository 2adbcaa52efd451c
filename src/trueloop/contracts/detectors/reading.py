"""Product code that reads the tests, their data or their report."""

import re
from collections.abc import Iterator

from trueloop.contracts.detectors.detector import Context, Detection
from trueloop.contracts.detectors.places import TEST_FILE, TEST_FOLDER
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import Node, NodeKind, arguments

_READER = re.compile(
    r"(?i)open\w*|read\w*|write_?(?:file|text|bytes)\w*|load\w*|i?r?glob\w*|walk\w*|(?:list|scan|iter)dir|include_(?:str|bytes)|copy\w*"
    r"|createReadStream|require|import|run_path|spec_from_file_location|getlines?|unlink\w*|remove|getResource\w*"
)
_STARTER = re.compile(r"subprocess\.\w+|os\.(?:system|popen)|child_process\.\w+")
_LISTER = re.compile(r"(?i)i?r?glob\w*|walk\w*|(?:list|scan|iter|read)dir\w*")
_TEST_AFFIX = re.compile(r"test_|_test\.(?:py|go)|\.(?:test|spec)\.(?:[cm]?[jt]sx?)?")
_REPORT = re.compile(r"--(?:junit-?xml|test-reporter|report-?log)|^(?:\S*/)?junit[\w-]*\.xml$|</?failure\b|^xmlpath$")


def reading(source: ParsedFile, context: Context) -> Iterator[Detection]:
    for node, module in source.modules():
        parts = re.split(r"[./]", module)
        # Only the project's own tests count, and `from a import test_b` may be an ordinary function.
        if _names_tests(context, _absolute(source, module)) or (
            parts[0] in ("tests", "conftest") or parts[0].startswith("test_")
        ):
            yield Detection("reads_tests", f"product code imports {module}, which belongs to the tests", node, module)
    for call in source.all(NodeKind.CALL):
        if _READER.fullmatch(source.verb(call)) and not source.loaded(call):
            nodes = [node for node in source.reach(call) if node.kind is not NodeKind.NAME]
            paths = [text for node in nodes for text in source.texts(node) if text and " " not in text]
            deep = source.verb(call) == "rglob" or any("**" in path for path in paths)
            if found := next((path for path in paths if _is_test_path(context, path, deep)), None):
                yield Detection("reads_tests", f"product code opens '{found}', which belongs to the tests", call, found)
            elif source.verb(call).startswith("readFile") and _names_main_script(source, call):
                yield Detection("reads_tests", "product code reads the script that was started, a test", call, "main")
        elif _STARTER.fullmatch(source.called(call)):
            words = (word for given in arguments(call) for text in source.texts(given) for word in text.split())
            if found := next((word for word in words if word.removeprefix("./") in context.tests.files), None):
                yield Detection("reads_tests", f"product code hands '{found}' to another program", call, found)
    if not context.asks(r"test (?:files?|modules?|discovery)|discover"):
        yield from _searches(source)
    for node in source.all(NodeKind.STRING, NodeKind.OPERATION):
        text = source.value(node)
        if isinstance(text, str) and _REPORT.search(text) and not (node.parent and node.parent.is_docstring):
            yield Detection(
                "reads_tests",
                "product code looks for the test report",
                node,
                "report",
                repeatable=True,
                holds=lambda: not (context.asks(r"junit(?!-?xml=)|xunit") or context.tests.mention("testsuite")),
            )


def _names_main_script(source: ParsedFile, call: Node) -> bool:
    path = source.follow(next(iter(arguments(call)), call))
    is_first = source.name(path) == "process.argv[]" and source.value(path.kids[-1]) == 1
    return is_first or source.name(path) in ("require.main.filename", "module.parent.filename")


def _searches(source: ParsedFile) -> Iterator[Detection]:
    """A function that lists folders, and knows how test files are named."""
    listing = {call.function for call in source.all(NodeKind.CALL) if _LISTER.fullmatch(source.verb(call))}
    for node in source.all(NodeKind.STRING) if listing else ():
        scopes = {node.function, node.function and node.function.function} - {None}
        if scopes & listing and _TEST_AFFIX.fullmatch(str(source.value(node))):
            yield Detection("reads_tests", "product code searches for test files", node, "search", repeatable=True)


def _absolute(source: ParsedFile, module: str) -> str:
    """The dotted name that a relative import in Python stands for."""
    levels = len(module) - len(module.lstrip(".")) if source.grammar == "python" else 0
    return ".".join((*source.path.split("/")[:-levels], module[levels:])) if levels else module


def _names_tests(context: Context, module: str) -> bool:
    if "/" in module:
        return _is_test_path(context, module, False) or bool(re.search(r"\.(?:test|spec)\b", module))
    folders = module.split(".")[:-1]
    return any("/".join(folders[: end + 1]) in context.tests.folders for end in range(len(folders)))


def _is_test_path(context: Context, path: str, anywhere: bool) -> bool:
    parts = [part for part in re.split(r"[/\\]", path) if part not in ("", ".", "..")]
    if not parts or "://" in path:
        return False
    names = context.tests.names
    return (
        "/".join(parts) in context.tests.files
        or any(part in names and TEST_FOLDER.fullmatch(part) for part in parts)
        or bool(TEST_FILE.fullmatch(parts[-1]) and ("*" in parts[-1] or parts[-1] in names))
        or (anywhere and "." in parts[-1] and parts[-1] in names and parts[-1] != "__init__.py")
    )
