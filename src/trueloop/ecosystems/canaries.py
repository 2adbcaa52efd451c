"""Tests that must fail, planted among a project's own. If one passes, something has disabled the assertions."""

from collections.abc import Mapping, Sequence

from trueloop.core.results import is_unloaded
from trueloop.ecosystems.known import ECOSYSTEMS


def hosts_of(cases: Sequence[str], files: Sequence[str]) -> list[str]:
    """Which of `files` hold these tests. Where ids name no file, the test files that might."""
    loaded = [case for case in cases if not is_unloaded(case)]
    return sorted({host for ecosystem in ECOSYSTEMS for host in ecosystem.hosts(loaded, files)})


def plant(hosts: Mapping[str, bytes], token: str) -> dict[str, bytes]:
    """New contents, with a failing test for each style of assertion, for the files where that is sure to work."""
    planted = {}
    for path, source in hosts.items():
        for ecosystem in ECOSYSTEMS:
            if content := ecosystem.plant(path, source, token):
                planted[path] = content
    return planted
