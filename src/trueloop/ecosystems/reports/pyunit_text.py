"""What `python -m unittest -v` prints, for runs that our reporter cannot reach: under `python -I`, tox or Docker.

Whatever tests print is mixed in. So failures come from the list at the end, and the totals must bear the rest out.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from trueloop.core.results import Status
from trueloop.ecosystems.reports.place import Place
from trueloop.ecosystems.reports.pyunit import SOURCE, UNEXPECTED_SUCCESS, id_of, problem
from trueloop.ecosystems.reports.seen import EXPECTED_FAILURE, UNFINISHED, BrokenReport, Seen

# A generated test may have any name. Since Python 3.11 the brackets repeat it.
_NAME = r"(?P<name>[\w./-]{1,300}+|test.{1,300}?(?= \(\w{1,300}+\.)) \((?P<owner>[\w./<>-]{1,600}?)(?:\.(?P=name))?\)"
# After output with no final newline, only that repetition shows where a name begins.
_RUN_ON = r"(?=(?P<again>test\w{0,200}+) \([\w.]{1,600}?\.(?P=again)\))"
# A test's docstring goes on a second line. Before Python 3.11, no line ends after a failed subtest.
_START = re.compile(rf"(?:^|(?<= \.\.\. )|{_RUN_ON}){_NAME}(?:\n.{{0,999}}?)? \.\.\. ", re.MULTILINE)
_PROBLEM = re.compile(
    rf"^={{70}}\n(FAIL|ERROR|UNEXPECTED SUCCESS): {_NAME}(.*)\n(?:(?:.*\n)??-{{70}}\n)?", re.MULTILINE
)
_END = re.compile(r"^(?:-{70}\n)?Ran (\d{1,9}) tests? in [\d.]+s$(?:\n\n(?:OK|FAILED)(.*))?", re.MULTILINE)
_TOTAL = re.compile(r"(?:\(|, )([a-z ]{1,30})=(\d{1,9})")
_OWN_LINE = re.compile(r"^(ok|FAIL|ERROR)$", re.MULTILINE)
# Under the name of their total. Output with no final newline may stand before them.
_OTHER_OUTCOMES = {
    "skipped": (re.compile(r"skipped ['\"](.{0,999})['\"]$", re.MULTILINE), Status.SKIPPED, ""),
    "expected failures": (re.compile(r"expected failure()$", re.MULTILINE), Status.SKIPPED, EXPECTED_FAILURE),
    "unexpected successes": (re.compile(r"unexpected success()$", re.MULTILINE), Status.FAILED, UNEXPECTED_SUCCESS),
}


def in_output(output: str, place: Place) -> list[Seen] | None:
    if " ... " not in output:
        return None
    tests: list[Seen] = []
    position = 0
    for end in _END.finditer(output):
        totals = {"ran": int(end[1])} | {name: int(number) for name, number in _TOTAL.findall(end[2] or "")}
        tests += _in_finished_run(output[position : end.start()], totals, place)
        position = end.end()
    return [*tests, *_in_unfinished_run(output[position:], place)] or None


def _listed(listing: str) -> Iterator[tuple[str, str, str]]:
    """Each test's name, its owner, and all that was printed until the next one."""
    for start, following in pairwise([*_START.finditer(listing), None]):
        assert start
        yield start["name"], start["owner"], listing[start.end() : following.start() if following else len(listing)]


def _in_finished_run(text: str, totals: dict[str, int], place: Place) -> list[Seen]:
    listing, *parts = _PROBLEM.split(text)
    listed = list(_listed(listing))
    if not listed:  # Without -v only failures are named, and they would vanish once mended.
        return []
    tests = [Seen(id_of(name, owner, place), Status.PASSED, SOURCE, unique=True) for name, owner, _ in listed]
    for index in range(0, len(parts), 5):
        kind, name, owner, subtest, detail = parts[index : index + 5]
        status = Status.ERROR if kind == "ERROR" else Status.FAILED
        tests.append(problem(id_of(name, owner, place), status, f"{subtest.strip()}\n{detail}".strip()))
        if kind == "UNEXPECTED SUCCESS":
            tests[-1].message = UNEXPECTED_SUCCESS
    shown = defaultdict(int, ran=len(listed), failures=len(parts) // 5)
    for total, (pattern, status, message) in _OTHER_OUTCOMES.items():
        for name, owner, said in listed if totals.get(total) else ():
            reasons = pattern.findall(said)
            shown[total] += len(reasons)
            tests += [Seen(id_of(name, owner, place), status, SOURCE, why or message, unique=True) for why in reasons]
    totals["failures"] = totals.get("failures", 0) + totals.pop("errors", 0)
    for total in ("ran", "failures", *_OTHER_OUTCOMES):
        if shown[total] < totals.get(total, 0):
            raise BrokenReport(f"unittest's totals say {total}={totals[total]}, but its output names {shown[total]}")
    return tests


def _in_unfinished_run(text: str, place: Place) -> Iterator[Seen]:
    for name, owner, said in _listed(text):
        if not (name.startswith("test") and "." in owner):  # Other tools print such lines too.
            continue
        case = id_of(name, owner, place)
        news = [(Status.PASSED if word == "ok" else Status.FAILED, word) for word in _OWN_LINE.findall(said)]
        for pattern, status, message in _OTHER_OUTCOMES.values():
            news += [(status, why or message) for why in pattern.findall(said)]
        for status, message in news or [(Status.ERROR, UNFINISHED)]:
            yield Seen(case, status, SOURCE, message, "" if news else said, unique=True)
