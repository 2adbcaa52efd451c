"""Cases of several steps, on any target: later steps use earlier results, and the clean-up always runs."""

import asyncio
import contextlib
import json
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from typing import Any

from trueloop.core.specs import Spec
from trueloop.core.values import as_text, structured
from trueloop.evals.scorers.containing import Contents
from trueloop.evals.spec.steps import action_of, labelled
from trueloop.evals.spec.suite import Suite
from trueloop.evals.spec.targets import CaseStep
from trueloop.evals.targets.base import Target, TargetFailure
from trueloop.evals.targets.filling import RunValues, fill
from trueloop.evals.trial import Trial

Take = Callable[[Any, Any], Awaitable[Any]]
"""Takes one step, given its action and what is expected of it. With no action it hands over the case's input."""


class Unmet(TargetFailure):
    """The target answered, but not as a step expects. The case has failed, which is not an error."""


class Stepper(ABC):
    """A target that keeps something between a trial's steps: cookies, a page, a conversation."""

    @abstractmethod
    def session(self, trial: Trial) -> AbstractAsyncContextManager[Take]:
        """Lasts for one trial, and yields the function that takes its steps."""

    def without_session(self) -> Target | None:
        """A quicker way to try a case that has no steps, if there is one."""
        return None

    async def describe(self) -> str:
        """What the system says of itself, for somebody who is to write cases."""
        return ""

    def plan(self, steps: Sequence[CaseStep]) -> Sequence[CaseStep]:
        """A case's steps as this target takes them, which may be several at a time."""
        return steps

    async def keep_evidence(self, trial: Trial) -> None:  # noqa: B027
        """Called after the steps, however they went, and before the clean-up changes things."""


def with_steps(target: Target | Stepper, suite: Suite, values: RunValues) -> Target:
    """The target as a run calls it. The output of a case with steps is that of the last."""
    stepper = as_stepper(target)

    async def in_session(trial: Trial) -> Any:
        async with stepper.session(trial) as take:
            return await _TrialSteps(stepper, trial, take, suite, values).take_all()

    directly = stepper.without_session() or in_session
    return lambda trial: in_session(trial) if trial.case.steps or trial.case.cleanup else directly(trial)


def as_stepper(target: Target | Stepper) -> Stepper:
    return target if isinstance(target, Stepper) else _Stateless(target)


class _Stateless(Stepper):
    """Each step is a call of its own."""

    def __init__(self, target: Target) -> None:
        self._target = target

    @contextlib.asynccontextmanager
    async def session(self, trial: Trial) -> AsyncIterator[Take]:
        yield lambda action, expect: self._target(trial)

    def without_session(self) -> Target:
        return self._target


class _TrialSteps:
    """Takes the steps of one trial, and keeps the outputs that they name."""

    def __init__(self, stepper: Stepper, trial: Trial, take: Take, suite: Suite, values: RunValues) -> None:
        self._stepper, self._trial, self._take, self._suite, self._values = stepper, trial, take, suite, values
        self._named: dict[str, Any] = {}

    async def take_all(self) -> Any:
        case = self._trial.case
        # All are read first, so that nothing is made which a clean-up that lacks a variable would leave behind.
        steps, cleanup = self._read("step", case.steps), self._read("clean-up", case.cleanup)
        try:
            output = None if steps else await self._take(None, None)
            for step in steps:
                output = await self._take_one(*step)
            return output
        finally:
            try:
                await self._stepper.keep_evidence(self._trial)
            finally:
                if cleanup:
                    await self._clean_up(cleanup)

    def _read(self, noun: str, steps: Sequence[CaseStep]) -> list[tuple[str, CaseStep, Spec | None]]:
        return [
            (label, step, self._values.with_env(action_of(step, self._suite.target.kind, label)))
            for label, step in labelled(noun, self._stepper.plan(steps))
        ]

    async def _take_one(self, label: str, step: CaseStep, action: Spec | None) -> Any:
        trial, case, began = self._trial, self._trial.case, time.monotonic()
        given, output, error = step.action or step.input, None, "it was cut off"
        try:
            trial.case = case.model_copy(update={"vars": {**case.vars, **self._named}})
            expect = fill(step.expect, trial.values)
            if expect is None and step.expect is not None:
                raise TargetFailure(f"{step.expect} is null, so the step would check nothing")
            if step.input is not None:
                given = fill(step.input, trial.values)
                trial.case = trial.case.model_copy(update={"input": given})
            output = await self._take(action, expect)
            # Named before it is checked: the clean-up needs the id of a thing that was made wrongly, too.
            if step.name:
                self._named[step.name] = output
            if problem := shortfall(expect, output):
                raise Unmet(problem, as_text(output))
            error = ""
            return output
        except TargetFailure as failure:
            error = failure.message
            raise type(failure)(f"{label}: {error}", failure.detail, kind=failure.kind) from None
        finally:
            trial.case = case
            name, seconds = label.removeprefix("step "), time.monotonic() - began
            trial.step("step", name, input=given, output=output, error=error, seconds=seconds)

    async def _clean_up(self, steps: Sequence[tuple[str, CaseStep, Spec | None]]) -> None:
        """Each step has a time limit of its own, and one that fails is noted in the trace and stops no other."""
        trial = self._trial
        limit, waited, seconds, first = trial.limit, trial.waited, trial.seconds, len(trial.steps)
        with trial.waiting():
            try:
                for step in steps:
                    with contextlib.suppress(TargetFailure, TimeoutError):
                        async with asyncio.timeout(self._suite.timeout) as trial.limit:
                            await self._take_one(*step)
            finally:
                trial.limit, trial.waited, trial.seconds = limit, waited, seconds
                # Scorers of tool calls judge the case, and must not see the clean-up's.
                trial.steps[first:] = [
                    replace(step, kind="request") if step.kind == "tool" else step for step in trial.steps[first:]
                ]


def shortfall(expect: Any, output: Any) -> str:
    """How an output falls short of a step's `expect`, or nothing."""
    if expect is None:
        return ""
    if isinstance(expect, str) and expect:
        return "" if expect in Contents(output) else f"the output does not contain {_shown(expect)}"
    return _difference(expect, output if expect == "" else structured(output), "the output")


def _difference(expect: Any, found: Any, place: str) -> str:
    if isinstance(expect, dict) and isinstance(found, dict):
        differences = (
            _difference(value, found[key], f"{place}'s {key}") if key in found else f"{place} has no {key}"
            for key, value in expect.items()
        )
    elif isinstance(expect, list) and isinstance(found, list) and len(expect) == len(found):
        pairs = enumerate(zip(expect, found, strict=True))
        differences = (_difference(value, item, f"{place}[{index}]") for index, (value, item) in pairs)
    else:
        same = expect == found and isinstance(expect, bool) == isinstance(found, bool)
        return "" if same else f"{place} is {_shown(found)}, not {_shown(expect)}"
    return next(filter(None, differences), "")


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
