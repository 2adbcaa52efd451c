"""Whether a candidate is better than its parent, for as few case runs as will tell.

Screen on failures, sweep the rest, confirm what moved. Known scores choose the cases, so they may only reject:
accepting rests on fresh trials of both systems, and on cases that the proposer was not shown.
"""

import math
import random
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from trueloop.core.stats import sign_flip_p
from trueloop.core.text import counted, listed
from trueloop.improve.rejection import Rejected, RejectionCode
from trueloop.improve.scoreboard import TINY, Scoreboard

_SCREEN_SHARE = 1 / 8
_SWEEP_CHUNKS = 5
_MOST_PASSES = 6
_RUN_NOISE = 0.04
"""The most that the gain may owe to trials that would have come out otherwise on another day."""
_CASE_NOISE = 0.25
"""The same for the choice of cases, when some were lost. Both are filters for a search; the test split is the claim."""
_HARM = 0.05
_GRID = 32
_ONLY_TRAIN = 0.02
"""Below this chance of every gain falling in train, the change is taken to be about those cases alone."""
_NOTABLE = 0.9
"""Standard deviations by which a trial must differ from what was expected, to be worth running again."""


@dataclass(frozen=True)
class Gain:
    """What the fresh trials showed."""

    moved: Mapping[str, float] = field(default_factory=dict)
    harmed_families: Collection[str] = ()


