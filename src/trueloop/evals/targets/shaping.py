"""Around any target: making each case's input, and reworking each output."""

import contextlib
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any

from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.core.text import decode
from trueloop.core.values import as_text, parsed_strictly
from trueloop.evals.site import Site
from trueloop.evals.spec import nunjucks
from trueloop.evals.spec.functions import InputMaker
from trueloop.evals.spec.suite import Suite
from trueloop.evals.targets.base import Target, TargetFailure
from trueloop.evals.targets.chats import is_chat
from trueloop.evals.trial import MADE_INPUT, Trial
from trueloop.evals.workers.functions import call_function
from trueloop.evals.workers.pool import CallFailed, open_workers

_Function = Callable[[Trial, Any], Awaitable[Any]]
_VARIABLE = re.compile(r"\benv\.(\w+)")


@contextlib.asynccontextmanager
async def shaped(target: Target, suite: Suite, site: Site) -> AsyncIterator[Target]:
    maker, rework = suite.target.input, suite.target.output
    async with contextlib.AsyncExitStack() as stack:

        async def opened(reference: str, options: Any) -> _Function:
            workers = await stack.enter_async_context(open_workers(reference, suite, site))

            async def call(trial: Trial, value: Any) -> Any:
                try:
                    return (await call_function(workers, trial, value, options, site.unseen_vars)).value
                except CallFailed as failure:
                    raise TargetFailure(f"{reference}: {failure.message}", failure.detail, kind=failure.kind) from None

            return call

        if maker:
            target = _with_input(
                target, maker, await opened(maker.python, maker.options) if maker.python else None, site
            )
        yield _with_output(target, await opened(rework.python, rework.options)) if rework else target


def _with_input(target: Target, maker: InputMaker, function: _Function | None, site: Site) -> Target:
    template = template_in(maker.file, site.folder) if maker.file else maker.nunjucks
    try:
        nunjucks.names_in(template)
    except nunjucks.TemplateError as error:
        raise InputError(f"{maker.file or 'target.input'}: {error}") from None
    env = {name: site.env.get(name) for name in _VARIABLE.findall(as_text(template))}

    async def call(trial: Trial) -> Any:
        case = trial.case
        values = {name: value for name, value in case.vars.items() if name not in site.unseen_vars}
        made = await function(trial, values) if function else template
        try:
            if maker.render or not function:
                made = nunjucks.render(_structure_of(made), {"input": case.input, "env": env, **values})
        except nunjucks.TemplateError as error:
            raise TargetFailure(f"the input cannot be made: {error}") from None
        trial.case = case.model_copy(update={"input": _as_chat_if_one(made)})
        trial.step("request", MADE_INPUT, output=trial.case.input)
        return await target(trial)

    return call


def _with_output(target: Target, function: _Function) -> Target:
    async def call(trial: Trial) -> Any:
        return await function(trial, await target(trial))

    return call


def template_in(name: str, folder: Path) -> Any:
    """Only a `.txt` file loses the white space around it, as in promptfoo."""
    try:
        text = decode((folder / name).read_bytes()).replace("\r\n", "\n")
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror}") from None
    if name.endswith((".yaml", ".yml")):
        with contextlib.suppress(InputError):  # With loops in it, it is YAML only once it is rendered.
            return specs.parse(text.encode(), name)
    return text.strip() if name.endswith(".txt") else text


def _structure_of(template: Any) -> Any:
    """JSON is rendered text by text, so that a quote in a value cannot break it."""
    if isinstance(template, str) and template.lstrip().startswith(("[", "{")):
        with contextlib.suppress(ValueError):
            return parsed_strictly(template)
    return template


def _as_chat_if_one(made: Any) -> Any:
    if not isinstance(made, str) or not re.match(r'\s*(?:- role:|\[\s*\{\s*"(?:role|content)")', made):
        return made
    try:
        chat = parsed_strictly(made) if made.lstrip().startswith("[") else specs.parse(made.encode(), "the input")
    except (ValueError, InputError) as error:
        raise TargetFailure(f"the input begins like a chat, and is none: {error}", made) from None
    return chat if is_chat(chat) else made
