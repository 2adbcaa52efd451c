"""JUnit XML. Each runner means something else by a class name, and has its own way to say that a file did not load."""

import re
from collections.abc import Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element

from trueloop.core.results import SEPARATOR, Status, container_of, is_unloaded, unloaded_id
from trueloop.readers import nodetest, xmltree
from trueloop.readers.place import Place
from trueloop.readers.seen import Seen

_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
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
    titles = [case.get("name", "").split(" > ", xmltree.MAX_DEPTH) for case in cases]
    groups = {" > ".join(parts[:end]) for parts in titles for end in range(1, len(parts))}
    for case in cases:
        name, owner = case.get("name", ""), case.get("classname", "")
        test = xmltree.outcome(case, "junit")
        if pytest or (not _SCRIPT.search(owner) and place.module(owner or name, search=False)):
            if name:  # pytest leaves a nameless element for a test that was interrupted.
                yield from _per_file(_as_pytest(test, owner, name, place), place)
            continue
        container = place.path(owner or case.get("file") or title or "tests")
        # Vitest reports a broken file or `describe` as a test named after it, and Surefire a broken class.
        whole = name in ("", "initializationError") or name in groups or name == owner == title
        if whole and test.status in (Status.FAILED, Status.ERROR):
            test.case, test.status = unloaded_id(container), Status.ERROR
        elif whole and test.status is Status.SKIPPED and name not in groups:
            test.case = unloaded_id(container)
        else:
            test.case = container + SEPARATOR + name
        yield test
    for inner in suite:
        if inner.tag in ("testsuite", "testsuites"):
            yield from _tests_in(inner, title, pytest, place)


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
