"""A system that gives one answer whatever it is asked can score well, where most cases expect that answer."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from trueloop.core.results import Result, Status
from trueloop.core.text import clip
from trueloop.core.values import as_json

_FEWEST = 8
_STRAYS = 0.02


def collapse(results: Iterable[Result], cases: int, document: Callable[[str], Mapping[str, Any]]) -> str | None:
    """A sentence that names the one answer, if nearly all of so many `cases` got it and should not have."""
    answers: Counter[str] = Counter()
    answered: set[str] = set()
    most = 0
    for result in results:
        if result.status is not Status.ERROR and result.output is not None and result.case not in answered:
            answered.add(result.case)
            answer = as_json(result.output)
            answers[answer] += 1
            most = max(most, answers[answer])
            if len(answered) - most > _STRAYS * cases:
                return None
    expected = Counter(as_json(document(case).get("expected")) for case in answered)
    expects_one_answer = max(expected.values(), default=0) >= most and "null" not in expected
    if most < _FEWEST or expects_one_answer:
        return None
    answer = clip(answers.most_common(1)[0][0], 80)
    return f"the outputs have collapsed to one answer: {most:,} of {len(answered):,} cases got {answer}"
