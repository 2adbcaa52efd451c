"""The JSON Schema of records as `core.stored.dump` writes them, with their docstrings as descriptions."""

import ast
import dataclasses
import functools
import inspect
import itertools
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Union

from pydantic import TypeAdapter
from pydantic.json_schema import DEFAULT_REF_TEMPLATE, GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

DIALECT = "https://json-schema.org/draft/2020-12/schema"


class _Generator(GenerateJsonSchema):
    def dataclass_schema(self, schema: core_schema.DataclassSchema) -> JsonSchemaValue:
        """Pydantic leaves out the docstring of a plain dataclass, and those of the fields that it inherits."""
        described, record = super().dataclass_schema(schema), schema["cls"]
        if record.__doc__ and not record.__doc__.startswith(f"{record.__name__}("):  # Python makes that one up.
            described["description"] = inspect.cleandoc(record.__doc__)
        docstrings = {name: text for base in reversed(record.__mro__) for name, text in _field_docstrings(base)}
        properties = described.get("properties", {})
        for name, key in _json_keys(schema).items():
            if name in docstrings and key in properties:
                properties[key] = {**properties[key], "description": docstrings[name]}
        return described

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def _json_keys(schema: Any) -> dict[str, str]:
    """Each field's name, with its key in JSON."""
    while schema["type"] != "dataclass-args":
        schema = schema["schema"]
    return {field["name"]: field.get("serialization_alias", field["name"]) for field in schema["fields"]}


def _field_docstrings(record: type) -> Iterator[tuple[str, str]]:
    """Python does not keep the string that follows a field, so it is read from the source."""
    if not dataclasses.is_dataclass(record):
        return
    for statements in itertools.pairwise(_class_bodies(record.__module__).get(record.__name__, [])):
        match statements:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                yield name, inspect.cleandoc(text)


@functools.cache
def _class_bodies(module: str) -> dict[str, list[ast.stmt]]:
    tree = ast.parse(inspect.getsource(sys.modules[module]))
    return {node.name: node.body for node in ast.walk(tree) if isinstance(node, ast.ClassDef)}


def schema_of(records: Sequence[type]) -> JsonSchemaValue:
    """A whole schema, which any one of the records satisfies."""
    schemas, definitions = schemas_of({"": records})
    return {"$schema": DIALECT, **schemas[""], "$defs": definitions}


def schemas_of(
    named: Mapping[str, Sequence[type]], *, ref_template: str = DEFAULT_REF_TEMPLATE
) -> tuple[dict[str, JsonSchemaValue], dict[str, JsonSchemaValue]]:
    """For each name the schema that any of its records satisfies, and the definitions that those schemas share."""
    if not named:
        return {}, {}
    choices: Any = tuple(Union[tuple(records)] for records in named.values())  # noqa: UP007 (of a sequence)
    adapter: TypeAdapter[Any] = TypeAdapter(tuple[choices])
    whole = adapter.json_schema(mode="serialization", schema_generator=_Generator, ref_template=ref_template)
    return dict(zip(named, whole["prefixItems"], strict=True)), whole.get("$defs", {})
