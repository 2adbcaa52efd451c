"""Making risky pages out of clean ones, for a user who has no labels. Each copy gets one fault, and its label."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from trueloop.verifier.opposites import OPPOSITES
from trueloop.verifier.reading import Claim, Reading
from trueloop.verifier.samples import Label, Sample
from trueloop.verifier.verifier import Verifier
from trueloop.verifier.words import NEGATION, Span

_COPIES = 2
_STRONGER = {"may": "will", "might": "will", "some": "all", "often": "always", "可能": "一定", "部分": "全部"}
_DENIED = {word: f"{word} not" for word in ("is", "are", "was", "were", "will")} | {"可以": "不可以", "支持": "不支持"}
_AFFIRMED = {denied: word for word, denied in _DENIED.items()}
_SWAPS = {"opposite": OPPOSITES, "overstated": _STRONGER, "negation": _DENIED | _AFFIRMED}


class _Fault(NamedTuple):
    kind: str
    span: Span
    """In the visible text."""
    text: str


def planted(samples: Sequence[Sample], verifier: Verifier) -> list[Sample]:
    """Risky copies of the pages, always the same ones. A copy stays in the group of its page."""
    readings = [verifier.read(sample.page, sample.source, sample.id) for sample in samples]
    sentences = [claim for reading in readings for claim in reading.claims if _can_be_moved(claim)]
    copies = []
    for sample, reading in zip(samples, readings, strict=True):
        chance = random.Random(sample.page)
        strangers = chance.sample(sentences, min(20, len(sentences)))
        faults = [*_changed_words(reading), *_changed_numbers(reading), *_additions(reading, strangers)]
        kinds = sorted({fault.kind for fault in faults})
        for kind in chance.sample(kinds, min(_COPIES, len(kinds))):
            copies.append(_with(chance.choice([fault for fault in faults if fault.kind == kind]), sample, reading))
    return copies


def _with(fault: _Fault, sample: Sample, reading: Reading) -> Sample:
    start, end = reading.page.in_file(*fault.span)
    label = Label(start, start + len(fault.text), fault.text, fault.kind)
    page = sample.page[:start] + fault.text + sample.page[end:]
    # The id keeps its end, which may be the suffix that gives the page's format.
    return replace(sample, id=f"planted-{fault.kind}-{sample.id}", page=page, labels=(label,), recorded=())


def _changed_words(reading: Reading) -> Iterator[_Fault]:
    for kind, swaps in _SWAPS.items():
        pattern = re.compile(rf"(?<![A-Za-z不])(?:{'|'.join(sorted(swaps, key=len, reverse=True))})(?![a-z'])")
        for claim in reading.claims:
            for match in pattern.finditer(reading.text, claim.body, claim.end):
                if match[0] in _AFFIRMED or not NEGATION.search(claim.text):
                    yield _Fault(kind, match.span(), swaps[match[0]])


def _changed_numbers(reading: Reading) -> Iterator[_Fault]:
    for claim in reading.claims:
        for value in claim.values:
            digit = re.compile("[1-9]").search(reading.text, value.start, value.end)
            if digit and value.kind == "number" and any(reading.source.agreeing(value)):
                yield _Fault("number", digit.span(), str((int(digit[0]) + 2) % 9 + 1))


def _additions(reading: Reading, strangers: Sequence[Claim]) -> Iterator[_Fault]:
    """A sentence of the page gives way to one of another page, most of whose words this source lacks."""
    own = [claim for claim in reading.claims if _can_be_moved(claim)]
    for claim, stranger in zip(own, strangers, strict=False):
        new = stranger.stems - reading.source.vocabulary
        if stranger.page is not reading.page and len(new) > len(stranger.stems) / 2:
            yield _Fault("addition", (claim.start, claim.end), stranger.text)


def _can_be_moved(claim: Claim) -> bool:
    """A whole sentence of prose, with no markup in it that its removal could break."""
    start, end = claim.page.in_file(claim.start, claim.end)
    return end - start == len(claim.text) and claim.block.kind in ("text", "item") and len(claim.words) > 3
