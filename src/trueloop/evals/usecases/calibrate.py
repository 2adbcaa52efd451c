"""Drawing outputs for people to label, and setting a run's scorers against those labels."""

import random
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from trueloop.core import stats
from trueloop.core.errors import InputError
from trueloop.core.results import Result, Status
from trueloop.core.text import counted, listed
from trueloop.core.values import as_text
from trueloop.evals.analysis.calibration import Estimate, Labelled, corrected, kappa
from trueloop.evals.analysis.figures import Figure
from trueloop.evals.reports import spreadsheets
from trueloop.evals.reports.judging import CalibrationReport
from trueloop.evals.spec.cases import COLUMNS
from trueloop.evals.usecases.runs import StoredRun
from trueloop.runtime.files import write_file
from trueloop.runtime.tables import heading, read_rows

_LABEL_COLUMNS = ("label", "标签", "标注")
_WORDS = {
    **dict.fromkeys(("pass", "passed", "yes", "y", "true", "1", "通过", "是"), True),
    **dict.fromkeys(("fail", "failed", "no", "n", "false", "0", "不通过", "否"), False),
}
_FEW_LABELS = 30
_HARDLY_BY_CHANCE = 3.3  # Standard errors: once in a thousand random samples.


@dataclass(frozen=True)
class _Verdict:
    """The scorer's, on a case's first trial, whose output is the one that people are shown."""

    score: float
    passed: bool
    erred: bool
    weight: float


def sample_order(run: StoredRun) -> list[str]:
    """The run's judged cases, in a random order that is always the same. A sample is the first so many."""
    names = sorted(_verdicts(run, None))
    random.Random(run.id).shuffle(names)
    return names


def draw_sample(run: StoredRun, size: int, file: Path) -> list[str]:
    """It leaves out what the scorers said, which would sway people. A larger sample of a run begins with a smaller."""
    if file.suffix.lower() != ".csv":
        raise InputError(f"{file.name}: a sample is written as CSV; name a file that ends in .csv")
    if file.exists():
        raise InputError(f"{file} exists already, and may hold labels; name another file, or leave out --sample")
    names = sample_order(run)
    rows = []
    for case in map(run.traced_case, names[:size]):
        first = case.trials[0]
        turns = [[step.input, step.output] for step in first.trace.steps if step.kind == "step"] if first.trace else []
        rows.append([case.id, "", case.input, case.vars, case.expected, turns or first.output])
    write_file(
        file,
        spreadsheets.table_as_csv(["id", "label", "input", "vars", "expected", "output"], rows).encode(
            errors="replace"
        ),
    )
    return names[:size]


def calibrate(run: StoredRun, file: Path, scorer: str | None) -> CalibrationReport:
    verdicts = _verdicts(run, scorer)
    labels = _labels(file, verdicts, run.id)
    sample = [Labelled(label, verdicts[name].score, verdicts[name].weight) for name, label in labels.items()]
    judged, by_people = (
        _mean((each.score, each.weight) for each in verdicts.values()),
        _mean((each.people, each.weight) for each in sample),
    )
    if not by_people.units:
        raise InputError(f"{file.name}: every labelled case has the weight 0")
    pairs = [(label, verdicts[name].passed) for name, label in labels.items()]
    agreement = _mean((people == judge, 1) for people, judge in pairs)
    groups = run.suite_version.cases.groups
    units = len({("group", groups[name]) if name in groups else name for name in verdicts})
    return CalibrationReport(
        run=run.id,
        scorer=scorer,
        labelled=len(labels),
        total=len(verdicts),
        agreement=agreement.value,
        agreement_interval=agreement.interval(),
        kappa=kappa(pairs),
        false_pass=_share(judge for people, judge in pairs if not people),
        false_fail=_share(not judge for people, judge in pairs if people),
        disagreements=[name for name, label in labels.items() if label != verdicts[name].passed],
        judged=judged.value,
        labels_alone=Estimate(by_people.value, by_people.interval()),
        corrected=corrected(sample, judged.value, len(verdicts), units),
        notes=list(_notes(verdicts, labels)),
    )


def _verdicts(run: StoredRun, scorer: str | None) -> dict[str, _Verdict]:
    if scorer and scorer not in run.summary.scorers:
        raise InputError(f"{run.id} has no scorer '{scorer}'; it has {listed(list(run.summary.scorers), 12) or 'none'}")
    found = ((result.case, _verdict(result, scorer)) for result in run.results() if result.trial == 0)
    return {name: verdict for name, verdict in found if verdict}


def _verdict(result: Result, scorer: str | None) -> _Verdict | None:
    """None if the case does not have that scorer."""
    trace = result.trace or {}
    if not scorer or "failure" in trace:
        return _Verdict(result.score, result.passed, result.status is Status.ERROR, result.weight)
    own = next((each for each in trace.get("scores", ()) if each["scorer"] == scorer), None)
    return _Verdict(own["score"] or 0, own["passed"], own["score"] is None, result.weight) if own else None


def _labels(file: Path, verdicts: Mapping[str, _Verdict], run: str) -> dict[str, bool]:
    """A row whose label is still empty is left out."""
    labels: dict[str, bool] = {}
    for row in read_rows(file, {*COLUMNS["id"], *_LABEL_COLUMNS}):
        cells = {heading(column): as_text(value).strip() for column, value in row.values.items()}
        name, word = (
            next((cells[each] for each in known if each in cells), None) for known in (COLUMNS["id"], _LABEL_COLUMNS)
        )
        if name is None or word is None:
            raise InputError(f"{row.place}: needs the columns id and label, and has {listed(list(row.values), 12)}")
        if not word:
            continue
        name = (
            name if name in verdicts else name.removeprefix("'")
        )  # As the sample has an id that looks like a formula.
        if word.lower() not in _WORDS:
            raise InputError(f"{row.place}: label: write pass or fail, not '{word}'")
        if name not in verdicts:
            raise InputError(f"{row.place}: {run} has no judged case '{name}'")
        if labels.setdefault(name, _WORDS[word.lower()]) != _WORDS[word.lower()]:
            raise InputError(f"{row.place}: '{name}' has the other label in an earlier row")
    if not labels:
        raise InputError(f"{file.name}: has no label yet; write pass or fail in the column label")
    return labels


def _notes(verdicts: Mapping[str, _Verdict], labels: Mapping[str, bool]) -> Iterator[str]:
    if len(labels) < min(_FEW_LABELS, len(verdicts)):
        yield f"{counted(len(labels), 'label')} can show little; 100 are a good start"
    if erred := sum(verdicts[name].erred for name in labels):
        yield f"{counted(erred, 'labelled case')} ended in an error, which counts as the scorer's failing it"
    in_all = sum(each.passed for each in verdicts.values()) / len(verdicts)
    in_sample = sum(verdicts[name].passed for name in labels) / len(labels)
    if abs(in_sample - in_all) > _HARDLY_BY_CHANCE * (in_all * (1 - in_all) / len(labels)) ** 0.5:
        yield (
            f"the scorer passes {in_sample:.0%} of the labelled cases and {in_all:.0%} of all, so they are no random "
            "sample, and these figures may not hold for the run; --sample draws one"
        )


def _mean(weighted: Iterable[tuple[float, float]]) -> stats.Mean:
    mean = stats.Mean()
    for value, weight in weighted:
        mean.add(value, weight)
    return mean


def _share(outcomes: Iterable[bool]) -> Figure:
    mean = _mean((outcome, 1) for outcome in outcomes)
    return Figure(mean.value, mean.interval()) if mean.units else Figure(None)
