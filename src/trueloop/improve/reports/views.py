"""A campaign of improvement as plain values, for every kind of report."""

from collections import Counter
from typing import Any

from trueloop.agents.loop.budget import account
from trueloop.core import stored
from trueloop.core.errors import InputError
from trueloop.core.results import Usage
from trueloop.evals.usecases import suites
from trueloop.improve.diagnosis import Sample
from trueloop.improve.diagnosis import diagnose as group
from trueloop.improve.history import KIND, START, CampaignHistory, Candidate, Final
from trueloop.improve.registry import Record, Registry
from trueloop.improve.task import proposal_facts
from trueloop.improve.usecases import diagnose, promotion
from trueloop.ledger import Entry, Home, Ledger

View = dict[str, Any]
_REMAINING = 5


def view(home: Home, entry: Entry) -> View:
    ledger = home.ledger
    history = CampaignHistory.load(ledger, entry.id)
    spending = account(ledger, entry.id)
    close = history.closes[-1] if history and history.closes else None
    runs = ledger.entries(parent=entry.id, kind="run")
    found: View = {
        "id": entry.id,
        "kind": KIND,
        "state": home.state_of(entry),
        "name": entry.data["suite"].get("name", "suite"),
        "suite": entry.subject,
        "version": entry.data["version"],
        "outcome": close and close.ending.outcome,
        "why": close and close.ending.why,
        "branch": close and close.branch,
        "case_runs": sum(ledger.extent(run.id)[1] for run in runs),
        "usage": stored.dump(sum((each.usage for each in spending), Usage())),
        "seconds": max((each.elapsed for each in spending), default=0),
        "moves": [
            {"action": event.kind, "at": event.at.isoformat(timespec="seconds"), **event.data}
            for event in ledger.events(entry.id)
            if event.kind in (promotion.PROMOTED, promotion.ROLLED_BACK)
        ],
        **dict.fromkeys(("test", "best", "sealed")),
        **{key: [] for key in ("proposals", "merges", "prunings", "versions", "changes", "pareto", "finals")},
        **{key: [] for key in ("scores", "doubts", "obstacles", "dead_ends", "registry", "remaining", "withheld")},
        "splits": {},
        "harmful": False,
    }
    return found | _progress(home, entry, history, runs) if history and history.candidates else found


def _progress(home: Home, entry: Entry, history: CampaignHistory, runs: list[Entry]) -> View:
    ledger, best = home.ledger, history.best
    registry = Registry.before(ledger, entry, None)
    earlier = [proposal_facts(record) for record in registry.records]
    registry.records += [Record(entry.id, candidate, binding=True) for candidate in history.proposals]
    views = {name: candidate_view(candidate, ledger) for name, candidate in history.candidates.items()}
    scores: dict[int, float] = {}
    # Pruning comes after the last round, which is one with no proposal if the proposer ran out.
    last = max((proposal.round for proposal in history.proposals), default=0)
    for candidate in history.candidates.values():
        score = candidate.profile.score if candidate.best and candidate.profile else list(scores.values())[-1]
        scores[min(candidate.round, last)] = score
    assert best.profile
    return {
        "test": history.test and _final(history.test),
        "finals": [_final(f) for f in history.finals if f.snapshot == best.snapshot and f is not history.test],
        "sealed": not promotion.leaks(home, entry, history),
        "doubts": promotion.doubts(home, entry, history),
        "obstacles": promotion.obstacles(history),
        "harmful": bool(promotion.harms(history)),
        "best": best.name,
        "splits": dict(Counter(history.terms.splits.values())),
        "withheld": list(history.terms.withheld),
        "scores": [{"round": number, "score": score} for number, score in scores.items()],
        **{f"{kind}s": [v for v in views.values() if v["kind"] == kind] for kind in ("proposal", "merge", "pruning")},
        "versions": [{key: views[step.name][key] for key in _VERSION} for step in history.lineage(best)],
        "changes": [change.name for change in history.changes_in(best)],
        "pareto": [
            {key: views[each.name][key] for key in _VERSION} | {"leads": each.profile.leads(best.profile)}
            for each in history.pareto
            if each.profile
        ],
        "dead_ends": list(registry.dead_ends()),
        "registry": earlier,
        "remaining": _remaining(ledger, entry, best, runs),
    }


_VERSION = (
    "name",
    "kind",
    "round",
    "parent",
    "other",
    "title",
    "layer",
    "score",
    "families",
    "usd",
    "seconds",
    "guards",
)


def candidate_view(candidate: Candidate, ledger: Ledger | None = None) -> View:
    """With a ledger, it has the diff."""
    said, profile = candidate.proposal, candidate.profile
    return {
        **{key: getattr(candidate, key) for key in ("name", "kind", "round", "parent", "other", "title")},
        "verdict": "accepted" if candidate.accepted else "rejected",
        **{key: getattr(candidate, key) for key in ("reason", "message", "best", "case_runs")},
        "cases": list(candidate.cases),
        **{key: said and getattr(said, key) for key in ("pattern", "layer", "expected", "risk", "validation")},
        "named": list(said.cases) if said else [],
        "proposer": candidate.attempt and candidate.attempt.agent,
        "fixed": sorted(case for case, move in candidate.moved.items() if move > 0),
        "broken": sorted(case for case, move in candidate.moved.items() if move < 0),
        "deltas": dict(candidate.moved),
        "family_deltas": dict(candidate.moved_families),
        **{key: profile and getattr(profile, key) for key in ("score", "families", "usd", "seconds")},
        "guards": dict(candidate.guards),
        "ablation": candidate.ablation and stored.dump(candidate.ablation),
        "diff": ledger.blob(candidate.diff).decode() if ledger and candidate.diff else "",
    }


def candidate_in_full(home: Home, entry: Entry, name: str) -> View:
    history = CampaignHistory.load(home.ledger, entry.id)
    if not history or name == START or name not in history.candidates:
        raise InputError(f"{entry.id} has no proposal '{name}'")
    candidate = history.candidates[name]
    attempt = candidate.attempt
    texts = {key: attempt and home.ledger.blob(getattr(attempt, key)).decode() for key in ("brief", "transcript")}
    return candidate_view(candidate, home.ledger) | texts


def _final(final: Final) -> View:
    comparison = final.comparison
    return {
        **stored.dump(comparison.overall),
        "split": final.split,
        "setting": final.setting,
        "families": {name: stored.dump(shift) for name, shift in comparison.families.items()},
        "fixed": comparison.fixed,
        "broken": comparison.broken,
        "uses": final.use,
        "runs": list(final.runs),
    }


def _remaining(ledger: Ledger, entry: Entry, best: Candidate, runs: list[Entry]) -> list[View]:
    """What still fails in the search. Test cases stay out of it, as whoever reads this will act on it."""
    cases = suites.restore(ledger, entry.data).cases
    sitting = {"snapshot": best.snapshot, "purpose": "search", "setting": ""}
    results = (result for run in runs if run.data["sitting"] == sitting for result in ledger.results(run.id))
    groups = group([Sample(result, cases.document(result.case)) for result in results])
    return [diagnose.group_view(each, examples=0) for each in groups[:_REMAINING]]
