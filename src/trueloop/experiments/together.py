"""Runs side by side.

Two runs of the same tests may want the same port or database. So at most one has the machine's network, and the others
are `apart`, each in a sandbox with a network of its own. Tests that do not pass there are run one at a time.
"""

import contextvars
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from trueloop.experiments.runner import Runner

_MOST_AT_ONCE = 8

T = TypeVar("T")
U = TypeVar("U")


def most_at_once(runner: Runner) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_AT_ONCE) if runner.can_run_apart else 1


def side_by_side(jobs: Sequence[Callable[[], T]]) -> list[T]:
    """The first is done in this thread, which is the one that hears Ctrl-C."""
    with ThreadPoolExecutor(max(len(jobs) - 1, 1)) as pool:
        others = [pool.submit(contextvars.copy_context().run, job) for job in jobs[1:]]
        return [jobs[0](), *(other.result() for other in others)]


def both(runner: Runner, first: Callable[[], T], second: Callable[[], U]) -> tuple[T, U]:
    """Side by side if there is room, and else in turn. Only runs that are apart overlap with others."""
    if most_at_once(runner) == 1:
        return first(), second()
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(contextvars.copy_context().run, second)
        return first(), other.result()
