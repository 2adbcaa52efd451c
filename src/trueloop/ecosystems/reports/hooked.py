"""What our own hooks in Mocha, AVA and Playwright write. See reporters/report.cjs."""

import json
from typing import Any

from trueloop.core.results import SEPARATOR, Status, unloaded_id
from trueloop.ecosystems.reports.place import Place
from trueloop.ecosystems.reports.seen import BrokenReport, Seen, seconds_of

START = '{"trueloop":'


def in_report(text: str, place: Place) -> list[Seen]:
    try:
        document = json.loads(text)
        return [_seen(test, str(document["trueloop"]), place) for test in document["tests"]]
    except (ValueError, RecursionError, AttributeError, KeyError, TypeError) as error:
        raise BrokenReport(f"is cut off, or is not as trueloop's reporter writes it ({error})") from None


def _seen(test: Any, runner: str, place: Place) -> Seen:
    path = place.path(test["file"])
    return Seen(
        path + SEPARATOR + " > ".join(test["titles"]) if test["titles"] else unloaded_id(path),
        Status(test["status"]) if test["status"] in ("passed", "failed", "skipped") else Status.ERROR,
        runner,
        detail=str(test.get("detail") or ""),
        seconds=seconds_of(test.get("ms"), per_second=1000),
        attachments=tuple(map(place.path, test.get("attachments", ()))),
    )
