"""Reports. One is a run of the task's cases whose scores somebody stated, and is marked so wherever it is shown."""

import math
from collections.abc import Iterator, Sequence

from trueloop.core import stored
from trueloop.core.results import Evidence, Result
from trueloop.core.text import clip, listed
from trueloop.evals.analysis.summary import Tally
from trueloop.evals.spec.masking import Masks
from trueloop.evals.spec.suite import Suite
from trueloop.evals.spec.version import Cases, SuiteVersion
from trueloop.evals.usecases import runs, suites
from trueloop.ledger import Entry
from trueloop.team.specs import TOP_SCORE, CaseResult, NewReport, Role, TaskCase
from trueloop.team.usecases import attachments, issues
from trueloop.team.usecases.answers import PAGE, Conflict, Created, Cursor, Limit, NotFound, Refusal, View, moment
from trueloop.team.usecases.caller import Caller, id_for, needs
from trueloop.team.usecases.casebook import TASK, Casebook

REPORTED = "reported"
SUBJECT = "report"


@needs(Role.AGENT)
def submit_report(caller: Caller, task_id: str, report: NewReport) -> View:
    """Report on one version of the system: every case, each with evidence. It is safe to send twice."""
    content = id_for(SUBJECT, report.model_dump(mode="json", exclude={"cases_version"}))
    with Casebook.held(caller, task_id) as book:
        version = book.version if report.cases_version is None else report.cases_version
        name = id_for(SUBJECT, task_id, version, content)
        if earlier := caller.ledger.find(name):
            return report_view(earlier)
        if version != book.version:
            raise Conflict(f"the cases are now at version {book.version}, not {version}; list them, and try those")
        return Created(report_view(_record(caller, book, name, report)))


def _record(caller: Caller, book: Casebook, name: str, report: NewReport) -> Entry:
    ledger, task, current = caller.ledger, book.task, book.current()
    cases = [TaskCase.model_validate(entry.data["case"]) for entry in current]
    results = list(_results(caller, cases, report))
    book.freeze()
    summary = Tally(results).summary()
    late = {entry.subject for entry in current if entry.data["late"]}
    data = {
        **suites.store(ledger, _suite_version(task.subject, cases)),
        "label": report.version,
        "source": {"commit": None, "diff": ledger.put_blob(report.diff.encode()) if report.diff else None},
        "report": {
            "score": _total(results),
            "scoreOnFrozenCases": _total([result for result in results if result.case not in late]),
            "casesVersion": book.version,
            "counts": summary.counts,
            "summary": report.summary,
            "attachments": [attachments.keep(caller, file) for file in report.attachments],
            "issueIds": list(
                dict.fromkeys(issues.raise_issue(caller, task.id, i, report.version) for i in report.issues)
            ),
        },
    }
    entry = caller.draft(runs.KIND, REPORTED, SUBJECT, data, id=name, project=task.id)
    ledger.add([entry])
    ledger.record(name, results)
    ledger.append(name, "summary", stored.dump(summary), key="final")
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
        "attachments": [attachments.keep(caller, file) for file in said.attachments],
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

    def document(case: TaskCase) -> View:
        steps = "\n".join(f"{number}. {step}" for number, step in enumerate(case.steps, 1))
        rubric = [each.document() for each in case.dimensions]
        given = {"input": steps, "expected": case.expected, "family": case.family, "weight": case.weight}
        given["vars"] = {"title": case.title, **({"dimensions": rubric} if rubric else {})}
        return {"id": case.case_id, **{key: value for key, value in given.items() if value}}

    return SuiteVersion(suite, Cases(Masks(suite, {}), map(document, cases)), {})


def is_report(entry: Entry) -> bool:
    return entry.state == REPORTED and "pushed" not in entry.data


def report_view(entry: Entry) -> View:
    made = {"origin": REPORTED, "submittedBy": entry.data["by"], "submittedAt": moment(entry.started)}
    return {"id": entry.id, "taskId": entry.project, "version": entry.data["label"], **entry.data["report"], **made}


def list_reports(caller: Caller, task_id: str, limit: Limit = PAGE, after: Cursor = None) -> View:
    """A task's reports, newest first."""
    task = caller.entry(task_id, TASK)
    return caller.page(report_view, limit, after, project=task.id, kind=runs.KIND, state=REPORTED)


def get_report(caller: Caller, task_id: str, report_id: str) -> View:
    """One report, with its cases, evidence, issues and diff."""
    entry = caller.entry(report_id, runs.KIND)
    if entry.project != task_id or not is_report(entry):
        raise NotFound("the task has no such report")
    run = runs.StoredRun(caller.home, entry)

    def case(result: Result) -> View:
        scored = {"caseId": result.case, "status": result.status.value, "score": round(result.score * TOP_SCORE, 4)}
        return {
            **scored,
            "weight": result.weight,
            **result.trace["reported"],
            "attachments": result.trace["attachments"],
        }

    raised = [issues.issue_view(caller, caller.entry(name, issues.ISSUE)) for name in entry.data["report"]["issueIds"]]
    return {**report_view(entry), "cases": list(map(case, run.results())), "issues": raised, "diff": run.diff}
