"""Writing JUnit XML, which CI systems show as a list of tests."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

from trueloop.core.text import plain

_TOTALS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


@dataclass(frozen=True)
class JUnitCase:
    group: str
    name: str
    outcome: Literal["passed", "failure", "error", "skipped"] = "passed"
    message: str = ""
    detail: str = ""
    seconds: float | None = None


def junit_xml(name: str, cases: Iterable[JUnitCase], *, wrapped: bool = False) -> str:
    """One <testsuite>. `wrapped` puts it in a <testsuites>."""
    top = suite = ElementTree.Element("testsuite", name=xml_text(name))
    for case in cases:
        test = ElementTree.SubElement(suite, "testcase", classname=xml_text(case.group), name=xml_text(case.name))
        if case.seconds is not None:
            test.set("time", f"{case.seconds:.3f}")
        if case.outcome != "passed":
            ElementTree.SubElement(test, case.outcome, message=xml_text(case.message)).text = xml_text(case.detail)
    suite.set("tests", str(len(suite)))
    for attribute, tag in _TOTALS.items():
        suite.set(attribute, str(len(suite.findall(f"*/{tag}"))))
    if wrapped:
        top = ElementTree.Element("testsuites")
        top.append(suite)
    ElementTree.indent(top)
    return ElementTree.tostring(top, encoding="unicode", xml_declaration=True) + "\n"


def xml_text(text: str) -> str:
    """Without the characters that XML cannot hold."""
    return plain(text).replace("\ufffe", "").replace("\uffff", "")
