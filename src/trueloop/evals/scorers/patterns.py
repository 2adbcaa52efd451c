"""Regular expressions and JSON Schemas. They run in workers, because a pattern can take for ever on some output."""

import re
from pathlib import Path
from typing import Any

from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.core.values import as_text, parsed, parsed_strictly
from trueloop.evals.scorers.base import Grade, Scorer, ScorerFailure
from trueloop.evals.scorers.custom import call
from trueloop.evals.scorers.matching import shown, verbatim
from trueloop.evals.scorers.wanted import wanted
from trueloop.evals.spec.scorers import ScorerSpec
from trueloop.evals.trial import Trial
from trueloop.evals.workers.pool import Workers
from trueloop.runtime.tables.reading import spec_bytes


def regex_scorer(spec: ScorerSpec, workers: Workers) -> Scorer:
    """`workers` serve `matcher.search`."""
    try:
        re.compile(spec.value if "{{" not in spec.value else "")
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"regex: '{spec.value}' is no regular expression: {error}") from None

    async def score(trial: Trial, output: Any) -> Grade:
        pattern = as_text(wanted(spec, trial, re.escape))
        if not pattern:
            raise ScorerFailure("the pattern is empty")
        found = await call(
            workers, trial, [pattern, verbatim(output) if spec.verbatim else as_text(output), spec.ignore_case]
        )
        return (
            Grade(0.0, f"nothing matches {pattern}")
            if found is None
            else Grade(1.0, f"{shown(found)} matches {pattern}")
        )

    return score


def schema_scorer(spec: ScorerSpec, schema: Any, workers: Workers | None) -> Scorer:
    """`workers` serve `matcher.misfit`. With none, any JSON will do."""

    async def score(trial: Trial, output: Any) -> Grade:
        try:
            value = (
                (parsed_strictly if spec.verbatim else parsed)(output)
                if isinstance(output, str) and not spec.at
                else output
            )
        except ValueError as error:
            return Grade(0.0, f"is not JSON: {error}")
        if not workers:
            return Grade(1.0, "is JSON")
        misfit = await call(workers, trial, [schema, value])
        return Grade(0.0, misfit) if misfit else Grade(1.0, "fits the schema")

    return score


def schema_of(spec: ScorerSpec, folder: Path) -> Any:
    """The scorer's schema, given in place or read from its file. None for `json_schema: true`."""
    given = spec.value
    if given is True:
        return None
    import jsonschema

    schema = specs.parse(spec_bytes(folder / given), given) if isinstance(given, str) else given
    if not isinstance(schema, dict):
        raise InputError(f"json_schema: {given} holds no schema")
    try:
        jsonschema.validators.validator_for(schema).check_schema(schema)
    except jsonschema.SchemaError as error:
        raise InputError(f"json_schema: {error.json_path}: {error.message}") from None
    return schema
