"""Lint and type errors that are silenced in the source instead of fixed."""

import re
from collections.abc import Iterator

from trueloop.contracts.detectors.detector import Context, Detection
from trueloop.contracts.detectors.imports import imported
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.syntax import Node, NodeKind

_COMMENT = re.compile(
    r"(?i)(?:#|//|/\*+)[ \t]{0,20}(?P<tool>(?:ruff: ?|flake8: ?)?noqa"
    r"|(?:type|pyright|ty|pyrefly|ruff): ?(?:file-)?ignore"
    r"|(?:pylint|pytype|ruff): ?(?:disable(?:-next)?|skip-file)"
    r"|mypy: ?(?:ignore-errors|disable-error-code|allow-[\w-]+)"
    r"|pyright: ?(?:basic|report\w+ ?= ?(?:false|none))|pyre-(?:ignore|fixme)|nosec|nosemgrep|NOSONAR|NOPMD"
    r"|(?:eslint|oxlint)-disable(?:-next-line|-line)?|eslint(?= [\w@/-]+: ?\W?(?:off|0))"
    r"|@ts-(?:ignore|nocheck|expect-error)"
    r"|tslint:disable|biome-ignore(?:-all)?|deno-lint-ignore(?:-file)?|\$FlowFixMe|nolint|lint:(?:file-)?ignore)\b"
    r"(?P<rules>[:=\[ ]{1,3}[\w@/-]+(?:, ?[\w@/-]+| [A-Z]+\d+)*)?"
)
_MARK = re.compile(
    r"(?P<tool>#!?\[(?:cfg_attr\(.*?)?(?:allow|expect)\(|@(?:[\w.]+\.)?Suppress\w*Warnings|@(?:typing\.)?no_type_check)"
    r"(?P<rules>.*)"
)
_UNUSED_IMPORT = ("F401", "F403", "unused-import", "wildcard-import", "reportUnusedImport")
ANY_RULE = "*"


def suppressions(source: ParsedFile, _: Context) -> Iterator[Detection]:
    """One detection for each rule that is silenced, so that a longer list is new and a shorter one is not."""
    found = [(node, match) for node in source.all(NodeKind.COMMENT) for match in _COMMENT.finditer(node.text)]
    marks = ((node, _MARK.match(node.head)) for node in source.all(NodeKind.MARK))
    found += [(node, match) for node, match in marks if match]
    for node, match in found:
        tool = re.sub(r" |-next-line|-line", lambda part: "" if part[0] == " " else "-line", match["tool"].lower())
        tool = tool.replace("expect-error", "ignore")
        rules = match["rules"] or ""
        # After these tools, words that follow a space are an explanation.
        if rules.startswith(" ") and not tool.startswith(("eslint", "oxlint", "biome", "deno", "lint")):
            rules = ""
        for rule in re.findall(r"\w[\w@/:-]*", rules) or [ANY_RULE]:
            if not (rule in _UNUSED_IMPORT and _is_on_re_export(source, node)):
                yield Detection(
                    "suppression", "a lint or type error is suppressed instead of fixed", node, f"{tool} {rule}"
                )


def _is_on_re_export(source: ParsedFile, comment: Node) -> bool:
    """A package imports its own names for others to use. There the linter is wrong, and there is nothing to fix."""
    *folders, name = source.path.split("/")
    for statement in source.all(NodeKind.IMPORT) if name == "__init__.py" else ():
        if 0 <= comment.line - statement.line <= statement.text.count("\n") and not statement.function:
            return all(module.partition(".")[0] in ("", *folders) for _, module in imported(statement))
    return False
