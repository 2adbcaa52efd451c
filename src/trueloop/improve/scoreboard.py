"""Every score that each version of the system has had on each case, and what to expect of the next."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from trueloop.core.stats import variance

TINY = 1e-9
_INHERITED_TRIALS = 6
_CHANGED = 0.25


@dataclass(frozen=True, slots=True)
class Item:
    """What deciding needs to know of a case."""

    family: str = ""
    split: str = "train"
    weight: float = 1.0
    group: str = ""


@dataclass(frozen=True, slots=True)
class Expectation:
    score: float
    variance: float
    """Of one more trial around `score`."""
    falls_short: bool
    """Some trial has not had the full score."""


class Scoreboard:
    def __init__(self, items: Mapping[str, Item], run: Callable[[str, Sequence[str]], Mapping[str, float]]) -> None:
        """`run(system, cases)` gives the scores of one more trial of each."""
        self.items = items
        self._run = run
        self._trials: defaultdict[str, dict[str, list[float]]] = defaultdict(dict)
        self._inherited: dict[str, dict[str, tuple[float, int]]] = {}
        self._unsteady: set[str] = set()
        self._seen_spread = self._most_spread = TINY

    def note(self, system: str, case: str, score: float) -> None:
        scores = self._trials[system].setdefault(case, [])
        if scores:
            last = scores[-1]
            self._seen_spread += (last - score) ** 2
            self._most_spread += last * (1 - score) + score * (1 - last)
            if abs(last - score) > TINY:
                self._unsteady.add(system)
        scores.append(score)

    def fresh(self, system: str, cases: Sequence[str]) -> Mapping[str, float]:
        """Run one more trial of each case, and return the scores."""
        scores = self._run(system, cases) if cases else {}
        for case in cases:
            self.note(system, case, scores[case])
        return scores

    def first(self, system: str, cases: Sequence[str]) -> dict[str, float]:
        """Each case's first score, running those that have none."""
        self.at_least(1, system, cases)
        return {case: self._trials[system][case][0] for case in cases}

    def at_least(self, trials: int, system: str, cases: Sequence[str]) -> None:
        """Run each case until it has this many trials."""
        known = self._trials[system]
        for number in range(trials):
            self.fresh(system, [case for case in cases if len(known.get(case, ())) <= number])

    def means(self, system: str) -> dict[str, float]:
        return {case: sum(scores) / len(scores) for case, scores in self._trials[system].items()}

    def mean(self, scores: Mapping[str, float], cases: Iterable[str] | None = None) -> float:
        weights = {case: self.items[case].weight for case in (scores if cases is None else cases)}
        return math.fsum(scores[case] * weight for case, weight in weights.items()) / (sum(weights.values()) or 1)

    def steady(self, *systems: str) -> bool:
        """Whether no case has ever had two different scores, on these systems or on what they came from."""
        return self._unsteady.isdisjoint(systems)

    def adopt(self, system: str, parent: str) -> None:
        """Carry over to an accepted system what is known of how its parent's cases waver. Most will be unchanged."""
        if self.steady(system, parent):
            return
        self._unsteady.add(system)
        own, inherited = self._trials[system], {}
        for case, (total, count) in self._pooled(parent).items():
            scores = own.get(case, ())
            if len(scores) < 2 or abs(sum(scores) / len(scores) - total / count) <= _CHANGED:
                kept = min(count, _INHERITED_TRIALS)
                inherited[case] = (total * kept / count, kept)
        self._inherited[system] = inherited

    def expectations(self, system: str) -> dict[str, Expectation]:
        """What to expect of each case. One with few trials is drawn towards the mean, as far as trials disagree."""
        pooled = self._pooled(system)
        if self.steady(system):
            return {case: Expectation(total / n, 0.0, total / n < 1 - TINY) for case, (total, n) in pooled.items()}
        means = [total / count for total, count in pooled.values()]
        centre = sum(means) / len(means)
        # Passes and failures vary the most that scores from 0 to 1 can. Grades vary by some share of that.
        repeated = [(total / n) * (1 - total / n) * n / (n - 1) for total, n in pooled.values() if n > 1]
        share = self._seen_spread / self._most_spread
        within = share * sum(repeated) / (len(repeated) or 1)
        between = variance(means) - within * sum(1 / count for _, count in pooled.values()) / len(pooled)
        pull = min(2.0, within / max(between, TINY))
        found = {}
        for case, (total, count) in pooled.items():
            score = (total + pull * centre) / (count + pull)
            found[case] = Expectation(score, share * score * (1 - score), total < count - TINY)
        return found

    def _pooled(self, system: str) -> dict[str, tuple[float, int]]:
        inherited = self._inherited.get(system, {})
        pooled = {}
        for case, scores in self._trials[system].items():
            total, count = inherited.get(case, (0.0, 0))
            pooled[case] = (total + sum(scores), count + len(scores))
        return pooled


class FigureBoard(Scoreboard):
    """For values that have no bounds, of which more is better. It serves one contest."""

    def __init__(
        self, items: Mapping[str, Item], run: Callable[[str, Sequence[str]], Mapping[str, float]], room: Collection[str]
    ) -> None:
        """`room` are the cases in which the value could be better."""
        super().__init__(items, run)
        self._room = room

    def steady(self, *systems: str) -> bool:
        return not self._unsteady

    def expectations(self, system: str) -> dict[str, Expectation]:
        """A case's variance is drawn towards that of all cases, as if by one more trial."""
        repeated = [variance(values) for own in self._trials.values() for values in own.values() if len(values) > 1]
        usual = math.fsum(repeated) / (len(repeated) or 1)
        return {
            case: Expectation(
                sum(values) / len(values),
                (usual + variance(values) * (len(values) - 1)) / len(values),
                case in self._room,
            )
            for case, values in self._trials[system].items()
        }
