"""Diagnosing a run, a campaign or a file of logged traces."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from trueloop.agents import Agent
from trueloop.core.errors import InputError
from trueloop.core.results import Usage
from trueloop.core.text import counted
from trueloop.evals.analysis.collapse import collapse
from trueloop.evals.analysis.summary import Tally
from trueloop.evals.logs import ScoreChoice, read_traces
from trueloop.evals.usecases.suites import read_suite
from trueloop.improve.diagnosis import CaseTrial, Scope, deeper, diagnose
from trueloop.improve.reports.diagnosis import DiagnosisReport, cause_report
from trueloop.improve.usecases import ids
from trueloop.ledger import Home
from trueloop.runtime.models.spec import Model

Analyst = Agent | Model
"""Reads the traces, and may regroup what the rules found."""


def of_id(home: Home, name: str, splits: Sequence[str] = (), analyst: Analyst | None = None) -> DiagnosisReport:
    """Diagnose a run, or a campaign's best candidate."""
    entry = home.ledger.entry(name)
    found = ids.trials_of(home, entry, splits)
    trials = [CaseTrial(result, found.cases.document(result.case)) for result in found.results]
    if not trials:
        raise InputError(f"{entry.id} has no results{f' in the split {splits[0]}' if splits else ''}")
    return _report(entry.id, trials, found.scope, analyst)


def of_file(path: Path, analyst: Analyst | None = None, score: str | None = None) -> DiagnosisReport:
    """Diagnose logged traces. `score` chooses among their scores, as `ScoreChoice` reads it."""
    try:
        traces = read_traces(path)
    except InputError:
        if _is_suite(path):
            raise InputError(f"{path} is a suite; run it with `trueloop eval {path}`, and give the run's id") from None
        raise
    choice, trials, counts = ScoreChoice.among(traces, score), list[CaseTrial](), Counter[str]()
    for trace in traces:
        result = trace.result(choice.of(trace), counts[trace.id] if trace.trial is None else trace.trial)
        trials.append(CaseTrial(result, trace.case(replayed=False)))
        counts[trace.id] += 1
    report = _report(path.name, trials, Scope(), analyst)
    unscored = sum(choice.of(trace) is None for trace in traces)
    note = (
        f"{unscored} of {counted(len(traces), 'trace')} have no score, and count as passed unless they show an error "
        "or no answer. To judge their answers, give a suite this file as `cases` and `target: recorded`"
    )
    return replace(report, notes=[note, *report.notes]) if unscored else report


def _is_suite(path: Path) -> bool:
    try:
        read_suite(path)
    except InputError:
        return False
    return True


def _report(source: str, trials: Sequence[CaseTrial], scope: Scope, analyst: Analyst | None) -> DiagnosisReport:
    groups, usage, notes = diagnose(trials, scope), Usage(), list[str]()
    if analyst and groups:
        groups, usage, notes = asyncio.run(deeper.deepen(trials, groups, analyst, scope))
    documents = {trial.result.case: trial.case for trial in trials}
    collapsed = collapse((trial.result for trial in trials), len(documents), documents.__getitem__) if groups else None
    return DiagnosisReport(
        id=source,
        score=Tally(trial.result for trial in trials).mean().value,
        trials=len(trials),
        bad=sum(trial.result.red for trial in trials),
        groups=[cause_report(group) for group in groups],
        usage=usage,
        notes=[collapsed, *notes] if collapsed else notes,
    )
