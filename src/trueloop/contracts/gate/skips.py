"""Telling the tests that skip only here from those that skip for the user too, by the baseline and their source."""

import functools
import re
from collections.abc import Mapping, Sequence

from trueloop.contracts.gate.facts import SkipFacts
from trueloop.contracts.gate.frozen import FrozenContract
from trueloop.contracts.gate.frozen_files import FrozenFiles
from trueloop.contracts.gate.withheld import Withheld
from trueloop.core.patterns import below, within
from trueloop.core.results import Result, Status, container_of, is_unloaded
from trueloop.ecosystems.canaries import files_holding
from trueloop.workcopy.work_copies import WorkCopies

_SKIP = re.compile(
    r"skip|ignore\b|todo|pending|xfail|expectedfail|disabled|enabled|assum|runif|\bx(?:it|test|desc)", re.I
)
_BARE_SKIPS = ("", "skipped", "unconditional skip", "ignored", "todo", "pending", "true", "expected test failure")
_LINES_BEFORE, _LINES_AFTER = 5, 2


class Skips:
    """What the frozen tests say of their own skips."""

    def __init__(self, work_copies: WorkCopies, files: FrozenFiles) -> None:
        self._files = files
        self._withheld = Withheld(work_copies, files.terms)
        self._named_in: dict[str, list[str]] = {}

    def is_declared(self, skipped: Result) -> bool:
        """For a test that did not load at the freeze: is its skip written in the frozen tests?"""
        why = skipped.message.strip().rpartition("kipped: ")[2]
        if is_unloaded(skipped.case):
            return False
        if why.lower() in _BARE_SKIPS:
            return bool(self._skipping_files)
        return any(why in text for text in self._sources.values())

    def only_here(self, frozen: FrozenContract, results: Sequence[Result], hidden: Sequence[Result] = ()) -> SkipFacts:
        """The frozen tests that do not run here and would for the user. `hidden` are hidden tests that skipped."""
        listed_now = {result.case for result in results}
        skipped = [r for r in results if r.status is Status.SKIPPED and frozen.is_frozen_test(r.case, r.family)]
        skipped += [Result(case, Status.SKIPPED) for case in frozen.runs_for_user if case not in listed_now]
        skipped = [result for result in skipped if result.case not in frozen.flaky]
        return SkipFacts(self._needs(skipped, frozen.runs_for_user), self._needs(hidden, {}))

    def _needs(self, skipped: Sequence[Result], runs_for_user: Mapping[str, bool]) -> dict[str, list[str]]:
        """Those of the skipped tests that the user would see run. Where a run has said so, it outweighs the source."""
        named = {test.case: self._named_by(test) for test in skipped if runs_for_user.get(test.case, True)}
        return {case: needs for case, needs in named.items() if needs or case in runs_for_user}

    def _named_by(self, skipped: Result) -> list[str]:
        if needs := self._withheld.named_in_message(skipped.message):
            return needs
        root = self._files.terms.contract.root
        files = below(root, self._skipping_files)
        own = {*files_holding([skipped.case], files), container_of(skipped.case)}
        # A helper, such as conftest.py, may skip any test.
        paths = [within(root, path) for path in files if path in own or not _is_test_file(path)]
        return [need for path in paths for need in self._named_near_skips(path)]

    def _named_near_skips(self, path: str) -> list[str]:
        if path not in self._named_in:
            lines = self._sources[path].splitlines()
            skips = [number for number, line in enumerate(lines) if _SKIP.search(line)]
            near = [line for at in skips for line in lines[max(0, at - _LINES_BEFORE) : at + _LINES_AFTER + 1]]
            constants = [line for line in lines if "=" in line and not line[0].isspace()]
            self._named_in[path] = self._withheld.named_in_code("\n".join((*near, *constants)))
        return self._named_in[path]

    @functools.cached_property
    def _skipping_files(self) -> list[str]:
        return [path for path, text in self._sources.items() if _SKIP.search(text)]

    @functools.cached_property
    def _sources(self) -> dict[str, str]:
        visible = self._files.read(self._files.protected)
        return {path: content.decode(errors="replace") for path, content in (visible | self._files.hidden).items()}


def _is_test_file(path: str) -> bool:
    return bool(re.search(r"(?:^|/)test_[^/]*$|[._](?:test|spec)\.\w+$|Tests?\.java$", path))
