"""Measuring the verifier on labelled pages, as a run of an ordinary suite."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trueloop.content.checked_page import CheckedPage
from trueloop.core import stored
from trueloop.evals.spec.suite import Suite
from trueloop.evals.spec.version import SuiteVersion
from trueloop.evals.usecases import suites
from trueloop.evals.usecases.runs import StoredRun
from trueloop.verifier import Verification
from trueloop.verifier.samples import Label, Sample, labels_in
from trueloop.verifier.voting import votes_for

_SECONDS_FOR_JUDGES = 3600


def case_of(sample: Sample) -> dict[str, Any]:
    """A labelled page as a case of a suite's file."""
    return {
        "id": sample.id,
        "input": {"page": sample.page, "source": sample.source},
        "expected": [stored.dump(label) for label in sample.labels],
        "family": sample.family or None,
        "group": sample.group,
        "vars": {"recorded": [stored.dump(each) for each in sample.recorded]} if sample.recorded else {},
    }


def settings_of(name: str, target: Mapping[str, Any]) -> dict[str, Any]:
    """The rest of that file: the verifier is the target, and its findings are scored against the labels."""
    return {"name": name, "target": {"content": target}, "score": ["findings"], "timeout": _SECONDS_FOR_JUDGES}


def suite_version_of(path: Path, samples: Sequence[Sample], profile: str | None, *, local_model: bool) -> SuiteVersion:
    target = {"profile": profile, "local_model": local_model, "votes": votes_for(samples)}
    settings = settings_of(path.stem.strip() or "content", target)
    suite = Suite.model_validate({**settings, "cases": list(map(case_of, samples))})
    return suites.suite_version_of(suite, path.absolute().parent, path.name)


@dataclass(frozen=True)
class BenchPage:
    """A checked page, with the faults that people marked on it."""

    page: CheckedPage
    labels: tuple[Label, ...]
    family: str


def pages_of(run: StoredRun) -> list[BenchPage]:
    """The pages of a run of the verifier, in the order of their table."""
    pages = []
    for result in run.results():
        case = run.suite_version.cases[result.case]
        verification = stored.load(Verification, result.output or {"failures": [result.message]})
        page = CheckedPage(case.id, case.input["page"], case.input["source"], verification)
        pages.append(BenchPage(page, labels_in(case.expected, page.page), case.family))
    order = {name: number for number, name in enumerate(run.suite_version.cases)}
    return sorted(pages, key=lambda each: order[each.page.id])
