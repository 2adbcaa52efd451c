"""Getting an entailment model, and asking it whether a claim follows from a premise."""

import functools
import json
import math
import threading
from pathlib import Path
from typing import NamedTuple

import platformdirs
from pydantic import ValidationError

from trueloop.core.digests import digest
from trueloop.core.errors import InputError
from trueloop.runtime.files import replace_file
from trueloop.verifier.meaning.likeness import Embedder
from trueloop.verifier.meaning.network import Network, Origin, loading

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
_ANSWERS_KEPT = 20_000


class Chances(NamedTuple):
    follows: float
    contradicted: float

    @property
    def open(self) -> float:
        """That the premise says neither."""
        return 1 - self.follows - self.contradicted


class EntailmentModel:
    def __init__(self, name: str) -> None:
        """`name` is a folder, or a model on the Hugging Face hub."""
        self._origin = origin = Origin(name, _REVISIONS.get(name))
        with loading(origin):
            config = json.loads(origin.file(_CONFIG).read_bytes())
            self._labels = {label.lower(): int(number) for number, label in config.get("id2label", {}).items()}
            if len(self._labels) < 2:
                raise InputError(f"'{name}' is no entailment model: it was not trained to classify pairs of sentences")
            self._network = Network(_network_of(origin, config), origin.file(_TOKENIZER), _MOST_TOKENS)
        self.logs = functools.lru_cache(_ANSWERS_KEPT)(self._logs)  # Versions of a page share most sentences.

    def embedder(self) -> Embedder | None:
        """None for a model in a folder, whose user may have no network to get one over."""
        if self._origin.is_folder:
            return None
        with _loading:
            return _embedder()

    def chances(self, premise: str, claim: str) -> Chances:
        if "entailment" not in self._labels:
            raise InputError(f"'{self._origin.name}' is no entailment model: its labels are {', '.join(self._labels)}")
        logs = self.logs(premise, claim)
        by_label = {label: math.exp(logs[number]) for label, number in self._labels.items()}
        return Chances(by_label["entailment"], by_label.get("contradiction", 0))

    def _logs(self, premise: str, claim: str) -> list[float]:
        """The logarithm of each label's chance."""
        scores: list[float] = self._network.run(premise, claim).tolist()
        total = math.log(sum(map(math.exp, scores)))
        return [score - total for score in scores]


def _network_of(origin: Origin, config: object) -> Path | bytes:
    """The ONNX network: one that the model's folder holds, or else one built from its weights and cached."""
    if Path(origin.name, _EXPORTED).is_file():
        return Path(origin.name, _EXPORTED)
    from trueloop.verifier.meaning import deberta

    try:
        architecture = deberta.Architecture.model_validate(config)
    except ValidationError:
        raise InputError(
            f"'{origin.name}' is no DeBERTa-v3 model; export it to a folder as {_EXPORTED}, and name that folder"
        ) from None
    weights = origin.file(_WEIGHTS).resolve()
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
_embedder = functools.cache(Embedder)
_loading = threading.Lock()


def load(name: str, profile: Path | None = None) -> EntailmentModel:
    """Load a model, once. `name` is a folder, from the profile's, or else a model on the Hugging Face hub."""
    folder = (profile or Path()) / Path(name).expanduser()
    with _loading:
        return _loaded(str(folder.resolve()) if folder.is_dir() else name)


def name_for(text: str) -> str:
    """The model for a text's language. The English one reads English better, and can bear a few foreign names."""
    letters = [character for character in text if character.isalpha()]
    foreign = sum(not letter.isascii() for letter in letters)
    return MULTILINGUAL if foreign > len(letters) / 100 else ENGLISH
