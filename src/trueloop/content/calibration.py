"""Fitting the support model to labelled pages, and setting its threshold for a recall on unseen sources."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from trueloop.content.measures import Compared
from trueloop.content.profile import Profile, Support
from trueloop.content.regression import Bag, fit
from trueloop.content.samples import Sample
from trueloop.content.verifier import Examination, Verifier
from trueloop.core.edition import digest

FEWEST = 5
"""Risky pages, and clean ones, below which no model is fitted."""
_FOLDS = 5
_NOISY = 3  # A finder that flags clean pages of this many sources does not decide alone.


@dataclass(frozen=True)
class Calibration:
    support: Support | None
    """None if rules and filters do as well alone, or the labels are too few."""
    held_out: list[Compared]
    """Each page, judged by a model that was fitted without its source."""


def groups_of(samples: Sequence[Sample]) -> list[str]:
    """Pages of one source stay together, unless there are too few sources to split."""
    groups = [sample.group for sample in samples]
    return groups if len(set(groups)) >= _FOLDS else [sample.id for sample in samples]


def calibrate(profile: Profile, samples: Sequence[Sample], recall: float) -> Calibration:
    verifier, groups = Verifier(profile), groups_of(samples)
    examined = [verifier.examine(verifier.read(s.page, s.source, s.id), s.recorded) for s in samples]
    risky = [bool(sample.labels) for sample in samples]

    def judged(models: Sequence[Support | None]) -> list[Compared]:
        pages = zip(samples, examined, models, strict=True)
        return [Compared(s.labels, page.conclude(model).findings, s.family) for s, page, model in pages]

    alone = Calibration(None, judged([None] * len(samples)))
    if min(sum(risky), len(risky) - sum(risky)) < FEWEST:
        return alone
    bags = [list(_bags(*each)) for each in zip(samples, examined, groups, strict=True)]
    order = {group: number for number, group in enumerate(sorted(set(groups), key=digest))}
    folds = [order[group] % _FOLDS for group in groups]
    weighs = _noisy_finders(profile, examined, risky, groups)
    models = [
        Support(
            threshold=1,
            weighs=weighs,
            weights=fit([b for own, f in zip(bags, folds, strict=True) if f != fold for b in own]),
        )
        for fold in range(_FOLDS)
    ]
    scores = [page.risk(models[fold]) for page, fold in zip(examined, folds, strict=True)]
    bar = threshold(scores, risky, recall)
    held_out = judged([models[fold].model_copy(update={"threshold": bar}) for fold in folds])
    if _worth(alone.held_out, recall) >= _worth(held_out, recall):
        return alone
    weights = fit([bag for own in bags for bag in own], start=models[0].weights)
    return replace(alone, support=Support(threshold=bar, weighs=weighs, weights=weights), held_out=held_out)


def _bags(sample: Sample, page: Examination, group: str) -> Iterator[Bag]:
    """The page as a whole, which is what is decided; and each claim, where the labels say which are at fault."""
    reading = page.reading
    if not reading.claims:
        return
    spans = [reading.page.in_file(claim.body, claim.end) for claim in reading.claims]
    faulty = [
        any((each.start or 0) < end and start < (each.end or 0) for each in sample.labels) for start, end in spans
    ]
    yield Bag(page.features, bool(sample.labels), group)
    if len(spans) > 1 and (any(faulty) or not sample.labels):
        yield from (Bag([claim], fault, group) for claim, fault in zip(page.features, faulty, strict=True))


def _noisy_finders(
    profile: Profile, examined: Sequence[Examination], risky: Sequence[bool], groups: Sequence[str]
) -> tuple[str, ...]:
    alarms = defaultdict(set)
    for page, is_risky, group in zip(examined, risky, groups, strict=True):
        for finding in () if is_risky else page.findings:
            for finder in () if profile.insists_on(finding) else finding.by:
                alarms[finder].add(group)
    return tuple(sorted(finder for finder, own in alarms.items() if len(own) >= _NOISY))


def threshold(scores: Sequence[float], risky: Sequence[bool], recall: float) -> float:
    """The highest bar that a new risky page is expected to reach with the chance `recall`, less what costs nothing.

    Of n known scores and a new one, the new one is below the k-th lowest with the chance k / (n + 1).
    """
    known = sorted(score for score, is_risky in zip(scores, risky, strict=True) if is_risky)
    bar = known[max(1, math.floor((1 - recall) * (len(known) + 1) + 1e-9)) - 1]
    passed = max((s for s, is_risky in zip(scores, risky, strict=True) if not is_risky and s < bar), default=0)
    lowest_caught = min(score for score in known if score > passed or score == bar)
    return (passed + lowest_caught) / 2


def _worth(pages: Sequence[Compared], recall: float) -> tuple[float, int]:
    caught = [bool(page.findings) for page in pages if page.labels]
    return min(recall, sum(caught) / len(caught)), sum(not page.labels and not page.findings for page in pages)
