"""Probes: a call before each statement, which notes that it ran and under which test. No coverage tool is needed.

A file with probes depends on nothing else, so it works under any runner, compiler or subprocess. The first time that
a test runs a statement, a line is added to the log: the file's number, the statement's number and the test's mark.
The mark is the test's id in Python, its file in JavaScript and its folder in Go. It is empty outside any test.
"""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from trueloop.ecosystems.faults.dialects import GO, PYTHON
from trueloop.ecosystems.faults.outline import Outline, Statement, is_expression_body
from trueloop.ecosystems.syntax import text

_PYTHON = """\
import os
def probe(statement, seen=set(), variables=os.environ._data, open=os.open, write=os.write, close=os.close):
    key = statement, variables.get(b"TRUELOOP_TEST") or variables.get(b"PYTEST_CURRENT_TEST", b"")
    if key not in seen:
        seen.add(key)
        try:
            log = open(LOG, os.O_WRONLY | os.O_APPEND)
            write(log, b"FILE %d %s\\n" % key)
            close(log)
        except OSError:
            seen.discard(key)
"""
_JAVASCRIPT = """
;function PROBE(statement) {
  try {
    const all = globalThis, { env, argv } = all.process, seen = PROBE.seen || (PROBE.seen = []);
    const jest = env.JEST_WORKER_ID && all.expect, vitest = all.__vitest_worker__;
    PROBE.file = PROBE.file || (jest ? jest.getState().testPath : env.NODE_TEST_CONTEXT && argv[1]);
    const test = env.TRUELOOP_TEST || (vitest && vitest.filepath) || PROBE.file || "";
    if (seen[statement] === test) return;
    seen[statement] = test;
    const fs = all.process.getBuiltinModule ? all.process.getBuiltinModule("fs") : module["require"]("fs");
    fs.writeSync(PROBE.log || (PROBE.log = fs.openSync(LOG, "a")), "FILE " + statement + " " + test + "\\n");
  } catch (error) {}
}
"""
_GO_IMPORTS = '; import (trueloopos "os"; trueloopstrconv "strconv"; trueloopatomic "sync/atomic")'
_GO = """
var PROBESeen [COUNT]uint32
var PROBEFolder, _ = trueloopos.Getwd()

func PROBE(statement int) {
	if trueloopatomic.LoadUint32(&PROBESeen[statement]) == 0 {
		trueloopatomic.StoreUint32(&PROBESeen[statement], 1)
		if log, err := trueloopos.OpenFile(LOG, trueloopos.O_WRONLY|trueloopos.O_APPEND, 0); err == nil {
			log.WriteString("FILE " + trueloopstrconv.Itoa(statement) + " " + PROBEFolder + "\\n")
			log.Close()
		}
	}
}
"""

_Insertion = tuple[int, str]


def probe_for(statement: Statement, outline: Outline) -> Statement | None:
    """The statement whose probe speaks for this one: itself, or else the nearest around it that can have one."""
    holder: Statement | None = statement
    while holder and not _takes_a_probe(holder, outline):
        holder = holder.parent
    return holder


def with_probes(outline: Outline, statements: Iterable[Statement], *, number: int, log: Path) -> bytes:
    """The source with a probe at each of these statements, which `probe_for` has chosen. `number` names the file."""
    name = f"_trueloop_probe_{number}"

    def filled(template: str) -> str:
        template = template.replace("PROBE", name).replace("FILE", str(number))
        return template.replace("COUNT", str(len(outline.statements))).replace(
            "LOG", json.dumps(str(log), ensure_ascii=False)
        )

    ordered = sorted(statements, key=lambda statement: statement.number)
    if outline.dialect is PYTHON:
        first = next(s for s in outline.statements if not s.parent and not _must_come_first(s, outline))
        definition = f"{name} = (lambda names: exec({filled(_PYTHON)!r}, names) or names['probe'])({{}})"
        insertions = [_before_in_python(first, definition, outline.source)]
        insertions += [each for statement in ordered for each in _in_python(statement, name, outline.source)]
    elif outline.dialect is GO:
        package = next(child for child in outline.root.children if child.type == "package_clause")
        insertions = [(package.end_byte, _GO_IMPORTS), (len(outline.source), filled(_GO))]
        insertions += [(statement.node.start_byte, f"{name}({statement.number}); ") for statement in ordered]
    else:
        top = outline.source.find(b"\n") + 1 if outline.source.startswith(b"#!") else 0
        insertions = [(top, "// @ts-nocheck\n")] if outline.dialect.grammar != "javascript" else []
        insertions += [each for statement in ordered for each in _in_javascript(statement, name)]
        insertions.append((len(outline.source), filled(_JAVASCRIPT)))
    pieces, position = [], 0
    for offset, addition in sorted(insertions, key=lambda each: (each[0], each[1] != ")", each[1] != "}")):
        pieces += [outline.source[position:offset], addition.encode()]
        position = offset
    return b"".join([*pieces, outline.source[position:]])


def hits_in(log: str) -> Iterator[tuple[int, int, str]]:
    """The file's number, the statement's number and the mark, of each line that is whole."""
    for line in set(log.split("\n")):
        file, statement, mark = (*line.split(" ", 2), "", "")[:3]
        if file.isdecimal() and statement.isdecimal():
            yield int(file), int(statement), mark


def _takes_a_probe(statement: Statement, outline: Outline) -> bool:
    node = statement.node
    in_block = node.parent.type if node.parent else ""
    if in_block in ("source_file", "class_body") or node.type == "case_clause":
        return False
    return not (statement.quiet or _must_come_first(statement, outline))


def _must_come_first(statement: Statement, outline: Outline) -> bool:
    """As a docstring, a directive or a call of `super` must."""
    node = statement.node
    inner = node.named_children[0] if node.type == "expression_statement" else None
    is_first = inner and (inner.type in outline.dialect.strings or text(inner, "function") == "super")
    return bool(is_first) or node.type == "future_import_statement"


def _in_python(statement: Statement, name: str, source: bytes) -> list[_Insertion]:
    call, node = f"{name}({statement.number})", statement.node
    if is_expression_body(node):
        return [(node.start_byte, f"{call} or ("), (node.end_byte, ")")]
    return [_before_in_python(statement, call, source)]


def _before_in_python(statement: Statement, code: str, source: bytes) -> _Insertion:
    start = statement.node.start_byte
    indent = source[source.rfind(b"\n", 0, start) + 1 : start].decode(errors="replace").removeprefix("\ufeff")
    return start, f"{code}; " if indent.strip() else f"{code}\n{indent}"


def _in_javascript(statement: Statement, name: str) -> list[_Insertion]:
    """A function may be sent to a browser as text, without the probe's own."""
    call, node = f'typeof {name} == "function" && {name}({statement.number})', statement.node
    if is_expression_body(node):
        return [(node.start_byte, f"({call}, "), (node.end_byte, ")")]
    if node.parent and node.parent.type in ("program", "statement_block", "switch_case", "switch_default"):
        return [(node.start_byte, f";{call}; ")]
    return [(node.start_byte, f"{{{call}; "), (node.end_byte, "}")]
