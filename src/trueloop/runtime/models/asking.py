"""Asking for text, and for JSON of a given shape."""

import asyncio
import contextlib
import functools
import json
import re
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from trueloop.core.extras import needs
from trueloop.core.results import Usage
from trueloop.runtime.models.answers import FREE_TEXT, Answer, Client, Image, Message, ModelError, ReplyForm, Waiting
from trueloop.runtime.models.schemas import Schema, closed
from trueloop.runtime.models.spec import Model

T = TypeVar("T")

_FENCE = re.compile(r"^[ \t]*```(?:json)?[ \t]*\r?$", re.MULTILINE | re.IGNORECASE)
_adapter: Callable[[Any], TypeAdapter[Any]] = functools.cache(TypeAdapter)


@contextlib.asynccontextmanager
async def connect(model: Client | Model | str) -> AsyncIterator[Client]:
    """Keeps connections open for many calls. An unknown provider or a missing key is raised here, before any."""
    if not isinstance(model, Model | str):
        yield model
        return
    with needs("models", "a language model"):
        # The import takes seconds, during which other trials' clocks are running.
        open_client = await asyncio.to_thread(_import_provider)
    async with open_client(Model(name=model) if isinstance(model, str) else model) as client:
        yield client


def _import_provider() -> Callable[[Model], contextlib.AbstractAsyncContextManager[Client]]:
    from trueloop.runtime.models.provider import open_client

    return open_client


async def ask(
    model: Client | Model | str,
    prompt: str | Sequence[Message],
    *,
    system: str = "",
    images: Sequence[Image] = (),
    form: ReplyForm = FREE_TEXT,
    waiting: Waiting = contextlib.nullcontext,
) -> Answer[str]:
    """Raises `ModelError`. `images` go with a prompt that is a text."""
    async with connect(model) as client:
        return await client.send(_conversation(system, prompt, images), waiting, form)


async def ask_json(
    model: Client | Model | str,
    prompt: str,
    shape: type[T],
    *,
    system: str = "",
    images: Sequence[Image] = (),
    check: Callable[[T], object] | None = None,
    schemas: Sequence[Schema] = (),
    repairs: int = 1,
    waiting: Waiting = contextlib.nullcontext,
) -> Answer[T]:
    """An answer that fits `shape`, and for which `check` raises no `ValueError`; otherwise `ModelError`.

    The model is told what was wrong, `repairs` times. The prompt describes the shape, and a server that has structured
    output holds the model to it, or to the narrower `schemas`: one for each try, of which the last repeats.
    """
    messages = _conversation(f"{system}\n\n{json_instruction(shape)}".strip(), prompt, images)
    usage, thoughts, problem, text = Usage(), [], "", ""
    schemas = schemas or [closed(_adapter(shape).json_schema())]
    async with connect(model) as client:
        for tries in range(repairs + 1):
            form = ReplyForm(schema=schemas[min(tries, len(schemas) - 1)], schema_is_optional=True)
            try:
                answer = await client.send(messages, waiting, form)
            except ModelError as error:
                error.usage += usage
                raise
            usage, text = usage + answer.usage, answer.text
            thoughts.append(answer.reasoning)
            try:
                if answer.cut_short:
                    raise ValueError("it was cut short at the limit of tokens")
                value = read_json(text, shape)
                if check:
                    check(value)
                return Answer(value, text, "\n\n".join(filter(None, thoughts)), usage)
            except ValueError as error:
                problem = explain(error)
            retort = f"That answer cannot be used: {problem}. Answer again, with the JSON alone."
            messages += [Message("assistant", text or "(nothing)"), Message("user", retort)]
    raise ModelError("nonsense", f"the answer of {client.name} cannot be used: {problem}", usage=usage, text=text)


def json_instruction(shape: Any) -> str:
    schema = json.dumps(closed(_adapter(shape).json_schema()), ensure_ascii=False)
    return f"Answer with one JSON value and nothing else. It must fit this JSON Schema:\n{schema}"


def read_json(text: str, shape: type[T]) -> T:
    """The whole text, or its only fenced block. Picking among several could pick one quoted from the material."""
    if not text.lstrip().startswith(("{", "[", "```")):
        text = text.split("</think>", 1)[-1]  # Reasoning whose end shares a line with the answer.
    parts = _FENCE.split(text)
    value: T = _adapter(shape).validate_json(parts[1] if len(parts) == 3 else text)
    return value


def explain(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    problems = ((".".join(map(str, each["loc"])), each["msg"]) for each in error.errors()[:5])
    return "; ".join(f"{place}: {cause}" if place else cause for place, cause in problems)


def _conversation(system: str, prompt: str | Sequence[Message], images: Sequence[Image]) -> list[Message]:
    said = [Message("user", prompt, images)] if isinstance(prompt, str) else list(prompt)
    return [Message("system", system), *said] if system else said
