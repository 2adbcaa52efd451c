"""Requests through pydantic-ai, and the one place where they are retried.

It uses the library's direct interface. Its `Agent` would print a banner and check for updates over the network.
"""

import asyncio
import contextlib
import os
import re
from collections.abc import AsyncIterator, Sequence
from typing import Any
from urllib.parse import urlsplit

from pydantic_ai import direct, exceptions, messages
from pydantic_ai.models import Model as Backend
from pydantic_ai.models import infer_model
from pydantic_ai.settings import ModelSettings

from trueloop.core import backoff
from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.core.results import Usage
from trueloop.core.secrets import redact, secrets_in
from trueloop.core.text import clip
from trueloop.runtime.models.answers import Answer, Message, ModelError, Trouble, Waiting
from trueloop.runtime.models.spec import Model, is_address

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


@contextlib.asynccontextmanager
async def open_client(spec: Model) -> AsyncIterator["_Client"]:
    async with await asyncio.to_thread(_backend, spec) as backend:
        yield _Client(spec, backend)


def _backend(spec: Model) -> Backend:
    if not spec.url and ":" not in spec.name:
        raise InputError(f"the model '{spec.name}' needs its provider, as in openai:{spec.name}, or a url")
    try:
        return _compatible(spec) if spec.url else infer_model(spec.name)
    except (exceptions.UserError, ImportError) as error:
        kind = InputError if str(error).startswith("Unknown") else BrokenEnvironment
        raise kind(f"the model '{spec.name}' cannot be used: {error}") from None


def _compatible(spec: Model) -> Backend:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    if not is_address(str(spec.url)):
        raise InputError(f"the url of the model '{spec.name}' must start with http:// or https://")
    # Always given, or the client would send $OPENAI_API_KEY to a server that is not OpenAI's.
    key = os.environ.get(spec.key_env, "").strip() if spec.key_env else "none"
    if not key:
        raise BrokenEnvironment(f"the variable {spec.key_env}, which holds the key for '{spec.name}', is not set")
    # Ollama and others silently ignore OpenAI's newer name for `max_tokens`.
    newer_name = (urlsplit(str(spec.url)).hostname or "").endswith(_OPENAI_HOSTS)
    profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=newer_name)
    return OpenAIChatModel(spec.name, provider=OpenAIProvider(base_url=spec.url, api_key=key), profile=profile)


class _Client:
    def __init__(self, spec: Model, backend: Backend) -> None:
        self.name, self._spec, self._backend = spec.name, spec, backend
        self._settings = ModelSettings(max_retries=0, timeout=spec.timeout)
        if spec.temperature is not None:
            self._settings["temperature"] = spec.temperature
        if spec.max_tokens is not None:
            self._settings["max_tokens"] = spec.max_tokens

    async def send(self, conversation: Sequence[Message], waiting: Waiting) -> Answer[str]:
        history, failures = [_translated(message) for message in conversation], 0
        while True:
            try:
                response = await direct.model_request(
                    self._backend, history, model_settings=self._settings, instrument=False
                )
                return self._answer(response, conversation)
            except (exceptions.AgentRunError, exceptions.UserError) as error:
                failures += 1
                again = isinstance(error, _TEMPORARY) and failures <= self._spec.retries
                seconds = backoff.pause(failures, getattr(error, "retry_after", None)) if again else None
                if seconds is None:
                    raise self._explained(error) from None
            with waiting():
                await asyncio.sleep(seconds)

    def _answer(self, response: messages.ModelResponse, conversation: Sequence[Message]) -> Answer[str]:
        usage = Usage(response.usage.input_tokens, response.usage.output_tokens, self._cost(response))
        thinking, text = _thinking_and_text(response)
        if response.finish_reason in ("content_filter", "error"):
            cause = f"{self.name} stopped without an answer ({response.finish_reason})"
            raise ModelError("refused", cause, usage=usage, text=text)
        if self._spec.url and _was_cut_to_fit(conversation, usage.input_tokens):
            cause = f"{self.name} read only {usage.input_tokens:,} tokens of a longer prompt; give it a larger context"
            raise ModelError("refused", cause, usage=usage, text=text)
        return Answer(text, text, thinking, usage, response.finish_reason == "length")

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

    def _explained(self, error: Exception) -> ModelError:
        kind: Trouble = "refused"
        if isinstance(error, _TIMEOUTS):
            kind = "timeout"
        elif isinstance(error, _TEMPORARY):
            kind = "unreachable"
        elif isinstance(error, exceptions.UnexpectedModelBehavior):
            kind = "nonsense"
        # Some servers repeat the key that they refuse.
        own_key = os.environ.get(self._spec.key_env or "", "").strip()
        cause = redact(str(error), filter(None, [own_key, *secrets_in(os.environ)]))
        return ModelError(kind, f"{self.name} gave no answer: {clip(cause, 1000)}")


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
    if message.role == "assistant":
        return messages.ModelResponse([messages.TextPart(text)])
    if message.role == "system":
        return messages.ModelRequest([messages.SystemPromptPart(text)])
    images = [messages.BinaryContent(image.content, media_type=image.media_type) for image in message.images]
    content: Any = [text, *images] if images else text
    return messages.ModelRequest([messages.UserPromptPart(content)])
