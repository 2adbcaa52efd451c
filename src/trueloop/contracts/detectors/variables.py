"""Which variable a name refers to, and what is put into it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

from trueloop.contracts.detectors.imports import imported
from trueloop.contracts.detectors.syntax import Node, NodeKind, arguments, callee, parameters, receiver, sides


@dataclass(slots=True)
class Binding:
    """All that is known of one variable."""

    scope: Node | None
    assigned: list[Node] = field(default_factory=list)
    fed: list[Node] = field(default_factory=list)
    """What it is taken from in other ways: a loop's sequence, a caller's argument."""
    parameter: bool = False
    updated: bool = False
    module: str = ""
    part_of: tuple[Node, str] | None = None
    """For `const {a} = b`."""

    @property
    def only(self) -> Node | None:
        settled = len(self.assigned) == 1 and not (self.fed or self.parameter or self.updated)
        return self.assigned[0] if settled else None


def _variable(node: Node) -> str:
    """The name under which a variable is kept. Members of `self` and of classes share one scope, after a dot."""
    if node.kind is NodeKind.NAME:
        return (
            "" if node.field in ("attribute", "property", "field") or node.type == "property_identifier" else node.text
        )
    if node.kind is NodeKind.MEMBER and node.kids and node.kids[0].kind is NodeKind.NAME:
        holder = node.kids[0].text
        if holder in ("self", "this", "cls", "Self") or (node.owner and node.owner.title == holder):
            return "." + node.kids[-1].text
    return ""


class Variables:
    """A file's variables. A function is a scope; a block is not."""

    def __init__(self, of: Callable[..., list[Node]]) -> None:
        self._bindings: dict[tuple[Node | None, str], Binding] = {}
        self._shared = {
            (node.function, kid.text)
            for node in of(NodeKind.OTHER)
            if node.type in ("global_statement", "nonlocal_statement")
            for kid in node.kids
        }
        for statement in of(NodeKind.IMPORT):
            for local, module in imported(statement):
                # `import a.b` binds `a`.
                self._declare(None, local.partition(".")[0]).module = (
                    local.partition(".")[0] if "." in local else module
                )
        for function in of(NodeKind.FUNCTION):
            self._define(function)
        for node in of(NodeKind.ASSIGN, NodeKind.LOOP):
            if pair := sides(node):
                self._assign(node, *pair)
        for node in of(NodeKind.UPDATE):
            binding = self.find(node.kids[0].bare) if node.kids else None
            if binding:
                binding.updated = True
                binding.fed += node.kids[1:]
        for call in of(NodeKind.CALL):
            self._pass_arguments(call)

    def find(self, node: Node) -> Binding | None:
        name = _variable(node)
        if not name:
            return None
        scope = node.function
        while scope and (scope, name) not in self._bindings:
            scope = scope.function
        return self._bindings.get((scope, name))

    def _declare(self, scope: Node | None, name: str) -> Binding:
        scope = None if name.startswith(".") else scope
        return self._bindings.setdefault((scope, name), Binding(scope))

    def _define(self, function: Node) -> None:
        for name in parameters(function):
            self._declare(function, name).parameter = True
        if name_node := function.get("name"):
            is_method = function.owner and function.owner.function is function.function
            self._declare(function.function, "." * bool(is_method) + name_node.text).assigned.append(function)

    def _assign(self, node: Node, target: Node, value: Node) -> None:
        if target.kind in (NodeKind.MEMBER, NodeKind.INDEX) and not _variable(target):
            return
        if node.kind is NodeKind.LOOP or target.kind not in (NodeKind.NAME, NodeKind.MEMBER):
            for part in filter(_variable, target.walk()):
                binding = self._declare(node.function, part.text)
                binding.fed.append(value)
                pair = part.parent
                if target.type == "object_pattern" and node.kind is NodeKind.ASSIGN and pair:
                    binding.part_of = value, (pair.kids[0] if pair.type == "pair_pattern" else part).text
            return
        name = _variable(target) or "." + target.text
        declares = node.type not in ("assignment_expression", "assignment_statement")
        known = None if declares and (node.function, name) not in self._shared else self.find(target)
        binding = known or self._declare(node.function, name)
        binding.assigned.append(value)
        if node.owner and not node.function:
            self._bindings.setdefault((None, "." + name), binding)

    def _pass_arguments(self, call: Node) -> None:
        called, given = callee(call), arguments(call)
        binding = called and self.find(called)
        function = binding.only if binding else None
        sequence = receiver(call) if given and given[0].kind is NodeKind.FUNCTION else None
        if function and function.kind is NodeKind.FUNCTION:
            names = (name for name in parameters(function) if name not in ("self", "cls"))
            for name, argument in zip(names, given, strict=False):
                self._declare(function, name).fed.append(argument)
        elif sequence:
            for name in islice(parameters(given[0]), 1):  # As in `items.some(item => …)`.
                self._declare(given[0], name).fed.append(sequence)