class Contest:
    """One candidate against its parent."""

    def __init__(
        self, board: Scoreboard, parent: str, candidate: str, seen: Collection[str] = (), stages: Sequence[int] = ()
    ) -> None:
        """`seen` are the cases that the proposer could read. Their losses count, and their gains do not.

        `stages` are numbers of cases after which a candidate that is not ahead is rejected, in place of the usual ones.
        """
        self._board, self._items = board, board.items
        self._parent, self._candidate = parent, candidate
        self._seen, self._stages = seen, sorted(stages)
        self._expected = board.expectations(parent)
        self._surprises: dict[str, float] = {}
        """By case: the candidate's first score, less what was expected of its parent."""
        self._fresh: dict[str, list[float]] = {}
        """By case: the candidate's score less the parent's, each time that both were run again."""

    def improves(self, named: Sequence[str] = (), likely: Collection[str] = ()) -> Gain:
        """Raises `Rejected`. The proposal has `named` cases to fix, and the families in `likely` are tried first."""
        self._attribute(named)
        failures = self._failures({*likely, *(self._items[case].family for case in named)})
        size = self._stages[0] if self._stages else round(len(self._items) * _SCREEN_SHARE) + 5
        try:
            self._screen(self._first_few(failures, size), fixes_known=bool(named))
        except Rejected:
            if self._steady and len(self._in("protected", self._items)) <= size:
                self.protect()  # Where it costs little, harm is told from idleness: the next proposer learns more.
            raise
        self.protect()
        failures = [case for case in failures if case not in self._surprises]
        if self._stages:
            self._climb(failures)
        else:
            self._sweep(failures, margin=0.5)
            rest = self._untried()
            for chunk in range(_SWEEP_CHUNKS):
                self._sweep(rest[chunk::_SWEEP_CHUNKS], margin=0)
        return self._confirm()

    def loses_nothing(self, doubtful: Sequence[str]) -> None:
        """Raises `Rejected` if the candidate does worse, first on the `doubtful` cases and then on all."""
        for cases in (doubtful, list(self._items)):
            self._try(cases)
            moved = self._moved()
            for _ in range(1 if self._steady else 3):
                self._rerun(moved)
            if self._total(self._means(moved)) < -TINY:
                raise _rejection(RejectionCode.BENEFIT, "it loses", self._lost(moved))
        self.protect()

    @property
    def _steady(self) -> bool:
        return self._board.steady(self._parent, self._candidate)

    def _attribute(self, named: Sequence[str]) -> None:
        """Reject a proposal that fixes no more than half of the failing cases that it names."""
        if not named:
            return
        failing = [case for case in named if self._expected[case].falls_short]
        if not failing:
            raise _rejection(RejectionCode.ATTRIBUTION, "these were not failing:", named)
        self._try(failing)
        unfixed = [case for case in failing if self._surprises[case] <= TINY]
        for _ in range(0 if self._steady else 2):
            if 2 * len(unfixed) >= len(failing):
                scores = self._board.fresh(self._candidate, unfixed)
                unfixed = [case for case in unfixed if scores[case] <= self._expected[case].score + TINY]
        if 2 * len(unfixed) >= len(failing):
            raise _rejection(RejectionCode.ATTRIBUTION, "it does not fix", unfixed)

    def _failures(self, likely: Collection[str]) -> list[str]:
        """The parent's failures in the order to try them: steady ones first, and every family and split in turn."""
        cases = [case for case in self._untried() if self._expected[case].falls_short]
        strata: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for case in sorted(cases, key=lambda case: round(self._expected[case].score * 4)):
            strata[self._items[case].family, self._items[case].split].append(case)
        turns = {
            case: (turn + 1) / (3 if family in likely else 1)
            for (family, _), members in strata.items()
            for turn, case in enumerate(members)
        }
        return sorted(cases, key=lambda case: (case in self._seen, self._expected[case].score >= 0.5, turns[case]))

    def _first_few(self, failures: Sequence[str], size: int) -> Sequence[str]:
        """On a steady system some are cases that the proposer could read: a fix there is worth following up."""
        seen = [case for case in failures[size:] if case in self._seen][: size // 4] if self._steady else []
        return [*failures[: size - len(seen) if self._stages else size], *seen]

    def _climb(self, failures: Sequence[str]) -> None:
        order = list(dict.fromkeys([*failures, *self._untried()]))
        for stage in (*self._stages[1:], len(self._items)):
            self._sweep(
                [case for case in order if case not in self._surprises][: max(0, stage - len(self._surprises))], 0
            )

    def _screen(self, cases: Sequence[str], *, fixes_known: bool) -> None:
        """Reject a candidate that gains nothing on a first few of its parent's failures."""
        self._try(cases)
        if fixes_known and self._steady:
            return
        tried = [case for case in cases if case not in self._seen] or list(self._surprises)
        risen = [case for case in (self._surprises if self._steady else tried) if self._surprises[case] > TINY]
        if not self._steady:
            if self._excess(tried) <= 0:
                risen = []
            self._rerun(risen)
            risen = risen if self._total(self._means(risen)) > TINY else []
        if not risen:
            beyond = "" if self._steady else " beyond noise"
            raise Rejected(RejectionCode.BENEFIT, f"no gain{beyond} on {counted(len(tried), 'known failure')}")

    def protect(self) -> None:
        """Reject a candidate that breaks a protected case."""
        protected = self._in("protected", self._items)
        self._try(protected)
        lost = [case for case in self._moved() if case in protected and self._surprises[case] < 0]
        self._rerun(lost)
        for _ in range(0 if self._steady else 4):
            lost = [case for case in lost if sum(self._fresh[case]) < -TINY or len(self._fresh[case]) < 2]
            self._rerun(lost)
        # Most of the loss that was first seen has to show again, trial after trial.
        if lost := [case for case, mean in self._means(lost).items() if mean < 0.6 * self._surprises[case]]:
            raise Rejected(RejectionCode.REGRESSION, f"it breaks {counted(len(lost), 'protected case')}", lost)

    def _sweep(self, cases: Sequence[str], margin: float) -> None:
        """Try more cases, and reject a candidate that is not ahead by `margin` standard deviations."""
        self._try(cases)
        if self._is_ahead(margin):
            return
        if self._steady and self._excess(self._in("train", self._surprises)) > TINY:
            self._try(self._in("validation", self._items))  # It does help somewhere, so it is heard out.
            if self._is_ahead(margin):
                return
        train, validation = (self._in(split, self._surprises) for split in ("train", "validation"))
        lost = [case for case in self._moved() if self._surprises[case] < 0]
        if self._excess(train) > TINY and self._excess(validation) < -2 * self._spread(validation) - TINY:
            raise self._overfitted(self._in("validation", lost))
        if lost and self._steady:
            raise Rejected(RejectionCode.BENEFIT, f"it loses {counted(len(lost), 'case')}, and gains no more", lost)
        raise Rejected(RejectionCode.BENEFIT, "no gain beyond noise on cases that the proposer had not seen")

    def _is_ahead(self, margin: float) -> bool:
        unseen = [case for case in self._surprises if case not in self._seen]
        seen = [case for case in self._surprises if case in self._seen]
        # Where trials waver, counting only the unlucky ones would sink any candidate. So their net loss counts.
        lost = [case for case in seen if self._surprises[case] < 0] if self._steady else seen
        return self._excess(unseen) + min(0, self._excess(lost)) > margin * self._spread(unseen) + TINY

    def _confirm(self) -> Gain:
        """Run the cases that moved again on both systems, and reject a gain that does not hold."""
        moved = self._moved()
        counting = [case for case in moved if case not in self._seen or self._surprises[case] < 0]
        # The screen's trials chose which candidates got this far, so they are no evidence.
        self._fresh = {}
        for passes in range(1, _MOST_PASSES + 1):
            self._rerun(counting)
            chance = 0.0 if self._steady else self._chance(counting)
            if self._steady or (passes > 1 and (chance <= _RUN_NOISE or chance > 0.6 / passes**0.5)):
                break
        means = self._means(counting)
        validation = self._in("validation", counting)
        if self._harmed(validation) and self._excess(self._in("train", moved)) > TINY:
            raise self._overfitted(self._lost(validation))
        if self._total(means) <= TINY or chance > _RUN_NOISE:
            raise Rejected(RejectionCode.BENEFIT, "its gain did not hold in fresh trials", self._lost(counting))
        self._weigh_cases(means)
        families = {self._items[case].family for case in counting}
        harmed = [name for name in families if self._harmed([c for c in counting if self._items[c].family == name])]
        shown = {case: self._surprises[case] for case in moved if case not in means}
        return Gain({case: move for case, move in (shown | means).items() if abs(move) > TINY}, harmed)

    def _weigh_cases(self, means: Mapping[str, float]) -> None:
        """Reject a gain that is real on these cases, but that other cases could not be expected to share."""
        votes: defaultdict[str, float] = defaultdict(float)
        for case, mean in means.items():
            votes[self._items[case].group or case] += mean * self._items[case].weight
        lost = self._lost(means)
        if lost and chance_of_gain(votes.values()) > _CASE_NOISE:
            raise Rejected(
                RejectionCode.BENEFIT, f"it loses {counted(len(lost), 'case')}, and gains too few more", lost
            )
        won = [case for case, mean in means.items() if mean > TINY]
        families = {self._items[case].family for case in won}
        kin = (case for case, item in self._items.items() if item.family in families and case not in self._seen)
        open_ = [case for case in kin if self._expected[case].falls_short]
        train_share = len(self._in("train", open_)) / (len(open_) or 1)
        units = len({self._items[case].group or case for case in won})
        if len(self._in("train", won)) == len(won) and train_share**units <= _ONLY_TRAIN:
            raise Rejected(RejectionCode.BENEFIT, f"it fixes {counted(len(won), 'train case')} and no other")

    def _overfitted(self, lost: Sequence[str]) -> Rejected:
        return Rejected(
            RejectionCode.GENERALIZATION, f"it helps on train and loses {counted(len(lost), 'validation case')}", lost
        )

    def _try(self, cases: Sequence[str]) -> None:
        for case, score in self._board.first(self._candidate, cases).items():
            self._surprises[case] = score - self._expected[case].score

    def _rerun(self, cases: Sequence[str]) -> None:
        after, before = self._board.fresh(self._candidate, cases), self._board.fresh(self._parent, cases)
        for case in cases:
            self._fresh.setdefault(case, []).append(after[case] - before[case])

    def _untried(self) -> list[str]:
        cases = [case for case in self._items if case not in self._surprises]
        random.Random(self._candidate).shuffle(cases)
        return cases

    def _moved(self) -> list[str]:
        usual = self._board.means(self._parent)
        first = self._board.first(self._candidate, list(self._surprises))
        return [
            case
            for case, surprise in self._surprises.items()
            if abs(first[case] - usual[case]) > TINY and abs(surprise) > self._expected[case].variance ** 0.5 * _NOTABLE
        ]

    def _in(self, split: str, cases: Iterable[str]) -> list[str]:
        return [case for case in cases if self._items[case].split == split]

    def _total(self, moves: Mapping[str, float]) -> float:
        return math.fsum(move * self._items[case].weight for case, move in moves.items())

    def _excess(self, cases: Iterable[str]) -> float:
        return self._total({case: self._surprises[case] for case in cases})

    def _spread(self, cases: Iterable[str]) -> float:
        return math.sqrt(sum(self._expected[case].variance * self._items[case].weight ** 2 for case in cases))

    def _means(self, cases: Iterable[str]) -> dict[str, float]:
        return {case: sum(self._fresh[case]) / len(self._fresh[case]) for case in cases}

    def _lost(self, cases: Iterable[str]) -> list[str]:
        return [case for case, mean in self._means(cases).items() if mean < -TINY]

    def _differences(self, cases: Iterable[str]) -> Iterator[float]:
        return (move * self._items[case].weight for case in cases for move in self._fresh[case])

    def _chance(self, cases: Iterable[str]) -> float:
        return chance_of_gain(self._differences(cases))

    def _harmed(self, cases: Sequence[str]) -> bool:
        if self._steady:
            return self._total(self._means(cases)) < -TINY
        return chance_of_gain(-move for move in self._differences(cases)) <= _HARM


def discounted(board: Scoreboard, parent: str, seen: Collection[str]) -> set[str]:
    """The seen cases whose gains do not count. A family's last failures do, or nothing could ever fix them."""
    items, expected = board.items, board.expectations(parent)
    provable = {item.family for case, item in items.items() if case not in seen and expected[case].falls_short}
    return {case for case in seen if items[case].family in provable}


def chance_of_gain(differences: Iterable[float]) -> float:
    """The p of a sign-flip test. Differences are rounded to a grid, so that the exact test is quick for grades too."""
    values = list(differences)
    largest = max(map(abs, values), default=0)
    return sign_flip_p(round(_GRID * value / largest) for value in values) if largest > TINY else 1.0


def _rejection(reason: RejectionCode, what: str, cases: Sequence[str]) -> Rejected:
    return Rejected(reason, f"{what} {listed(cases)}", cases)
