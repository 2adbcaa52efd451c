"""What each language calls the parts of its syntax, in the words of its tree-sitter grammar."""

from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class Dialect:
    grammar: str
    blocks: frozenset[str]
    """Nodes whose children are statements."""
    functions: frozenset[str]
    classes: frozenset[str]
    types: frozenset[str]
    """Nodes that are gone by the time the code runs."""
    imports: frozenset[str]
    idle: frozenset[str]
    """Statements that do nothing."""
    strings: frozenset[str]
    negation: str
    """A condition, negated."""
    nothing: str
    """A statement that does nothing."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


PYTHON = Dialect(
    grammar="python",
    blocks=_words("module block"),
    functions=_words("function_definition lambda"),
    classes=_words("class_definition"),
    types=_words("type type_parameter"),
    imports=_words("import_statement import_from_statement future_import_statement"),
    idle=_words("pass_statement type_alias_statement"),
    strings=_words("string concatenated_string"),
    negation="not ({})",
    nothing="pass",
)
JAVASCRIPT = Dialect(
    grammar="javascript",
    blocks=_words("program statement_block class_body"),
    functions=_words(
        "function_declaration function_expression arrow_function method_definition generator_function "
        "generator_function_declaration"
    ),
    classes=_words("class_declaration abstract_class_declaration class"),
    types=_words(
        "type_annotation type_parameters type_arguments type_predicate_annotation asserts_annotation "
        "implements_clause accessibility_modifier override_modifier"
    ),
    imports=_words("import_statement"),
    idle=_words(
        "empty_statement type_alias_declaration interface_declaration ambient_declaration function_signature "
        "method_signature abstract_method_signature index_signature hash_bang_line"
    ),
    strings=_words("string template_string"),
    negation="!({})",
    nothing=";",
)
GO = Dialect(
    grammar="go",
    blocks=_words("source_file statement_list"),
    functions=_words("function_declaration method_declaration func_literal"),
    classes=frozenset(),
    types=frozenset(),
    imports=_words("import_declaration"),
    idle=_words("empty_statement package_clause"),
    strings=_words("interpreted_string_literal raw_string_literal"),
    negation="!({})",
    nothing="",
)

_BY_SUFFIX = {
    "py": PYTHON,
    "go": GO,
    "tsx": replace(JAVASCRIPT, grammar="tsx"),
    **dict.fromkeys(("js", "cjs", "mjs", "jsx"), JAVASCRIPT),
    **dict.fromkeys(("ts", "cts", "mts"), replace(JAVASCRIPT, grammar="typescript")),
}


def dialect_of(path: str) -> Dialect | None:
    return _BY_SUFFIX.get(path.rpartition(".")[2])
