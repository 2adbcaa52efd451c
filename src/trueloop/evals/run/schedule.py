"""Carrying out many trials at once, and handing each result on as it finishes."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any, TypeVar

from trueloop.evals.run.outcome import TrialOutcome

Job = TypeVar("Job")

_GATHER_SECONDS = 0.02
_JOBS_A_TURN = 10
_MOST_UNSAVED = 1_000
_MOST_UNSAVED_BYTES = 30_000_000


class _Saver:
    """Saves in a thread, so that a slow disk delays no trial. What ends within a few moments is saved together."""

    def __init__(self, save: Callable[[list[TrialOutcome]], None]) -> None:
        self._save = save
        self._unsaved: list[TrialOutcome] = []
        self._bytes = 0
        self._arrived, self._room = asyncio.Event(), asyncio.Event()
        self.closing = False

    async def put(self, outcome: TrialOutcome) -> None:
        self._unsaved.append(outcome)
        self._bytes += outcome.size
        self._arrived.set()
        if len(self._unsaved) >= _MOST_UNSAVED or self._bytes >= _MOST_UNSAVED_BYTES:
            self._room.clear()
            await self._room.wait()

    async def keep_saving(self) -> None:
        while await self._arrived.wait():
            self._arrived.clear()
            batch, self._unsaved, self._bytes = self._unsaved, [], 0
            self._room.set()
            await asyncio.to_thread(self._save, batch)
            if self.closing and not self._unsaved:
                return
            await asyncio.sleep(0 if self.closing else _GATHER_SECONDS)

    def close(self) -> None:
        self.closing = True
        self._arrived.set()

    def save_the_rest(self) -> None:
        if self._unsaved:
            self._save(self._unsaved)


async def carry_out(
    jobs: Iterable[Job],
    attempt: Callable[[Job], Awaitable[TrialOutcome | None]],
    save: Callable[[list[TrialOutcome]], None],
    concurrency: int,
) -> None:
    """Jobs are drawn only as there is room for them. However this ends, what has finished is saved.

    An attempt that gives nothing says that no more can be made.
    """
    pending, saver = iter(jobs), _Saver(save)

    async def lane() -> None:
        for number, job in enumerate(pending):
            outcome = await attempt(job)
            if outcome is None:
                return
            await saver.put(outcome)
            if number % _JOBS_A_TURN == 0:
                await asyncio.sleep(0)  # A trial need not wait for anything, and then nothing else would get a turn.

    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(saver.keep_saving())
            await asyncio.wait([tasks.create_task(lane()) for _ in range(concurrency)])
            saver.close()
    except BaseExceptionGroup as group:
        raise group.exceptions[0] from None
    finally:
        saver.save_the_rest()


async def all_of(work: Iterable[Coroutine[Any, Any, None]]) -> None:
    """At once. The first to fail ends the others, and its error is raised as it is."""
    try:
        async with asyncio.TaskGroup() as tasks:
            for each in work:
                tasks.create_task(each)
    except BaseExceptionGroup as group:
        raise group.exceptions[0] from None
