"""Reports. A report is a run of a task's cases whose scores somebody stated, and is marked so wherever it is shown."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from trueloop.core import stored
from trueloop.core.results import Evidence, Result, Status
from trueloop.core.text import clip, listed
from trueloop.core.values import as_text
from trueloop.evals.analysis.summary import Tally
from trueloop.evals.records import SUMMARY, CodeState
from trueloop.evals.spec.masking import Masks
from trueloop.evals.spec.suite import Suite
from trueloop.evals.spec.version import Cases, SuiteVersion
from trueloop.evals.usecases import runs, stored_suites
from trueloop.ledger import Entry
from trueloop.team.records import REPORT, TASK, KeptFile, ReportTotals, StoredReport, pusher_of
from trueloop.team.specs import TOP_SCORE, CaseResult, DimensionResult, NewReport, Role, TaskCase
from trueloop.team.usecases import attachments, issues
from trueloop.team.usecases.answers import PAGE, Created, Cursor, Limit, Listing, NotFound, Refusal, RequestConflict
from trueloop.team.usecases.caller import Caller, id_for, needs, new_entry
from trueloop.team.usecases.casebook import Casebook
from trueloop.team.wire import CamelCase, moment

REPORTED = "reported"
SUBJECT = "report"


@dataclass(frozen=True, kw_only=True)
class ListedReport(ReportTotals):
    id: str
    task_id: str
    version: str
    """Of the system that was tried."""
    origin: Literal["reported"] = "reported"
    submitted_by: str
    submitted_at: str


@dataclass(frozen=True, kw_only=True)
class ReportedCase(CamelCase):
    case_id: str
    status: Status
    score: float
    """From 0 to 10."""
    weight: float
    evidence: str
    dimensions: list[DimensionResult]
    suggestion: str
    attachments: list[KeptFile]


@dataclass(frozen=True, kw_only=True)
class ReportInFull(ListedReport):
    cases: list[ReportedCase]
    issues: list[issues.Issue]
    """Those that it raised, as they are now."""
    diff: str


@needs(Role.AGENT)
def submit_report(caller: Caller, task_id: str, report: NewReport) -> Created[ListedReport] | ListedReport:
    """Report on one version of the system: every case, each with evidence. It is safe to send twice."""
    content = id_for(SUBJECT, report.model_dump(mode="json", exclude={"cases_version"}))
    with Casebook.held(caller, task_id) as book:
        version = book.version if report.cases_version is None else report.cases_version
        name = id_for(SUBJECT, task_id, version, content)
        latest = caller.ledger.entries(kind=REPORT.name, project=book.task.id, state=REPORTED, limit=1)
        while earlier := caller.ledger.find(name):
            if earlier in latest or version != book.version:
                return listed_report(earlier)
            name = id_for(SUBJECT, name)  # Another version came between, so this is a return to it, and no repeat.
        if version != book.version:
            raise RequestConflict(
                f"the cases are now at version {book.version}, not {version}; list them, and try those"
            )
        return Created(listed_report(_record(caller, book, name, report)))


def _record(caller: Caller, book: Casebook, name: str, report: NewReport) -> Entry:
    ledger, task, current = caller.ledger, book.task, book.current()
    cases = [each.case for each in current]
    results = list(_results(caller, cases, report))
    book.freeze()
    summary = Tally(results).summary()
    late = {each.case.case_id for each in current if each.late}
    issue_ids = [issues.raise_issue(caller, task.id, issue, report.version) for issue in report.issues]
    totals = ReportTotals(
        score=_total(results),
        score_on_frozen_cases=_total([result for result in results if result.case not in late]),
        cases_version=book.version,
        counts=dict(summary.counts),
        summary=report.summary,
        attachments=[attachments.keep(caller, file) for file in report.attachments],
        issue_ids=list(dict.fromkeys(issue_ids)),
    )
    kept = StoredReport(
        **vars(stored_suites.store(ledger, _suite_version(task.subject, cases))),
        label=report.version,
        source=CodeState(commit=None, diff=ledger.put_blob(report.diff.encode()) if report.diff else None),
        report=totals,
        by=caller.name,
    )
    entry = new_entry(REPORT, kept, state=REPORTED, subject=SUBJECT, name=name, task=task.id)
    ledger.add([entry])
    ledger.record(name, results)
    ledger.write(name, SUMMARY, summary, key="final")
    caller.audit("report submitted", name, f"{task.subject} {report.version}")
    return entry


def _results(caller: Caller, cases: Sequence[TaskCase], report: NewReport) -> Iterator[Result]:
    said = {each.case_id: each for each in report.cases}
    problems = []
    if missing := [case.case_id for case in cases if case.case_id not in said]:
        problems.append(f"cases: left out: {listed(missing, 20)}")
    if unknown := sorted(said.keys() - {case.case_id for case in cases}):
        problems.append(f"cases: the task has no {listed(unknown, 20)}")
    for case in cases:
        if case.case_id in said:
            try:
                yield _result(caller, case, said[case.case_id])
            except ValueError as error:
                problems.append(f"cases: {case.case_id}: {error}")
    if problems:
        raise Refusal("\n".join(problems[:10]))


def _result(caller: Caller, case: TaskCase, said: CaseResult) -> Result:
    status, score = said.judged_as(case)
    evidence = [_evidence("evidence", said.evidence)]
    evidence += [_evidence(f"{each.name}: {each.score:g} of {TOP_SCORE}", each.evidence) for each in said.dimensions]
    evidence += [_evidence("suggestion", said.suggestion)] if said.suggestion.strip() else []
    # A case that could not be tried scores nothing on any of its dimensions.
    shares = {each.name: each.score / TOP_SCORE for each in said.dimensions if score}
    trace = {
        "metrics": {each.name: shares.get(each.name, 0) for each in case.dimensions},
        "attachments": [stored.dump(attachments.keep(caller, file)) for file in said.attachments],
        "reported": said.model_dump(mode="json", include={"evidence", "dimensions", "suggestion"}),
    }
    return Result(case.case_id, status, score, tuple(evidence), case.family, weight=case.weight, trace=trace)


def _evidence(source: str, text: str) -> Evidence:
    line = clip(text.strip().splitlines()[0], 300)
    return Evidence(source, line, "" if line == text.strip() else text)


def _total(results: Sequence[Result]) -> float | None:
    """From 0 to 100, and 100 only if nothing was lost."""
    if not results:
        return None
    share = math.fsum(each.score * each.weight for each in results) / math.fsum(each.weight for each in results)
    return min(round(100 * share, 2), 100 if all(each.score == 1 for each in results) else 99.99)


def _suite_version(name: str, cases: Sequence[TaskCase]) -> SuiteVersion:
    """The cases as a suite has them, so that a report is shown and compared like any other run."""
    suite = Suite.model_validate({"name": name, "cases": [], "target": "recorded"})

    def document(case: TaskCase) -> dict[str, object]:
        steps = "\n".join(f"{number}. {as_text(step)}" for number, step in enumerate(case.steps, 1))
        rubric = [each.document() for each in case.dimensions]
        given = {"input": steps, "expected": case.expected, "family": case.family, "weight": case.weight}
        given["vars"] = {"title": case.title, **({"dimensions": rubric} if rubric else {})}
        return {"id": case.case_id, **{key: value for key, value in given.items() if value}}

    return SuiteVersion(suite, Cases(Masks(suite, {}), map(document, cases)), {})


def is_report(entry: Entry) -> bool:
    return entry.state == REPORTED and not pusher_of(entry)


def listed_report(entry: Entry) -> ListedReport:
    kept = REPORT.load(entry.data)
    return ListedReport(
        **vars(kept.report),
        id=entry.id,
        task_id=entry.project,
        version=kept.label,
        submitted_by=kept.by,
        submitted_at=moment(entry.started),
    )


def list_reports(caller: Caller, task_id: str, limit: Limit = PAGE, after: Cursor = None) -> Listing[ListedReport]:
    """A task's reports, newest first."""
    task = caller.entry(task_id, TASK)
    return caller.page(listed_report, limit, after, project=task.id, kind=REPORT.name, state=REPORTED)


def get_report(caller: Caller, task_id: str, report_id: str) -> ReportInFull:
    """One report, with its cases, evidence, issues and diff."""
    entry = caller.entry(report_id, REPORT)
    if entry.project != task_id or not is_report(entry):
        raise NotFound("the task has no such report")
    report, run = listed_report(entry), runs.StoredRun(caller.home, entry)
    return ReportInFull(
        **vars(report),
        cases=[_reported_case(result) for result in run.results()],
        issues=[issues.get_issue(caller, name) for name in report.issue_ids],
        diff=run.diff,
    )


def _reported_case(result: Result) -> ReportedCase:
    said = result.trace["reported"]
    return ReportedCase(
        case_id=result.case,
        status=result.status,
        score=round(result.score * TOP_SCORE, 4),
        weight=result.weight,
        evidence=said["evidence"],
        dimensions=stored.load(list[DimensionResult], said["dimensions"]),
        suggestion=said["suggestion"],
        attachments=stored.load(list[KeptFile], result.trace["attachments"]),
    )
