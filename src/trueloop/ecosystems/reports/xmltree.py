"""XML from a program that we do not trust, and the part of JUnit's format that all its dialects share."""

import re
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from trueloop.core.results import Status
from trueloop.core.text import plain
from trueloop.ecosystems.reports.seen import BrokenReport, Seen, seconds_of

MAX_DEPTH = 100

_ENDS_EARLY = {
    expat.errors.codes[message]
    for message in (
        expat.errors.XML_ERROR_NO_ELEMENTS,
        expat.errors.XML_ERROR_UNCLOSED_TOKEN,
        expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
    )
}
# Runners write colour codes and other control characters so, though XML forbids them.
_CONTROL = re.compile(r"&#(?:x0{0,8}(1?[0-9a-f])|0{0,8}([12]?\d|3[01]));", re.IGNORECASE)
_NO_CHARACTER = re.compile(r"[\ufffe\uffff]|&#(?:xfff[ef]|6553[45]);", re.IGNORECASE)
_TAGS = {"error": Status.ERROR, "failure": Status.FAILED, "skipped": Status.SKIPPED}
# CTest and GoogleTest say it in an attribute.
_STATES = dict.fromkeys(("notrun", "disabled", "skipped"), Status.SKIPPED) | dict.fromkeys(
    ("fail", "failed", "error"), Status.FAILED
)


def parse(text: str) -> Element:
    builder = TreeBuilder()
    depth = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > MAX_DEPTH:
            raise BrokenReport(f"is nested deeper than the limit of {MAX_DEPTH} levels")
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def refuse(*_: object) -> None:
        raise BrokenReport("declares XML entities or attribute defaults, which no test report needs")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.AttlistDeclHandler = refuse
    try:
        parser.Parse(_NO_CHARACTER.sub("", plain(_CONTROL.sub(_control_character, text))), True)
    except expat.ExpatError as error:
        cause = "is cut off" if error.code in _ENDS_EARLY else "is not well-formed XML"
        raise BrokenReport(f"{cause} ({error})") from None
    return builder.close()


def _control_character(reference: re.Match[str]) -> str:
    character = chr(int(reference[1], 16) if reference[1] else int(reference[2]))
    return reference[0] if character in "\t\n\r" else character


def outcome(case: Element, source: str) -> Seen:
    """What a <testcase> came to. The id is left to the caller."""
    seconds = seconds_of(case.get("time"))
    news = [child for child in case if child.tag in _TAGS]
    # Node marks a failing `todo` test as both. Elsewhere, a skip does not excuse a failure.
    todo = [child for child in news if child.get("type") == "todo"]
    news = todo or [child for child in news if child.tag != "skipped"] or news
    if not news:
        return Seen("", _STATES.get(case.get("status", "").lower(), Status.PASSED), source, seconds=seconds)
    status = next(status for tag, status in _TAGS.items() if any(child.tag == tag for child in news))
    message = news[0].get("message", "")
    if status is Status.SKIPPED and message in ("", "true"):
        message = news[0].get("type", "").removeprefix("pytest.")
    detail = "\n\n".join("".join(child.itertext()).strip() or child.get("message", "") for child in news)
    return Seen("", status, source, message, "" if status is Status.SKIPPED and detail == "true" else detail, seconds)
