"""Measuring the verifier on labelled pages, as a run of an ordinary suite."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trueloop.content.check import CheckedPage
from trueloop.core import stored
from trueloop.evals.spec.suite import Suite
from trueloop.evals.spec.version import SuiteVersion
from trueloop.evals.usecases import suites
from trueloop.evals.usecases.runs import StoredRun
from trueloop.verifier import Verification
from trueloop.verifier.measures import Compared, breakdown, is_true, matches
from trueloop.verifier.samples import Label, Sample, labels_in

_SECONDS_FOR_JUDGES = 3600


def case_of(sample: Sample) -> dict[str, Any]:
    return {
        "id": sample.id,
        "input": {"page": sample.page, "source": sample.source},
        "expected": [stored.dump(label) for label in sample.labels],
        "family": sample.family or None,
        "group": sample.group,
        "vars": {"recorded": [stored.dump(each) for each in sample.recorded]} if sample.recorded else {},
    }


def settings_of(name: str, target: Mapping[str, Any]) -> dict[str, Any]:
    return {"name": name, "target": {"content": target}, "score": ["findings"], "timeout": _SECONDS_FOR_JUDGES}


def suite_version_of(path: Path, samples: Sequence[Sample], profile: str | None) -> SuiteVersion:
    settings = settings_of(path.stem.strip() or "content", {"profile": profile})
    suite = Suite.model_validate({**settings, "cases": list(map(case_of, samples))})
    return suites.suite_version_of(suite, path.absolute().parent, path.name)


@dataclass(frozen=True)
class Benched:
    page: CheckedPage
    labels: tuple[Label, ...]
    family: str

    def to_json(self) -> dict[str, Any]:
        findings = self.page.verification.findings
        return {
            "id": self.page.id,
            "family": self.family,
            "verdict": self.page.verification.verdict,
            "gaps": self.page.verification.gaps,
            "labels": [stored.dump(each) | {"found": any(matches(f, each) for f in findings)} for each in self.labels],
            "findings": [stored.dump(each) | {"true": is_true(each, self.labels)} for each in findings],
        }


def samples_of(run: StoredRun) -> list[Benched]:
    benched = []
    for result in run.results():
        case = run.suite_version.cases[result.case]
        verification = stored.load(Verification, result.output or {"failures": [result.message]})
        page = CheckedPage(case.id, case.input["page"], case.input["source"], verification)
        benched.append(Benched(page, labels_in(case.expected, page.page), case.family))
    order = {name: number for number, name in enumerate(run.suite_version.cases)}
    return sorted(benched, key=lambda each: order[each.page.id])


def figures_of(samples: Sequence[Benched]) -> dict[str, Any]:
    """A page that could not be verified is neither caught nor passed."""
    compared = [
        Compared(s.labels, s.page.verification.findings, s.family, s.page.verification.verdict == "unverified")
        for s in samples
    ]
    return {**breakdown(compared), "unverified": sum(each.unverified for each in compared)}
