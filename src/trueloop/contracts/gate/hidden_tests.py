"""Telling the hidden tests from the visible ones, in a run that held both."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from trueloop.contracts.gate.frozen import FrozenContract
from trueloop.core.results import Result, Status, container_of, is_unloaded, without_subtest


@dataclass(frozen=True)
class HiddenResults:
    required: tuple[Result, ...] = ()
    skipped: tuple[Result, ...] = ()
    """Those that the hidden tests themselves ask to skip."""


def hidden_among(
    frozen: FrozenContract,
    seen: Sequence[Result],
    *,
    visible: Collection[str],
    replaced: Collection[str],
    is_declared: Callable[[Result], bool],
) -> HiddenResults:
    """The hidden tests among those `seen`, and those that should have been seen and were not.

    `visible` are the ids of a run without hidden tests, and `replaced` the visible files that hidden ones overwrite.
    """
    visible_files = {container_of(case) for case in visible}

    def is_hidden(case: str) -> bool:
        if case in frozen.hidden_cases or any(path.endswith(container_of(case)) for path in replaced):
            return True
        return case not in visible and not (is_unloaded(case) and container_of(case) in visible_files)

    def may_skip(test: Result) -> bool:
        if test.status is not Status.SKIPPED:
            return False
        if test.case in frozen.hidden_skipped:
            return True
        return without_subtest(test.case) not in frozen.hidden_cases and is_declared(test)

    hidden = {test.case: test for test in seen if is_hidden(test.case)}
    loaded = {container_of(case) for case in hidden}
    for case in frozen.hidden_cases:
        has_loaded = is_unloaded(case) and (container_of(case) in loaded or _name_no_files(hidden))
        if case not in hidden and not has_loaded:
            hidden[case] = Result(case, Status.MISSING)
    return HiddenResults(
        required=tuple(test for test in hidden.values() if not may_skip(test)),
        skipped=tuple(filter(may_skip, hidden.values())),
    )


def _name_no_files(tests: Mapping[str, Result]) -> bool:
    """Tests are there, under ids that do not say which file they are in."""
    return bool(tests) and not any("." in container_of(case) for case in tests)
