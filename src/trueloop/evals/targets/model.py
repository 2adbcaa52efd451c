"""A language model with a prompt, and perhaps tools. A case's steps are the turns of one conversation."""

import contextlib
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.core.secrets import secrets_in
from trueloop.core.values import as_text
from trueloop.evals.site import RunSecrets, Site
from trueloop.evals.spec.model_target import ModelTarget
from trueloop.evals.spec.suite import Suite
from trueloop.evals.targets import chats
from trueloop.evals.targets.base import FailureKind, TargetFailure
from trueloop.evals.targets.filling import fill, has_placeholder, read_file
from trueloop.evals.targets.model_tools import Toolbox, arguments_of, open_toolbox
from trueloop.evals.targets.steps import Stepper, Take
from trueloop.evals.trial import Trial
from trueloop.runtime import models

_KINDS: dict[str, FailureKind] = {"unreachable": "unreachable", "timeout": "timeout", "nonsense": "bad_output"}
_BEGINS_A_CHAT = re.compile(r"""\A(?:#.*\n|---\n|\s)*(?:-\s+\{?|\[\s*\{)\s*"?(?:role|content)"?\s*:""")


@contextlib.asynccontextmanager
async def open_target(spec: ModelTarget, suite: Suite, site: Site, secrets: RunSecrets) -> AsyncIterator[Stepper]:
    system = read_file(spec.system_file, site.folder) if spec.system_file else spec.system or ""
    prompt = _prompt_in(spec.prompt_file, site.folder) if spec.prompt_file else spec.prompt
    place = spec.prompt_file or "target.model.prompt"
    if isinstance(prompt, list) and not chats.is_chat(prompt):
        raise InputError(f"{place}: a chat is a list of {{role, content}}")
    if not has_placeholder([system, prompt]):
        raise InputError(f"{place}: it has no {{{{input}}}}, so no case would be seen")
    schema = _schema(spec.json_schema, site.folder)
    secrets.add(filter(None, [site.env.get(spec.key_env or ""), *secrets_in(spec.headers)]))
    async with open_toolbox(spec, suite, site) as toolbox, models.connect(spec) as client:
        yield _Conversations(spec, client, toolbox, system, prompt, models.ReplyForm(toolbox.offered, schema))


def _prompt_in(name: str, folder: Path) -> str | list[dict[str, Any]]:
    text = read_file(name, folder)
    is_chat = name.lower().endswith((".json", ".yaml", ".yml")) and _BEGINS_A_CHAT.search(text)
    return specs.parse(text.encode(), name) if is_chat else text


def _schema(given: dict[str, Any] | str | None, folder: Path) -> dict[str, Any] | None:
    if not isinstance(given, str):
        return given
    schema = specs.parse(read_file(given, folder).encode(), given)
    if not isinstance(schema, dict):
        raise InputError(f"json_schema: {given} holds no schema")
    return schema


def failure_of(error: models.ModelError, who: str = "") -> TargetFailure:
    return TargetFailure(f"{who}{error}", error.text, kind=_KINDS.get(error.kind, "error"))


@dataclass(frozen=True)
class _Conversations(Stepper):
    spec: ModelTarget
    client: models.Client
    toolbox: Toolbox
    system: str
    prompt: str | list[dict[str, Any]]
    form: models.ReplyForm

    @contextlib.asynccontextmanager
    async def session(self, trial: Trial) -> AsyncIterator[Take]:
        history: list[models.Message] = []
        yield lambda action, expect: self._turn(trial, history)

    async def _turn(self, trial: Trial, history: list[models.Message]) -> Any:
        if history and history[-1].calls:
            raise TargetFailure(f"the tool {history[-1].calls[0].name} needs a `result` for the conversation to go on")
        if not history and self.system:
            history.append(models.Message("system", as_text(fill(self.system, trial.values))))
        # What comes before a chat's last message is said once, however many turns follow.
        is_under_way = any(message.role == "assistant" for message in history)
        prompt = fill(self.prompt[-1:] if is_under_way and isinstance(self.prompt, list) else self.prompt, trial.values)
        history += chats.messages_of(prompt)
        answer = await self._ask(trial, history, prompt)
        for _ in range(self.spec.tool_rounds):
            if not answer.calls or not self.toolbox.can_answer(answer.calls):
                break
            history += [await self.toolbox.answer(call, trial) for call in answer.calls]
            answer = await self._ask(trial, history, None)
        return self._output(answer, trial)

    async def _ask(self, trial: Trial, history: list[models.Message], prompt: Any) -> models.Answer[str]:
        try:
            answer = await models.ask(self.client, history, form=self.form, waiting=trial.waiting)
        except models.ModelError as error:
            trial.usage += error.usage
            raise failure_of(error) from None
        trial.usage += answer.usage
        trial.seconds += answer.seconds
        if answer.reasoning:
            trial.step("reasoning", self.client.name, output=answer.reasoning)
        note = "cut short at the limit of tokens" if answer.cut_short else ""
        trial.step("model", self.client.name, input=prompt, output=answer.text, error=note, seconds=answer.seconds)
        if answer.cut_short and not self.spec.score_cut_replies:
            cause = "the reply was cut short at its limit of tokens; raise `max_tokens`, or set `score_cut_replies`"
            raise TargetFailure(cause, answer.text, kind="bad_output")
        history.append(answer.message)
        return answer

    def _output(self, answer: models.Answer[str], trial: Trial) -> Any:
        """The text; or the calls that nothing here answers, with any text that came with them."""
        if not answer.calls:
            return answer.text
        for call in answer.calls:
            trial.step("tool", call.name, input=arguments_of(call))
        if self.toolbox.can_answer(answer.calls):
            raise TargetFailure(f"it was still calling tools after {self.spec.tool_rounds} rounds; see `tool_rounds`")
        calls = list(map(chats.as_written, answer.calls))
        return {"content": answer.text, "tool_calls": calls} if answer.text else calls
