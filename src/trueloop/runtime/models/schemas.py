"""JSON Schemas in the form that servers can hold a model to: closed, with every field required and no references."""

from collections.abc import Iterable
from typing import Any

Schema = dict[str, Any]


def record(**fields: Schema) -> Schema:
    """A model writes the fields in this order."""
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def text(longest: int, shortest: int = 0) -> Schema:
    """With no bound, a small model may never end a text."""
    return {"type": "string", "minLength": shortest, "maxLength": longest}


def one_of(texts: Iterable[str]) -> Schema:
    return {"type": "string", "enum": list(dict.fromkeys(texts))}


def list_of(item: Schema, fewest: int, most: int) -> Schema:
    return {"type": "array", "items": item, "minItems": fewest, "maxItems": most}


def closed(schema: Schema, definitions: Schema | None = None) -> Schema:
    """The schema that pydantic gives for a type, in that form."""
    definitions = definitions or schema.get("$defs", {})
    if "$ref" in schema:
        named = definitions[schema["$ref"].rpartition("/")[2]]
        schema = named | {key: value for key, value in schema.items() if key != "$ref"}
    kept = {key: value for key, value in schema.items() if key not in ("$defs", "title", "default", "pattern")}
    if "properties" in kept:
        kept |= record(**{name: closed(field, definitions) for name, field in kept["properties"].items()})
    if "items" in kept:
        kept["items"] = closed(kept["items"], definitions)
    if "anyOf" in kept:
        kept["anyOf"] = [closed(choice, definitions) for choice in kept["anyOf"]]
    return kept
