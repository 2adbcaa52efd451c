"""A shell command: the input on stdin, the output on stdout. The input never becomes part of the command."""

import contextlib
from collections.abc import AsyncIterator

from trueloop.core.values import as_text
from trueloop.evals.site import Site
from trueloop.evals.spec.suite import Suite
from trueloop.evals.spec.targets import PORT
from trueloop.evals.targets.base import Target, TargetFailure
from trueloop.evals.trial import Trial
from trueloop.evals.workers.pool import RUN_COMMAND, CallFailed, open_workers


@contextlib.asynccontextmanager
async def open_target(command: str, port: int | None, suite: Suite, site: Site) -> AsyncIterator[Target]:
    command = command.replace(PORT, str(port)) if port else command
    async with open_workers(RUN_COMMAND, suite, site) as workers:

        async def call(trial: Trial) -> str:
            earlier = len(trial.steps)
            try:
                reply = await workers.call(trial, [command, as_text(trial.case.input)], log="stderr")
            except CallFailed as failure:
                raise TargetFailure(failure.message, failure.detail, kind=failure.kind) from None
            trial.seconds += reply.seconds
            code, printed = reply.value
            if code:
                complaint = "".join(as_text(step.output) for step in trial.steps[earlier:]).strip()
                last_line = complaint.rpartition("\n")[2]
                raise TargetFailure(f"exit code {code}: {last_line}".removesuffix(": "), complaint or printed)
            return str(printed[:-1].removesuffix("\r") if printed.endswith("\n") else printed)

        yield call
