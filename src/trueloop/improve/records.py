"""What a campaign keeps in the ledger. Names are stored, and a new field needs a default."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from trueloop.agents.loop.attempt import Attempt
from trueloop.evals.analysis.comparison import Comparison
from trueloop.evals.records import RUN, StoredSuite
from trueloop.evals.spec.improve import Limits, Objective
from trueloop.improve.pareto import Performance
from trueloop.improve.proposal import Proposal
from trueloop.improve.rejection import RejectionCode
from trueloop.ledger.kinds import EntryKind, EventKind
from trueloop.workcopy.git import Origin

START = "start"
"""The name of the candidate that is the system as it was."""
SEARCH = "search"
"""The purpose of trials on the train, validation and protected cases, which choose among the candidates."""
IMPROVED, UNCONFIRMED, UNIMPROVED = "improved", "unconfirmed", "not_improved"
"""The states in which a campaign ends. It is unconfirmed if the test split does not bear its candidate out."""
WITH_A_CANDIDATE = (IMPROVED, UNCONFIRMED)

CandidateKind = Literal["start", "proposal", "merge", "pruning"]


@dataclass(frozen=True, kw_only=True)
class CampaignStart(StoredSuite):
    """The suite that a campaign began with. Every case has its split."""

    hidden: list[str]
    """The absolute paths of the suite's file, its table of cases and its scorers."""


@dataclass(frozen=True)
class RunKey:
    """What one run of a campaign tries: one version of the system, on one part of the cases, in one setting."""

    snapshot: str
    purpose: str = SEARCH
    """`search`, `test` or `challenge`."""
    setting: str = ""
    """A name from `improve.settings`. Empty for the suite's own."""


@dataclass(frozen=True, kw_only=True)
class CampaignRunStart(StoredSuite):
    """A run of cases within a campaign. It can be read like any other run of a suite."""

    sitting: RunKey
    """Which of the campaign's runs this is. The name is stored."""


@dataclass(frozen=True)
class CampaignTerms:
    """What is fixed when a campaign begins."""

    top: str
    """The repository, or without one the suite's folder."""
    root: str
    """The suite's folder, within `top`."""
    whole: str
    """The snapshot of the user's files, in the project's store."""
    start: str
    """That snapshot without the withheld files, in the campaign's own store."""
    origin: Origin | None
    """Where the branch will start. None without a repository."""
    splits: Mapping[str, str]
    """The split of each case."""
    key: str
    """A digest of the cases, guards and target. Campaigns with one key give a proposal the same verdict."""
    withheld: tuple[str, ...] = ()
    """Files that proposers may not see."""
    leaks: tuple[str, ...] = ()
    """Ways in which held-out cases or scorers could be read all the same."""
    needed: tuple[str, ...] = ()
    """Withheld files that the system uses. Candidates run with them, and proposers do not get them."""
    unseen_vars: tuple[str, ...] = ()
    """The `vars` that a Python target is not given."""
    objective: Objective | None = None
    """None for the score."""

    def cases_in(self, split: str) -> list[str]:
        return [case for case, own in self.splits.items() if own == split]


@dataclass(frozen=True)
class Ablation:
    """The scores of two changes, apart and together."""

    neither: float
    parent_alone: float
    other_alone: float
    together: float
    clashes: tuple[str, ...]
    """Cases that did worse with both than each change's own effect would have it."""


@dataclass(frozen=True)
class Candidate:
    """A version of the system, and the verdict on it."""

    name: str
    kind: CandidateKind
    round: int
    snapshot: str
    parent: str = ""
    other: str = ""
    """What a merge brings in, or a pruning takes out."""
    attempt: Attempt | None = None
    proposal: Proposal | None = None
    diff: str = ""
    """The digest of a blob in the ledger."""
    lines: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The lines that were added and removed, each after its sign, by file."""
    reason: RejectionCode | None = None
    message: str = ""
    cases: tuple[str, ...] = ()
    """The cases that the reason is about."""
    moved: Mapping[str, float] = field(default_factory=dict)
    """How the score changed, in the cases where it did. Of a rejected candidate, as far as it was run."""
    moved_families: Mapping[str, float] = field(default_factory=dict)
    profile: Performance | None = None
    guards: Mapping[str, float] = field(default_factory=dict)
    ablation: Ablation | None = None
    best: bool = False
    """It became the best so far."""
    case_runs: int = 0
    collapse: str = ""
    """Names its one answer, if it was accepted and gives nearly every case the same."""

    @property
    def accepted(self) -> bool:
        return self.reason is None

    @property
    def title(self) -> str:
        if self.kind == "proposal":
            return self.proposal.pattern if self.proposal else "(no proposal)"
        titles = {"merge": f"Merge {self.other} into {self.parent}", "pruning": f"Take out {self.other}"}
        return titles.get(self.kind, "The system as it was")


@dataclass(frozen=True)
class Final:
    """The start and the best candidate, on cases that had no part in the search."""

    split: str
    setting: str
    snapshot: str
    comparison: Comparison
    runs: tuple[str, str]
    use: int
    """How many times cases of this split have been run, over all campaigns, this time included."""


@dataclass(frozen=True)
class SplitUse:
    """One look at held-out cases."""

    split: str
    setting: str


@dataclass(frozen=True)
class Move:
    """What `promote` or `rollback` did to the user's files."""

    commit: str | None
    """Null if there is no repository, or nothing that could be committed."""
    files: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class SignedMove(Move):
    by: str
    """The user who asked for it."""
    why: str = ""
    only: str = ""
    """The one proposal that was rolled back, if it was not all of them."""


@dataclass(frozen=True)
class Direction:
    """What the supervisor said after a round."""

    round: int
    text: str
    needs_person: str = ""


@dataclass(frozen=True)
class Companion:
    """A change to a file that was fitted to a campaign's result, and so is promoted and rolled back with it."""

    path: str
    before: str | None
    """The digest of a blob, or None for no file."""
    after: str | None


CAMPAIGN = EntryKind("improve", CampaignStart)
CAMPAIGN_RUN = EntryKind(RUN.name, CampaignRunStart)
TERMS = EventKind("terms", CampaignTerms)
LIMITS = EventKind("limits", Limits)
CANDIDATES = EventKind("candidates", list[Candidate])
"""Those of one round, which are stored together or not at all."""
LEAK = EventKind("leak", str)
SPLIT_USE = EventKind("use", SplitUse)
FINAL = EventKind("final", Final)
PROMOTED = EventKind("promoted", SignedMove)
ROLLED_BACK = EventKind("rolled_back", SignedMove)
"""These two names are also states of a campaign."""
COMPANION = EventKind("companion", Companion)
DIRECTION = EventKind("direction", Direction)

STORED = (
    *(CAMPAIGN, CAMPAIGN_RUN, TERMS, LIMITS, CANDIDATES, LEAK, SPLIT_USE, FINAL),
    *(PROMOTED, ROLLED_BACK, COMPANION, DIRECTION),
)
