"""What `python -m unittest -v` prints."""

import re
from collections import defaultdict
from itertools import pairwise

from trueloop.core.results import SEPARATOR, Status, unloaded_id
from trueloop.readers.place import Place
from trueloop.readers.seen import Seen

SOURCE = "unittest"

_NAME = r"([\w./-]{1,300}+) \(([\w./-]{1,600}+)\)"
# A test's docstring goes on a second line. Before Python 3.11, no line ends after a failed subtest.
_START = re.compile(rf"(?:^|(?<= \.\.\. )){_NAME}(?:\n.{{0,999}}?)? \.\.\. ", re.MULTILINE)
_VERDICT = re.compile(
    r"(ok|FAIL|ERROR|expected failure|unexpected success)$|skipped ['\"](.{0,999})['\"]$", re.MULTILINE
)
_PROBLEM = re.compile(
    rf"^={{70}}\n(FAIL|ERROR|UNEXPECTED SUCCESS): {_NAME}(.*)\n(?:(?:.*\n)??-{{70}}\n)?", re.MULTILINE
)
_END = re.compile(r"^(?:-{70}\n)?Ran \d+ tests? in [\d.]+s$", re.MULTILINE)
_EXCEPTION = re.compile(r"^(?!Traceback|During handling|The above)[\w.]+(?:: .*|$)", re.MULTILINE)
_FIXTURES = {"setUpClass", "tearDownClass", "setUpModule", "tearDownModule"}
_STATUSES = {"ok": Status.PASSED, "ERROR": Status.ERROR, "expected failure": Status.SKIPPED, None: Status.SKIPPED}


def in_output(output: str, place: Place) -> list[Seen] | None:
    if " ... " not in output:
        return None
    *finished, rest = _END.split(output)
    tests = [test for run in finished for test in _in_run(run, place, finished=True)]
    return (tests + _in_run(rest, place, finished=False)) or None


def _in_run(text: str, place: Place, *, finished: bool) -> list[Seen]:
    listing, *parts = _PROBLEM.split(text)
    problems: defaultdict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for index in range(0, len(parts), 5):
        kind, name, owner, subtest, detail = parts[index : index + 5]
        problems[name, owner].append((kind, f"{subtest.strip()}\n{detail}".strip()))
    tests = []
    for start, following in pairwise([*_START.finditer(listing), None]):
        assert start
        name, owner = start.groups()
        # Other tools print such lines too. A run that was cut short is known by its tests' names.
        if not finished and not (name.startswith("test") and "." in owner):
            continue
        case = _id(name, owner, place)
        if (name, owner) in problems:
            tests += [_problem(case, kind, detail) for kind, detail in problems[name, owner]]
            problems[name, owner] = []
            continue
        said = listing[start.end() : following.start() if following else len(listing)]
        verdicts = [
            verdict for verdict in _VERDICT.finditer(said) if not finished or verdict[1] not in ("FAIL", "ERROR")
        ]
        if not verdicts:
            tests.append(Seen(case, Status.ERROR, SOURCE, "started and never finished", said, unique=True))
            continue
        word, reason = verdicts[-1].groups()
        tests.append(Seen(case, _STATUSES.get(word, Status.FAILED), SOURCE, reason or word or "", unique=True))
    if tests:  # Without -v only failures are named, and they would vanish once mended.
        tests += [_problem(_id(*key, place), *problem) for key, unlisted in problems.items() for problem in unlisted]
    return tests


def _problem(case: str, kind: str, detail: str) -> Seen:
    exception = _EXCEPTION.search(detail.rpartition("Traceback (most recent call last):\n")[2])
    message = exception[0] if exception else kind.lower()
    return Seen(case, Status.ERROR if kind == "ERROR" else Status.FAILED, SOURCE, message, detail, unique=True)


def _id(name: str, owner: str, place: Place) -> str:
    not_loaded = owner.startswith("unittest.loader.")
    dotted = name if not_loaded else owner.removesuffix("." + name)
    file, classes = place.module(dotted, search=True) or (dotted, [])
    return unloaded_id(file) if not_loaded or name in _FIXTURES else SEPARATOR.join((file, *classes, name))
