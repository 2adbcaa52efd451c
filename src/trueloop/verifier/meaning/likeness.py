"""How alike English texts are in sense, by a very small model. It finds the passage behind a paraphrase."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from trueloop.verifier.meaning.network import Network, Origin, loading

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_ORIGIN = Origin("Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9")
_MOST_TOKENS = 128
_TEXTS_KEPT = 20_000

Likeness = Callable[[str], Sequence[float]]
"""For a text, how like it each of some others is: near 0 if they have nothing in common, and at most 1."""


class Embedder:
    def __init__(self) -> None:
        with loading(_ORIGIN):
            files = _ORIGIN.file("onnx/model_quantized.onnx"), _ORIGIN.file("tokenizer.json")
            self._network = Network(*files, _MOST_TOKENS)
        self._vector = functools.lru_cache(_TEXTS_KEPT)(self._embed)  # A source serves many pages.

    def likeness_to(self, others: Sequence[str]) -> Likeness:
        import numpy as np

        vectors = np.array([self._vector(text) for text in others])
        return lambda text: (vectors @ self._vector(text)).tolist()

    def _embed(self, text: str) -> "NDArray[np.float32]":
        mean: NDArray[np.float32] = self._network.run(text).mean(0)
        return mean / float(mean @ mean) ** 0.5
