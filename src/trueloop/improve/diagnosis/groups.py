"""From each bad trial's cause to groups, ranked by what fixing them would gain."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from trueloop.core.values import as_text
from trueloop.improve.diagnosis.answers import of_answer, stock_answers
from trueloop.improve.diagnosis.calls import Passing, of_calls
from trueloop.improve.diagnosis.errors import of_error
from trueloop.improve.diagnosis.sample import CaseTrial, Cause, Explanation

_WORD = re.compile(r"(?=([\u3400-\u9fff]{2}))|([^\W\d_\u3400-\u9fff]{3,})")
_TELLING_CASES = 3


@dataclass(frozen=True)
class CauseExample:
    sample: CaseTrial
    steps: tuple[int, ...]
    note: str


@dataclass(frozen=True)
class Group:
    """The bad trials that have one cause."""

    cause: Cause
    gain: float
    """What the score would rise by if all of its trials passed."""
    examples: tuple[CauseExample, ...]
    """One for each case."""
    words: tuple[str, ...] = ()
    """What its inputs share, and passing ones do not."""

    @property
    def cases(self) -> list[str]:
        return [example.sample.result.case for example in self.examples]

    @property
    def families(self) -> list[str]:
        counts = Counter(example.sample.result.family for example in self.examples)
        return [family for family, _ in counts.most_common() if family]


def diagnose(samples: Sequence[CaseTrial]) -> list[Group]:
    return grouped(samples, findings_of(samples))


def findings_of(samples: Sequence[CaseTrial]) -> list[tuple[CaseTrial, Explanation]]:
    bad = [sample for sample in samples if sample.result.red]
    passing, stock = Passing(sample for sample in samples if sample.result.passed), stock_answers(bad)
    return [(each, of_error(each) or of_calls(each, passing) or of_answer(each, stock)) for each in bad]


def grouped(samples: Sequence[CaseTrial], findings: Iterable[tuple[CaseTrial, Explanation]]) -> list[Group]:
    trials = Counter(sample.result.case for sample in samples)
    whole = sum(sample.result.weight / trials[sample.result.case] for sample in samples) or 1
    gains: defaultdict[Cause, float] = defaultdict(float)
    examples: defaultdict[Cause, dict[str, CauseExample]] = defaultdict(dict)
    for sample, finding in findings:
        result = sample.result
        gains[finding.cause] += result.weight * (1 - result.score) / trials[result.case] / whole
        examples[finding.cause].setdefault(result.case, CauseExample(sample, finding.steps, finding.note))
    passed = [sample for sample in samples if sample.result.passed]
    usual = Counter(word for sample in passed for word in _words(sample))

    def telling(members: Sequence[CauseExample]) -> tuple[str, ...]:
        if not passed or len(members) < _TELLING_CASES:
            return ()
        counts = Counter(word for example in members for word in _words(example.sample))
        ranked = sorted(counts, key=lambda word: (-counts[word], word))
        return tuple(w for w in ranked if counts[w] >= 0.6 * len(members) and usual[w] <= 0.1 * len(passed))[:4]

    groups = []
    for cause, by_case in examples.items():
        members = tuple(by_case[case] for case in sorted(by_case))
        groups.append(Group(cause, gains[cause], members, telling(members)))
    return sorted(groups, key=lambda group: (-round(group.gain, 9), group.cause.behaviour))


def _words(sample: CaseTrial) -> set[str]:
    return {pair or word for pair, word in _WORD.findall(as_text(sample.case.get("input"))[:2000].casefold())}
