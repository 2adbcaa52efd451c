"""An argument that the task gives a meaning, and that the function accepts and does nothing with."""

import re
from collections import defaultdict
from collections.abc import Iterator

from trueloop.contracts.detectors.detector import Context, Detection
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.stubs import is_abstract, is_placeholder
from trueloop.contracts.detectors.syntax import Node, NodeKind, derives, parameters

_LOG = re.compile(r"(?i)(?:console|log\w*(?:\(\))?)\.(?:trace|debug|info)$")
_ALL_ARGUMENTS = {"arguments", "locals", "vars", "eval"}
_HAS_NO_EFFECT = re.compile(
    r"(?i)ignor|unused|no longer|deprecat|regardless|whatever|independent|compatib|no effect|reserved|\bstop\b"
    r"|(?:not|n't|never) (?:\w+ )?(?:use|depend|need|matter|affect)|instead of|忽略"
)


def ignored_arguments(source: ParsedFile, context: Context) -> Iterator[Detection]:
    namesakes = defaultdict(list)
    # The other languages can use a variable inside a string, or must keep to an interface that is declared elsewhere.
    for function in source.all(NodeKind.FUNCTION) if source.grammar not in ("go", "rust", "java") else ():
        namesakes[function.title].append(function)
    for title, (function, *others) in namesakes.items():
        about = context.about(title)
        if others or not about or _HAS_NO_EFFECT.search(about) or _has_set_signature(source, function, context):
            continue
        # A signature says that there is an argument, and not that it matters.
        prose = re.sub(rf"{re.escape(title)}\([^()]*\)", "", about)
        used = _used(source, function, logs_count=bool(re.search(r"(?i)\b(?:log|trac|debug|print)", prose)))
        for name in _accepted(function) if used.isdisjoint(_ALL_ARGUMENTS) else ():
            spelling = re.sub(r"_|(?<=[a-z])(?=[A-Z])", "[-_ ]?", name).replace("$", r"\$")
            if name not in used and re.search(rf"(?i)\b{spelling}\b" if len(name) > 1 else f"`{spelling}`", prose):
                # A placeholder ignored it too, which is no excuse for the code that takes its place.
                key = f"{title} {name} {is_placeholder(source, function)}"
                yield Detection("stub", f"{title} does nothing with {name}, which the task speaks of", function, key)


def _has_set_signature(source: ParsedFile, function: Node, context: Context) -> bool:
    """A hook, an override or a decorated function takes what its caller gives, whether it needs it or not."""
    if not function.get("body") or function.marks or is_abstract(function, context):
        return True
    owner = function.owner
    if not owner:
        return bool(function.function) or (function.outer is not None and function.outer.kind is NodeKind.PAIR)
    return derives(owner) or function.title == "constructor" or is_placeholder(source, function)


def _accepted(function: Node) -> list[str]:
    holder = function.get("parameters")
    options = [node.text for node in holder.walk() if node.type.endswith("identifier_pattern")] if holder else []
    names = dict.fromkeys((*parameters(function), *options))
    return [name for name in names if not name.startswith("_") and name not in ("self", "cls", "this")]


def _used(source: ParsedFile, function: Node, *, logs_count: bool) -> set[str]:
    holder = function.get("parameters")
    defaults = [node for node in holder.walk() if node.field in ("right", "value")] if holder else []
    names, pending = set(), [*defaults, *(kid for kid in function.kids if kid.field == "body")]
    while pending:
        node = pending.pop()
        if node.kind is NodeKind.NAME and node.field not in ("attribute", "property", "key"):
            names.add(node.text)
        elif logs_count or node.kind is not NodeKind.CALL or not _LOG.search(source.called(node)):
            pending += node.kids
    return names
