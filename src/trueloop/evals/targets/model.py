"""A language model with a prompt. A case's steps are the turns of one conversation."""

import contextlib
import time
from collections.abc import AsyncIterator
from typing import Any

from trueloop.core.errors import InputError
from trueloop.core.values import as_text
from trueloop.evals.site import RunSecrets, Site
from trueloop.evals.spec.targets import ModelTarget
from trueloop.evals.targets.base import FailureKind, TargetFailure
from trueloop.evals.targets.filling import fill, has_placeholder, read_file
from trueloop.evals.targets.steps import Stepper, Take
from trueloop.evals.trial import Trial
from trueloop.runtime import models

_KINDS: dict[str, FailureKind] = {"unreachable": "unreachable", "timeout": "timeout", "nonsense": "bad_output"}


@contextlib.asynccontextmanager
async def open_target(spec: ModelTarget, site: Site, secrets: RunSecrets) -> AsyncIterator[Stepper]:
    system = read_file(spec.system_file, site.folder) if spec.system_file else spec.system or ""
    prompt = read_file(spec.prompt_file, site.folder) if spec.prompt_file else spec.prompt
    if not has_placeholder([system, prompt]):
        raise InputError(
            f"{spec.prompt_file or 'target.model.prompt'}: it has no {{{{input}}}}, so no case would be seen"
        )
    key = site.env.get(spec.key_env) if spec.key_env else None
    if key:
        secrets.add([key])
    async with models.connect(spec) as client:
        yield _Conversation(client, system, prompt, spec.score_cut_replies)


class _Conversation(Stepper):
    def __init__(self, client: models.Client, system: str, prompt: str, score_cut_replies: bool) -> None:
        self._client, self._system, self._prompt = client, system, prompt
        self._score_cut_replies = score_cut_replies

    @contextlib.asynccontextmanager
    async def session(self, trial: Trial) -> AsyncIterator[Take]:
        history: list[models.Message] = []
        yield lambda action, expect: self._say(trial, history)

    async def _say(self, trial: Trial, history: list[models.Message]) -> str:
        if not history and self._system:
            history.append(models.Message("system", as_text(fill(self._system, trial.values))))
        prompt = fill(self._prompt, trial.values)
        history += _messages(prompt)
        began, waited = time.monotonic(), trial.waited
        try:
            answer = await models.ask(self._client, history, waiting=trial.waiting)
        except models.ModelError as error:
            trial.usage += error.usage
            raise TargetFailure(str(error), error.text, kind=_KINDS.get(error.kind, "error")) from None
        trial.usage += answer.usage
        if answer.reasoning:
            trial.step("reasoning", self._client.name, output=answer.reasoning)
        error_note = "cut short at the limit of tokens" if answer.cut_short else ""
        seconds = time.monotonic() - began - (trial.waited - waited)
        trial.step("model", self._client.name, input=prompt, output=answer.text, error=error_note, seconds=seconds)
        if answer.cut_short and not self._score_cut_replies:
            cause = "the reply was cut short at its limit of tokens; raise `max_tokens`, or set `score_cut_replies`"
            raise TargetFailure(cause, answer.text, kind="bad_output")
        history.append(models.Message("assistant", answer.text))
        return answer.text


def _messages(prompt: Any) -> list[models.Message]:
    """An input may be a conversation so far, as a list of `{role, content}`."""
    if prompt and isinstance(prompt, list) and all(map(_is_message, prompt)):
        return [models.Message(item["role"], as_text(item["content"])) for item in prompt]
    return [models.Message("user", as_text(prompt))]


def _is_message(item: Any) -> bool:
    return isinstance(item, dict) and "content" in item and item.get("role") in ("system", "user", "assistant")
