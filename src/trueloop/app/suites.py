"""From a suite's file to an edition of it, and editions into the ledger and back."""

import ast
import contextlib
import hashlib
import json
import os
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from trueloop.core import specs
from trueloop.core.edition import Cases, Edition, digest, document_of
from trueloop.core.errors import InputError
from trueloop.core.masking import Masks
from trueloop.core.readiness import Needs
from trueloop.core.scorer_specs import ScorerSpec
from trueloop.core.suite import Case, Suite
from trueloop.core.text import listed
from trueloop.ledger import Ledger
from trueloop.tables.cases import read_cases

FORMAT = 1


def read_suite(path: Path) -> Suite:
    try:
        document = specs.parse(path.read_bytes(), path.name)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if isinstance(document, dict) and "providers" in document:
        raise InputError(f"{path.name}: this is a promptfoo config; convert it with `trueloop import {path.name}`")
    return specs.validate(Suite, {"name": path.stem, **document} if isinstance(document, dict) else document, path.name)


def load(path: Path) -> Edition:
    return edition_of(read_suite(path), path.absolute().parent, path.name)


def edition_of(suite: Suite, folder: Path, name: str) -> Edition:
    """Reads and checks every case, so that nothing is spent on a suite that cannot be scored."""
    cases = Cases(Masks(suite, os.environ))
    source = Path(suite.cases).name if isinstance(suite.cases, str) else name
    unnamed: Counter[str] = Counter()
    needs, weighs, asks = Needs(suite), False, False
    for case, place in _written_cases(suite, folder, name):
        if lack := needs.unmet_by(case):
            raise InputError(f"{place}: {lack}")
        try:
            document = document_of(case)
        except ValueError:
            raise InputError(f"{place}: the case is nested too deeply, or holds what is not JSON") from None
        if not case.id:
            content = digest([document.get(key) for key in ("input", "expected", "vars", "steps")])
            unnamed[content] += 1
            document["id"] = content if unnamed[content] == 1 else f"{content}-{unnamed[content]}"
        if document["id"] in cases:
            raise InputError(f"{place}: the id '{document['id']}' is already that of an earlier case")
        cases.add(document)
        weighs = weighs or case.weight > 0
        asks = asks or case.input != "" or bool(case.vars or case.steps or case.expected or case.output or case.score)
    if not cases:
        raise InputError(f"{source}: has no cases")
    if not weighs or not (asks or suite.score):
        raise InputError(f"{source}: every case {'is empty' if weighs else 'has the weight 0'}")
    return Edition(suite.model_copy(update={"cases": []}), cases, judges_of(suite, cases, folder))


def _written_cases(suite: Suite, folder: Path, name: str) -> Iterator[tuple[Case, str]]:
    if isinstance(suite.cases, str):
        yield from read_cases(folder / Path(suite.cases).expanduser())
        return
    for number, item in enumerate(suite.cases):
        place = f"{name}: cases[{number}]"
        yield item if isinstance(item, Case) else specs.validate(Case, item, place), place


def judges_of(suite: Suite, cases: Cases, folder: Path) -> dict[str, str]:
    """A digest of each scorer's own file. What that file imports is not followed."""
    system = set(code_files(suite.target.python, suite.target.command, folder))
    scorers = {spec.source: spec for spec in (*suite.score, *cases.own_scorers.values()) if spec.source}
    return {cases.masks.hide(name): _judge(spec, folder, system) for name, spec in scorers.items()}


def _judge(spec: ScorerSpec, folder: Path, system: set[Path]) -> str:
    parts = []
    for file in code_files(spec.python, spec.command, folder) if spec.kind != "json_schema" else [folder / spec.value]:
        if file not in system:
            parts.append(file_digest(file))
        elif spec.python:
            # The rest of the file is the system under test, which is meant to change.
            with contextlib.suppress(SyntaxError, ValueError):
                name = spec.python.rpartition(":")[2].partition(".")[0]
                parts += [
                    ast.unparse(node) for node in ast.parse(file.read_bytes()).body if getattr(node, "name", "") == name
                ]
    return digest(parts)


def code_files(function: str | None, command: str | None, folder: Path) -> list[Path]:
    """The files in `folder` that a `module:function` or a command names."""
    names = []
    if function:
        module = function.rpartition(":")[0]
        stem = module.replace(".", "/")
        names = [module] if module.endswith(".py") else [f"{stem}.py", f"{stem}/__init__.py"]
    elif command:
        with contextlib.suppress(ValueError):
            words = shlex.split(command)
            names = [word for before, word in zip(["", *words], words, strict=False) if before not in (">", ">>")]
        names = [name for name in names if not name.startswith("/") and ".venv/" not in name and len(name) < 200]
    return [folder / name for name in names if (folder / name).is_file()]


def file_digest(file: Path) -> str:
    try:
        return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:12]
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror}") from None


def store(ledger: Ledger, edition: Edition) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "version": edition.version,
        "size": edition.size,
        "selected": len(edition.cases),
        "suite": edition.settings,
        "cases": ledger.put_blob(edition.cases.to_bytes()),
        "judges": dict(edition.judges),
    }


def stored_suite(data: Mapping[str, Any]) -> Suite:
    return Suite.model_validate({**data["suite"], "cases": []})


def restore(ledger: Ledger, data: Mapping[str, Any], *, secrets_from: Path | None = None) -> Edition:
    """For reading, its secrets stay masked. To run it, they come from the environment and from the suite's file."""
    suite, lines = stored_suite(data), ledger.blob(data["cases"])
    masks = Masks(suite, os.environ if secrets_from else {})
    if secrets_from:
        written = json.dumps(data["suite"])
        if masks.unknown_in(written):
            masks = Masks(read_suite(secrets_from), os.environ)
        if unknown := masks.unknown_in(written) + [
            name for name in masks.unknown_in(lines.decode()) if name in suite.secrets
        ]:
            raise InputError(f"secrets are not stored, and these are no longer set: {listed(unknown)}")
        suite = stored_suite({"suite": masks.restore(data["suite"])})
    return Edition(suite, Cases.from_bytes(lines, masks), data["judges"], (data["version"], data["size"]))
