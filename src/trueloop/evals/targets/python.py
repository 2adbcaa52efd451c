"""A Python function, called with the case's input."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

from trueloop.core.errors import InputError
from trueloop.evals.site import Site
from trueloop.evals.spec.suite import Suite
from trueloop.evals.targets.base import Target, TargetFailure
from trueloop.evals.targets.steps import Stepper, Take
from trueloop.evals.trial import Trial
from trueloop.evals.workers.pool import CallFailed, Lease, Workers, open_workers


@contextlib.asynccontextmanager
async def open_target(reference: str, suite: Suite, site: Site) -> AsyncIterator[Stepper]:
    async with open_workers(reference, suite, site) as workers:
        options = suite.target.options
        offered = ("trial",) if options is None else ("trial", "options")
        required = [name for name, needed in workers.parameters.items() if needed and name not in offered]
        if len(required) > 1:
            raise InputError(f"{reference} is called with the case's input alone, but it needs {', '.join(required)}")
        yield _Function(workers, site.unseen_vars, {} if options is None else {"options": options})


class _Function(Stepper):
    """A trial's steps have one worker to themselves, so that the function can remember the earlier ones."""

    def __init__(self, workers: Workers, unseen_vars: frozenset[str], named: dict[str, Any]) -> None:
        self._workers, self._unseen_vars, self._named = workers, unseen_vars, named

    def without_session(self) -> Target:
        return self._call

    @contextlib.asynccontextmanager
    async def session(self, trial: Trial) -> AsyncIterator[Take]:
        with self._workers.lease() as lease:
            yield lambda action, expect: self._call(trial, lease)

    async def _call(self, trial: Trial, lease: Lease | None = None) -> Any:
        try:
            reply = await self._workers.call(
                trial, [trial.case.input], self._named, unseen_vars=self._unseen_vars, lease=lease
            )
        except CallFailed as failure:
            raise TargetFailure(failure.message, failure.detail, kind=failure.kind) from None
        trial.seconds += reply.seconds
        return reply.value
