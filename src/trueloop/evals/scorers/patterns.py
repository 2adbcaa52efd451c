"""Regular expressions and JSON Schemas. They run in workers, because a pattern can take for ever on some output."""

import re
from pathlib import Path
from typing import Any

from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.core.values import as_text, parsed
from trueloop.evals.scorers.base import Mark, Scorer, ScorerFailure, Setting, Trial
from trueloop.evals.scorers.custom import caller
from trueloop.evals.scorers.matching import shown
from trueloop.evals.scorers.wanted import wanted
from trueloop.evals.spec.scorers import ScorerSpec
from trueloop.runtime.tables.reading import spec_bytes

_MATCHER = "trueloop.evals.workers.matcher"


async def make_scorer(spec: ScorerSpec, setting: Setting) -> Scorer:
    return await (_regex if spec.kind == "regex" else _json_schema)(spec, setting)


async def _regex(spec: ScorerSpec, setting: Setting) -> Scorer:
    try:
        re.compile(spec.value if "{{" not in spec.value else "")
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"regex: '{spec.value}' is no regular expression: {error}") from None
    call, _ = await caller(f"{_MATCHER}:search", setting)

    async def score(trial: Trial, output: Any) -> Mark:
        if not (pattern := as_text(wanted(spec, trial, re.escape))):
            raise ScorerFailure("the pattern is empty")
        found = await call(trial, [pattern, as_text(output), spec.ignore_case], {})
        return (
            Mark(0.0, f"nothing matches {pattern}") if found is None else Mark(1.0, f"{shown(found)} matches {pattern}")
        )

    return score


async def _json_schema(spec: ScorerSpec, setting: Setting) -> Scorer:
    schema = None if spec.value is True else _schema(spec.value, setting.suite_folder)
    call = (await caller(f"{_MATCHER}:misfit", setting))[0] if schema else None

    async def score(trial: Trial, output: Any) -> Mark:
        try:
            value = parsed(output) if isinstance(output, str) and not spec.at else output
        except ValueError as error:
            return Mark(0.0, f"is not JSON: {error}")
        if call and (misfit := await call(trial, [schema, value], {})):
            return Mark(0.0, misfit)
        return Mark(1.0, "fits the schema" if call else "is JSON")

    return score


def _schema(given: str | dict[str, Any], folder: Path) -> Any:
    import jsonschema

    schema = specs.parse(spec_bytes(folder / given), given) if isinstance(given, str) else given
    if not isinstance(schema, dict):
        raise InputError(f"json_schema: {given} holds no schema")
    try:
        jsonschema.validators.validator_for(schema).check_schema(schema)
    except jsonschema.SchemaError as error:
        raise InputError(f"json_schema: {error.json_path}: {error.message}") from None
    return schema
