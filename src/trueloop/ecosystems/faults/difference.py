"""Where two versions of a source file may behave differently."""

import difflib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from trueloop.ecosystems.faults.outline import Outline, Statement
from trueloop.ecosystems.syntax import text, walk

_TYPE_MODULES = ("typing", "typing_extensions", "collections.abc", "__future__")

_BRANCH_WORDS = ("elif", "else", "except", "catch", "finally", "case", "default")

_Step = tuple[Hashable, Statement]


@dataclass(frozen=True)
class Difference:
    statements: dict[Statement, list[int]]
    """Those of the new version that are new or changed, each with its lines that are."""
    elsewhere: bool
    """Statements are gone, or a name is imported from another place."""

    def __bool__(self) -> bool:
        return bool(self.statements) or self.elsewhere

    @property
    def lines(self) -> set[int]:
        return {line for lines in self.statements.values() for line in lines}


def changed_lines(before: Outline | None, after: Outline) -> set[int]:
    return difference(before, after).lines


def difference(before: Outline | None, after: Outline) -> Difference:
    """Each function is compared with its namesake, so one that has only moved has not changed."""
    old, new = _by_scope(before), _by_scope(after)
    old_text, new_text = before.source.split(b"\n") if before else [], after.source.split(b"\n")
    changed: dict[Statement, list[int]] = {}
    elsewhere = bool(before and (old.keys() - new.keys() or _imports_differ(before, after)))
    for scope, steps in new.items():
        removed, added = _unmatched(old.get(scope, []), steps)
        elsewhere |= bool(removed)
        kept = {old_text[line - 1].strip() for statement in removed for line in statement.lines}
        for statement in added:
            lines = [line for line in statement.lines if new_text[line - 1].strip() not in kept]
            changed[statement] = lines or [statement.line]
    return Difference(changed, elsewhere)


def _by_scope(outline: Outline | None) -> dict[str, list[_Step]]:
    """The statements in order, with a step of its own for the end of each block: moving that is a change too."""
    loud = [statement for statement in outline.statements if not statement.quiet] if outline else []
    steps: list[tuple[int, _Step]] = [(2 * each.node.start_byte + 1, (each.meaning, each)) for each in loud]
    last_in_block = {(each.parent, each.node.parent): each for each in loud}
    for (holder, _), last in last_in_block.items():
        if holder and holder.scope == last.scope:
            # The keywords before a block say which branch it is.
            branch = sum(p.type in _BRANCH_WORDS and p.end_byte <= last.node.start_byte for p in holder.parts)
            steps.append((2 * last.node.end_byte, (("end", branch), holder)))
    scopes: dict[str, list[_Step]] = {}
    for _, step in sorted(steps, key=lambda each: each[0]):
        scopes.setdefault(step[1].scope, []).append(step)
    return scopes


def _unmatched(old: Sequence[_Step], new: Sequence[_Step]) -> tuple[list[Statement], list[Statement]]:
    old_keys, new_keys = [key for key, _ in old], [key for key, _ in new]
    if old_keys == new_keys:
        return [], []
    removed: list[Statement] = []
    added: list[Statement] = []
    for kind, old_start, old_end, start, end in difflib.SequenceMatcher(None, old_keys, new_keys).get_opcodes():
        if kind != "equal":
            removed += [statement for _, statement in old[old_start:old_end]]
            added += [statement for key, statement in new[start:end] if key == statement.meaning]
    # If nothing but the end of a block has moved, `removed` says that something has changed.
    return removed, added


def _imports_differ(before: Outline, after: Outline) -> bool:
    old, new = dict(_imported(before)), dict(_imported(after))
    for_effect = {name for name in old.keys() ^ new.keys() if name.startswith("!")}
    return bool(for_effect) or any(new.get(name, source) != source for name, source in old.items())


def _imported(outline: Outline) -> Iterator[tuple[str, str]]:
    """Each name, with what it stands for. An import that binds none is listed as `!` and its module."""
    for node in (statement.node for statement in outline.statements if statement.node.type in outline.dialect.imports):
        module = (text(node, "module_name") or text(node, "source")).strip("'\"")
        if module in _TYPE_MODULES or text(node).startswith("import type"):
            continue
        for spec in walk(node, "import_spec"):
            path, name = text(spec, "path").strip('"`'), text(spec, "name")
            yield (f"!{path}" if name == "_" else name or path.rpartition("/")[2]), path
        for named in (*node.children_by_field_name("name"), *walk(node, "import_specifier")):
            original = text(named, "name") or text(named)
            yield text(named, "alias") or original, f"{module} {original}"
        for clause in walk(node, "import_clause", "namespace_import"):
            yield from ((text(name), module) for name in clause.named_children if name.type == "identifier")
        if node.named_child_count == 1 and node.child_by_field_name("source"):
            yield f"!{module}", module
