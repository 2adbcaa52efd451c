"""Requests through pydantic-ai, and the one place where they are retried.

It uses the library's direct interface. Its `Agent` would print a banner and check for updates over the network.
"""

import asyncio
import contextlib
import os
import re
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, cast
from urllib.parse import urlsplit

from pydantic_ai import direct, exceptions, messages
from pydantic_ai.models import Model as Backend
from pydantic_ai.models import ModelRequestParameters, infer_model
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from trueloop.core import backoff
from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.core.results import Usage
from trueloop.core.secrets import redact, secrets_in
from trueloop.core.text import clip
from trueloop.core.values import as_json
from trueloop.runtime.models.answers import Answer, Image, Message, ModelError, ReplyForm, ToolCall, Trouble, Waiting
from trueloop.runtime.models.server_load import MOST_SLOTS, ServerLoad
from trueloop.runtime.models.spec import Model, is_address

if TYPE_CHECKING:
    from pydantic_ai.providers.openai import OpenAIProvider

T = TypeVar("T")

_TEMPORARY = (
    exceptions.ModelRateLimitError,
    exceptions.ModelUnavailableError,
    exceptions.ModelServerError,
    exceptions.ModelConnectionError,
)
_END_OF_THINKING = re.compile(r"^</think>|</think>$", re.MULTILINE)  # Not one that is quoted inside a line.
_SMALLEST_CONTEXT = 1024
_MOST_BYTES_A_TOKEN = 6  # English takes four or five.
_OPENAI_HOSTS = (".openai.com", ".azure.com")
_TIMEOUTS = (exceptions.ModelTimeoutError, exceptions.ModelRequestTimeout)
_BUSY = (429, 503, 529)
_NOT_UNDERSTOOD = (400, 422, 501)
_loads: weakref.WeakValueDictionary[tuple[int, str], ServerLoad] = weakref.WeakValueDictionary()


@contextlib.asynccontextmanager
async def open_client(spec: Model) -> AsyncIterator["_Client"]:
    async with await asyncio.to_thread(_backend, spec) as backend:
        yield _Client(spec, backend)


def require_provider(spec: Model) -> None:
    if not spec.url and ":" not in spec.name:
        raise InputError(f"the model '{spec.name}' needs its provider, as in openai:{spec.name}, or a url")


def _backend(spec: Model) -> Backend:
    require_provider(spec)
    provider, _, name = spec.name.partition(":")
    if provider == "openai-chat" and not spec.url and os.environ.get("OPENAI_BASE_URL"):
        spec = spec.model_copy(update={"name": name, "url": os.environ["OPENAI_BASE_URL"], "key_env": "OPENAI_API_KEY"})
    try:
        return _compatible(spec) if spec.url else infer_model(spec.name)
    except (exceptions.UserError, ImportError) as error:
        kind = InputError if str(error).startswith("Unknown") else BrokenEnvironment
        raise kind(f"the model '{spec.name}' cannot be used: {error}") from None


def _compatible(spec: Model) -> Backend:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile

    # Ollama and others silently ignore OpenAI's newer name for `max_tokens`.
    newer_name = (urlsplit(str(spec.url)).hostname or "").endswith(_OPENAI_HOSTS)
    profile = OpenAIModelProfile(
        openai_chat_supports_max_completion_tokens=newer_name,
        supports_json_schema_output=True,
        json_schema_transformer=None,  # Schemas go as they are written, and not cut down to what OpenAI takes.
    )
    return OpenAIChatModel(spec.name, provider=compatible_provider(spec), profile=profile)


def compatible_provider(spec: Model) -> "OpenAIProvider":
    from pydantic_ai.providers.openai import OpenAIProvider

    if not is_address(str(spec.url)):
        raise InputError(f"the url of the model '{spec.name}' must start with http:// or https://")
    # Always given, or the client would send $OPENAI_API_KEY to a server that is not OpenAI's.
    key = os.environ.get(spec.key_env, "").strip() if spec.key_env else "none"
    if not key:
        raise BrokenEnvironment(f"the variable {spec.key_env}, which holds the key for '{spec.name}', is not set")
    return OpenAIProvider(base_url=spec.url, api_key=key)


