"""The part of the regex and schema scorers that runs in a worker. It is here, since this package is quick to import."""

import re
from typing import Any


def search(pattern: str, text: str, ignore_case: bool) -> str | None:
    match = re.search(pattern, text, re.IGNORECASE if ignore_case else 0)
    return match[0] if match else None


def misfit(schema: dict[str, Any], value: Any) -> str | None:
    import jsonschema
    import referencing

    # With a registry of our own, a `$ref` is never fetched from the network.
    validator = jsonschema.validators.validator_for(schema)(schema, registry=referencing.Registry())
    error = jsonschema.exceptions.best_match(validator.iter_errors(value))
    return f"{error.json_path}: {error.message}" if error else None
