"""Two runs, case by case."""

from collections.abc import Iterable
from dataclasses import dataclass

from trueloop.core.results import Result


@dataclass(frozen=True, slots=True)
class CaseScore:
    """How one case did in one run, over all of its trials."""

    score: float
    passed: bool
    trials: int
    weight: float
    family: str


def case_scores(results: Iterable[Result]) -> dict[str, CaseScore]:
    """A case's score is the mean of its trials, and it has passed only if every trial did."""
    cases: dict[str, CaseScore] = {}
    for result in results:
        so_far = cases.get(result.case) or CaseScore(0.0, True, 0, result.weight, result.family)
        trials = so_far.trials + 1
        score = so_far.score + (result.score - so_far.score) / trials
        cases[result.case] = CaseScore(score, so_far.passed and result.passed, trials, result.weight, result.family)
    return cases


@dataclass(frozen=True)
class Delta:
    pairs: dict[str, tuple[CaseScore, CaseScore]]
    """Before and after, for the cases that both runs have."""
    added: tuple[str, ...]
    removed: tuple[str, ...]

    @classmethod
    def between(cls, before: Iterable[Result], after: Iterable[Result]) -> "Delta":
        old, new = case_scores(before), case_scores(after)
        return cls(
            pairs={case: (old[case], new[case]) for case in old if case in new},
            added=tuple(case for case in new if case not in old),
            removed=tuple(case for case in old if case not in new),
        )

    @property
    def fixed(self) -> list[str]:
        return [case for case, (old, new) in self.pairs.items() if new.passed and not old.passed]

    @property
    def broken(self) -> list[str]:
        return [case for case, (old, new) in self.pairs.items() if old.passed and not new.passed]
