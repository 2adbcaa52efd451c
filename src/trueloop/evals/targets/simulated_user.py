"""A model that plays the user of any target, for as many turns as its goal takes."""

import contextlib
import time
from collections.abc import AsyncIterator, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict

from trueloop.core.secrets import redact
from trueloop.core.values import as_text
from trueloop.evals.site import RunSecrets
from trueloop.evals.spec.model_target import SimulatedUser
from trueloop.evals.spec.targets import CaseStep
from trueloop.evals.targets.base import Target
from trueloop.evals.targets.filling import fill_text
from trueloop.evals.targets.model import failure_of
from trueloop.evals.targets.steps import Stepper, Take, as_stepper
from trueloop.evals.trial import Trial
from trueloop.runtime import models
from trueloop.runtime.models import schemas

_RULES = f"""\
You play a person who talks to an assistant. Write that person's next message, briefly and in their own voice. Never \
play the assistant. Give facts from the goal only as a real person would, and make up none that contradict it. \
{models.DATA_RULE}

The person's goal:
"""
_MESSAGE = schemas.text(1_000, 1)
_OPENING = schemas.record(done={"type": "boolean", "enum": [False]}, message=_MESSAGE)
_LATER = schemas.record(done={"type": "boolean"}, message=_MESSAGE)


class _Move(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    done: bool = False
    """True once the goal is met, or clearly cannot be. The message is then not sent."""
    message: str = ""


@contextlib.asynccontextmanager
async def talking_to(target: Target | Stepper, user: SimulatedUser, secrets: RunSecrets) -> AsyncIterator[Stepper]:
    async with models.connect(user.model) as client:
        yield _Talks(as_stepper(target), user, client, secrets)


class _Talks(Stepper):
    """A case with no steps is a goal. One with steps has its turns written out, and needs no user."""

    def __init__(self, target: Stepper, user: SimulatedUser, client: models.Client, secrets: RunSecrets) -> None:
        self._target, self._user, self._client, self._secrets = target, user, client, secrets

    def plan(self, steps: Sequence[CaseStep]) -> Sequence[CaseStep]:
        return self._target.plan(steps)

    async def keep_evidence(self, trial: Trial) -> None:
        await self._target.keep_evidence(trial)

    @contextlib.asynccontextmanager
    async def session(self, trial: Trial) -> AsyncIterator[Take]:
        async with self._target.session(trial) as take:
            has_turns = bool(trial.case.steps)

            async def talk_first(action: Any, expect: Any) -> Any:
                nonlocal has_turns  # What follows the talk is the clean-up.
                if has_turns:
                    return await take(action, expect)
                has_turns = True
                return await self._talk(trial, take)

            yield talk_first

    async def _talk(self, trial: Trial, take: Take) -> Any:
        case, goal, output = trial.case, fill_text(self._user.goal, trial.values), None
        conversation: list[dict[str, str]] = []
        try:
            for number in range(1, self._user.turns + 1):
                move = await self._next_move(trial, goal, conversation)
                if move.done:
                    break
                conversation.append({"role": "user", "content": move.message})
                values = {**case.vars, "conversation": list(conversation)}
                trial.case, began = case.model_copy(update={"input": move.message, "vars": values}), time.monotonic()
                output = await take(None, None)
                trial.step("step", str(number), input=move.message, output=output, seconds=time.monotonic() - began)
                conversation.append({"role": "assistant", "content": as_text(output)})
        finally:
            trial.case = case
        return output

    async def _next_move(self, trial: Trial, goal: str, conversation: list[dict[str, str]]) -> _Move:
        def says_something(move: _Move) -> None:
            if (move.done and not conversation) or not (move.done or move.message.strip()):
                raise ValueError("give the person's next message")

        turns = [models.fenced(turn["role"], redact(turn["content"], self._secrets)) for turn in conversation]
        try:
            with trial.waiting():
                answer = await models.ask_json(
                    self._client,
                    "\n\n".join(turns) or "Nothing has been said yet.",
                    _Move,
                    system=_RULES + redact(goal, self._secrets),
                    check=says_something,
                    schemas=[_LATER if conversation else _OPENING],
                )
        except models.ModelError as error:
            trial.usage += error.usage
            raise failure_of(error, "the simulated user failed: ") from None
        trial.usage += answer.usage
        return answer.value
