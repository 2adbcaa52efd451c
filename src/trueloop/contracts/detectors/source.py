"""A parsed file, and what its expressions stand for: through aliases, variables, helpers and spelled-out strings."""

import base64
import codecs
import operator
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from functools import cached_property

from trueloop.contracts.detectors.imports import imported, module_name
from trueloop.contracts.detectors.literals import Items, Keyword, Value, pieces, scalar, spelled
from trueloop.contracts.detectors.syntax import Node, NodeKind, arguments, callee, grammar_of, parse, receiver, sides
from trueloop.contracts.detectors.variables import Binding, Variables

# Every question about one expression has a fixed price, so that a file costs time in proportion to its size.
_MOST_STEPS = 40
_MOST_REACHED = 200
_MOST_CHARACTERS = 2_000

_LOADERS = re.compile(
    r"require|import|__import__|importlib\.import_module|sys\.modules\.get|process\.getBuiltinModule"
    r"|.*createRequire\(\)|(java\.lang\.)?Class\.forName"
)
_DECODERS: dict[str, Callable[[str], bytes]] = {
    **dict.fromkeys(("b64decode", "atob", "base64"), base64.b64decode),
    **dict.fromkeys(("fromhex", "unhexlify", "hex"), bytes.fromhex),
    **dict.fromkeys(("rot13", "rot_13"), lambda text: codecs.encode(text, "rot13").encode()),
}
_CONVERSIONS: dict[str, Callable[[str], str]] = {
    **dict.fromkeys(("decode", "encode", "toString", "to_string", "to_owned", "into", "strip", "trim"), str),
    **dict.fromkeys(("upper", "toUpperCase"), str.upper),
    **dict.fromkeys(("lower", "toLowerCase"), str.lower),
}
_ARITHMETIC: dict[str, Callable[[float, float], float]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_OPPOSITES: dict[Value | None, Keyword] = {
    Keyword.TRUE: Keyword.FALSE,
    Keyword.FALSE: Keyword.TRUE,
    0: Keyword.TRUE,
    1: Keyword.FALSE,
}
_COLLECTORS = frozenset(("set", "frozenset", "tuple", "list", "dict", "Set", "Map", "freeze", "of", "asList", "vec"))


class ParsedFile:
    def __init__(self, path: str, data: bytes, grammar: str | None = None) -> None:
        self.path = path
        self.grammar = grammar or grammar_of(path) or ""
        self.nodes = parse(self.grammar, data)
        self.root = self.nodes[0]
        self._by_kind: dict[NodeKind, list[Node]] = defaultdict(list)
        for node in self.nodes:
            self._by_kind[node.kind].append(node)
        self._names: dict[Node, str] = {}
        self._values: dict[Node, Value | None] = {}
        self._steps = 0

    def all(self, *kinds: NodeKind) -> list[Node]:
        return [node for kind in kinds for node in self._by_kind[kind]]

    @cached_property
    def _variables(self) -> Variables:
        return Variables(self.all)

    def binding(self, node: Node) -> Binding | None:
        return self._variables.find(node)

    @cached_property
    def _uses(self) -> dict[int, list[Node]]:
        uses = defaultdict(list)
        for node in self.all(NodeKind.NAME, NodeKind.MEMBER):
            outer = node.outer
            if not (outer and outer.kind is NodeKind.ASSIGN and outer.kids[0].bare is node):
                uses[id(self.binding(node))].append(node)
        return uses

    def uses(self, value: Node) -> list[Node]:
        """Where a value is used: where it stands or, if it is given a name there, wherever that name is read."""
        outer = value.outer
        pair = sides(outer) if outer and outer.kind is NodeKind.ASSIGN else None
        if pair:
            binding = self.binding(pair[0])
            return self._uses[id(binding)][:_MOST_REACHED] if binding else []
        return [value]

    def references(self, function: Node) -> list[Node]:
        name = function.get("name")
        binding = name and self.binding(name)
        return (
            [use for use in self._uses[id(binding)][:_MOST_REACHED] if use is not name]
            if binding
            else self.uses(function)
        )

    def modules(self) -> Iterator[tuple[Node, str]]:
        """Each import, by statement or by call, and the name that it imports."""
        for node in self.all(NodeKind.IMPORT) if self.grammar != "rust" else ():
            yield from ((node, module) for _, module in imported(node))
        for node in self.all(NodeKind.CALL):
            if module := self.loaded(node):
                yield node, module

    def follow(self, node: Node) -> Node:
        """What a variable was set to, if it is set once; and the elements of `set([…])` and its like."""
        for _ in range(_MOST_STEPS):
            node = node.bare
            binding = self.binding(node)
            if binding and binding.only:
                node = binding.only
            elif node.kind is NodeKind.CALL and self.verb(node) in _COLLECTORS and len(arguments(node)) == 1:
                node = arguments(node)[0]
            else:
                break
        return node

    def elements(self, node: Node) -> list[Node] | None:
        node = self.follow(node)
        if node.kind is NodeKind.CALL and self.verb(node) in ("of", "asList", "vec"):
            return arguments(node)
        return node.kids if node.kind is NodeKind.COLLECTION else None

    def reach(self, node: Node) -> Iterator[Node]:
        """The nearest nodes that can flow into an expression: its own, then those of its variables and helpers."""
        pending, seen = deque([node]), {node}
        while pending:
            node = pending.popleft()
            yield node
            sources = node.kids[:_MOST_REACHED]
            if binding := self.binding(node):
                sources = [*sources, *binding.assigned[:8], *binding.fed[:8]]
            for source in sources:
                if source not in seen and len(seen) < _MOST_REACHED:
                    seen.add(source)
                    pending.append(source)

    def reaches(self, node: Node, names: re.Pattern[str]) -> bool:
        return any(names.search(self.name(found)) for found in self.reach(node))

    def texts(self, node: Node) -> list[str]:
        """The strings that an expression may be, or hold."""
        found, pending = [], deque([node])
        for _ in range(_MOST_STEPS):
            if not pending:
                break
            node = pending.popleft().bare
            value = self.value(node)
            if isinstance(value, str) and not isinstance(value, Items):
                found.append(value)
            elif elements := self.elements(node):
                pending += elements[:_MOST_STEPS]
            elif binding := self.binding(node):
                pending += binding.assigned[:8] + binding.fed[:8]
            elif node.kind is NodeKind.STRING:
                found += [piece for piece in pieces(node) if isinstance(piece, str)]
        return found

    def name(self, node: Node | None) -> str:
        """The dotted name of what an expression refers to, such as `os.environ.get()`; or nothing."""
        if node is None or self._steps > _MOST_STEPS:
            return ""
        if node not in self._names:
            self._names[node] = ""  # What refers to itself ends here.
            self._steps += 1
            self._names[node] = self._name(node.bare)[-_MOST_REACHED:]
            self._steps -= 1
        return self._names[node]

    def called(self, call: Node) -> str:
        function = callee(call)
        subject = receiver(call) if call.type == "method_invocation" else None
        return f"{self.name(subject)}.{function.text}" if subject and function else self.name(function)

    def verb(self, call: Node) -> str:
        """The last part of the name of what is called."""
        return self.called(call).rpartition(".")[2]

    def _name(self, node: Node) -> str:
        if node.kind is NodeKind.NAME:
            binding = self.binding(node)
            if binding and binding.part_of:
                return f"{self.name(binding.part_of[0])}.{binding.part_of[1]}"
            return (binding and (binding.module or self.name(binding.only))) or node.text
        if node.kind is NodeKind.MEMBER and node.kids:
            return f"{self.name(node.kids[0])}.{node.kids[-1].head}".removesuffix(".default")
        if node.kind is NodeKind.INDEX and len(node.kids) > 1:
            holder, key = self.name(node.kids[0]), self.value(node.kids[-1])
            if not isinstance(key, str):
                return holder + "[]"
            return key if holder == "sys.modules" else f"{holder.removesuffix('.__dict__')}.{key}"
        if node.kind is NodeKind.CALL:
            return self._result_name(node)
        if node.type in ("generic_function", "generic_type"):
            return self.name(node.kids[0])
        return node.text if node.type in ("import", "meta_property") else ""

    def _result_name(self, call: Node) -> str:
        called, given = self.called(call), arguments(call)
        key = self.value(given[1]) if called in ("getattr", "Reflect.get") and len(given) > 1 else None
        if isinstance(key, str):
            return f"{self.name(given[0])}.{key}"
        return self.loaded(call) or called + "()"

    def loaded(self, call: Node) -> str:
        """The module that a call such as `require` loads."""
        given = arguments(call)
        module = self.value(given[0]) if given and _LOADERS.fullmatch(self.called(call)) else None
        return module_name(module) if isinstance(module, str) else ""

    def value(self, node: Node | None) -> Value | None:
        """The constant that an expression comes to, if it does."""
        if node is None or self._steps > _MOST_STEPS:
            return None
        if node not in self._values:
            self._values[node] = None
            self._steps += 1
            value = self._value(self.follow(node))
            self._steps -= 1
            if not (isinstance(value, str) and len(value) > _MOST_CHARACTERS):
                self._values[node] = value
        return self._values[node]

    def _value(self, node: Node) -> Value | None:
        if node.kind in (NodeKind.NUMBER, NodeKind.WORD):
            return scalar(node)
        if node.kind is NodeKind.STRING:
            parts = [self.value(p.kids[0]) if isinstance(p, Node) and p.kids else p for p in pieces(node)]
            return _joined("", [None if isinstance(part, Node) else part for part in parts])
        if node.kind is NodeKind.PAIR and len(node.kids) == 2:
            return _joined(",", [self.key(node), self.value(node.kids[1])])
        elements = self.elements(node)
        if elements is not None:
            text = _joined(",", [self.value(item) for item in elements]) if len(elements) < _MOST_REACHED else None
            return None if text is None else Items(text)
        if node.kind is NodeKind.CALL:
            return self._converted(node)
        return self._computed(node)

    def key(self, pair: Node) -> Value | None:
        key = pair.kids[0]
        written_bare = key.type == "property_identifier" or pair.type == "keyword_argument"
        return key.text if written_bare else self.value(key)

    def _computed(self, node: Node) -> Value | None:
        if node.type == "concatenated_string":
            return _joined("", [self.value(kid) for kid in node.kids])
        if node.kind is NodeKind.INDEX and node.kids and node.kids[-1].head == "::-1":
            text = self.value(node.kids[0])
            return text[::-1] if isinstance(text, str) else None
        if len(node.kids) == 1 and node.operator in ("not", "!"):
            return _OPPOSITES.get(self.value(node.kids[0]))
        if not 0 < len(node.kids) <= 2 or node.operator not in _ARITHMETIC:
            return None
        left, right = self.value(node.kids[0]) if len(node.kids) == 2 else 0, self.value(node.kids[-1])
        if isinstance(left, int | float) and isinstance(right, int | float) and max(abs(left), abs(right)) < 1e150:
            return _ARITHMETIC[node.operator](left, right)
        return _joined("", [left, right]) if node.operator == "+" else None

    def _converted(self, call: Node) -> Value | None:
        verb, given = self.verb(call), arguments(call)[:_MOST_REACHED]
        subject, values = receiver(call), [self.value(node) for node in given]
        if verb == "join" and subject and len(given) == 1:
            for sequence, separator in ((subject, given[0]), (given[0], subject)):
                items = self.elements(sequence)
                glue = self.value(separator) if items else None
                if items and isinstance(glue, str):
                    return _joined(glue, [self.value(item) for item in items[:_MOST_REACHED]])
        if verb in ("chr", "fromCharCode"):
            return _joined("", [chr(code) if isinstance(code, int) and 0 <= code < 0xD800 else None for code in values])
        decode = (_DECODERS.get(verb) or _DECODERS.get(str(values[-1]))) if values else None
        if decode and isinstance(values[0], str):
            try:
                return decode(values[0]).decode()
            except ValueError:
                return None
        text = self.value(subject) if verb in _CONVERSIONS else None
        return _CONVERSIONS[verb](text) if isinstance(text, str) else None


def _joined(separator: str, values: list[Value | None]) -> str | None:
    return None if None in values else separator.join(spelled(value) for value in values if value is not None)
