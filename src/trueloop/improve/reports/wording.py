"""The words and tables of a campaign's report, which the terminal, Markdown and HTML share."""

from collections.abc import Iterator
from dataclasses import dataclass

from trueloop.core.text import counted, listed
from trueloop.evals.analysis.comparison import Shift
from trueloop.evals.reports.wording import amount, figure_shift, is_headline, latency, share, span, verdict_of
from trueloop.improve.records import WITH_A_CANDIDATE
from trueloop.improve.reports.records import CampaignReport, CandidateReport, FinalReport
from trueloop.runtime.render.wording import cost, duration, moment

_REGISTRY_ROWS = 30
_MOST_FIGURES = 10


@dataclass(frozen=True)
class CampaignSection:
    title: str
    headings: list[str]
    rows: list[list[str]]


def figures(report: CampaignReport) -> Iterator[tuple[str, str]]:
    """The headline figures of a campaign.

    Only the test split's figure is a claim. Scores from the search flatter, since they chose the candidate.
    """
    test = report.test
    if test and report.changes:
        yield from _tested(report, test)
    elif test:
        yield "test split", f"{share(test.before)}, unchanged"
    else:
        yield "test split", "not run" if report.changes else "not spent, since nothing was accepted"
    if test:
        yield "test cases", f"{test.cases}, used {counted(test.uses, 'time')}"
    accepted = sum(each.verdict == "accepted" for each in report.proposals)
    yield "proposals", f"{accepted} of {len(report.proposals)} accepted"
    yield "case runs", f"{report.case_runs:,} in {duration(report.seconds)}"
    if report.usage.usd or report.usage.input_tokens:
        yield "cost", cost(report.usage)


def _tested(report: CampaignReport, test: FinalReport) -> Iterator[tuple[str, str]]:
    others = {name: shift for name, shift in test.figures.items() if is_headline(name) and name != "score"}
    score = f"{share(test.before)} → {share(test.after)}, {verdict_of(test)}"
    if not report.objective:
        yield "test split", score
        yield "difference", f"{test.difference:+.3f} (95%: {span(test.interval, '+')})"
    else:
        first, last = report.versions[0].objective, report.versions[-1].objective
        shift = others.pop(report.objective, None)  # The size of the files is no figure of any cases.
        yield (
            "test split",
            f"{report.objective} {figure_shift(shift) if shift else f'{amount(first)} → {amount(last)}'}",
        )
        yield "score", score
    guarded = report.versions[0].guards
    moved = [name for name, shift in others.items() if name in guarded or shift.before != shift.after]
    yield from ((name, figure_shift(others[name])) for name in moved[:_MOST_FIGURES])


def warnings(report: CampaignReport) -> list[str]:
    return [*report.doubts, *report.dead_ends]


def next_steps(report: CampaignReport) -> list[str]:
    name = report.id
    branch = f" It is on the branch `{report.branch}`." if report.branch else ""
    if report.outcome == "agent_failed" and report.state == "not_improved":
        return [f"`trueloop improve {report.suite} --resume`, with a proposer that works, goes on from here."]
    if report.state in WITH_A_CANDIDATE and report.obstacles:
        return [f"Do not ship it: {report.obstacles[0]}. Only `trueloop promote {name} --force` takes it in.{branch}"]
    return {
        "improved": [f"`trueloop promote {name}` brings the best candidate into your files.{branch}"],
        "unconfirmed": [
            f"The test split does not show a gain. `trueloop promote {name}` takes it in all the same.{branch}"
        ],
        "promoted": [f"`trueloop rollback {name}` takes it back."],
        "interrupted": [f"`trueloop improve {report.suite} --resume`, with a proposer, goes on from here."],
    }.get(report.state, [])


def sections(report: CampaignReport) -> Iterator[CampaignSection]:
    return (section for section in _sections(report) if section.rows)


def outcome(candidate: CandidateReport) -> str:
    if candidate.reason:
        return f"{candidate.reason}: {candidate.message}"
    assert candidate.score is not None, "what is accepted has been scored"
    fixed, broken = len(candidate.fixed), len(candidate.broken)
    objective = "" if candidate.objective is None else f"objective {amount(candidate.objective)}, score "
    return f"{objective}{share(candidate.score)}; {fixed} better, {broken} worse"


