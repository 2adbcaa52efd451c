"""Whether a candidate is better than its parent in a figure that differs in nearly every trial, such as time.

Known values say little then, and a machine's load drifts. So both systems run side by side, on small blocks of cases
and in random order, and each block has one vote. Both are started afresh for every pass over the cases: a process
has a speed of its own, and one that remembers its answers is quick only the second time.
"""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from trueloop.core.stats import variance
from trueloop.improve.deciding import chance_of_gain
from trueloop.improve.rejection import Rejected, RejectionCode

_SMALLEST_GAIN = 0.05
_BLOCKS, _MOST_PASSES = 12, 16
_FEWEST_PASSES, _ERRORS_OF_PASSES = 5, 4
"""The blocks of one pass share two processes, and a lucky one wins all of their votes. So the passes must agree."""
_NOISE = 0.002
"""For each look at the votes. There is one after every pass."""
_WORTH_FINDING = 0.08
"""The race is given up once a gain of this share is out of reach."""


@dataclass(frozen=True)
class Race:
    run: Callable[[str, Sequence[str]], float]
    """`run(system, cases)` gives the figure on one more trial of each, with the sign that makes more better."""
    restart: Callable[[], None]
    stages: Sequence[int] = ()
    """The number of cases in each of the first passes."""

    def improves(self, parent: str, candidate: str, cases: Sequence[str]) -> float:
        """The gain, as a share of the parent's figure. Raises `Rejected`."""
        chance, votes, totals = random.Random(candidate), list[float](), {parent: 0.0, candidate: 0.0}
        passes: list[float] = []
        for number in range(_MOST_PASSES):
            self.restart()
            earlier = len(votes)
            size = min([len(cases), *self.stages[number : number + 1]])
            order = chance.sample(cases, size)
            for block in filter(None, (order[start::_BLOCKS] for start in range(_BLOCKS))):
                found = {system: self.run(system, block) for system in chance.sample(list(totals), 2)}
                votes.append(_share(found[candidate] - found[parent], sum(map(abs, found.values())) / 2))
                totals = {system: total + found[system] for system, total in totals.items()}
            passes.append(fmean(votes[earlier:]))
            gain = _share(totals[candidate] - totals[parent], abs(totals[parent]))
            if gain >= _SMALLEST_GAIN and _agree(passes) and chance_of_gain(votes) <= _NOISE:
                return gain
            if _is_hopeless(votes):
                break
        size_of_it = f"it measured {abs(gain):.1%} {'better' if gain > 0 else 'worse'}"
        raise Rejected(RejectionCode.BENEFIT, f"no gain of {_SMALLEST_GAIN:.0%} or more beyond noise: {size_of_it}")


def _agree(passes: Sequence[float]) -> bool:
    return len(passes) >= _FEWEST_PASSES and fmean(passes) >= _ERRORS_OF_PASSES * _standard_error(passes)


def _is_hopeless(votes: Sequence[float]) -> bool:
    mean = fmean(votes)
    return len(votes) >= _BLOCKS / 2 and mean < _SMALLEST_GAIN and mean + 2 * _standard_error(votes) < _WORTH_FINDING


def _standard_error(values: Sequence[float]) -> float:
    return math.sqrt(variance(values) / len(values))


def _share(part: float, whole: float) -> float:
    return part / whole if whole else math.copysign(bool(part), part)
