"""A Python function, called with the case's input."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

from trueloop.core.errors import InputError
from trueloop.process.workers import CallFailed, open_workers
from trueloop.targets.base import Setting, Target, TargetFailure, Trial


@contextlib.asynccontextmanager
async def open_target(reference: str, setting: Setting) -> AsyncIterator[Target]:
    async with open_workers(reference, setting.folder, setting, setting.confine) as workers:
        required = [name for name, needed in workers.parameters.items() if needed and name != "trial"]
        if len(required) > 1:
            raise InputError(f"{reference} is called with the case's input alone, but it needs {', '.join(required)}")

        async def call(trial: Trial) -> Any:
            try:
                reply = await workers.call(trial, [trial.case.input], unseen_vars=setting.unseen_vars)
            except CallFailed as failure:
                raise TargetFailure(failure.message, failure.detail, kind=failure.kind) from None
            trial.seconds += reply.seconds
            return reply.value

        yield call