def details(candidate: CandidateReport) -> Iterator[tuple[str, str]]:
    pairs = [
        ("verdict", outcome(candidate)),
        ("cases concerned", listed(candidate.cases, 40)),
        ("ablation", _ablation(candidate)),
        ("parent", candidate.parent),
        ("layer", candidate.layer),
        ("expected", candidate.expected),
        ("risk", candidate.risk),
        ("validation", candidate.validation),
        ("by family", listed([f"{name} {move:+.3f}" for name, move in candidate.family_deltas.items()], 40)),
        ("better", _moves(candidate, candidate.fixed)),
        ("worse", _moves(candidate, candidate.broken)),
        ("case runs", str(candidate.case_runs)),
    ]
    return ((label, text) for label, text in pairs if text)


def candidates(report: CampaignReport) -> list[CandidateReport]:
    """The candidates to list, by round. A refused pruning only says that a change is still needed, and is left out."""
    pruned = (each for each in report.prunings if not each.reason)
    return sorted((*report.proposals, *report.merges, *pruned), key=lambda each: each.round)


def _ablation(merge: CandidateReport) -> str:
    scores = merge.ablation
    if not scores:
        return ""
    return (
        f"neither {share(scores.neither)}, {merge.parent} alone {share(scores.parent_alone)}, "
        f"{merge.other} alone {share(scores.other_alone)}, both {share(scores.together)}"
    )


def _moves(candidate: CandidateReport, cases: list[str]) -> str:
    moves = [(case, candidate.deltas[case]) for case in cases]
    return listed([case if abs(move) == 1 else f"{case} ({move:+.2f})" for case, move in moves], 40)


def _sections(report: CampaignReport) -> Iterator[CampaignSection]:
    guards = [name for name in report.versions[0].guards if name != "score"] if report.versions else []
    objective = [report.objective] if report.objective else []
    yield CampaignSection(
        "Versions, scored on the cases of the search",
        ["version", *objective, "score", *guards, "layer", "change"],
        [
            [
                v.name,
                *(amount(v.objective) for _ in objective),
                share(v.score),
                *(amount(v.guards.get(g)) for g in guards),
                v.layer or "",
                v.title,
            ]
            for v in report.versions
        ],
    )
    families = report.test.families if report.test and report.changes else {}
    yield CampaignSection(
        "The test split by family", ["family", *_SHIFT], [_shift(k or "(none)", v) for k, v in families.items()]
    )
    further = [_shift(f"test, {each.setting}" if each.setting else each.split, each) for each in report.finals]
    yield CampaignSection("Further checks", ["cases", *_SHIFT], further)
    yield CampaignSection(
        "Pareto set",
        ["candidate", "score", "cost of a case", "latency", "ahead of the best in"],
        [
            [
                v.name,
                share(v.score),
                f"${v.usd:.4f}" if v.usd else "",
                latency(v.seconds),
                listed(v.leads) or "(the best)",
            ]
            for v in (report.pareto if len(report.pareto) > 1 else ())
        ],
    )
    yield CampaignSection(
        "Problems that remain",
        ["points", "cases", "layer", "cause"],
        [[f"{100 * g.gain:.1f}", str(len(g.cases)), g.layer, f"{g.cause}. {g.behaviour}"] for g in report.remaining],
    )
    yield CampaignSection(
        "On the record",
        ["when", "what", "by", "commit", "why"],
        [
            [moment(m.at), f"{m.action.replace('_', ' ')} {m.only}".strip(), m.by, (m.commit or "")[:12], m.why]
            for m in report.moves
        ],
    )


def registry(report: CampaignReport) -> CampaignSection:
    rows = [
        [each.campaign, each.name, each.reason or "accepted", each.pattern, each.message]
        if each.rolled_back is None
        else [each.campaign, each.name, "rolled back", each.pattern, each.rolled_back]
        for each in report.registry[-_REGISTRY_ROWS:]
    ]
    return CampaignSection(
        "Proposals of earlier campaigns", ["campaign", "proposal", "verdict", "pattern", "why"], rows
    )


_SHIFT = ("before", "after", "95% of the difference", "verdict")


def _shift(name: str, shift: Shift) -> list[str]:
    return [name, share(shift.before), share(shift.after), span(shift.interval, "+"), verdict_of(shift)]
