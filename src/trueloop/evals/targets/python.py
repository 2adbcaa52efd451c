"""A Python function, called with the case's input."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

from trueloop.core.errors import InputError
from trueloop.evals.targets.base import Setting, Target, TargetFailure, Trial
from trueloop.evals.targets.steps import Plain, Take
from trueloop.evals.workers.pool import CallFailed, Lease, Workers, open_workers


@contextlib.asynccontextmanager
async def open_target(reference: str, setting: Setting) -> AsyncIterator[Target]:
    async with open_workers(reference, setting.folder, setting, setting.confine) as workers:
        required = [name for name, needed in workers.parameters.items() if needed and name != "trial"]
        if len(required) > 1:
            raise InputError(f"{reference} is called with the case's input alone, but it needs {', '.join(required)}")
        yield _Function(workers, setting)


class _Function(Plain):
    """A trial's steps have one worker to themselves, so that the function can remember the earlier ones."""

    def __init__(self, workers: Workers, setting: Setting) -> None:
        super().__init__(self._call, setting)
        self._workers = workers

    @contextlib.asynccontextmanager
    async def session(self, trial: Trial) -> AsyncIterator[Take]:
        with self._workers.lease() as lease:
            yield lambda action, expect: self._call(trial, lease)

    async def _call(self, trial: Trial, lease: Lease | None = None) -> Any:
        unseen = self.setting.unseen_vars
        try:
            reply = await self._workers.call(trial, [trial.case.input], unseen_vars=unseen, lease=lease)
        except CallFailed as failure:
            raise TargetFailure(failure.message, failure.detail, kind=failure.kind) from None
        trial.seconds += reply.seconds
        return reply.value
