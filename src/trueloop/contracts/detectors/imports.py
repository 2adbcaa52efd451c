"""What an import statement binds."""

import re
from collections.abc import Iterator

from trueloop.contracts.detectors.syntax import Node, NodeKind

EVERYTHING = "*"
NOTHING = ""


def module_name(specifier: str) -> str:
    """`node:assert/strict` and `math/rand` as dotted names. A relative path stays a path."""
    return specifier if specifier.startswith((".", "/")) else specifier.removeprefix("node:").replace("/", ".")


def imported(statement: Node) -> list[tuple[str, str]]:
    """Pairs of a local name and the dotted name that it stands for."""
    if source := statement.get("source"):
        return list(_javascript(statement, module_name(source.text[1:-1])))
    if argument := statement.get("argument"):
        return list(_rust(argument))
    if statement.type != "import_declaration":
        return list(_python(statement))
    if specs := [node for node in statement.walk() if node.type == "import_spec"]:
        return [_go(spec) for spec in specs]
    name = re.sub(r"^import (?:static )?|[ ;]", "", statement.head)
    return [(name.rpartition(".")[2], name)]


def _python(statement: Node) -> Iterator[tuple[str, str]]:
    module = statement.get("module_name")
    prefix = module.text + "." if module else ""
    for kid in statement.kids:
        if kid.type == "wildcard_import":
            yield EVERYTHING, prefix + EVERYTHING
        elif kid.type == "aliased_import":
            yield kid.kids[-1].text, prefix + kid.kids[0].text
        elif kid.field == "name":
            yield kid.text, prefix + kid.text


def _javascript(statement: Node, module: str) -> Iterator[tuple[str, str]]:
    if statement.kids[0].field == "source":
        yield NOTHING, module
    for node in statement.walk():
        if node.type == "import_specifier" and node.kids:
            yield node.kids[-1].text, f"{module}.{node.kids[0].text}".removesuffix(".default")
        elif node.kind is NodeKind.NAME and node.parent and node.parent.type in ("import_clause", "namespace_import"):
            yield node.text, module


def _go(spec: Node) -> tuple[str, str]:
    module = module_name(spec.kids[-1].text[1:-1])
    local = spec.kids[0].text if len(spec.kids) > 1 else re.sub(r"\.v\d+$", "", module).rpartition(".")[2]
    return {".": EVERYTHING, "_": NOTHING}.get(local, local), module


def _rust(argument: Node) -> Iterator[tuple[str, str]]:
    pending = [("", argument)]
    while pending:
        prefix, node = pending.pop()
        if node.type == "use_list":
            pending += [(prefix, kid) for kid in node.kids]
        elif node.type == "scoped_use_list":
            pending.append((f"{prefix}{node.kids[0].head}::", node.kids[-1]))
        else:
            path, _, alias = node.head.partition(" as ")
            name = (prefix + path).replace("::", ".").removesuffix(".self")
            yield alias or name.rpartition(".")[2], name
