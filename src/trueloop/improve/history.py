"""What a campaign has done so far. All of it is stored in the ledger: a new field needs a default."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from trueloop.agents.loop.ending import Close
from trueloop.agents.loop.engine import Attempt
from trueloop.core import stored
from trueloop.evals.analysis.comparison import Comparison
from trueloop.evals.spec.improve import Limits
from trueloop.improve.pareto import Profile, front
from trueloop.improve.proposal import Proposal
from trueloop.improve.rejection import RejectionCode
from trueloop.ledger import Ledger
from trueloop.workcopy.git import Origin

KIND = "improve"
START = "start"


@dataclass(frozen=True)
class CampaignTerms:
    """What is fixed when a campaign begins."""

    top: str
    """The repository, or without one the suite's folder."""
    root: str
    """The suite's folder, within `top`."""
    whole: str
    """The user's files, in the project's store."""
    start: str
    """The same less those that are withheld, in the campaign's own store."""
    origin: Origin | None
    splits: Mapping[str, str]
    key: str
    """The same for campaigns in which a proposal would get the same verdict."""
    withheld: tuple[str, ...] = ()
    leaks: tuple[str, ...] = ()
    """Ways in which held-out cases or scorers could be read all the same."""
    needed: tuple[str, ...] = ()
    """Withheld files that the system uses. Candidates run with them, and proposers do not get them."""
    unseen_vars: tuple[str, ...] = ()
    """The `vars` that a Python target is not given."""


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
    kind: Literal["start", "proposal", "merge", "pruning"]
    round: int
    snapshot: str
    parent: str = ""
    other: str = ""
    """What a merge brings in, or a pruning takes out."""
    attempt: Attempt | None = None
    proposal: Proposal | None = None
    diff: str = ""
    """The ledger's blob."""
    lines: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Those added and removed, each after its sign, by file."""
    reason: RejectionCode | None = None
    message: str = ""
    cases: tuple[str, ...] = ()
    """Those that the reason is about."""
    moved: Mapping[str, float] = field(default_factory=dict)
    """How the score changed, in the cases where it did. Of a rejected candidate, as far as it was run."""
    moved_families: Mapping[str, float] = field(default_factory=dict)
    profile: Profile | None = None
    guards: Mapping[str, float] = field(default_factory=dict)
    ablation: Ablation | None = None
    best: bool = False
    """It became the best so far."""
    case_runs: int = 0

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


@dataclass
class CampaignHistory:
    terms: CampaignTerms
    limits: Limits
    candidates: dict[str, Candidate] = field(default_factory=dict)
    finals: list[Final] = field(default_factory=list)
    closes: list[Close] = field(default_factory=list)
    passed: int = 0
    """The last round in which nothing was proposed."""

    @classmethod
    def load(cls, ledger: Ledger, entry: str) -> "CampaignHistory | None":
        """None if it was cut short before it had terms."""
        if not (terms := ledger.events(entry, "terms")) or not (limits := ledger.events(entry, "limits")):
            return None
        return cls(
            stored.load(CampaignTerms, terms[0].data),
            stored.load(Limits, limits[-1].data),
            {candidate.name: candidate for candidate in candidates_of(ledger, entry)},
            [stored.load(Final, event.data) for event in ledger.events(entry, "final")],
            [stored.load(Close, event.data) for event in ledger.events(entry, "close")],
        )

    @property
    def rounds(self) -> int:
        return max([self.passed, *(c.round for c in self.candidates.values()), *(close.after for close in self.closes)])

    @property
    def proposals(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates.values() if candidate.kind == "proposal"]

    @property
    def best(self) -> Candidate:
        return next(candidate for candidate in reversed(self.candidates.values()) if candidate.best)

    @property
    def pareto(self) -> list[Candidate]:
        profiles = {name: each.profile for name, each in self.candidates.items() if each.accepted and each.profile}
        return [self.candidates[name] for name in front(profiles, keep=self.best.name)]

    @property
    def test(self) -> Final | None:
        """The headline, once the best candidate has been put to the test split."""
        finals = (final for final in self.finals if (final.split, final.setting) == ("test", ""))
        return next((final for final in finals if final.snapshot == self.best.snapshot), None)

    def lineage(self, candidate: Candidate) -> list[Candidate]:
        """From the start to `candidate`, parent by parent."""
        line = [candidate]
        while line[-1].parent:
            line.append(self.candidates[line[-1].parent])
        return line[::-1]

    def ancestors(self, candidate: Candidate) -> list[Candidate]:
        """With itself and through merges, in the order in which they were made."""
        names = {candidate.name}
        for each in reversed(self.candidates.values()):
            if each.name in names:
                names.update((each.parent, each.other))
        return [each for name, each in self.candidates.items() if name in names]

    def changes_in(self, candidate: Candidate) -> list[Candidate]:
        """The proposals that it holds."""
        ancestors = self.ancestors(candidate)
        pruned = {each.other for each in ancestors if each.kind == "pruning"}
        return [each for each in ancestors if each.kind == "proposal" and each.name not in pruned]


def candidates_of(ledger: Ledger, entry: str) -> Iterator[Candidate]:
    for event in ledger.events(entry, "candidates"):
        yield from (stored.load(Candidate, data) for data in event.data)
