"""The JSON of a campaign, of one candidate, and of a promotion. Every other format is rendered from these."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from trueloop.agents.loop.ending import LoopOutcome
from trueloop.core.results import Usage
from trueloop.evals.analysis.comparison import Shift
from trueloop.evals.analysis.figures import FigureShift
from trueloop.evals.spec.improve import Layer
from trueloop.improve.records import Ablation, CandidateKind, Move, SignedMove
from trueloop.improve.rejection import RejectionCode
from trueloop.improve.reports.diagnosis import CauseReport
from trueloop.improve.task import ProposalSummary
from trueloop.ledger.header import Header


@dataclass(frozen=True, kw_only=True)
class CandidateIdentity:
    """What a candidate is, and where it comes from."""

    name: str
    """`start`; a round's number, with a letter if the round had several; or `m` or `p` and a number."""
    kind: CandidateKind
    round: int
    parent: str
    """The name of the candidate that it was made from."""
    other: str
    """The candidate that a merge brings in, or that a pruning takes out."""
    title: str
    layer: Layer | None
    guards: Mapping[str, float]
    """The value of each guard, if it was accepted."""


@dataclass(frozen=True, kw_only=True)
class VersionReport(CandidateIdentity):
    """An accepted candidate. Its figures are from the cases of the search, so they flatter."""

    score: float
    families: Mapping[str, float]
    usd: float
    """The mean cost of a trial."""
    seconds: float
    """The mean time of a trial."""
    objective: float | None
    """The value of the suite's objective, if it has one."""


@dataclass(frozen=True, kw_only=True)
class ParetoMember(VersionReport):
    leads: list[str]
    """The families in which it is ahead of the best candidate, and `cost` or `latency`."""


@dataclass(frozen=True, kw_only=True)
class CandidateReport(CandidateIdentity):
    """A proposal, a merge or a pruning, and the verdict on it."""

    verdict: Literal["accepted", "rejected"]
    reason: RejectionCode | None
    message: str
    """The reason in words."""
    cases: list[str]
    """The cases that the reason is about."""
    best: bool
    """It became the best so far."""
    case_runs: int
    """The trials that it took to judge."""
    pattern: str | None
    """This and the next three are the proposer's own words."""
    expected: str | None
    risk: str | None
    validation: str | None
    named: list[str]
    """The train cases that the proposer said it would fix."""
    proposer: str | None
    fixed: list[str]
    """The cases whose score rose. Of a rejected candidate, as far as it was run."""
    broken: list[str]
    """The cases whose score fell."""
    deltas: Mapping[str, float]
    """How far the score of each of those cases moved."""
    family_deltas: Mapping[str, float]
    score: float | None
    """On the cases of the search. This and the next four are null if it was rejected."""
    objective: float | None
    families: Mapping[str, float] | None
    usd: float | None
    seconds: float | None
    ablation: Ablation | None
    """For a merge: the scores of its two sides, apart and together."""
    diff: str


@dataclass(frozen=True, kw_only=True)
class CandidateInFull(CandidateReport):
    brief: str | None
    """What its proposer was told. Null for a merge or a pruning."""
    transcript: str | None


@dataclass(frozen=True, kw_only=True)
class FinalReport(Shift):
    """The start, `before`, against the best candidate, `after`, on cases that had no part in the search."""

    split: str
    setting: str
    """A name from `improve.settings`. Empty for the suite's own."""
    families: Mapping[str, Shift]
    figures: Mapping[str, FigureShift]
    """The objective, the guards and the suite's other figures, by name. The fields above are of the score."""
    fixed: list[str]
    broken: list[str]
    uses: int
    """How many times these cases have been run, over all campaigns."""
    runs: list[str]
    """The ids of the start's run and the best candidate's."""


@dataclass(frozen=True, kw_only=True)
class MoveReport(SignedMove):
    action: str
    """`promoted` or `rolled_back`."""
    at: str
    """In ISO 8601."""


@dataclass(frozen=True)
class RoundScore:
    round: int
    score: float
    """The best score in the search by the end of the round."""


@dataclass(frozen=True, kw_only=True)
class CampaignReport(Header):
    """The fields from `test` on are empty until the starting system has been scored."""

    name: str
    """The suite's name."""
    suite: str
    """The suite's file."""
    version: str
    """The digest of the suite's cases and scorers."""
    outcome: LoopOutcome | None
    """Why the search ended. Null until it has."""
    why: str | None
    branch: str | None
    """The branch that holds the best candidate."""
    case_runs: int
    usage: Usage
    """Of proposers, targets and judges together."""
    seconds: float
    moves: list[MoveReport]
    """Each promotion and rollback."""
    objective: str | None = None
    """The name of the figure that proposals were to move. Null for the score."""
    test: FinalReport | None = None
    """The result on the test split. It is the only claim. Null if nothing was accepted."""
    finals: list[FinalReport] = field(default_factory=list)
    """The results on challenge cases and in other settings."""
    best: str | None = None
    """The name of the best candidate."""
    sealed: bool | None = None
    """No way is known in which held-out cases could have been read."""
    harmful: bool = False
    """The test split shows the best candidate to be worse than the start."""
    doubts: list[str] = field(default_factory=list)
    """Why the evidence for the best candidate is thin."""
    obstacles: list[str] = field(default_factory=list)
    """Why `promote` needs `--force`."""
    proposals: list[CandidateReport] = field(default_factory=list)
    merges: list[CandidateReport] = field(default_factory=list)
    prunings: list[CandidateReport] = field(default_factory=list)
    """The tries at taking an accepted change out again."""
    versions: list[VersionReport] = field(default_factory=list)
    """From the start to the best candidate, parent by parent."""
    changes: list[str] = field(default_factory=list)
    """The names of the proposals that the best candidate holds."""
    pareto: list[ParetoMember] = field(default_factory=list)
    """The candidates that no other beats in everything."""
    scores: list[RoundScore] = field(default_factory=list)
    dead_ends: list[str] = field(default_factory=list)
    """Files in which the last several proposals all failed."""
    registry: list[ProposalSummary] = field(default_factory=list)
    """The proposals of the suite's earlier campaigns."""
    remaining: list[CauseReport] = field(default_factory=list)
    """The main causes for which the best candidate still fails cases of the search."""
    withheld: list[str] = field(default_factory=list)
    """The files that were kept from proposers."""
    splits: dict[str, int] = field(default_factory=dict)
    """How many cases each split has."""


@dataclass(frozen=True, kw_only=True)
class PromotionReport(Move):
    id: str
    """The campaign's."""
