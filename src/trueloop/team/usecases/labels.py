"""People's labels for a sample of a run's outputs, which `calibrate` sets against the run's scorers."""

import math
from dataclasses import dataclass

from trueloop.evals.records import RUN
from trueloop.evals.reports.spreadsheets import table_as_csv
from trueloop.evals.usecases import calibrate, runs
from trueloop.ledger import RUNNING, Entry
from trueloop.team.records import LABEL, StoredLabel
from trueloop.team.specs import Role
from trueloop.team.usecases import reports, work
from trueloop.team.usecases.answers import NotFound, RequestConflict
from trueloop.team.usecases.caller import Caller, needs

SAMPLE = 100


@dataclass(frozen=True)
class Sample:
    order: list[str]
    """All of the run's cases, in the order of `calibrate --sample`."""
    labels: dict[str, bool]

    def size(self, place: int) -> int:
        """It grows by a hundred when someone goes past its end."""
        last = max([place, *(number for number, case in enumerate(self.order) if case in self.labels)])
        return min(len(self.order), SAMPLE * math.ceil((last + 1) / SAMPLE))

    def first_unlabelled(self) -> int | None:
        return next((number for number in range(self.size(0)) if self.order[number] not in self.labels), None)


def can_be_labelled(entry: Entry) -> bool:
    """A report has no outputs, and the sample of a run that is still going would change."""
    return entry.state != RUNNING and not reports.is_report(entry)


def sample_of(caller: Caller, work_id: str) -> Sample:
    entry = work.find(caller, work_id, RUN.name)
    with work.reading(entry):
        order = calibrate.sample_order(runs.StoredRun(caller.home, entry)) if can_be_labelled(entry) else []
        latest = {each.case: each.passed for each in caller.ledger.read(entry.id, LABEL)}
    if not order:
        raise RequestConflict("only the outputs of a run that has ended can be labelled")
    return Sample(order, {case: passed for case, passed in latest.items() if passed is not None})


@needs(Role.REVIEWER)
def label_case(caller: Caller, work_id: str, place: int, passed: bool | None) -> int:
    """Returns the size of the sample."""
    sample = sample_of(caller, work_id)
    if not 0 <= place < len(sample.order):
        raise NotFound("the sample has no such case")
    with caller.ledger.atomically(work_id):
        caller.ledger.write(work_id, LABEL, StoredLabel(sample.order[place], passed, caller.name))
        said = "no label" if passed is None else "pass" if passed else "fail"
        caller.audit("case labelled", work_id, f"{sample.order[place]}: {said}")
    return sample.size(place)


def labels_file(caller: Caller, work_id: str) -> str:
    """As `calibrate --labels` reads it."""
    labels = sample_of(caller, work_id).labels
    return table_as_csv(["id", "label"], ([case, "pass" if passed else "fail"] for case, passed in labels.items()))