def _settings(spec: Model, backend: Backend) -> ModelSettings:
    """For a provider, pydantic-ai translates the settings that it knows. All others go into the request as written."""
    translated = {
        name: value
        for name, value in spec.settings.items()
        if not spec.url
        and (name.startswith(f"{backend.system}_") or (name in ModelSettings.__annotations__ and _is_plain(value)))
    }
    own = {
        "max_retries": 0,
        "timeout": spec.timeout,
        "temperature": spec.temperature,
        "max_tokens": spec.max_tokens,
        "extra_headers": spec.headers or None,
        "extra_body": {name: value for name, value in spec.settings.items() if name not in translated} or None,
    }
    return cast(ModelSettings, {name: value for name, value in own.items() if value is not None} | translated)


def _is_plain(value: object) -> bool:
    """A mapping, as for `thinking` or `tool_choice`, is in the provider's own form and not in pydantic-ai's."""
    return not isinstance(value, dict)


def _parameters(form: ReplyForm) -> ModelRequestParameters:
    tools = [
        ToolDefinition(
            name=t.name, description=t.description, parameters_json_schema=t.parameters, strict=bool(t.strict)
        )
        for t in form.tools
    ]
    if form.schema is None:
        return ModelRequestParameters(function_tools=tools)
    # Only our own schemas are known to be in the form that strictness asks for.
    reply = OutputObjectDefinition(form.schema, name="reply", strict=form.schema_is_optional or None)
    return ModelRequestParameters(function_tools=tools, output_mode="native", output_object=reply)


class Requests:
    """Sends one model's requests as its server can bear them, and again after a passing failure."""

    def __init__(self, spec: Model) -> None:
        self._spec = spec
        server = id(asyncio.get_running_loop()), (spec.url or spec.name).rstrip("/")
        self._load = _loads.setdefault(server, ServerLoad(1 if spec.is_self_hosted else MOST_SLOTS))
        if spec.rate:
            self._load.limiter.keep_below(spec.rate)

    async def send(self, request: Callable[[], Awaitable[Answer[T]]], waiting: Waiting) -> Answer[T]:
        failures = 0
        while True:
            async with self._load.turn(id(self), waiting) as turn:
                try:
                    answer = await request()
                    return replace(answer, seconds=self._load.answered(turn, answer.usage))
                except (exceptions.AgentRunError, exceptions.UserError) as error:
                    failures += 1
                    again = isinstance(error, _TEMPORARY) and failures <= self._spec.retries
                    seconds = backoff.pause(failures, getattr(error, "retry_after", None)) if again else None
                    if seconds is None:
                        raise _explained(self._spec, error) from None
                    if getattr(error, "status_code", None) in _BUSY:
                        self._load.overloaded(turn, seconds)
            with waiting():
                await asyncio.sleep(seconds)


