"""What a campaign has done so far."""

from dataclasses import dataclass, field

from trueloop.agents.loop.ending import CLOSE, Close
from trueloop.improve.pareto import front
from trueloop.improve.records import (
    CANDIDATES,
    DIRECTION,
    FINAL,
    LEAK,
    PROMOTED,
    ROLLED_BACK,
    START,
    TERMS,
    CampaignTerms,
    Candidate,
    Direction,
    Final,
)
from trueloop.ledger import Ledger


@dataclass
class CampaignHistory:
    id: str
    terms: CampaignTerms
    candidates: dict[str, Candidate] = field(default_factory=dict)
    """By name, oldest first. Empty until the starting system has been scored."""
    finals: list[Final] = field(default_factory=list)
    closes: list[Close] = field(default_factory=list)
    leaks: list[str] = field(default_factory=list)
    """Every known way in which held-out cases could have been read."""
    directions: dict[int, Direction] = field(default_factory=dict)
    """By the round after which each was given."""
    idle_round: int = 0
    """The last round in which nothing was proposed."""

    @classmethod
    def load(cls, ledger: Ledger, campaign: str) -> "CampaignHistory | None":
        """Read a campaign's history. None if it was cut short before it had terms."""
        terms = ledger.read_last(campaign, TERMS)
        if not terms:
            return None
        return cls(
            campaign,
            terms,
            {candidate.name: candidate for judged in ledger.read(campaign, CANDIDATES) for candidate in judged},
            ledger.read(campaign, FINAL),
            ledger.read(campaign, CLOSE),
            [*terms.leaks, *ledger.read(campaign, LEAK)],
            {direction.round: direction for direction in ledger.read(campaign, DIRECTION)},
        )

    @property
    def rounds(self) -> int:
        judged = (candidate.round for candidate in self.candidates.values())
        return max([self.idle_round, *judged, *(close.after for close in self.closes)])

    @property
    def improved(self) -> bool:
        return bool(self.candidates) and self.best.name != START

    @property
    def proposals(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates.values() if candidate.kind == "proposal"]

    @property
    def best(self) -> Candidate:
        return next(candidate for candidate in reversed(self.candidates.values()) if candidate.best)

    @property
    def pareto(self) -> list[Candidate]:
        """The accepted candidates that no other beats in everything. With an objective, that is the best alone."""
        if self.terms.objective:
            return [self.best]
        profiles = {name: each.profile for name, each in self.candidates.items() if each.accepted and each.profile}
        return [self.candidates[name] for name in front(profiles, keep=self.best.name)]

    @property
    def test(self) -> Final | None:
        """The best candidate's result on the test split, if that has been run."""
        finals = (final for final in self.finals if (final.split, final.setting) == ("test", ""))
        return next((final for final in finals if final.snapshot == self.best.snapshot), None)

    def lineage(self, candidate: Candidate) -> list[Candidate]:
        """The candidates from the start to `candidate`, parent by parent."""
        line = [candidate]
        while line[-1].parent:
            line.append(self.candidates[line[-1].parent])
        return line[::-1]

    def ancestors(self, candidate: Candidate) -> list[Candidate]:
        """The candidate and all that it descends from, through merges too, oldest first."""
        names = {candidate.name}
        for each in reversed(self.candidates.values()):
            if each.name in names:
                names.update((each.parent, each.other))
        return [each for name, each in self.candidates.items() if name in names]

    def changes_in(self, candidate: Candidate) -> list[Candidate]:
        """The proposals whose changes the candidate holds."""
        ancestors = self.ancestors(candidate)
        pruned = {each.other for each in ancestors if each.kind == "pruning"}
        return [each for each in ancestors if each.kind == "proposal" and each.name not in pruned]


def taken_back(ledger: Ledger, history: CampaignHistory) -> dict[str, str]:
    """The proposals that were rolled back since the campaign was last promoted, each with the reason given."""
    promotions = [at for at, _ in ledger.read_timed(history.id, PROMOTED)]
    reasons: dict[str, str] = {}
    for at, move in ledger.read_timed(history.id, ROLLED_BACK):
        if not promotions or at >= promotions[-1]:
            for name in [move.only] if move.only else [change.name for change in history.changes_in(history.best)]:
                reasons.setdefault(name, move.why)
    return reasons
