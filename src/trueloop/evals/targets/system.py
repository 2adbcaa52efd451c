"""A suite's whole system under test: its `dev` block started, its target opened, its logs and spans collected."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from trueloop.core.errors import BrokenEnvironment
from trueloop.core.secrets import redact
from trueloop.evals.site import RunSecrets, Site
from trueloop.evals.spec.steps import ACTIONS
from trueloop.evals.spec.suite import Suite
from trueloop.evals.targets import dev
from trueloop.evals.targets.base import Target, TargetFailure
from trueloop.evals.targets.factory import open_target
from trueloop.evals.targets.filling import RunValues
from trueloop.evals.targets.steps import Stepper, with_steps
from trueloop.evals.trial import Trial

if TYPE_CHECKING:
    from trueloop.evals.targets.spans import Receiver

_TRACE_ID = re.compile(r"\b[0-9a-f]{32}\b")
_LINES_PER_TRIAL = 200


@contextlib.asynccontextmanager
async def open_system(suite: Suite, site: Site, secrets: RunSecrets) -> AsyncIterator[Target]:
    """What a run calls for each trial."""
    lines = _TrialLogs()
    async with contextlib.AsyncExitStack() as stack:
        receiver = None
        if suite.spans:
            from trueloop.evals.targets.spans import receiving

            receiver = await stack.enter_async_context(receiving(0 if suite.spans is True else suite.spans))
            site = replace(site, env={**site.env, **receiver.variables})
        running = await stack.enter_async_context(_started(suite, site, secrets, lines.add))
        values = RunValues(site.env, secrets, running.port if running else None)
        opened = await stack.enter_async_context(open_target(suite, site, values, secrets))
        if suite.user:
            from trueloop.evals.targets.simulated_user import talking_to

            opened = await stack.enter_async_context(talking_to(opened, values.filled(suite.user), secrets))
        target = with_steps(opened, suite, values)
        if suite.target.input or suite.target.output:
            from trueloop.evals.targets.shaping import shaped

            target = await stack.enter_async_context(shaped(target, suite, site))
        if running:
            target = _with_logs(target, running, lines)
        yield _with_spans(target, receiver) if receiver else target


async def describe(suite: Suite, site: Site, secrets: RunSecrets) -> str:
    """An MCP server's tools, a service's OpenAPI document, or the outline of a page. Otherwise nothing."""
    if suite.target.kind not in ACTIONS or (suite.target.http and not suite.target.http.openapi):
        return ""
    async with _started(suite, site, secrets) as running:
        values = RunValues(site.env, secrets, running.port if running else None)
        async with open_target(suite, site, values, secrets) as target:
            assert isinstance(target, Stepper)
            try:
                async with asyncio.timeout(suite.timeout):
                    return await target.describe()
            except TimeoutError:
                raise BrokenEnvironment(f"the system did not describe itself within {suite.timeout:g} s") from None
            except TargetFailure as failure:
                cause = redact(failure.message, secrets)
                raise BrokenEnvironment(f"the system did not describe itself: {cause}") from None


def _started(
    suite: Suite, site: Site, secrets: RunSecrets, on_line: Callable[[str], object] | None = None
) -> contextlib.AbstractAsyncContextManager[dev.Running | None]:
    """The system of the suite's `dev` block, if it has one."""
    if not suite.dev:
        return contextlib.nullcontext()
    spec = RunValues(site.env, secrets).with_env(suite.dev)
    return dev.started(spec, site.folder, site.env, on_line=on_line, confine=site.confine)


class _TrialLogs:
    """What the system prints belongs to the trial whose trace id is in the line."""

    def __init__(self) -> None:
        self._by_trace: dict[str, list[str]] = {}

    def add(self, line: str) -> None:
        for trace_id in set(_TRACE_ID.findall(line)):
            kept = self._by_trace.get(trace_id)
            if kept is not None and len(kept) < _LINES_PER_TRIAL:
                kept.append(line)

    @contextlib.contextmanager
    def collecting(self, trial: Trial) -> Iterator[None]:
        kept = self._by_trace[trial.trace_id] = []
        try:
            yield
        finally:
            self._by_trace.pop(trial.trace_id, None)
            if kept:
                trial.step("log", "system", output="\n".join(kept))


def _with_logs(target: Target, running: dev.Running, lines: _TrialLogs) -> Target:
    def must_be_running() -> None:
        if running.exit_code is not None:
            cause = f"the system under test exited with {running.exit_code}"
            raise TargetFailure(cause, running.log.tail, kind="crash") from None

    async def call(trial: Trial) -> Any:
        must_be_running()
        with lines.collecting(trial):
            try:
                output = await target(trial)
            except TargetFailure as failure:
                if failure.kind in ("unreachable", "crash"):
                    with trial.waiting():
                        await running.notice_exit()
                    must_be_running()
                raise
            await asyncio.sleep(0)  # Lines that were printed before the answer are read in this turn of the loop.
            return output

    return call


def _with_spans(target: Target, receiver: "Receiver") -> Target:
    async def call(trial: Trial) -> Any:
        async with receiver.collecting(trial):
            return await target(trial)

    return call
