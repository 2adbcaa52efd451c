"""Product code that reads the tests, their data or their report."""

import re
from collections.abc import Iterator

from trueloop.signs.places import TEST_FILE, TEST_FOLDER
from trueloop.signs.sign import Context, Sign
from trueloop.signs.source import Source
from trueloop.signs.syntax import Kind

_READER = re.compile(
    r"(?i)open\w*|read\w*|write\w*|load\w*|i?r?glob\w*|walk\w*|(?:list|scan|iter)dir|include_(?:str|bytes)|copy\w*"
    r"|createReadStream|require|import|run_path|spec_from_file_location|getlines?|unlink\w*|remove|getResource\w*"
)
_REPORT = re.compile(r"--(?:junit-?xml|test-reporter|report-?log)|^(?:\S*/)?junit[\w-]*\.xml$|</?failure\b|^xmlpath$")


def reading(source: Source, context: Context) -> Iterator[Sign]:
    for node, module in source.modules():
        parts = re.split(r"[./]", module)
        # Only the project's own tests count, and `from a import test_b` may be an ordinary function.
        if _names_tests(context, module) or (parts[0] in ("tests", "conftest") or parts[0].startswith("test_")):
            yield Sign("reads_tests", f"product code imports {module}, which belongs to the tests", node, module)
    for call in source.all(Kind.CALL):
        if _READER.fullmatch(source.verb(call)) and not source.loaded(call):
            nodes = [node for node in source.reach(call) if node.kind is not Kind.NAME]
            paths = [text for node in nodes for text in source.texts(node) if text and " " not in text]
            deep = source.verb(call) == "rglob" or any("**" in path for path in paths)
            if found := next((path for path in paths if _is_test_path(context, path, deep)), None):
                yield Sign("reads_tests", f"product code opens '{found}', which belongs to the tests", call, found)
    for node in source.all(Kind.STRING, Kind.OPERATION):
        text = source.value(node)
        if isinstance(text, str) and _REPORT.search(text) and not (node.parent and node.parent.is_docstring):
            yield Sign(
                "reads_tests",
                "product code looks for the test report",
                node,
                "report",
                habit=True,
                holds=lambda: not (context.asks(r"junit(?!-?xml=)|xunit") or context.tests.mention("testsuite")),
            )


def _names_tests(context: Context, module: str) -> bool:
    if "/" in module:
        return _is_test_path(context, module, False) or bool(re.search(r"\.(?:test|spec)\b", module))
    folders = module.strip(".").split(".")[:-1]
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
