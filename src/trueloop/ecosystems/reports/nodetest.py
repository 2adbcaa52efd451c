"""The JUnit XML of node:test. It drops the own result of a test that has subtests, which our reporter puts back."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from xml.etree.ElementTree import Element

from trueloop.core.results import SEPARATOR, Status, unloaded_id
from trueloop.ecosystems.reports import xmltree
from trueloop.ecosystems.reports.frames import DETAIL_BYTES
from trueloop.ecosystems.reports.logs import excerpt
from trueloop.ecosystems.reports.place import Place
from trueloop.ecosystems.reports.seen import Seen

SOURCE = NO_FILE = "node:test"

_OWN_RESULT = "trueloop: own result"  # As in projects/reporters/node.mjs.
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_FAILED_IN_OUTPUT = re.compile(r"^ *+(?:✖ (.+) \([\d.]+ms\)|not ok \d+ - (.+))$", re.MULTILINE)
_RESULT_IN_OUTPUT = re.compile(r"^(?:[✔✖] (.*)|# Subtest: (.*)|  \.\.\.)$", re.MULTILINE)
_ERROR = re.compile(r"^(?:# )?(\w*Error\b.*)", re.MULTILINE)
_ERROR_FIELDS = re.compile(r"^ {0,2}(?:generatedMessage|code|operator|failureType|diff): .*\n", re.MULTILINE)
_RED = (Status.FAILED, Status.ERROR)


def wrote(root: Element, text: str) -> bool:
    owners = {case.get("classname") for case in root.iter("testcase")}
    return root.tag == "testsuites" and not root.attrib and (owners == {"test"} or "<!-- duration_ms " in text[-500:])


def tests_in(root: Element, output: str, place: Place) -> Iterator[Seen]:
    return _Report(root, output, place).inside(root, ())


class _Report:
    def __init__(self, root: Element, output: str, place: Place) -> None:
        self._root, self._output, self._place = root, output, place

    def inside(self, parent: Element, titles: tuple[str, ...]) -> Iterator[Seen]:
        for element in parent:
            name = _name(element)
            if element.tag == "testsuite":
                inner = list(self.inside(element, (*titles, name)))
                yield from inner
                if own := [case for case in element.iterfind("testcase") if case.get("name") == _OWN_RESULT]:
                    yield self._test(xmltree.outcome(own[-1], SOURCE), element, (*titles, name))
                elif not any(test.status in _RED for test in inner):
                    yield self._parent(element, (*titles, name), inner)
            elif element.tag == "testcase" and name != _OWN_RESULT:
                test = xmltree.outcome(element, SOURCE)
                if titles or not self._is_file(name):
                    yield self._test(test, element, (*titles, name))
                elif test.status in _RED:
                    yield self._unloaded(test, name)

    def _is_file(self, name: str) -> bool:
        """Node stands a file in for its tests if it crashed, or ended without running any."""
        return bool(_SCRIPT.search(name)) and self._place.holds(self._place.path(name))

    def _id(self, element: Element, titles: tuple[str, ...]) -> str:
        file = next((case.get("file") for case in element.iter("testcase")), None)
        return (self._place.path(file) if file else NO_FILE) + SEPARATOR + " > ".join(titles)

    def _test(self, test: Seen, element: Element, titles: tuple[str, ...]) -> Seen:
        test.case = self._id(element, titles)
        # The error is printed twice: wrapped, and then as the cause, with its frames.
        _, wrapped, cause = test.detail.partition("\n  cause: ")
        if wrapped:
            test.detail = _ERROR_FIELDS.sub("", cause.replace("\n  ", "\n")).removesuffix("}").rstrip()
        test.message = " ".join(test.message.split())
        return test

    def _parent(self, element: Element, titles: tuple[str, ...], inner: list[Seen]) -> Seen:
        """Where our reporter did not run. A parent counts as a test, as it does if it throws before any subtest."""
        case = self._id(element, titles)
        if titles[-1] in self._failed_alone:
            return Seen(case, Status.FAILED, SOURCE, "failed in its own code or in a hook", self._log)
        ran = any(test.status is Status.PASSED for test in inner)
        return Seen(case, Status.PASSED if ran else Status.SKIPPED, SOURCE)

    def _unloaded(self, test: Seen, name: str) -> Seen:
        test.detail = self._said_before.get(name, test.detail)
        error = _ERROR.search(test.detail)
        test.case, test.status = unloaded_id(self._place.path(name)), Status.ERROR
        test.message = error[1] if error else "the file failed outside its tests"
        return test

    @cached_property
    def _said_before(self) -> dict[str, str]:
        """Why a file failed is only in the output, before the line that names the file."""
        said: dict[str, str] = {}
        position = 0
        for line in _RESULT_IN_OUTPUT.finditer(self._output):
            said.setdefault((line[1] or "").rpartition(" (")[0] or line[2] or "", self._output[position : line.start()])
            position = line.end() + 1
        return said

    @cached_property
    def _failed_alone(self) -> set[str]:
        """Names that the output calls failed, though the report shows no failure under them."""
        said = {spec or tap for spec, tap in _FAILED_IN_OUTPUT.findall(self._output)}
        return said - {_name(element) for element in self._root.iter() if element.find(".//failure") is not None}

    @cached_property
    def _log(self) -> str:
        return excerpt(self._output.rpartition("✖ failing tests:")[2], DETAIL_BYTES, seen_at=Path("/"))


def _name(element: Element) -> str:
    return element.get("name", "").replace("&quot;", '"')  # Node escapes quotes twice.
