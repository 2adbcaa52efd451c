"""A local entailment model, which tells the support model whether each claim follows from its passages."""

import functools
import math
import threading
from collections.abc import Sequence
from pathlib import Path

from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.core.extras import needs
from trueloop.verifier.reading import Reading
from trueloop.verifier.support import Features

_MOST_TOKENS = 384  # Of a claim and its passages together. Time grows faster than the length.
_PASSAGES = 3


class Entailment:
    def __init__(self, name: str) -> None:
        with needs("entailment", "an entailment model"):
            import torch
            import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            # Only safetensors: the other format is a pickle, which can run code.
            model, loaded = transformers.AutoModelForSequenceClassification.from_pretrained(
                name, use_safetensors=True, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
            )
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise BrokenEnvironment(f"the entailment model '{name}' cannot be loaded: {cause}") from None
        if loaded["missing_keys"] or model.config.num_labels < 2:  # Missing weights would be drawn at random.
            raise InputError(f"'{name}' is no entailment model: it was not trained to classify pairs of sentences")
        self._model, self._lock = model.requires_grad_(False), threading.Lock()

    def features_of(self, reading: Reading) -> list[Features]:
        """The features of each claim. Their weights are fitted, so the model's labels need not be understood."""
        every = []
        for claim in reading.claims:
            features: Features = {}
            for label, log in enumerate(self._ask(" ".join(map(str, reading.drawn_on(claim, _PASSAGES))), claim.text)):
                features |= {f"entailment:{label}": math.exp(log), f"entailment:{label}:log": log / 5}
            every.append(features)
        return every

    def _ask(self, premise: str, claim: str) -> Sequence[float]:
        """The logarithm of each label's chance."""
        with self._lock:  # A tokenizer is not safe in threads.
            pair = self._tokenizer([premise], [claim], truncation=True, max_length=_MOST_TOKENS, return_tensors="pt")
            logs: list[float] = self._model(**pair).logits[0].log_softmax(-1).tolist()
        return logs


_loaded = functools.lru_cache(maxsize=2)(Entailment)


def load(name: str, profile: Path | None) -> Entailment:
    """Load an entailment model. `name` is a folder, from the profile's, or else a model on the Hugging Face hub."""
    folder = (profile or Path()) / Path(name).expanduser()
    return _loaded(str(folder.resolve()) if folder.is_dir() else name)
