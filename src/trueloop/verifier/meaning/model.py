"""Getting an entailment model, and asking it whether a claim follows from a premise."""

import concurrent.futures
import functools
import json
import math
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import platformdirs
from pydantic import ValidationError

from trueloop.core.digests import digest
from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.core.extras import needs
from trueloop.runtime.files import replace_file

ENGLISH = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
MULTILINGUAL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
# Thresholds and fitted weights hold for these very weights.
_REVISIONS = {
    ENGLISH: "6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
    MULTILINGUAL: "b5113eb38ab63efdd7f280f8c144ea8b13f978ce",
}
_CONFIG, _TOKENIZER, _WEIGHTS, _EXPORTED = "config.json", "tokenizer.json", "model.safetensors", "model.onnx"
_MOST_TOKENS = 384  # Of a claim and its premise together. Time grows faster than the length.
_NETWORK_VERSION = 1  # Of what `deberta.py` builds. A new one leaves the cached networks behind.


class Chances(NamedTuple):
    follows: float
    contradicted: float


class EntailmentModel:
    def __init__(self, name: str) -> None:
        """`name` is a folder, or a model on the Hugging Face hub."""
        self._name = name
        with needs("entailment", "the local model"):
            import onnxruntime
            import tokenizers

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Pairs are read side by side, which wastes less than splitting each.
        try:
            config = json.loads(self._file(_CONFIG).read_bytes())
            self._labels = {label.lower(): int(number) for number, label in config.get("id2label", {}).items()}
            if len(self._labels) < 2:
                raise InputError(f"'{name}' is no entailment model: it was not trained to classify pairs of sentences")
            self._session = onnxruntime.InferenceSession(self._network(config), options, ["CPUExecutionProvider"])
            tokenizer = tokenizers.Tokenizer.from_file(self._file(_TOKENIZER))
            tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(_MOST_TOKENS)
            self._tokenizer = tokenizer.compile()
        except (InputError, BrokenEnvironment):
            raise
        except Exception as error:  # The hub and the three readers have no narrower class in common.
            cause = str(error).partition("\n")[0]
            raise BrokenEnvironment(f"the entailment model '{name}' cannot be loaded: {cause}") from None
        self._readers = concurrent.futures.ThreadPoolExecutor(min(8, os.cpu_count() or 1))

    def chances(self, pairs: Sequence[tuple[str, str]]) -> Iterator[Chances]:
        """For each premise and claim, in order."""
        if "entailment" not in self._labels:
            raise InputError(f"'{self._name}' is no entailment model: its labels are {', '.join(self._labels)}")
        for logs in self.logs(pairs):
            by_label = {label: math.exp(logs[number]) for label, number in self._labels.items()}
            yield Chances(by_label["entailment"], by_label.get("contradiction", 0))

    def logs(self, pairs: Sequence[tuple[str, str]]) -> Iterator[list[float]]:
        """For each premise and claim, the logarithm of each label's chance."""
        return self._readers.map(self._read, pairs)

    def _read(self, pair: tuple[str, str]) -> list[float]:
        texts = [text.encode(errors="replace").decode() for text in pair]  # JSON can hold half a character.
        encoded = self._tokenizer.encode(texts, encode_special_tokens=True)
        given = {"input_ids": encoded.ids, "attention_mask": encoded.attention_mask, "token_type_ids": encoded.type_ids}
        inputs = {each.name: [given[each.name]] for each in self._session.get_inputs()}
        scores: list[float] = self._session.run(None, inputs)[0][0].tolist()
        total = math.log(sum(map(math.exp, scores)))
        return [score - total for score in scores]

    def _file(self, name: str) -> Path:
        if Path(self._name).is_dir():
            return Path(self._name, name)
        with needs("entailment", "the local model"):
            from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(self._name, name, revision=_REVISIONS.get(self._name)))

    def _network(self, config: object) -> Path | bytes:
        """The ONNX network: one that the model's folder holds, or else one built from its weights and cached."""
        if Path(self._name, _EXPORTED).is_file():
            return Path(self._name, _EXPORTED)
        with needs("entailment", "the local model"):
            from trueloop.verifier.meaning import deberta

        try:
            architecture = deberta.Architecture.model_validate(config)
        except ValidationError:
            raise InputError(
                f"'{self._name}' is no DeBERTa-v3 model; export it to a folder as {_EXPORTED}, and name that folder"
            ) from None
        weights = self._file(_WEIGHTS).resolve()
        key = digest([_NETWORK_VERSION, str(weights), weights.stat().st_size, weights.stat().st_mtime_ns])
        cached = platformdirs.user_cache_path("trueloop") / f"{key}.onnx"
        if cached.exists():
            return cached
        network = deberta.network_of(architecture, weights)
        try:
            cached.parent.mkdir(parents=True, exist_ok=True)
            replace_file(cached, network)
        except OSError:  # A sandbox may have no cache to write to.
            return network
        return cached


_loaded = functools.lru_cache(maxsize=3)(EntailmentModel)
_loading = threading.Lock()


def load(name: str, profile: Path | None = None) -> EntailmentModel:
    """Load a model, once. `name` is a folder, from the profile's, or else a model on the Hugging Face hub."""
    folder = (profile or Path()) / Path(name).expanduser()
    with _loading:
        return _loaded(str(folder.resolve()) if folder.is_dir() else name)
