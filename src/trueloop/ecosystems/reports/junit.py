"""JUnit XML. Each runner means something else by a class name, and has its own way to say that a file did not load."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile, zip_longest
from xml.etree.ElementTree import Element

from trueloop.core.results import SEPARATOR, Status, container_of, is_unloaded, unloaded_id
from trueloop.ecosystems.reports import nodetest, xmltree
from trueloop.ecosystems.reports.place import Place
from trueloop.ecosystems.reports.seen import Seen, skipped_subtest

_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_TEST_TITLE = re.compile(r"""\b(?:test|it)(?:\.\w{1,20}){0,3}\(\s{0,99}(["'`])(.{1,300}?)\1""")
_PYTEST_ERROR = re.compile(r"^E   +(\S.*)", re.MULTILINE)
_PYTEST_SKIP = re.compile(r"Skipped: (.*)['\"]\)$")


def in_report(text: str, output: str, place: Place) -> list[Seen] | None:
    root = xmltree.parse(text)
    if root.tag not in ("testsuites", "testsuite"):
        return None
    if nodetest.wrote(root, text):
        return list(nodetest.tests_in(root, output, place))
    return list(_tests_in(root, "", root.get("name") == "pytest tests", place))


def _tests_in(suite: Element, outer: str, pytest: bool, place: Place) -> Iterator[Seen]:
    title = suite.get("name") or outer
    pytest = pytest or title == "pytest"
    cases = suite.findall("testcase")
    describes = _broken_describes(cases, place)
    for case in cases:
        name, owner = case.get("name", ""), case.get("classname", "")
        test = xmltree.outcome(case, "junit")
        if pytest or (not _SCRIPT.search(owner) and place.module(owner or name, search=False)):
            if name:  # pytest leaves a nameless element for a test that was interrupted.
                test = _as_pytest(test, owner, name, place)
                yield from _skipped_subtests(test, case)
                yield from _per_file(test, place)
            continue
        container = place.path(owner or case.get("file") or title or "tests")
        # Vitest reports a broken file or `describe` as a test named after it, and Surefire a broken class.
        whole = name in ("", "initializationError") or case in describes or name == owner == title
        if whole and test.status in (Status.FAILED, Status.ERROR):
            test.case, test.status = unloaded_id(container), Status.ERROR
        elif whole and test.status is Status.SKIPPED:
            test.case = unloaded_id(container)
        else:
            test.case = container + SEPARATOR + name
            test.may_be_a_try = not _SCRIPT.search(owner)  # Vitest lists only the last.
        yield test
    for inner in suite:
        if inner.tag in ("testsuite", "testsuites"):
            yield from _tests_in(inner, title, pytest, place)


def _broken_describes(cases: list[Element], place: Place) -> set[Element]:
    """Vitest lists them after a file's tests, each under its own title. A test there may have that title too."""
    last_red = list(takewhile(lambda case: case.find("failure") is not None, reversed(cases)))
    if not last_red:
        return set()
    titles = {title for case in cases for title in case.get("name", "").split(" > ")[:-1]}
    groups = {case.get("name", "").rpartition(" > ")[0] for case in cases}
    suspects = [
        case
        for case in reversed(last_red)
        if case.get("name") in titles
        or case.get("name") in groups
        or case.findall("failure")[0].get("message", "").startswith("No test found in suite")
    ]
    if not suspects:
        return set()
    source = place.text(place.path(suspects[0].get("classname", "")))
    tests = {title for _, title in _TEST_TITLE.findall(source)}
    tests -= {case.get("name", "").rpartition(" > ")[2] for case in cases if " > " in case.get("name", "")}
    tests -= {case.get("name") for case in cases[: -len(last_red)]}
    describes = set()
    for case in suspects:
        if case.get("name") in tests:
            tests.remove(case.get("name"))
        else:
            describes.add(case)
    return describes


def _skipped_subtests(test: Seen, case: Element) -> list[Seen]:
    """Those that our pytest plugin has marked. Only a skip beyond them is the test's own."""
    marks = case.iterfind("properties/property[@name='trueloop-skipped-subtest']")
    labels = [mark.get("value", "") for mark in marks]
    reasons = [skip.get("message", "") for skip in case.iterfind("skipped")]
    if labels and test.status is Status.SKIPPED and len(reasons) <= len(labels):
        test.status = Status.PASSED
    elif labels and test.status is Status.SKIPPED:
        test.message = reasons[-1]
    return [skipped_subtest(test, *pair) for pair in zip_longest(labels, reasons[: len(labels)], fillvalue="")]


def _as_pytest(test: Seen, owner: str, name: str, place: Place) -> Seen:
    test.source, test.unique = "pytest", True
    dotted = owner or name
    file, classes = place.module(dotted, search=True) or (dotted if owner else dotted.replace(".", "/"), [])
    if test.message == "collection failure":
        test.case, test.message = unloaded_id(file), [test.message, *_PYTEST_ERROR.findall(test.detail)][-1]
    elif test.message == "collection skipped":
        reason = _PYTEST_SKIP.search(test.detail[:1000])
        test.case, test.message, test.detail = unloaded_id(file), reason[1] if reason else test.message, ""
    else:
        test.case = SEPARATOR.join((file, *classes, name))
    return test


def _per_file(test: Seen, place: Place) -> list[Seen]:
    """A broken conftest.py fails its whole folder, but tests will be known by their files."""
    files = place.python_tests(container_of(test.case)) if is_unloaded(test.case) else []
    return [replace(test, case=unloaded_id(file)) for file in files] or [test]
