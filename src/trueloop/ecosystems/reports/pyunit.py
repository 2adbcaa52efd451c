"""unittest's results, from the events that our reporter writes (ecosystems/reporters/trueloop_unittest.py)."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from trueloop.core.results import SEPARATOR, Status, unloaded_id
from trueloop.ecosystems.reports.place import Place
from trueloop.ecosystems.reports.seen import (
    EXPECTED_FAILURE,
    UNFINISHED,
    BrokenReport,
    Seen,
    seconds_of,
    skipped_subtest,
)

SOURCE = "unittest"
UNEXPECTED_SUCCESS = "unexpected success: it passes, but is marked as an expected failure"

_EXCEPTION = re.compile(r"^(?!Traceback|During handling|The above)[\w.]++(?:: .*|$)", re.MULTILINE)
_FIXTURES = {"setUpClass", "tearDownClass", "setUpModule", "tearDownModule"}


@dataclass(frozen=True, slots=True)
class _UnittestEvent:
    kind: str
    case: str
    subtest: str
    text: str
    seconds: float
    has_data: bool


def in_events(text: str, place: Place) -> list[Seen]:
    tests: list[Seen] = []
    running: dict[str, list[_UnittestEvent]] = {}
    for event in _events(text, place):
        if event.kind == "start":
            tests += _test(running.get(event.case, []))
            running[event.case] = [event]
        elif event.case not in running:  # A fixture, or a skip that Python 3.12.1 gives without a start.
            tests += filter(None, [_news(event)])
        else:
            running[event.case].append(event)
            if event.kind == "stop":
                tests += _test(running.pop(event.case))
    return tests + [test for events in running.values() for test in _test(events)]


def _events(text: str, place: Place) -> Iterator[_UnittestEvent]:
    for line in text.split("\n"):
        try:
            event = json.loads(line)
            kind, name, owner = (str(event[key]) for key in ("event", "name", "owner"))
        except (ValueError, RecursionError, TypeError, KeyError):
            raise BrokenReport("unittest's events are damaged") from None
        subtest, said = (str(event.get(key, "")) for key in ("subtest", "text"))
        seconds = seconds_of(event.get("seconds", 0))
        yield _UnittestEvent(kind, id_of(name, owner, place), subtest, said, seconds, bool(event.get("has_data")))


def _test(events: list[_UnittestEvent]) -> list[Seen]:
    """One run of one test, and its skipped subtests."""
    if not events:
        return []
    start, last = events[0], events[-1]
    skipped = [event for event in events if event.kind == "skip" and event.subtest]
    news = list(filter(None, map(_news, events)))
    if last.kind != "stop":
        news.append(Seen(start.case, Status.ERROR, SOURCE, UNFINISHED))
    elif not news:  # unittest reports no success for a test with a skipped subtest.
        status, message = (Status.PASSED, "") if skipped else (Status.ERROR, "ended without a result")
        news.append(Seen(start.case, status, SOURCE, message))
    red = [seen for seen in news if seen.status in (Status.FAILED, Status.ERROR)]
    leading = (red or [seen for seen in news if seen.status is Status.SKIPPED] or news)[0]
    test = replace(leading, detail="\n\n".join(seen.detail for seen in red), seconds=last.seconds)
    test.unique = not start.has_data
    if any(seen.status is Status.ERROR for seen in red):
        test.status = Status.ERROR
    return [test, *(skipped_subtest(test, event.subtest, event.text) for event in skipped)]


def _news(event: _UnittestEvent) -> Seen | None:
    """What an event says of its test as a whole."""
    if event.kind in ("failure", "error"):
        status = Status.ERROR if event.kind == "error" else Status.FAILED
        return problem(event.case, status, f"{event.subtest}\n{event.text}".strip())
    outcome = {
        "pass": (Status.PASSED, ""),
        "skip": (Status.SKIPPED, event.text),
        "expected failure": (Status.SKIPPED, EXPECTED_FAILURE),
        "unexpected success": (Status.FAILED, UNEXPECTED_SUCCESS),
    }.get(event.kind)
    return Seen(event.case, outcome[0], SOURCE, outcome[1], unique=True) if outcome and not event.subtest else None


def problem(case: str, status: Status, traceback: str) -> Seen:
    exception = _EXCEPTION.search(traceback.rpartition("Traceback (most recent call last):\n")[2])
    return Seen(case, status, SOURCE, exception[0] if exception else "", traceback, unique=True)


def id_of(name: str, owner: str, place: Place) -> str:
    not_loaded = owner.startswith("unittest.loader.")
    dotted = name if not_loaded else owner.removesuffix("." + name)
    file, classes = place.module(dotted, search=True) or (dotted, [])
    return unloaded_id(file) if not_loaded or name in _FIXTURES else SEPARATOR.join((file, *classes, name))
