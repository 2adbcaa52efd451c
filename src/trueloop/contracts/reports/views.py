"""Verdicts and loops as JSON values. `--json` prints these, and every report is rendered from them."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from trueloop.agents.loop.budget import account
from trueloop.contracts.gate import Judgement
from trueloop.contracts.loop.brief import failed_approaches
from trueloop.contracts.loop.history import LoopHistory, Round
from trueloop.contracts.spec import sprint
from trueloop.contracts.spec.contract import Contract
from trueloop.core import stored
from trueloop.core.errors import InputError
from trueloop.core.results import Result, Usage
from trueloop.core.text import clip
from trueloop.core.verdict import Reason, Verdict
from trueloop.ledger import Entry, Home
from trueloop.workcopy.git import ProjectSecrets, Store

View = dict[str, Any]
_DIFF_BYTES = 400_000
_FAILURES_IN_FULL = 50


def verdict_view(judgement: Judgement, results: Iterable[Result] = ()) -> View:
    failing = set(judgement.failing)
    failures = [result for result in results if result.case in failing][:_FAILURES_IN_FULL]
    return {
        "verdict": judgement.verdict.value,
        "reasons": [_reason(reason) for reason in judgement.reasons],
        "waived": [_reason(reason) for reason in judgement.waived],
        "notes": list(judgement.notes),
        "passing": judgement.passing,
        "total": judgement.total,
        "failing": list(judgement.failing),
        "fixed": list(judgement.fixed),
        "broken": list(judgement.broken),
        "known_failing": list(judgement.known_failing),
        "flaky": list(judgement.flaky),
        "skipped": list(judgement.skipped),
        "hidden": {"total": judgement.hidden_total, "failed": judgement.hidden_failed},
        "failures": [
            {"id": f.case, "status": f.status.value, "message": f.message, "detail": f.detail} for f in failures
        ],
        "criteria": [
            {"text": proof.criterion.text, "state": proof.state, "tests": list(proof.tests), "hidden": proof.hidden}
            for proof in judgement.criteria
        ],
        "checks": [{"name": c.name, "passed": c.passed, "seconds": round(c.seconds, 2)} for c in judgement.checks],
        "isolation": judgement.isolation.value,
        "version": judgement.version,
    }


def check_view(home: Home, entry: Entry) -> View:
    judgement = stored.load(Judgement, entry.data["judgement"])
    return {**header(home, entry), **verdict_view(judgement, home.ledger.results(entry.id))}


def loop_view(home: Home, entry: Entry, *, diff: bool = False) -> View:
    ledger = home.ledger
    history, view = LoopHistory.load(ledger, entry.id), header(home, entry)
    spending = account(ledger, entry.id)
    close = history.closes[-1] if history and history.closes else None
    ended = close if close and close.ending.outcome == view["state"] else None
    view |= {
        "task": entry.data["task"],
        "outcome": ended and ended.ending.outcome.value,
        "why": ended and ended.ending.why,
        "branch": close and close.branch,
        "left_out": list(close.left_out) if close else [],
        "needs_unsaved": list(close.needs) if close else [],
        "accepted": next((event.data for event in ledger.events(entry.id, "accepted")), None),
        "seconds": round(max((item.elapsed for item in spending), default=0), 1),
        "usage": stored.dump(sum((item.usage for item in spending), Usage())),
        "rounds": [round_view(round_) for round_ in history.rounds] if history else [],
        "start": history and verdict_view(history.loop_start.judgement),
        "best_round": history.best.number if history and isinstance(history.best, Round) else None,
        "best": history and verdict_view(history.best.judgement, ledger.results(history.best.run)),
        "tried": failed_approaches(history.rounds) if history else [],
    }
    if history and diff:
        view["diff"] = diff_between(home, entry, history.loop_start.start, history.best.judgement.snapshot)
    return view


def round_view(round_: Round) -> View:
    attempt = round_.attempt
    return {
        "round": round_.number,
        **verdict_view(round_.judgement),
        "fixed": list(round_.fixed),
        "broken": list(round_.broken),
        "progress": round_.progress,
        "agent": attempt.agent,
        "exit_code": attempt.exit_code,
        "timed_out": attempt.timed_out,
        "seconds": round(attempt.seconds, 1),
        "usage": stored.dump(attempt.usage),
        "said": attempt.last_words,
        "agent_notes": attempt.notes,
        "reply_problem": attempt.reply_problem,
        "changed": round_.summary,
        "other_attempts": [{"agent": agent, "verdict": verdict, "passing": n} for agent, verdict, n in round_.rivals],
    }


def round_in_full(home: Home, entry: Entry, number: str) -> View:
    history = LoopHistory.load(home.ledger, entry.id)
    rounds = {str(round_.number): round_ for round_ in history.rounds} if history else {}
    if number not in rounds:
        raise InputError(f"{entry.id} has no round '{number}'; it has {len(rounds)}")
    round_ = rounds[number]
    texts = {"brief": round_.attempt.brief, "transcript": round_.attempt.transcript}
    return {
        **round_view(round_),
        "failures": verdict_view(round_.judgement, home.ledger.results(round_.run))["failures"],
        **{name: home.ledger.blob(blob).decode(errors="replace") if blob else "" for name, blob in texts.items()},
        "diff": diff_between(home, entry, round_.parent, round_.attempt.snapshot),
    }


def acceptance_file(contract: Contract, judgement: Judgement) -> View:
    """Each criterion with the evidence that we saw. Nothing in it comes from the agent."""

    def passed(*words: str, tests: bool = False) -> bool | None:
        named = [c for c in judgement.checks if c.tests == tests and any(word in c.name.lower() for word in words)]
        return all(check.passed for check in named) if named else None

    checklist = [
        {
            "id": proof.criterion.id or f"ac-{number:03}",
            "criterion": proof.criterion.text,
            "type": proof.criterion.type or ("unit" if proof.criterion.tests else "manual"),
            "passed": proof.state == "met",
            "evidence": sprint.citation(proof.tests or proof.criterion.tests) if proof.state == "met" else None,
            "state": proof.state,
        }
        for number, proof in enumerate(judgement.criteria, 1)
    ]
    done = judgement.verdict is Verdict.DONE
    return {
        "feature_id": contract.id,
        "feature_name": contract.task.splitlines()[0],
        "status": {Verdict.DONE: "done", Verdict.REVIEW: "in_review"}.get(judgement.verdict, "in_progress"),
        "verified_at": datetime.now(UTC).isoformat(timespec="seconds") if done else None,
        "checklist": checklist,
        "verification_result": {
            "lint": passed("lint", "ruff", "vet", "clippy"),
            "typecheck": passed("type", "mypy", "tsc", "pyright"),
            "unit_tests": passed("", tests=True),
            "e2e_tests": passed("e2e", tests=True),
            "evidence_check": all(item["passed"] for item in checklist),
        },
    }


def header(home: Home, entry: Entry) -> View:
    return {
        "id": entry.id,
        "kind": entry.kind,
        "state": home.state_of(entry),
        "project": entry.project,
        "subject": entry.subject,
        "started": entry.started.isoformat(timespec="seconds"),
    }


def diff_between(home: Home, entry: Entry, before: str, after: str) -> str:
    if home.ledger.workspace:  # Pushed work comes with its diffs, and without its snapshots.
        return next((event.data for event in home.ledger.events(entry.id, f"diff {before} {after}")), "")
    folder = home.project_folder(entry.project)
    store, secrets = Store(folder / "store.git"), ProjectSecrets(Path(entry.project), folder)
    return clip(secrets.masked(store.diff(before, after)), _DIFF_BYTES) if store.has(after) else ""


def _reason(reason: Reason) -> View:
    return {
        "code": reason.code,
        "message": f"{reason.place}: {reason.message}" if reason.path else reason.message,
        "path": reason.path or None,
        "line": reason.line or None,
        "doubt": reason.doubt,
        "id": reason.id,
    }
