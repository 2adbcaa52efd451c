"""The gate on tests that skip here and would run for the user, and reading from their source which those are."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence

from trueloop import ecosystems
from trueloop.contracts.gate.bench import Bench
from trueloop.contracts.gate.withheld import Need, Withheld
from trueloop.core.patterns import below, within
from trueloop.core.results import Result, container_of, is_unloaded
from trueloop.core.text import counted, listed
from trueloop.core.verdict import Reason

SKIPPED_HERE = "skipped_here"
_SKIP = re.compile(
    r"skip|ignore\b|todo|pending|xfail|expectedfail|disabled|enabled|assum|runif|\bx(?:it|test|desc)", re.I
)
_BARE_SKIPS = ("", "skipped", "unconditional skip", "ignored", "todo", "pending", "true", "expected test failure")
_LINES_BEFORE, _LINES_AFTER = 5, 2

Needs = Mapping[str, Sequence[Need]]
"""By test, what it lacks here. That is empty where only a run has shown that it lacks something."""


def skip_reasons(visible: Needs, hidden: Needs) -> Iterator[Reason]:
    if not (visible or hidden):
        return
    cases = sorted(visible)
    which = [listed(cases, 3)] if cases else []
    which += [counted(len(hidden), "hidden test")] if hidden else []
    remedies = sorted({need.remedy for needs in (*visible.values(), *hidden.values()) for need in needs})
    remedy = listed(remedies) or "name the variable under `env`, or the file under `include` or `sandbox.read`"
    message = (
        f"skipped only here, so the change may break it unseen: {' and '.join(which)}. "
        f"In the contract, {remedy}; then run `trueloop freeze --again`"
    )
    yield Reason(SKIPPED_HERE, message, doubt=True, subject="\n".join((*cases, str(len(hidden)))))


class Skips:
    """What the frozen tests say of their own skips."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._withheld = Withheld(bench)
        self._named_in: dict[str, list[Need]] = {}

    def is_declared(self, skipped: Result) -> bool:
        """For a test that did not load at the freeze: is its skip written in the frozen tests?"""
        why = skipped.message.strip().rpartition("kipped: ")[2]
        if is_unloaded(skipped.case):
            return False
        if why.lower() in _BARE_SKIPS:
            return bool(self._skipping_files)
        return any(why in text for text in self._sources.values())

    def needs(self, skipped: Sequence[Result], runs_for_user: Mapping[str, bool]) -> dict[str, list[Need]]:
        """Those of the skipped tests that the user would see run. Where a run has said so, it outweighs the source."""
        named = {test.case: self._named_by(test) for test in skipped if runs_for_user.get(test.case, True)}
        return {case: needs for case, needs in named.items() if needs or case in runs_for_user}

    def _named_by(self, skipped: Result) -> list[Need]:
        if needs := self._withheld.named_in_message(skipped.message):
            return needs
        root = self._bench.contract.root
        files = below(root, self._skipping_files)
        own = {*ecosystems.hosts_of([skipped.case], files), container_of(skipped.case)}
        # A helper, such as conftest.py, may skip any test.
        paths = [within(root, path) for path in files if path in own or not _is_test_file(path)]
        return [need for path in paths for need in self._named_near_skips(path)]

    def _named_near_skips(self, path: str) -> list[Need]:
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
        bench = self._bench
        visible = bench.work_copies.store.read(bench.terms.snapshot, bench.protected_files)
        return {path: content.decode(errors="replace") for path, content in (visible | bench.hidden).items()}


def _is_test_file(path: str) -> bool:
    return bool(re.search(r"(?:^|/)test_[^/]*$|[._](?:test|spec)\.\w+$|Tests?\.java$", path))
