"""What the support model is told of the local model's answers."""

import itertools
import math
from collections.abc import Mapping

from trueloop.verifier.meaning import model
from trueloop.verifier.meaning.claims import ReadClaim
from trueloop.verifier.reading import Claim, Reading
from trueloop.verifier.support import Features

_PASSAGES = 3


def of_claims(reading: Reading, read: Mapping[Claim, ReadClaim]) -> list[Features]:
    return [_of_claim(read[claim]) if claim in read else {"meaning:not-read": 1} for claim in reading.claims]


def _of_claim(read: ReadClaim) -> Features:
    features = {"meaning:conflict": read.chances.contradicted * read.alignment.closeness}
    for name, chance in read.chances._asdict().items():
        features |= {f"meaning:{name}": chance, f"meaning:{name}:log": math.log(max(chance, 1e-6)) / 5}
    return features


def by_label(reading: Reading, name: str) -> list[Features]:
    """The features of a support.json that names an `entailment` model and has no `local_model`."""
    pairs = [(" ".join(map(str, reading.drawn_on(claim, _PASSAGES))), claim.text) for claim in reading.claims]
    return [
        {f"entailment:{label}": math.exp(log) for label, log in enumerate(logs)}
        | {f"entailment:{label}:log": log / 5 for label, log in enumerate(logs)}
        for logs in itertools.starmap(model.load(name, reading.profile.folder).logs, pairs)
    ]
