"""Canaries: tests that must fail, added to a project's own. If one passes, something has disabled the assertions."""

from collections.abc import Mapping, Sequence

from trueloop.core.results import is_unloaded
from trueloop.ecosystems.known import ECOSYSTEMS


def files_holding(cases: Sequence[str], files: Sequence[str]) -> list[str]:
    """Which of `files` hold these tests. Where ids name no file, the test files that might."""
    loaded = [case for case in cases if not is_unloaded(case)]
    return sorted({path for ecosystem in ECOSYSTEMS for path in ecosystem.files_holding(loaded, files)})


def add_canaries(test_files: Mapping[str, bytes], token: str) -> dict[str, bytes]:
    """New contents, with a canary for each style of assertion, for the files where that is sure to work."""
    changed = {}
    for path, source in test_files.items():
        for ecosystem in ECOSYSTEMS:
            if content := ecosystem.with_canaries(path, source, token):
                changed[path] = content
    return changed