class _Client:
    def __init__(self, spec: Model, backend: Backend) -> None:
        self.name, self._spec, self._backend = spec.name, spec, backend
        self._settings, self._requests = _settings(spec, backend), Requests(spec)
        self._takes_schemas = bool(backend.profile.get("supports_json_schema_output"))

    async def send(self, conversation: Sequence[Message], waiting: Waiting, form: ReplyForm) -> Answer[str]:
        history = [_translated(message) for message in conversation]

        async def request() -> Answer[str]:
            return self._answer(await self._response(history, form), conversation)

        return await self._requests.send(request, waiting)

    async def _response(self, history: list[messages.ModelMessage], form: ReplyForm) -> messages.ModelResponse:
        def request(form: ReplyForm) -> Awaitable[messages.ModelResponse]:
            return direct.model_request(
                self._backend,
                history,
                model_settings=self._settings,
                model_request_parameters=_parameters(form),
                instrument=False,
            )

        if not form.schema_is_optional:
            return await request(form)
        if self._takes_schemas:
            try:
                return await request(form)
            except exceptions.ModelHTTPError as error:
                if error.status_code not in _NOT_UNDERSTOOD:
                    raise
        response = await request(replace(form, schema=None))
        self._takes_schemas = False  # Only now is it known that the schema was the cause.
        return response

    def _answer(self, response: messages.ModelResponse, conversation: Sequence[Message]) -> Answer[str]:
        usage = Usage(response.usage.input_tokens, response.usage.output_tokens, self._cost(response))
        thinking, text = _thinking_and_text(response)
        if response.finish_reason in ("content_filter", "error"):
            cause = f"{self.name} stopped without an answer ({response.finish_reason})"
            raise ModelError("refused", cause, usage=usage, text=text)
        if self._spec.is_self_hosted and _was_cut_to_fit(conversation, usage.input_tokens):
            cause = f"{self.name} read only {usage.input_tokens:,} tokens of a longer prompt; give it a larger context"
            raise ModelError("refused", cause, usage=usage, text=text)
        calls = [
            ToolCall(call.tool_call_id, call.tool_name, call.args if isinstance(call.args, str) else as_json(call.args))
            for call in response.tool_calls
        ]
        return Answer(text, text, thinking, usage, response.finish_reason == "length", calls, original=response)

    def _cost(self, response: messages.ModelResponse) -> float | None:
        used, price = response.usage, self._spec.price
        if price and not used.unmeasured_requests:
            return (used.input_tokens * price.input + used.output_tokens * price.output) / 1_000_000
        if used.cost is not None:
            return float(used.cost)
        try:
            return float(response.cost().total_price)
        except (LookupError, ValueError):
            return None


def _explained(spec: Model, error: Exception) -> ModelError:
    kind: Trouble = "refused"
    if isinstance(error, _TIMEOUTS):
        kind = "timeout"
    elif isinstance(error, _TEMPORARY):
        kind = "unreachable"
    elif isinstance(error, exceptions.UnexpectedModelBehavior):
        kind = "nonsense"
    # Some servers repeat the key that they refuse.
    own_key = os.environ.get(spec.key_env or "", "").strip()
    cause = redact(str(error), filter(None, [own_key, *secrets_in(os.environ), *secrets_in(spec.headers)]))
    return ModelError(kind, f"{spec.name} gave no answer: {clip(cause, 1000)}")


def _was_cut_to_fit(conversation: Sequence[Message], tokens_read: int) -> bool:
    """Ollama cuts a prompt to its context unsaid. It then reports just a context's size, too little for the text."""
    if tokens_read < _SMALLEST_CONTEXT or tokens_read.bit_count() != 1:
        return False
    size = sum(len(" ".join(message.text.split()).encode(errors="replace")) for message in conversation)
    return size > tokens_read * _MOST_BYTES_A_TOKEN


def _thinking_and_text(response: messages.ModelResponse) -> tuple[str, str]:
    """Some chat templates open <think> themselves, so that the reply has only the closing tag."""
    text = response.text or ""
    *thoughts, rest = _END_OF_THINKING.split(text)
    if response.thinking or not thoughts:
        return response.thinking or "", text
    return "\n".join(thoughts).strip(), rest.lstrip()


def _translated(message: Message) -> messages.ModelMessage:
    text = message.text.encode(errors="replace").decode()  # Half of a surrogate pair cannot be sent.
    if message.original is not None:
        return cast(messages.ModelResponse, message.original)
    if message.role == "assistant":
        calls = [messages.ToolCallPart(call.name, call.arguments, call.id) for call in message.calls]
        return messages.ModelResponse([messages.TextPart(text), *calls] if text or not calls else calls)
    if message.role == "tool":
        return messages.ModelRequest([messages.ToolReturnPart(call.name, text, call.id) for call in message.calls])
    if message.role == "system":
        return messages.ModelRequest([messages.SystemPromptPart(text)])
    content: Any = [text, *map(_picture, message.images)] if message.images else text
    return messages.ModelRequest([messages.UserPromptPart(content)])


def _picture(image: Image) -> messages.BinaryContent | messages.ImageUrl:
    if isinstance(image.content, bytes):
        return messages.BinaryContent(image.content, media_type=image.media_type)
    if image.content.startswith("data:"):
        return messages.BinaryContent.from_data_uri(image.content)
    return messages.ImageUrl(image.content, media_type=image.media_type)
