"""The files that tests attach to their results, such as Playwright's screenshots and traces."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from trueloop.core.results import Result
from trueloop.ecosystems.reports.place import Place
from trueloop.ecosystems.reports.seen import ATTACHMENT

_MOST_BYTES = 50_000_000
_MOST_FILES = 100


@dataclass(frozen=True)
class Attachment:
    case: str
    name: str
    content: bytes = field(repr=False)


def attachments_of(tests: Sequence[Result], place: Place) -> Iterator[Attachment]:
    """As many as fit, those of red tests first. Only the project's own files: a check may not see any other."""
    named = [
        (test.case, evidence.message)
        for test in sorted(tests, key=lambda test: not test.red)
        for evidence in test.evidence
        if evidence.source == ATTACHMENT
    ]
    room = _MOST_BYTES
    for case, path in named[:_MOST_FILES]:
        if place.owns(path) and (place.base / path).stat().st_size <= room:
            content = (place.base / path).read_bytes()
            room -= len(content)
            yield Attachment(case, posixpath.basename(path), content)
