"""Every proposal that was made for a suite, in this campaign and in earlier ones."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from trueloop.core.text import listed
from trueloop.improve.bounds import Lines, words_of
from trueloop.improve.history import CampaignHistory, taken_back
from trueloop.improve.records import CAMPAIGN, Candidate
from trueloop.improve.rejection import Rejected, RejectionCode
from trueloop.ledger import Entry, Ledger

_MEASURED = (RejectionCode.REGRESSION, RejectionCode.GENERALIZATION, RejectionCode.BENEFIT)
_DEAD_END = 3
_PROSE = re.compile(r"\.(?:md|markdown|txt|rst|prompt)$|(?:^|/)[^./]+$", re.IGNORECASE)
_SYMBOLS = re.compile(r"[<>=≤≥%$€£¥]|[-+](?=\d)")
_ALIKE = 0.75
_FILLERS = frozenset(words_of("a an the please to of you your that it is be do very really just also 的 了 请"))
_REVERSING = frozenset(words_of("no not never t without only except before after more less 不 没 无 别 勿"))


@dataclass(frozen=True)
class PastProposal:
    campaign: str
    candidate: Candidate
    binding: bool
    """It was judged on the same cases and guards, or rolled back, so its verdict still holds."""
    rolled_back: str | None = None
    """If a person took it back after release: why, which may be empty. That holds whatever the cases are."""


class Registry:
    def __init__(self, earlier: Sequence[PastProposal], history: CampaignHistory) -> None:
        """`earlier` are the proposals of other campaigns. This campaign's own are read from `history` as it grows."""
        self.earlier, self._history = earlier, history

    @classmethod
    def load(
        cls, ledger: Ledger, entry: Entry, history: CampaignHistory, *, retry_rejected: bool = False
    ) -> "Registry":
        """Read the proposals of the suite's earlier campaigns.

        With `retry_rejected`, no verdict of an earlier campaign is binding.
        """
        earlier: list[PastProposal] = []
        for other in reversed(ledger.entries(kind=CAMPAIGN.name, project=entry.project, subject=entry.subject)):
            if other.id != entry.id and other.started <= entry.started:
                earlier += _proposals_of(ledger, other.id, history.terms.key, retry_rejected)
        return cls(earlier, history)

    @property
    def records(self) -> list[PastProposal]:
        """Oldest first."""
        own = (PastProposal(self._history.id, each, binding=True) for each in self._history.proposals)
        return [*self.earlier, *own]

    def refuse_repeat(self, draft: Candidate, vocabulary: Collection[str]) -> None:
        """Raise `Rejected` if the proposal repeats an earlier one.

        `vocabulary` has the words of the train cases. A change that differs in one of those is another change.
        """
        assert draft.proposal
        for twin in self._history.proposals:
            if twin.accepted and twin.snapshot == draft.snapshot:
                raise Rejected(RejectionCode.DUPLICATE, f"it is the same as proposal {twin.name}")
        for record in self.records:
            earlier = record.candidate
            if not (record.binding and earlier.proposal and earlier.lines):
                continue
            if record.rolled_back is not None and alike(earlier.lines, draft.lines, vocabulary):
                what = f"it repeats proposal {earlier.name} of {record.campaign}, which was rolled back"
                raise Rejected(RejectionCode.DUPLICATE, ": ".join(filter(None, (what, record.rolled_back))))
            claims_as_much = set(draft.proposal.cases) >= set(earlier.proposal.cases)
            still_holds = earlier.reason in _MEASURED or (
                earlier.reason is RejectionCode.ATTRIBUTION and claims_as_much
            )
            if still_holds and alike(earlier.lines, draft.lines, vocabulary):
                where = "" if record.campaign == self._history.id else f" of {record.campaign}"
                raise Rejected(RejectionCode.DUPLICATE, f"it repeats proposal {earlier.name}{where}: {earlier.message}")

    def dead_ends(self) -> Iterator[str]:
        """A sentence for each layer and set of files in which the last several proposals all failed."""
        runs: defaultdict[tuple[str, tuple[str, ...]], list[RejectionCode]] = defaultdict(list)
        for candidate in (record.candidate for record in self.records):
            if candidate.proposal and candidate.lines:
                run = runs[candidate.proposal.layer, tuple(candidate.lines)]
                run[:] = [*run, candidate.reason] if candidate.reason else []
        for (layer, files), reasons in runs.items():
            if len(reasons) >= _DEAD_END:
                why = ", ".join(f"{count} {reason}" for reason, count in Counter(reasons).most_common())
                yield f"the last {len(reasons)} changes to {listed(files)} ({layer}) all failed: {why}"


def _proposals_of(ledger: Ledger, campaign: str, key: str, retry_rejected: bool) -> Iterator[PastProposal]:
    past = CampaignHistory.load(ledger, campaign)
    if past:
        reasons = taken_back(ledger, past)
        for proposal in past.proposals:
            binding = not retry_rejected and (past.terms.key == key or proposal.name in reasons)
            yield PastProposal(campaign, proposal, binding, reasons.get(proposal.name))


def alike(one: Lines, other: Lines, vocabulary: Collection[str]) -> bool:
    """Code must be the same but for spaces. Prose may also differ in order, punctuation and a few idle words."""
    return one.keys() == other.keys() and all(
        _same_prose(one[path], other[path], vocabulary)
        if _PROSE.search(path)
        else _bare(one[path]) == _bare(other[path])
        for path in one
    )


def _bare(lines: Sequence[str]) -> list[str]:
    """The lines without spaces. Indentation stays, since it can be all that a change is."""
    parts = (re.fullmatch(r"(.\s*)(.*)", line, re.DOTALL) for line in lines)
    return [found[1] + "".join(found[2].split()) for found in parts if found and found[2]]


def _same_prose(one: Sequence[str], other: Sequence[str], vocabulary: Collection[str]) -> bool:
    ours, theirs = _worded(one), _worded(other)
    if not ours or not theirs:
        return _bare(one) == _bare(other)

    def covered(lines: list[tuple[str, list[str]]], by: list[tuple[str, list[str]]]) -> bool:
        return all(
            any(sign == mark and _same_line(words, said, vocabulary) for mark, said in by) for sign, words in lines
        )

    return covered(ours, theirs) and covered(theirs, ours)


def _worded(lines: Sequence[str]) -> list[tuple[str, list[str]]]:
    """Each line that says anything, as its sign and its words and symbols."""
    worded = ((line[0], [*words_of(line[1:]), *_SYMBOLS.findall(line[1:])]) for line in lines)
    return [(sign, words) for sign, words in worded if words]


def _same_line(one: list[str], other: list[str], vocabulary: Collection[str]) -> bool:
    ours, theirs = ([word for word in words if word not in _FILLERS] or words for words in (one, other))
    differing = set(ours) ^ set(theirs)
    if any(word in vocabulary or word in _REVERSING or not word.isalpha() for word in differing):
        return False
    shared = [[word for word in words if word not in differing] for words in (ours, theirs)]
    return shared[0] == shared[1] and len(shared[0]) >= _ALIKE * max(len(ours), len(theirs))
