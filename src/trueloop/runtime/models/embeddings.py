"""Texts as vectors, through pydantic-ai."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence

from pydantic_ai import exceptions
from pydantic_ai.embeddings import EmbeddingModel, EmbeddingResult, EmbeddingSettings, infer_embedding_model

from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.core.results import Usage
from trueloop.runtime.models.answers import Answer, Waiting
from trueloop.runtime.models.provider import Requests, compatible_provider, require_provider
from trueloop.runtime.models.spec import Model

Vectors = Sequence[Sequence[float]]


class Embedder:
    def __init__(self, spec: Model, backend: EmbeddingModel) -> None:
        self._spec, self._backend, self._requests = spec, backend, Requests(spec)
        self._settings = EmbeddingSettings(extra_headers=spec.headers, extra_body=spec.settings)

    async def embed(self, texts: Sequence[str], waiting: Waiting) -> Answer[Vectors]:
        """A vector for each text, in their order. Raises `ModelError`."""

        async def request() -> Answer[Vectors]:
            result = await self._backend.embed(texts, input_type="document", settings=self._settings)
            return Answer(result.embeddings, "", "", Usage(result.usage.input_tokens, 0, self._cost(result)))

        return await self._requests.send(request, waiting)

    def _cost(self, result: EmbeddingResult) -> float | None:
        if price := self._spec.price:
            return result.usage.input_tokens * price.input / 1_000_000
        try:
            return float(result.cost().total_price)
        except (LookupError, ValueError):
            return None


@contextlib.asynccontextmanager
async def open_embedder(spec: Model) -> AsyncIterator[Embedder]:
    yield Embedder(spec, await asyncio.to_thread(_backend, spec))


def _backend(spec: Model) -> EmbeddingModel:
    from pydantic_ai.embeddings.openai import OpenAIEmbeddingModel

    require_provider(spec)
    try:
        if spec.url:
            return OpenAIEmbeddingModel(spec.name, provider=compatible_provider(spec))
        return infer_embedding_model(spec.name)
    except (exceptions.UserError, ImportError, ValueError) as error:
        kind = InputError if str(error).startswith("Unknown") else BrokenEnvironment
        raise kind(f"the model '{spec.name}' cannot be used: {error}") from None
