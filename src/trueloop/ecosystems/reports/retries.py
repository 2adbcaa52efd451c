"""Runners such as Gradle list every try of a test, and JUnit XML cannot tell tries from namesakes. The pattern can."""

from collections.abc import Sequence

from trueloop.core.results import Status, container_of
from trueloop.ecosystems.reports.seen import Seen, steady

_RED = (Status.FAILED, Status.ERROR)


def last_tries(tests: Sequence[Seen], *, succeeded: bool) -> list[Seen]:
    """Without the earlier tries, if the runner retries. `succeeded` is what its exit code says.

    Such a runner leaves no failure at one try, and never repeats a test that passed. That it does retry shows in the
    same failure twice, or in success despite a failure.
    """
    groups: dict[str, list[Seen]] = {}
    for test in tests:
        if test.may_be_a_try:
            groups.setdefault(test.case, []).append(test)
    with_namesakes = {container_of(case) for case, group in groups.items() if _goes_on_after_no_failure(group)}
    tried = [group for case, group in groups.items() if group[0].status in _RED]
    if any(len(group) == 1 for group in tried):
        return list(tests)
    tried = [group for group in tried if container_of(group[0].case) not in with_namesakes]
    mended = all(group[-1].status is Status.PASSED for group in tried)
    if not (succeeded and mended) and not any(map(_fails_alike, tried)):
        return list(tests)
    earlier = {id(test) for group in tried for test in group[:-1]}
    return [test for test in tests if id(test) not in earlier]


def _goes_on_after_no_failure(group: list[Seen]) -> bool:
    return any(test.status not in _RED for test in group[:-1])


def _fails_alike(group: list[Seen]) -> bool:
    failures = [(steady(test.message), steady(test.detail)) for test in group if test.status in _RED]
    return len(set(failures)) < len(failures)
