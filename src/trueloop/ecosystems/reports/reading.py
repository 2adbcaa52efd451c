"""Finding a check's test results, in its report files or else in its output."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from trueloop.core.results import Result
from trueloop.core.text import plain
from trueloop.ecosystems.reports import cargo, gotest, hooked, jest, junit, nodetest, pyunit, pyunit_text
from trueloop.ecosystems.reports.place import Place
from trueloop.ecosystems.reports.retries import last_tries
from trueloop.ecosystems.reports.seen import BrokenReport, Seen, results_of

MAX_REPORT_BYTES = 128_000_000

_REPORT_SUFFIXES = {".xml", ".json", ".jsonl", ".ndjson", ""}
_DECLARED_ENCODING = re.compile(rb"<\?xml[^>]{0,40} encoding=[\"']((?!utf)[\w-]+)", re.IGNORECASE)


def read_tests(
    *,
    output: str,
    reports: Sequence[Path],
    base: Path,
    seen_at: Path,
    unittest_events: Path | None = None,
    node_report: Path | None = None,
    succeeded: bool = False,
    masked: Sequence[str] = (),
) -> list[Result] | None:
    """The results of a check that ran in `base`, which it saw as `seen_at`. None if it gave no test results at all.

    `unittest_events` and `node_report` are what our own reporters wrote. They outrank what their runners said.
    """
    place = Place(base, seen_at)
    output = plain(output)
    if reports:
        tests = last_tries(_in_reports(reports, output, place), succeeded=succeeded)
        if node_report:
            others = [test for test in tests if test.source != nodetest.SOURCE]
            tests = others + _in_reports([node_report], output, place)
        return results_of(tests, place, masked)
    found = [reader.in_output(output, place) for reader in (gotest, jest, cargo)]
    if unittest_events:
        found.append(pyunit.in_events(_text_of(unittest_events), place))
    else:
        found.append(pyunit_text.in_output(output, place))
    if all(tests is None for tests in found):
        return None
    return results_of((test for tests in found for test in tests or ()), place, masked)


def _in_reports(reports: Sequence[Path], output: str, place: Place) -> list[Seen]:
    # A folder of reports also holds logs and summaries, such as Surefire's .txt files and failsafe-summary.xml.
    paths = sorted(path for path in reports if path.suffix.lower() in _REPORT_SUFFIXES) or sorted(reports)
    found = []
    for path in paths:
        try:
            found.append(_in_report(_text_of(path), output, place))
        except BrokenReport as error:
            raise BrokenReport(f"{path.name}: {error}") from None
    if all(tests is None for tests in found):
        raise BrokenReport(f"{paths[0].name}: is not JUnit XML, Jest's JSON or the output of `go test -json`")
    return [test for tests in found for test in tests or ()]


def _text_of(path: Path) -> str:
    try:
        if not path.is_file():  # Opening a pipe would wait for ever.
            raise BrokenReport("is not a file")
        if path.stat().st_size > MAX_REPORT_BYTES:
            raise BrokenReport(f"is larger than the limit of {MAX_REPORT_BYTES // 1_000_000} MB for a report")
        data = path.read_bytes()
        declared = _DECLARED_ENCODING.match(data)
        text = data.decode(declared[1].decode() if declared else json.detect_encoding(data), errors="replace")
    except (OSError, LookupError, UnicodeError) as error:
        raise BrokenReport(f"cannot be read: {getattr(error, 'strerror', error)}") from None
    # Runners copy colour codes into their XML, where they are not allowed.
    text = plain(text).strip()
    if not text:
        raise BrokenReport("is empty")
    return text


def _in_report(text: str, output: str, place: Place) -> list[Seen] | None:
    if text.startswith("<"):
        return junit.in_report(text, output, place)
    if text.startswith(hooked.START):
        return hooked.in_report(text, place)
    tests = gotest.in_report(text, output)
    if tests is not None:
        return tests
    return jest.in_report(text, place) if text.startswith("{") else jest.in_output(text, place)
