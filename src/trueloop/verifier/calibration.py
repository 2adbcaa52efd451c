"""Fitting the support model to labelled pages, and setting its threshold for a recall on unseen sources."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from trueloop.core.digests import digest
from trueloop.verifier.meaning.claims import Progress
from trueloop.verifier.measures import Compared
from trueloop.verifier.profile import Profile, Support
from trueloop.verifier.regression import Bag, fit
from trueloop.verifier.samples import Sample
from trueloop.verifier.support import chance, risk
from trueloop.verifier.verifier import Examination, Verifier
from trueloop.verifier.voting import votes_for

FEWEST = 5
"""Risky pages, and clean ones, below which no model is fitted."""
_FOLDS = 5
_PAGES_AT_ONCE = 4  # One page seldom has enough sentences to keep the local model busy.
# How hard the weights of words are pulled to zero. A word tells little in free prose, and a lot on pages much alike.
_WORD_PENALTIES = (15, 2, 0.3)
_PAGE_WEIGHT = 3  # Against 1 for a claim. It is the page that is passed or held back.
_NOISY = 3  # A finder that flags clean pages of this many sources, or more clean than risky, is only evidence.
_RECALLS = (0.5, 0.7, 0.8, 0.9, 0.95)


@dataclass(frozen=True)
class Trade:
    """What the support model would give, cross-validated, if this recall were asked for."""

    asked: float
    recall: float
    pass_rate: float


@dataclass(frozen=True)
class Calibration:
    support: Support | None
    """None if rules and filters do as well alone, or the labels are too few."""
    held_out: list[Compared]
    """Each page, judged by a model that was fitted without its source."""
    trades: tuple[Trade, ...] = ()


def groups_of(samples: Sequence[Sample]) -> list[str]:
    """Each page's group. Pages of one source stay together, unless there are too few sources to split."""
    groups = [sample.group for sample in samples]
    return groups if len(set(groups)) >= _FOLDS else [sample.id for sample in samples]


def calibrate(
    profile: Profile, samples: Sequence[Sample], recall: float, progress: Progress = lambda: None
) -> Calibration:
    untuned = replace(profile, support=None).with_default_votes(votes_for(samples))
    verifier, groups = Verifier(untuned, progress), groups_of(samples)
    readings = [verifier.read(sample.page, sample.source, sample.id) for sample in samples]
    with ThreadPoolExecutor(_PAGES_AT_ONCE if profile.uses_local_model else 1) as pool:
        examined = list(pool.map(verifier.examine, readings, (sample.recorded for sample in samples)))
    risky = [bool(sample.labels) for sample in samples]

    def judged(models: Sequence[Support | None]) -> list[Compared]:
        pages = zip(samples, map(Examination.conclude, examined, models), strict=True)
        return [Compared(s.labels, page.findings, s.family, page.verdict == "unverified") for s, page in pages]

    alone = Calibration(None, judged([None] * len(samples)))
    if min(sum(risky), len(risky) - sum(risky)) < FEWEST:
        return alone
    bags = [list(_bags(*each)) for each in zip(samples, examined, groups, strict=True)]
    order = {group: number for number, group in enumerate(sorted(set(groups), key=digest))}
    folds = [order[group] % _FOLDS for group in groups]
    weighs = _noisy_finders(profile, examined, risky, groups)
    word_penalty, fitted = _fit_without_each_fold(bags, folds)
    local_model, entailment = profile.settings.local_model, profile.settings.entailment
    blank = Support(threshold=1, weighs=weighs, local_model=local_model, entailment=entailment, weights={})
    models = [blank.model_copy(update={"weights": weights}) for weights in fitted]
    scores = [page.risk(models[fold]) for page, fold in zip(examined, folds, strict=True)]
    bar = threshold(scores, risky, recall)
    held_out = judged([models[fold].model_copy(update={"threshold": bar}) for fold in folds])
    trades = tuple(_trade(scores, risky, asked) for asked in sorted({*_RECALLS, recall}))
    if _worth(alone.held_out, recall) >= _worth(held_out, recall):
        return replace(alone, trades=trades)
    weights = fit([bag for own in bags for bag in own], word_penalty, start=models[0].weights)
    return Calibration(models[0].model_copy(update={"threshold": bar, "weights": weights}), held_out, trades)


def _trade(scores: Sequence[float], risky: Sequence[bool], asked: float) -> Trade:
    bar = threshold(scores, risky, asked)
    flagged = Counter((is_risky, score >= bar) for score, is_risky in zip(scores, risky, strict=True))
    return Trade(asked, flagged[True, True] / sum(risky), flagged[False, False] / (len(risky) - sum(risky)))


def _fit_without_each_fold(bags: Sequence[list[Bag]], folds: Sequence[int]) -> tuple[float, list[dict[str, float]]]:
    """The penalty on words that best predicts the pages left out, and the weights of each fold under it."""
    pages = [(own, fold) for own, fold in zip(bags, folds, strict=True) if own]
    chosen, least = 0.0, math.inf
    best: list[dict[str, float]] = [{} for _ in range(_FOLDS)]
    for penalty in _WORD_PENALTIES:
        fitted = [
            fit([bag for own, fold in pages if fold != left_out for bag in own], penalty, start)
            for left_out, start in enumerate(best)
        ]
        loss = sum(_surprise(own[0], fitted[fold]) for own, fold in pages)
        if loss >= least:
            break
        chosen, least, best = penalty, loss, fitted
    return chosen, best


def _surprise(page: Bag, weights: dict[str, float]) -> float:
    risky = risk([chance(claim, weights) for claim in page.claims])
    return -math.log(max(1e-6, risky if page.faulty else 1 - risky))


def _bags(sample: Sample, page: Examination, group: str) -> Iterator[Bag]:
    """Training examples: the page as a whole, and each claim if the labels say which are at fault."""
    reading = page.reading
    if not reading.claims:
        return
    spans = [reading.page.in_file(claim.body, claim.end) for claim in reading.claims]
    faulty = [
        any((each.start or 0) < end and start < (each.end or 0) for each in sample.labels) for start, end in spans
    ]
    features = page.features()
    yield Bag(features, bool(sample.labels), group, _PAGE_WEIGHT)
    if len(spans) > 1 and (any(faulty) or not sample.labels):
        yield from (Bag([claim], fault, group) for claim, fault in zip(features, faulty, strict=True))


def _noisy_finders(
    profile: Profile, examined: Sequence[Examination], risky: Sequence[bool], groups: Sequence[str]
) -> tuple[str, ...]:
    alarms, catches = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for page, is_risky, group in zip(examined, risky, groups, strict=True):
        for finding in page.findings:
            for finder in () if profile.insists_on(finding) else finding.by:
                (catches if is_risky else alarms)[finder].add(group)
    noisy = (finder for finder, own in alarms.items() if len(own) >= _NOISY or len(own) > max(1, len(catches[finder])))
    return tuple(sorted(noisy))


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
