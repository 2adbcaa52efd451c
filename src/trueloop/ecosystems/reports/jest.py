"""Jest's `--json`, which Vitest's JSON reporter also writes."""

import json
import re
from collections.abc import Iterator
from typing import Any

from trueloop.core.results import SEPARATOR, Status, unloaded_id
from trueloop.core.text import plain
from trueloop.ecosystems.reports.place import Place
from trueloop.ecosystems.reports.seen import BrokenReport, Seen, seconds_of

SOURCE = "jest"

_START = re.compile(r'\{\s{0,10}"num(?:Failed|Total)TestSuites":')
_SUITE_FAILED = "● Test suite failed to run"
_STATUSES = {"passed": Status.PASSED, "failed": Status.FAILED} | dict.fromkeys(
    ("pending", "skipped", "todo", "disabled"), Status.SKIPPED
)


def in_report(text: str, place: Place) -> list[Seen] | None:
    return _read(text, 0, place)[0]


def in_output(output: str, place: Place) -> list[Seen] | None:
    tests: list[Seen] | None = None
    position = 0
    while start := _START.search(output, position):
        try:
            found, position = _read(output, start.start(), place)
        except BrokenReport as error:
            raise BrokenReport(f"Jest's JSON in the output {error}") from None
        if found is not None:
            tests = tests or []
            tests.extend(found)
    return tests


def _read(text: str, start: int, place: Place) -> tuple[list[Seen] | None, int]:
    try:
        document, end = json.JSONDecoder().raw_decode(text, start)
    except RecursionError:
        raise BrokenReport("is nested too deeply") from None
    except ValueError as error:
        raise BrokenReport(f"is cut off or is not valid JSON ({error})") from None
    if "testResults" not in document:
        return None, end
    try:
        return [test for file in document["testResults"] for test in _in_file(file, place)], end
    except (AttributeError, KeyError, TypeError) as error:
        raise BrokenReport(f"does not have the fields that Jest writes ({error})") from None


def _in_file(file: Any, place: Place) -> Iterator[Seen]:
    path = place.path(file["name"])
    failed = False
    for test in file["assertionResults"]:
        status = _STATUSES.get(test["status"], Status.ERROR)
        failed = failed or status is Status.FAILED
        yield Seen(
            path + SEPARATOR + " > ".join([*filter(None, test.get("ancestorTitles", ())), test["title"]]),
            status,
            SOURCE,
            message="" if status is Status.FAILED else str(test["status"]),
            detail="\n\n".join(test.get("failureMessages") or ()),
            seconds=seconds_of(test.get("duration"), per_second=1000),
        )
    _, broke, cause = plain(file.get("message") or "").rpartition(_SUITE_FAILED)
    if broke or (file.get("status") == "failed" and not failed):
        yield Seen(unloaded_id(path), Status.ERROR, SOURCE, detail=cause.strip())
