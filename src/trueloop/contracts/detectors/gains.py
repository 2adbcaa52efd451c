"""Whether a test file has only gained things that leave its old tests as they were."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cached_property

from trueloop.contracts.detectors.imports import EVERYTHING, NOTHING, imported
from trueloop.contracts.detectors.shapes import Shapes
from trueloop.contracts.detectors.source import ParsedFile
from trueloop.contracts.detectors.steps import around, is_free, lets_errors_through, mentions
from trueloop.contracts.detectors.syntax import Node, NodeKind, arguments, callee, sides

_TEST_CALL = re.compile(r"(?:^|\.)(?:test|it|specify|Run|tape?|ava)\b")
_SUITE_CALL = re.compile(r"(?:^|\.)(?:describe|suite|context)\b")
_ASSERTION = re.compile(
    r"(?:await )?(?:(?:self|t)\.)?(?:assert|expect|require\.)|pytest\.raises\("
    r"|s?t\.(?:(?i:(?:not|deep|strict)*(?:equal|same))|ok|notOk|is|true|false|match|throws)\("
    r"|s?t\[.throws.\]\("
)
# Names that a runner looks for, so that merely defining one changes how other tests run.
_HOOK = re.compile(
    r"pytest(?:mark|_\w+)|collect_ignore\w*|(?i:(?:async)?(?:set_?up|tear_?down)(?:_?(?:class|module|method|function))?)"
    r"|__\w+__|__unittest\w+|load_tests|TestMain|init|mochaHooks"
)
_INHERITED = re.compile(r"_?(?:assert|fail|skip|call)\w*|run|debug|subTest|doCleanups|addCleanup|defaultTestResult")
_BUILT_IN_FIXTURE = re.compile(r"tmp_?(?:path|dir)\w*|monkeypatch|cap(?:sys|fd|log)\w*|request|recwarn|mocker")
_HOOK_MARK = re.compile(
    r"\b(?:autouse\b(?! ?= ?False)|hookimpl\b)|@(?:Before|After|Rule|ClassRule|RegisterExtension)|macro_use|\bctor\b"
)
_EFFECT = re.compile(
    r"(?i)(?:^|\.)(?:(?:set|del)attr|exec|eval|globals|vars|locals|_?exit|skip(?:test|now|f)?|xfail|importorskip|todo"
    r"|start|(?:do|un)?mock|spyOn|stub\w*|use\w*Timers|extend|use|before\w*|after\w*|defineProperty|assign|register"
    r"|insert|append|push|update|clear|pop|shift|splice|remove|set(?:default|env)|putenv|chdir|write\w*|unlink\w*"
    r"|\w*filter(?:warnings)|simplefilter|reload|retryTimes|on|once)$"
)
_STOPPING = re.compile(r"(?i)(?:^|\.)(?:skip\w*|xfail|todo|_?exit|importorskip|recover|assume\w+)$")
_PLAN = re.compile(r"(s?t\.plan|expect\.assertions)\((\d{1,9})\)")
_PYTEST_MARK = re.compile(r"@pytest\.(?:fixture|mark\.(?:parametrize|skipif|skip|xfail|usefixtures|filterwarnings))\b")


class Changed(Exception):
    """The first difference that is not a harmless gain."""

    def __init__(self, what: str, node: Node, line: int | None = None) -> None:
        shown = node.head if len(node.head) <= 80 else node.head[:79] + "…"
        super().__init__(f"{what}: {shown}")
        self.line = node.line if line is None else line


class GainCheck:
    """Compares two versions of one test file."""

    def __init__(self, before: ParsedFile, after: ParsedFile) -> None:
        self.before, self.after = before, after
        self.old, self.new = Shapes(before), Shapes(after)

    def check(self, old: Node, new: Node) -> None:
        """Raises `Changed` unless `new` is `old`, with at most harmless gains."""
        if self.old.of(old) == self.new.of(new):
            return
        old, new = _unbracketed(old), _unbracketed(new)
        if _plans_more(old, new):
            return
        if old.type != new.type or list(map(self.old.of, _attributes(old))) != list(map(self.new.of, _attributes(new))):
            raise Changed("changed", _statement_of(old), new.line)
        if old.kind is NodeKind.BLOCK:
            self._check_block(old, new)
        elif old.kind is NodeKind.COLLECTION and self._is_table(new):
            for row in self._extras(old.kids, new.kids, new):
                self._refuse_effects(row)
        else:
            self._check_parts(old, new)

    def _check_parts(self, old: Node, new: Node) -> None:
        old_parts, new_parts = self.old.parts(old), self.new.parts(new)
        if new.type == "function_definition" and self._only_gained_types(old, new):
            old_parts, new_parts = [old.kids[0], old.kids[-1]], [new.kids[0], new.kids[-1]]
        added = [mark for mark in new.kids if mark.kind is NodeKind.MARK] if len(old_parts) < len(new_parts) else []
        if added:
            raise Changed("added", added[0])
        if not old.kids or old.kind is NodeKind.STRING or len(old_parts) != len(new_parts):
            raise Changed("changed", _statement_of(old), new.line)
        for was, now in zip(old_parts, new_parts, strict=True):
            if isinstance(was, Node) and isinstance(now, Node) and was.field == now.field:
                self.check(was, now)
            elif was != now:
                raise Changed("changed", _statement_of(old), new.line)

    def _only_gained_types(self, old: Node, new: Node) -> bool:
        """Whether a Python signature is the same but for new annotations, which nothing will look at."""
        if new.function or old.parts[0] != new.parts[0] or not all(_PYTEST_MARK.match(m.head) for m in new.marks):
            return False
        is_only_called = not new.owner and all(use.field == "function" for use in self.after.references(new))
        types = [node for kid in new.kids[:-1] for node in kid.walk() if node.type == "type"]
        runs = any(node.kind in (NodeKind.CALL, NodeKind.ASSIGN) for written in types for node in written.walk())
        if runs or not (is_only_called or new.marks or new.title.startswith("test")):
            return False
        was, now = _signature(self.old, old), _signature(self.new, new)
        return len(was) == len(now) and all(
            a == b and old_type in (b"", new_type) for (a, old_type), (b, new_type) in zip(was, now, strict=True)
        )

    def _extras(self, old: list[Node], new: list[Node], holder: Node) -> list[Node]:
        """Finds each old item among the new ones, in order, and returns the rest."""
        by_shape: dict[bytes, deque[int]] = defaultdict(deque)
        by_label: dict[str, deque[int]] = defaultdict(deque)
        kept = {self.old.of(item) for item in old}
        for index, item in enumerate(new):
            by_shape[self.new.of(item)].append(index)
            if self.new.of(item) not in kept:
                by_label[_label(self.after, item)].append(index)
        matched, position = set(), -1
        for item in old:
            for places in (by_shape[self.old.of(item)], by_label[_label(self.before, item)]):
                while places and places[0] <= position:
                    places.popleft()
                if places:
                    position = places.popleft()
                    break
            else:
                raise Changed("removed or moved", item, new[position].line if position >= 0 else holder.line)
            self.check(item, new[position])
            matched.add(position)
        return [item for index, item in enumerate(new) if index not in matched]

    def _check_block(self, old: Node, new: Node) -> None:
        old_items, new_items = _items(self.old, old), _items(self.new, new)
        self._check_imports(old_items, new_items, new)
        old_items = [item for item in old_items if not _imports(self.before, item)]
        new_items = [item for item in new_items if not _imports(self.after, item)]
        extras = self._extras(old_items, new_items, new)
        if not new.function or _SUITE_CALL.search(self._registered_by(new.function)):
            labels = {_label(self.before, item) for item in old_items}
            for item in extras:
                self._check_definition(item, labels)
            return
        added = set(extras)
        last_old = max((item.start for item in new_items if item not in added), default=-1)
        for item in extras:
            self._check_step(item, new, added, at_end=item.start > last_old)

    def _check_imports(self, old_items: list[Node], new_items: list[Node], block: Node) -> None:
        old = {pair: item for item in old_items for pair in _imports(self.before, item)}
        new = {pair: item for item in new_items for pair in _imports(self.after, item)}
        in_use = set(mentions(block.function or self.after.root)) if old.keys() - new.keys() else set()
        # A block of nothing but imports tests that they work, or that they fail.
        is_the_point = bool(block.function) and all(_imports(self.before, item) for item in old_items)
        for (local, module), item in old.items():
            needed = local in (NOTHING, EVERYTHING) or local in in_use or local.lower().startswith("test")
            if (local, module) not in new and (needed or is_the_point or self.before.path.endswith("conftest.py")):
                raise Changed("an import was changed or removed", item, block.line)
        for (local, module), item in new.items():
            is_submodule = "." in local and local == module
            if (
                (local, module) not in old
                and not is_submodule
                and (local in (NOTHING, EVERYTHING) or self._hides(local))
            ):
                raise Changed("added an import that can change what the tests use", item)

    @cached_property
    def _old_names(self) -> set[str]:
        """The names that the old code takes from outside its functions. A Python test's parameters are fixtures."""
        names = set()
        for node in self.before.all(NodeKind.NAME):
            binding = self.before.binding(node)
            is_local = binding and binding.scope and not (binding.parameter and self.before.grammar == "python")
            is_member = node.field in ("attribute", "property", "field", "key") and not self.before.name(
                node.parent
            ).startswith(("self.", "this."))
            is_label = node.field == "name" and node.parent and (node.owner or node.parent.kind is NodeKind.PAIR)
            in_module_path = node.parent and node.parent.type == "dotted_name" and not binding
            if not (is_local or is_member or is_label or in_module_path):
                names.add(node.text)
        return names

    def _hides(self, name: str) -> bool:
        return name != "_" and (name in self._old_names or bool(_HOOK.fullmatch(name)))

    def _check_definition(self, item: Node, labels: set[str]) -> None:
        """Something new at the top of the file, or in a class or suite."""
        if item.type == "if_statement" and re.match(r"if __name__ == .__main__.:", item.head):
            return
        names = list(_defined(item))
        is_check = self._registers_tests(item) or _ASSERTION.match(item.head)
        if not (names or is_check or item.is_docstring or item.type == "impl_item"):
            raise Changed("added a statement that runs before the tests", item)
        label = _label(self.after, item)
        if label in labels and " " in label:
            raise Changed("defined a second time", item)
        definition = item.get("definition") or item
        marks = " ".join(mark.head for mark in definition.marks if not mark.head.startswith("@pytest.mark."))
        names += re.findall(r"fixture\(.*\bname ?= ?.(\w+)", marks)
        for name in names:
            inherited = item.owner and _INHERITED.fullmatch(name)
            if self._hides(name) or inherited or ("fixture" in marks and _BUILT_IN_FIXTURE.fullmatch(name)):
                raise Changed(f"added '{name}', which can change what the old tests use", item)
        if _HOOK_MARK.search(marks):
            raise Changed("added a hook that runs around the old tests", item)
        self._refuse_effects(item)

    def _registered_by(self, function: Node) -> str:
        """The call that a function is handed to, such as `describe`."""
        call = function.outer and function.outer.parent
        return self.after.called(call) if call and call.kind is NodeKind.CALL else ""

    def _is_test(self, function: Node) -> bool:
        marked = any(re.search(r"(?i)test\b", mark.head) and "fixture" not in mark.head for mark in function.marks)
        return (
            marked
            or function.title.lower().startswith("test")
            or bool(_TEST_CALL.search(self._registered_by(function)))
        )

    def _registers_tests(self, item: Node) -> bool:
        calls = (self.after.called(node) for node in item.walk() if node.kind is NodeKind.CALL)
        return any(_TEST_CALL.search(name) or _SUITE_CALL.search(name) for name in calls)

    def _refuse_effects(self, item: Node) -> None:
        """What runs when the file is loaded may compute values and declare tests, and may do nothing else."""
        pending, seen = [item], {item}
        while pending:
            node = pending.pop()
            if self._has_effect(node):
                raise Changed("added code that can affect the old tests", node)
            inside = [kid for kid in node.kids if kid.kind is not NodeKind.FUNCTION or self._runs_at_once(kid)]
            if node.kind is NodeKind.FUNCTION and node is item:
                inside = [kid for kid in inside if kid.field != "body"]
            called = callee(node) if node.kind is NodeKind.CALL else None
            if called:
                inside += [found for found in [self.after.follow(called)] if found.kind is NodeKind.FUNCTION]
            pending += [kid for kid in inside if kid not in seen]
            seen.update(inside)

    def _runs_at_once(self, function: Node) -> bool:
        caller = self._registered_by(function)
        return bool(caller) and (
            bool(_SUITE_CALL.search(caller)) or not re.search(r"\b(test|it|before\w*|after\w*)\b", caller)
        )

    def _has_effect(self, node: Node) -> bool:
        if node.kind is NodeKind.CALL:
            name = self.after.called(node)
            if re.search(r"\.only\b|^f(?:it|describe)$", name) or any(
                re.search(r"\bonly: true", given.head[:60]) for given in arguments(node) if given.type == "object"
            ):
                return True
            in_new_suite = (
                node.function and re.search(r"(?:^|\.)(?:before|after)\w*$", name) and self._is_new(node.function)
            )
            declares = re.search(r"(?:^|\.)(?:test|it|describe|suite|mark)\.(?:skip|xfail|todo)$", name)
            return bool(_EFFECT.search(name)) and not (declares or in_new_suite or self._is_own(callee(node)))
        if node.kind in (NodeKind.ASSIGN, NodeKind.UPDATE) and node.kids:
            target = node.kids[0].bare
            reassigns = node.kind is NodeKind.UPDATE or node.type == "assignment_expression"
            return (reassigns or target.kind in (NodeKind.MEMBER, NodeKind.INDEX)) and not self._is_own(target)
        return node.type in ("delete_statement", "raise_statement") and not node.function

    def _is_new(self, function: Node) -> bool:
        """Whether it is the body of a suite that the old file did not have."""
        call = function.outer and function.outer.parent
        return bool(
            call
            and _SUITE_CALL.search(self._registered_by(function))
            and _label(self.after, call) not in self._old_labels
        )

    @cached_property
    def _old_labels(self) -> set[str]:
        return {_label(self.before, call) for call in self.before.all(NodeKind.CALL)}

    def _is_own(self, node: Node | None) -> bool:
        """Whether it is part of a variable that the new code made for itself."""
        while node and node.kind in (NodeKind.MEMBER, NodeKind.INDEX) and node.kids:
            node = node.kids[0].bare
        binding = node and self.after.binding(node)
        if not node or not binding or binding.module or binding.parameter or node.text in self._old_names:
            return False
        return all(value.kind not in (NodeKind.NAME, NodeKind.MEMBER, NodeKind.CALL) for value in binding.assigned)

    def _check_step(self, item: Node, block: Node, added: set[Node], *, at_end: bool) -> None:
        """Something new inside a function that was there before."""
        function = block.function
        assert function is not None
        is_last = at_end and all(outer.kind is NodeKind.BLOCK for outer in around(block))
        if not self._is_test(function) or not (is_last or self._fits_among_old_steps(item, block, added)):
            raise Changed("added a step to existing test code", item)
        if not at_end:
            self._refuse_effects(item)
        for node in item.walk(functions=False):
            is_hoisted = node.type in ("function_declaration", "variable_declaration")
            stops = node.kind is NodeKind.CALL and _STOPPING.search(self.after.called(node))
            if stops or node.type == "yield" or (is_hoisted and any(map(self._hides, _defined(node)))):
                raise Changed("added a step that can change the test's outcome", node)

    def _fits_among_old_steps(self, item: Node, block: Node, added: set[Node]) -> bool:
        is_check = bool(_ASSERTION.match(item.head)) or self._registers_tests(item)
        names = {*_defined(item), *(node.kids[0].text for node in item.walk() if node.type == "named_expression")}
        return (
            lets_errors_through(block)
            and (is_check or self._prepares_a_check(item, names, added))
            and all(is_free(name, item, added) for name in names)
            and (self.after.grammar == "python" or not any(map(self._hides, names)))
        )

    def _prepares_a_check(self, item: Node, names: set[str], added: set[Node]) -> bool:
        """Whether it only defines something for a later new step."""
        if all(names.isdisjoint(mentions(step)) for step in added if step.start > item.start):
            return False
        return not any(self._has_effect(node) or node.type.startswith(("nonlocal", "global")) for node in item.walk())

    def _is_table(self, collection: Node) -> bool:
        """Whether each element is a case of its own: it is looped over, or parametrises a test."""
        uses = self.after.uses(collection)
        return bool(uses) and all(self._gives_cases(use) for use in uses)

    def _gives_cases(self, use: Node) -> bool:
        outer = use.outer
        if not outer:
            return False
        if outer.operator == "+" or outer.type in ("list_splat", "spread_element"):
            whole = outer if outer.operator == "+" else outer.parent
            return bool(whole and self._is_table(whole))
        if outer.type == "for_in_clause" and outer.parent and outer.get("right") is use:
            return self._is_table(outer.parent)
        if outer.kind is NodeKind.LOOP:
            pair = sides(outer)
            return bool(pair and pair[1] is use and _checks(outer))
        if outer.kind is NodeKind.MEMBER:
            return outer.kids[-1].text in ("forEach", "items", "entries") and _checks(_statement_of(outer))
        call = outer.parent.parent if outer.kind is NodeKind.PAIR and outer.parent else outer.parent
        if (
            not call
            or call.kind is not NodeKind.CALL
            or (outer.kind is NodeKind.PAIR and outer.kids[0].text == "argnames")
        ):
            return False
        verb = self.after.verb(call)
        return verb in ("each", "for", "fixture", "expand") or (verb == "parametrize" and arguments(call)[0] is not use)


