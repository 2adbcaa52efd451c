"""From each bad trial's cause to groups, ranked by what fixing them would gain."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from trueloop.core.values import as_text
from trueloop.improve.diagnosis.answers import of_answer, stock_answers
from trueloop.improve.diagnosis.calls import Passing, of_calls
from trueloop.improve.diagnosis.errors import of_error
from trueloop.improve.diagnosis.mistakes import Mistakes
from trueloop.improve.diagnosis.sample import CaseTrial, Cause, Explanation
from trueloop.improve.diagnosis.scope import Scope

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


def diagnose(samples: Sequence[CaseTrial], scope: Scope) -> list[Group]:
    return grouped(samples, findings_of(samples, scope), scope)


def findings_of(samples: Sequence[CaseTrial], scope: Scope) -> list[tuple[CaseTrial, Explanation]]:
    """Each bad trial with each of its causes."""
    bad = [sample for sample in samples if sample.result.red]
    passing, stock = Passing(sample for sample in samples if sample.result.passed), stock_answers(bad)
    mistakes = Mistakes(bad)

    def explanations(sample: CaseTrial) -> list[Explanation]:
        in_the_trace = of_error(sample, scope.target) or of_calls(sample, passing)
        return [in_the_trace] if in_the_trace else mistakes.of(sample) or [of_answer(sample, stock)]

    return [(sample, explanation) for sample in bad for explanation in explanations(sample)]


def grouped(
    samples: Sequence[CaseTrial], findings: Sequence[tuple[CaseTrial, Explanation]], scope: Scope
) -> list[Group]:
    """What a trial falls short by is shared evenly among its causes."""
    causes = Counter(id(sample) for sample, _ in findings)
    trials = Counter(sample.result.case for sample in samples)
    whole = sum(sample.result.weight / trials[sample.result.case] for sample in samples) or 1
    gains: defaultdict[Cause, float] = defaultdict(float)
    examples: defaultdict[Cause, dict[str, CauseExample]] = defaultdict(dict)
    for sample, finding in findings:
        result, cause = sample.result, scope.fitted(finding.cause)
        gains[cause] += result.weight * (1 - result.score) / trials[result.case] / causes[id(sample)] / whole
        examples[cause].setdefault(result.case, CauseExample(sample, finding.steps, finding.note))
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
