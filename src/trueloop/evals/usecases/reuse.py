"""Trials and judgements from a suite's earlier runs, where nothing that went into them has changed."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from trueloop.core import stored
from trueloop.core.digests import canonical_json
from trueloop.core.results import Result, Status
from trueloop.core.secrets import MASK
from trueloop.core.values import as_text
from trueloop.evals.records import FINGERPRINT, is_suite_run
from trueloop.evals.run.judgements import may_cost
from trueloop.evals.site import StoredJudgements
from trueloop.evals.spec.targets import VARIABLE
from trueloop.evals.spec.version import SuiteVersion
from trueloop.evals.trace import Judgement
from trueloop.evals.usecases.code_digests import system_files, text_of
from trueloop.evals.usecases.runs import StoredRun, runs_of
from trueloop.evals.usecases.system_watch import was_edited
from trueloop.ledger import Entry, Home, Ledger

_RUNS_FOR_TRIALS = 1_000
_RUNS_FOR_JUDGEMENTS = 50
_GIVEN_TO_THE_TARGET = ("input", "vars", "steps", "cleanup", "output")

StoredTrials = dict[tuple[str, int], tuple[str, Result]]
"""By case and trial number, the id of a run and its result. So one stored trial never stands for two."""


def stored_trials(home: Home, path: Path, run: str, suite_version: SuiteVersion) -> StoredTrials:
    """What `run` need not try again. Of several, the newest is taken."""
    suite, folder = suite_version.suite, path.absolute().parent
    entries = runs_of(home, path).entries(limit=_RUNS_FOR_TRIALS)
    fingerprints = home.ledger.last_events([run, *(entry.id for entry in entries)], FINGERPRINT.name)
    if run not in fingerprints:
        return {}
    alike = {name for name, event in fingerprints.items() if event.data == fingerprints[run].data} - {run}
    written = canonical_json([suite_version.settings.get(key) for key in ("target", "user")])
    prompts = text_of(system_files(suite, folder)) if suite.target.model else ""
    sees_expected = "expected" in written + prompts
    found: StoredTrials = {}
    for entry in entries:
        if entry.id in alike and not was_edited(home.ledger, entry.id):
            earlier = StoredRun(home, entry)
            for result in _unchanged(earlier, suite_version, folder, sees_expected):
                origin = (result.trace or {}).get("reused", {}).get("run", entry.id)
                found.setdefault((result.case, result.trial), (origin, result))
        if len(found) >= len(suite_version.cases) * suite.repeats:
            break
    return found


def _unchanged(earlier: StoredRun, now: SuiteVersion, folder: Path, sees_expected: bool) -> Iterator[Result]:
    def given(document: dict[str, Any]) -> str:
        shown = ["expected"] if sees_expected or "steps" in document else []
        return canonical_json([document.get(key) for key in (*_GIVEN_TO_THE_TARGET, *shown)])

    began = earlier.entry.started.timestamp()
    for result in earlier.results():
        if result.case in now.cases and result.trial < now.suite.repeats and _is_whole(result, now.suite.timeout):
            document = now.cases.document(result.case)
            is_same = given(document) == given(earlier.suite_version.cases.document(result.case))
            steps = [document.get("steps"), document.get("cleanup")]
            is_known = not VARIABLE.search(canonical_json(steps))  # What such a variable held is not stored.
            handed_over = [document.get("input"), document.get("vars"), steps]
            if is_same and is_known and not _names_a_newer_file(handed_over, folder, began):
                yield result


def _is_whole(result: Result, timeout: float) -> bool:
    """An error of the target may not happen again, and an output with a secret in it was not stored as it was."""
    target_erred = result.status is Status.ERROR and "failure" in (result.trace or {})
    return not target_erred and result.seconds <= timeout and MASK not in as_text(result.output)


def _names_a_newer_file(value: Any, folder: Path, since: float) -> bool:
    """A case may hand over a document by its name."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return any(_names_a_newer_file(item, folder, since) for item in items)
    with contextlib.suppress(OSError, ValueError):
        if isinstance(value, str) and value.strip("./"):
            return os.stat(folder / value).st_ctime > since  # noqa: PTH116
    return False


def stored_judgements(home: Home, path: Path, versions: Sequence[SuiteVersion]) -> StoredJudgements:
    scorers = (spec for each in versions for spec in (*each.suite.score, *each.cases.own_scorers.values()))
    if not any(map(may_cost, scorers)):
        return {}
    entries = runs_of(home, path).entries(limit=max(_RUNS_FOR_JUDGEMENTS, 2 * len(versions)))
    return judgements_in(home.ledger, filter(is_suite_run, reversed(entries)))


def judgements_in(ledger: Ledger, entries: Iterable[Entry]) -> StoredJudgements:
    """Of two for the same question, that of the later entry."""
    found = {}
    for entry in entries:
        for result in ledger.results(entry.id):
            for written in (result.trace or {}).get("judgements", ()):
                judgement = stored.load(Judgement, written)
                found[result.case, result.trial, judgement.key] = replace(judgement, run=judgement.run or entry.id)
    return found
