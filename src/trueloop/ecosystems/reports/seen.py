"""A test as one runner reported it, and the rules that turn every runner's tests into results."""

import itertools
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from trueloop.core.results import SUBTEST, Evidence, Result, Status, is_unloaded
from trueloop.core.secrets import redact
from trueloop.core.text import clip, plain
from trueloop.ecosystems.reports.frames import essence
from trueloop.ecosystems.reports.place import Place

MESSAGE_BYTES = 300
EXPECTED_FAILURE = "expected test failure"
ATTACHMENT = "attachment"
"""The source of evidence whose message is the path of a file that a test attached."""
UNFINISHED = "started and never finished"

# Addresses, uuids, times and scratch files.
_PASSING_VALUE = re.compile(
    r"0x[0-9a-f]{6,}|@[0-9a-f]{6,8}\b|\b[0-9a-f-]{32,36}\b|\b\d{4}-\d\d-\d\d[T ][\d:.]+|\b\d\d:\d\d:[\d.]+"
    r"|\b[\d.]{1,20} ?m?s\b|/tmp/[\w./-]+"
)
# Colour codes, as pytest and Surefire spell them in XML.
_SPELLED_COLOUR = re.compile(r"(?:#x1B|&amp#27;)\[[\d;]{0,40}m")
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
    may_be_a_try: bool = False
    """We do not know the runner, so a repeat may be a retry."""
    attachments: tuple[str, ...] = ()


def steady(text: str) -> str:
    """The text without what differs from one run to the next."""
    return _PASSING_VALUE.sub("…", text)


def skipped_subtest(test: Seen, label: str, reason: str) -> Seen:
    """The result of a subtest that was skipped.

    Only a subtest that did not run is a result of its own: the others' labels may hold what the product gave.
    """
    label = steady(label.removeprefix("(").removesuffix(")") if label.startswith("(") else label)
    return Seen(f"{test.case}{SUBTEST}{label})", Status.SKIPPED, test.source, reason)


def seconds_of(value: object, per_second: int = 1) -> float:
    try:
        seconds = float(str(value).replace(",", "")) / per_second
    except ValueError:
        return 0.0
    return seconds if math.isfinite(seconds) and seconds > 0 else 0.0


def results_of(tests: Iterable[Seen], place: Place, masked: Sequence[str]) -> list[Result]:
    """The results of the tests that a runner reported.

    `masked` is taken out of the evidence before that is cut short, which could leave half of a key.
    """
    groups: dict[str, list[Seen]] = {}
    for test in tests:
        groups.setdefault(" ".join(place.relative(plain(test.case)).split("\n")), []).append(test)
    results = []
    for case, group in groups.items():
        if is_unloaded(case) or all(test.unique for test in group):
            results.append(_result(case, group, place, masked))
            continue
        numbered = (f"{case} #{number}" for number in itertools.count(2))
        names = itertools.chain([case], (name for name in numbered if name not in groups))
        for test in sorted(group, key=lambda test: _NUMBERING[test.status]):
            results.append(_result(next(names), [test], place, masked))
    return results


def _result(case: str, news: list[Seen], place: Place, masked: Sequence[str]) -> Result:
    def clean(text: str) -> str:
        return place.relative(redact(_SPELLED_COLOUR.sub("", plain(text)), masked))

    status = min((test.status for test in news), key=_WORST_FIRST.index)
    seconds = max(test.seconds for test in news)
    attached = tuple(Evidence(ATTACHMENT, path) for test in news for path in test.attachments)
    if status is Status.PASSED:
        return Result(case, status, score=1.0, evidence=attached, seconds=seconds)
    # A failed assertion says more than the broken teardown that follows it, so the first red news leads.
    telling = [test for test in news if test.status in (status, Status.FAILED)]
    detail = essence(clean("\n\n".join(dict.fromkeys(test.detail for test in telling))))
    summary = clean(telling[0].message).strip() or detail.strip() or status.value
    message = clip(summary.partition("\n")[0].strip(), MESSAGE_BYTES)
    return Result(case, status, evidence=(Evidence(telling[0].source, message, detail), *attached), seconds=seconds)
