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
    return [_of_claim(reading, read[claim]) if claim in read else {"meaning:not-read": 1} for claim in reading.claims]


def _of_claim(reading: Reading, read: ReadClaim) -> Features:
    alignment, chances, stems = read.alignment, read.chances, read.alignment.claim.stems
    doubt, new = 1 - chances.follows, len(stems - reading.source.vocabulary)
    features = {
        "follows": chances.follows,
        "contradicted": chances.contradicted,
        "conflict": chances.contradicted * alignment.closeness,
        "closeness": alignment.closeness,
        "closeness:clause": alignment.clause_closeness,
        "shared": len(stems & alignment.stems) / len(stems),
        "statements": math.log(len(alignment.needed)) / 2,
        "doubt:new": doubt * math.log1p(new) / 2,
        "doubt:new-share": doubt * new / len(stems),
        "doubt:far": doubt * (1 - alignment.closeness),
        "doubt:length": doubt * math.log1p(len(stems)) / 2,
    }
    for name, chance in (chances._asdict() | {"doubt": doubt, "open": chances.open}).items():
        features[f"{name}:log"] = math.log(max(chance, 1e-6)) / 5
    return {f"meaning:{name}": value for name, value in features.items()}


def by_label(reading: Reading, name: str) -> list[Features]:
    """The features of a support.json that names an `entailment` model and has no `local_model`."""
    pairs = [(" ".join(map(str, reading.drawn_on(claim, _PASSAGES))), claim.text) for claim in reading.claims]
    return [
        {f"entailment:{label}": math.exp(log) for label, log in enumerate(logs)}
        | {f"entailment:{label}:log": log / 5 for label, log in enumerate(logs)}
        for logs in itertools.starmap(model.load(name, reading.profile.folder).logs, pairs)
    ]