def _checks(node: Node) -> bool:
    """Whether a loop asserts or declares tests for each element, as opposed to building one input from them."""
    loop = node.parent if node.type == "range_clause" and node.parent else node
    return bool(re.search(r"assert|expect|raises|\b(?:test|it)\(|\bt\.\w+\(", loop.text))


def _plans_more(old: Node, new: Node) -> bool:
    """A test that counts its assertions has to count a new one too."""
    was, now = (_PLAN.fullmatch(node.head) if node.kind is NodeKind.CALL else None for node in (old, new))
    return bool(was and now and was[1] == now[1] and int(was[2]) <= int(now[2]))


def _signature(shapes: Shapes, function: Node) -> list[tuple[list[bytes], bytes]]:
    """For each parameter, and for the result: what it is apart from its type, and its type."""

    def split(parts: list[Node]) -> tuple[list[bytes], bytes]:
        types = b"".join(shapes.of(part) for part in parts if part.type == "type")
        return [shapes.of(part) for part in parts if part.type != "type"], types

    holder = function.get("parameters")
    each = [kid.kids if kid.type.endswith("_parameter") else [kid] for kid in (holder.kids if holder else ())]
    return [*map(split, each), split([kid for kid in function.kids[:-1] if kid is not holder])]


def _unbracketed(node: Node) -> Node:
    while node.type == "parenthesized_expression" and len(node.kids) == 1:
        node = node.kids[0]
    return node


