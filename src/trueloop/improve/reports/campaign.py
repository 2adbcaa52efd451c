"""Building the report of a campaign from the ledger."""

from collections import Counter
from dataclasses import replace

from trueloop.agents.loop.budget import total_spent
from trueloop.core.errors import InputError
from trueloop.improve import evidence
from trueloop.improve.diagnosis import CaseTrial, diagnose
from trueloop.improve.history import CampaignHistory
from trueloop.improve.records import CAMPAIGN, PROMOTED, ROLLED_BACK, START, Candidate, Final
from trueloop.improve.registry import Registry
from trueloop.improve.reports.diagnosis import CauseReport, cause_report
from trueloop.improve.reports.records import (
    CampaignReport,
    CandidateIdentity,
    CandidateInFull,
    CandidateReport,
    FinalReport,
    MoveReport,
    ParetoMember,
    RoundScore,
    VersionReport,
)
from trueloop.improve.task import ProposalSummary
from trueloop.improve.trial_log import runs_of
from trueloop.improve.usecases.ids import trials_of_best
from trueloop.ledger import Entry, Home, Ledger
from trueloop.ledger.header import header_of

_REMAINING = 5


def campaign_report(home: Home, entry: Entry) -> CampaignReport:
    ledger, start = home.ledger, CAMPAIGN.load(entry.data)
    history = CampaignHistory.load(ledger, entry.id)
    spent = total_spent(ledger, entry.id)
    close = history.closes[-1] if history and history.closes else None
    report = CampaignReport(
        **vars(header_of(home, entry)),
        name=start.suite.get("name", "suite"),
        suite=entry.subject,
        version=start.version,
        outcome=close.ending.outcome if close else None,
        why=close.ending.why if close else None,
        branch=close.branch if close else None,
        case_runs=sum(ledger.extent(run.id)[1] for run in runs_of(ledger, entry.id).values()),
        usage=spent.usage,
        seconds=spent.seconds,
        moves=_moves(ledger, entry),
    )
    return _with_candidates(report, ledger, entry, history) if history and history.candidates else report


def _with_candidates(report: CampaignReport, ledger: Ledger, entry: Entry, history: CampaignHistory) -> CampaignReport:
    best, test = history.best, history.test
    assert best.profile
    registry = Registry.load(ledger, entry, history)
    candidates = [candidate_report(each, _diff(ledger, each)) for each in history.candidates.values()]
    return replace(
        report,
        objective=history.terms.objective.label if history.terms.objective else None,
        test=_final(test) if test else None,
        finals=[_final(each) for each in history.finals if each.snapshot == best.snapshot and each is not test],
        best=best.name,
        sealed=not history.leaks,
        harmful=bool(evidence.harms(history)),
        doubts=[*evidence.doubts(history), *evidence.fallen_families(history)],
        obstacles=evidence.obstacles(history),
        proposals=[each for each in candidates if each.kind == "proposal"],
        merges=[each for each in candidates if each.kind == "merge"],
        prunings=[each for each in candidates if each.kind == "pruning"],
        versions=[_version(each) for each in history.lineage(best)],
        changes=[change.name for change in history.changes_in(best)],
        pareto=[
            ParetoMember(**vars(_version(each)), leads=each.profile.leads(best.profile))
            for each in history.pareto
            if each.profile
        ],
        scores=_scores(history),
        dead_ends=list(registry.dead_ends()),
        registry=[ProposalSummary.of(record) for record in registry.earlier],
        remaining=_remaining(ledger, entry, history),
        withheld=list(history.terms.withheld),
        splits=dict(Counter(history.terms.splits.values())),
    )


def candidate_report(candidate: Candidate, diff: str = "") -> CandidateReport:
    said, performance = candidate.proposal, candidate.profile
    return CandidateReport(
        **vars(_identity(candidate)),
        verdict="accepted" if candidate.accepted else "rejected",
        reason=candidate.reason,
        message=candidate.message,
        cases=list(candidate.cases),
        best=candidate.best,
        case_runs=candidate.case_runs,
        pattern=said.pattern if said else None,
        expected=said.expected if said else None,
        risk=said.risk if said else None,
        validation=said.validation if said else None,
        named=list(said.cases) if said else [],
        proposer=candidate.attempt.agent if candidate.attempt else None,
        fixed=sorted(case for case, move in candidate.moved.items() if move > 0),
        broken=sorted(case for case, move in candidate.moved.items() if move < 0),
        deltas=candidate.moved,
        family_deltas=candidate.moved_families,
        score=performance.score if performance else None,
        objective=performance.objective if performance else None,
        families=performance.families if performance else None,
        usd=performance.usd if performance else None,
        seconds=performance.seconds if performance else None,
        ablation=candidate.ablation,
        diff=diff,
    )


def candidate_in_full(ledger: Ledger, entry: Entry, name: str) -> CandidateInFull:
    history = CampaignHistory.load(ledger, entry.id)
    if not history or name == START or name not in history.candidates:
        raise InputError(f"{entry.id} has no proposal '{name}'")
    candidate = history.candidates[name]
    attempt = candidate.attempt
    return CandidateInFull(
        **vars(candidate_report(candidate, _diff(ledger, candidate))),
        brief=ledger.blob(attempt.brief).decode() if attempt else None,
        transcript=ledger.blob(attempt.transcript).decode() if attempt else None,
    )


def _diff(ledger: Ledger, candidate: Candidate) -> str:
    return ledger.blob(candidate.diff).decode() if candidate.diff else ""


def _identity(candidate: Candidate) -> CandidateIdentity:
    return CandidateIdentity(
        name=candidate.name,
        kind=candidate.kind,
        round=candidate.round,
        parent=candidate.parent,
        other=candidate.other,
        title=candidate.title,
        layer=candidate.proposal.layer if candidate.proposal else None,
        guards=candidate.guards,
    )


def _version(candidate: Candidate) -> VersionReport:
    assert candidate.profile, "what is accepted has been scored"
    return VersionReport(**vars(_identity(candidate)), **vars(candidate.profile))


def _final(final: Final) -> FinalReport:
    comparison = final.comparison
    return FinalReport(
        **vars(comparison.overall),
        split=final.split,
        setting=final.setting,
        families=comparison.families,
        figures=comparison.figures,
        fixed=comparison.fixed,
        broken=comparison.broken,
        uses=final.use,
        runs=list(final.runs),
    )


def _moves(ledger: Ledger, entry: Entry) -> list[MoveReport]:
    timed = [
        (at, kind.name, move) for kind in (PROMOTED, ROLLED_BACK) for at, move in ledger.read_timed(entry.id, kind)
    ]
    return [
        MoveReport(**vars(move), action=action, at=at.isoformat(timespec="seconds"))
        for at, action, move in sorted(timed, key=lambda each: each[0])
    ]


def _scores(history: CampaignHistory) -> list[RoundScore]:
    # Pruning comes after the last round, which is one with no proposal if the proposer ran out.
    last = max((proposal.round for proposal in history.proposals), default=0)
    scores: dict[int, float] = {}
    score = 0.0
    for candidate in history.candidates.values():
        if candidate.best and candidate.profile:
            score = candidate.profile.score
        scores[min(candidate.round, last)] = score
    return [RoundScore(number, score) for number, score in scores.items()]


def _remaining(ledger: Ledger, entry: Entry, history: CampaignHistory) -> list[CauseReport]:
    found = trials_of_best(ledger, entry, history)
    groups = diagnose([CaseTrial(result, found.cases.document(result.case)) for result in found.results], found.scope)
    return [cause_report(group, examples=0) for group in groups[:_REMAINING]]
