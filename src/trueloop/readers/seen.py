"""A test as one runner reported it, and the rules that turn every runner's tests into results."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from trueloop.core.results import Evidence, Result, Status, is_unloaded
from trueloop.core.text import clip, plain
from trueloop.readers.frames import essence
from trueloop.readers.place import Place

MESSAGE_BYTES = 300

_WORST_FIRST = (Status.ERROR, Status.FAILED, Status.SKIPPED, Status.PASSED)
# Namesakes are numbered in this order, so neither the order of the run nor fixing one moves a skip to another id.
_NUMBERING = {Status.PASSED: 0, Status.FAILED: 1, Status.ERROR: 1, Status.SKIPPED: 2}


class BrokenReport(Exception):
    """A report that cannot be trusted to list the tests. The message names the file and the cause."""


@dataclass(slots=True)
class Seen:
    case: str
    status: Status
    source: str
    message: str = ""
    detail: str = ""
    seconds: float = 0.0
    unique: bool = False
    """The runner gives each test its own id, so a repeat is more news of one test and not a namesake."""


def seconds_of(value: object, per_second: int = 1) -> float:
    try:
        seconds = float(str(value).replace(",", "")) / per_second
    except ValueError:
        return 0.0
    return seconds if math.isfinite(seconds) and seconds > 0 else 0.0


def results_of(tests: Iterable[Seen], place: Place) -> list[Result]:
    groups: dict[str, list[Seen]] = {}
    for test in tests:
        groups.setdefault(" ".join(place.relative(plain(test.case)).split("\n")), []).append(test)
    results = []
    for case, group in groups.items():
        if is_unloaded(case) or all(test.unique for test in group):
            results.append(_result(case, group, place))
            continue
        name, number = case, 1
        for test in sorted(group, key=lambda test: _NUMBERING[test.status]):
            results.append(_result(name, [test], place))
            while (name := f"{case} #{(number := number + 1)}") in groups:
                pass
    return results


def _result(case: str, news: list[Seen], place: Place) -> Result:
    status = min((test.status for test in news), key=_WORST_FIRST.index)
    seconds = max(test.seconds for test in news)
    if status is Status.PASSED:
        return Result(case, status, score=1.0, seconds=seconds)
    # A failed assertion says more than the broken teardown that follows it, so the first red news leads.
    telling = [test for test in news if test.status in (status, Status.FAILED)]
    detail = essence(place.relative(plain("\n\n".join(dict.fromkeys(test.detail for test in telling)))))
    summary = place.relative(plain(telling[0].message)).strip() or detail.strip() or status.value
    message = clip(summary.partition("\n")[0].strip(), MESSAGE_BYTES)
    return Result(case, status, evidence=(Evidence(telling[0].source, message, detail),), seconds=seconds)