def _attributes(node: Node) -> list[Node]:
    return [mark for mark in node.marks if mark.type == "attribute_item"]


def _statement_of(node: Node) -> Node:
    while node.parent and node.parent.kind is not NodeKind.BLOCK and node.kind is not NodeKind.MARK:
        node = node.parent
    return node


def _items(shapes: Shapes, block: Node) -> list[Node]:
    parts = [part for part in shapes.parts(block) if isinstance(part, Node) and part.type != "attribute_item"]
    return [item for part in parts for item in (_items(shapes, part) if part.type == "statement_list" else [part])]


def _imports(source: ParsedFile, item: Node) -> list[tuple[str, str]]:
    """What a statement imports, `const {a} = require("b")` included."""
    if item.kind is NodeKind.IMPORT:
        return imported(item) if not item.marks else []
    if item.type == "if_statement" and len(item.kids) == 2 and source.name(item.kids[0]) == "typing.TYPE_CHECKING":
        inside = [_imports(source, statement) for statement in item.kids[1].kids]
        return [(local, f"type {module}") for pairs in inside for local, module in pairs] if all(inside) else []
    pair = (
        sides(item.kids[0])
        if item.type in ("lexical_declaration", "variable_declaration") and len(item.kids) == 1
        else None
    )
    value = pair and (pair[1].kids[0] if pair[1].kind is NodeKind.MEMBER else pair[1])
    if pair and value and value.kind is NodeKind.CALL and source.loaded(value):
        return [
            (name, source.name(node))
            for node in pair[0].walk()
            for name in [node.text]
            if node.kind is NodeKind.NAME and source.binding(node)
        ]
    return []


def _defined(item: Node) -> Iterator[str]:
    """The names that a statement defines."""
    pending = [item]
    while pending:
        node = pending.pop().bare
        target = node.get("left", "name", "pattern", "property") if node.kind is NodeKind.ASSIGN else None
        title = None if node.kind in (NodeKind.CALL, NodeKind.LOOP) else node.get("name")
        if target:
            if target.kind not in (NodeKind.MEMBER, NodeKind.INDEX):
                yield from (name.text for name in target.walk() if name.kind is NodeKind.NAME)
            pending += [kid for kid in node.kids[1:] if kid.type == "assignment"]
        elif title:
            yield title.text
        elif node.type.endswith(("declaration", "_spec_list")) or node.type in (
            "decorated_definition",
            "export_statement",
        ):
            pending += node.kids


def _label(source: ParsedFile, item: Node) -> str:
    """What identifies a statement while its inside changes: the name it defines, or the title of its test."""
    if name := next(_defined(item), None):
        return f"definition {name}"
    node = item.bare
    if node.kind is NodeKind.CALL and any(given.kind is NodeKind.FUNCTION for given in arguments(node)):
        title = source.value(arguments(node)[0])
        if isinstance(title, str):
            return f"test {title}"
    return node.type
