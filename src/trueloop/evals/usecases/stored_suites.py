"""Versions of suites into the ledger and back."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trueloop.core.errors import InputError
from trueloop.core.text import listed
from trueloop.evals.records import StoredSuite
from trueloop.evals.spec.masking import PASTED, Masks
from trueloop.evals.spec.suite import Suite
from trueloop.evals.spec.version import Cases, SuiteVersion
from trueloop.evals.usecases import suites
from trueloop.ledger import Ledger
from trueloop.workcopy.git import ProjectSecrets


def place_of(path: Path) -> tuple[str, str]:
    """The project and the subject under which the ledger knows a suite."""
    return str(path.absolute().parent.resolve()), path.name


def store(ledger: Ledger, suite_version: SuiteVersion) -> StoredSuite:
    """Puts the cases into the ledger, and returns the record that names them."""
    return StoredSuite(
        version=suite_version.version,
        size=suite_version.size,
        selected=len(suite_version.cases),
        suite=suite_version.settings,
        cases=ledger.put_blob(suite_version.cases.to_bytes()),
        judges=dict(suite_version.judges),
    )


def suite_from(keys: Mapping[str, Any]) -> Suite:
    """A key that was not stored had its field's default, which for `timeout` is not what every suite would get."""
    return Suite.model_validate({"timeout": Suite.model_fields["timeout"].default, **keys, "cases": []})


def restore(ledger: Ledger, stored: StoredSuite, *, secrets_from: Path | None = None) -> SuiteVersion:
    """Read a stored version of a suite back.

    Its secrets stay masked, unless `secrets_from` names the suite's file. They then come from the environment and from
    that file.
    """
    suite, lines = suite_from(stored.suite), ledger.blob(stored.cases)
    keys = ProjectSecrets(secrets_from.absolute().parent).configured if secrets_from else []
    masks = Masks(suite, os.environ if secrets_from else {}, keys)
    if secrets_from:
        written = json.dumps(stored.suite)
        if masks.unknown_in(written):
            masks = Masks(suites.read_as_run(secrets_from, getattr(stored, "matrix", None)), os.environ, keys)
        in_cases = [
            name for name in masks.unknown_in(lines.decode()) if name in suite.secrets or name.startswith(PASTED)
        ]
        if unknown := masks.unknown_in(written) + in_cases:
            raise InputError(f"secrets are not stored, and these are no longer set: {listed(unknown)}")
        suite = suite_from(masks.restore(stored.suite))
    return SuiteVersion(suite, Cases.from_bytes(lines, masks), stored.judges, (stored.version, stored.size))
