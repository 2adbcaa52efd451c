"""Diagnosing a run, or a file of conversations, into plain values."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trueloop.agents import Agent
from trueloop.core import stored
from trueloop.core.errors import InputError
from trueloop.core.results import Usage
from trueloop.evals.analysis.summary import Tally
from trueloop.evals.usecases.runs import StoredRun
from trueloop.improve import diagnosis
from trueloop.improve.diagnosis import Example, Group, Sample, conversations, deeper
from trueloop.improve.diagnosis.sample import excerpt, step_line
from trueloop.ledger import Home
from trueloop.runtime.models.spec import Model

View = dict[str, Any]
EXAMPLES = 3
_MOST_STEPS = 60


def of_run(home: Home, name: str, splits: Sequence[str] = (), analyst: Agent | Model | None = None) -> View:
    run = StoredRun.named(home, name)
    cases = run.suite_version.cases
    results = [result for result in run.results() if not splits or result.split in splits]
    if not results:
        raise InputError(f"{run.id} has no results{f' in the split {splits[0]}' if splits else ''}")
    return _view(run.id, [Sample(result, cases.document(result.case)) for result in results], analyst)


def of_file(path: Path, analyst: Agent | Model | None = None) -> View:
    return _view(path.name, conversations.read(path), analyst)


def _view(source: str, samples: Sequence[Sample], analyst: Agent | Model | None) -> View:
    groups, usage, notes = diagnosis.diagnose(samples), Usage(), list[str]()
    if analyst and groups:
        groups, usage, notes = asyncio.run(deeper.deepen(samples, groups, analyst))
    return {
        "id": source,
        "score": Tally(sample.result for sample in samples).mean().value,
        "trials": len(samples),
        "bad": sum(sample.result.red for sample in samples),
        "groups": [group_view(group) for group in groups],
        "usage": stored.dump(usage),
        "notes": notes,
    }


def group_view(group: Group, examples: int = EXAMPLES) -> View:
    cause = group.cause
    return {
        "cause": cause.final,
        "behaviour": cause.behaviour,
        "mechanism": cause.mechanism,
        "layer": cause.layer,
        "by": cause.by,
        "gain": group.gain,
        "cases": group.cases,
        "families": group.families,
        "words": list(group.words),
        "examples": [_example(example) for example in group.examples[:examples]],
    }


def _example(example: Example) -> View:
    sample = example.sample
    first = {step.number for step in sample.steps[:_MOST_STEPS]}
    return {
        "case": sample.result.case,
        "trial": sample.result.trial,
        "input": excerpt(sample.case.get("input"), 300),
        "output": excerpt(sample.result.output, 300),
        "note": example.note,
        "cites": list(example.steps),
        "trace": [
            {"number": step.number, "text": step_line(step)}
            for step in sample.steps
            if step.number in first or step.number in example.steps
        ],
    }
