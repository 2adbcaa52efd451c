"""The claim-support model: what is measured of each sentence, and the findings that follow from its weights.

Weights are stored by these features' names, so a feature never changes its meaning; a new one gets a new name.
"""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from trueloop.verifier.finding import Filtered, Finding
from trueloop.verifier.profile import Support
from trueloop.verifier.reading import Claim, Reading
from trueloop.verifier.words import NEGATION, is_chinese, squashed, stretches, tokens, trimmed

Features = dict[str, float]
FINDER = "support"
_LIKELY, _WORTH_A_LOOK = 0.5, 0.2
_A_NEW_WORD = 0.1  # Beside the weights of single words.
_FIGURES = re.compile(r"\d+")
_FIGURES_OR_LATIN = re.compile(r"\d+|[a-z]+")
_ITEM = re.compile(r'(?<=[、《“"])[^、，。《》“”"]{2,30}(?=[、》”"等和])')


def features_of(reading: Reading, found: Sequence[Finding]) -> list[Features]:
    """The features of each claim of the page."""
    by_claim = _by_claim(reading, found)
    every = [_overlap(reading, claim) for claim in reading.claims]
    vocabulary = reading.source.vocabulary
    stems_on_page = [word.stem for claim in reading.claims for word in claim.words]
    page = {
        "page:new": sum(stem not in vocabulary for stem in stems_on_page) / (len(stems_on_page) or 1),
        "page:new-pairs": sum(features.get("new-pairs:share", 0) for features in every) / (len(every) or 1),
        "page:claims": math.log(len(every) or 1) / 2,
        "page:size": math.log((len(reading.text) + 1) / (len(reading.source.text) + 1)) / 2,
        "source:size": math.log((len(reading.source.text) + 1) / 2000) / 2,
    }
    shares = [0, *(features.get("new:share", 0) for features in every), 0]
    for number, (claim, features) in enumerate(zip(reading.claims, every, strict=True)):
        features |= page | _findings(by_claim[claim]) | _wording(reading, claim) | _copying(reading, claim)
        features |= _particulars(reading, claim)
        features |= {"before:new": shares[number], "after:new": shares[number + 2], "place": number / len(every)}
        features |= {"bias": 1, "first": number == 0, "last": number == len(every) - 1, claim.block.kind: 1}
    return [{name: value for name, value in features.items() if value} for features in every]


def _by_claim(reading: Reading, found: Sequence[Finding]) -> dict[Claim | None, list[Finding]]:
    by_claim = defaultdict(list)
    for finding in found:
        by_claim[reading.claim_at(reading.page.in_text(finding.start or 0))].append(finding)
    return by_claim


def _overlap(reading: Reading, claim: Claim) -> Features:
    source, own = reading.source, [word.stem for word in claim.words]
    if not own:
        return {"wordless": 1}
    new = [stem not in source.vocabulary for stem in own]
    unlike = sum(stem[:5] not in source.beginnings for stem in claim.stems)
    parts = [[word.stem for word in claim.words if start <= word.start < end] for start, end in claim.clauses]
    nearest = reading.nearest(claim)
    covered = [len(claim.stems.intersection(itertools.chain(*(p.stems for p in nearest[:n])))) for n in (1, 2, 5)]
    pairs = list(itertools.pairwise(own))
    new_pairs = sum(pair not in source.pairs for pair in pairs)
    features = {
        "length": math.log(len(own)) / 2,
        "new:share": sum(new) / len(own),
        "new:count": math.log1p(sum(new)) / 2,
        "new:run": math.log1p(_longest_run(new)) / 2,
        "unlike:count": math.log1p(unlike) / 2,
        "unlike:share": unlike / len(own),
        "clauses": math.log(len(parts)) / 2,
        "clause:new": max(sum(stem not in source.vocabulary for stem in part) / (len(part) + 2) for part in parts),
        "clause:new-pairs": max(
            sum(pair not in source.pairs for pair in itertools.pairwise(part)) / (len(part) + 2) for part in parts
        ),
        "new:none": not any(new),
        "new-pairs:share": new_pairs / (len(pairs) or 1),
        "new-pairs:count": math.log1p(new_pairs) / 2,
        "uncovered:count": math.log1p(len(claim.stems) - covered[0]) / 2,
        "introduces": claim.text.endswith(":"),
        **{f"uncovered:{n}": 1 - count / len(claim.stems) for n, count in zip((1, 2, 5), covered, strict=True)},
    }
    if nearest:
        said, known = (bool(NEGATION.search(text)) for text in (claim.text, nearest[0].text))
        features[f"negation:{said:d}{known:d}"] = covered[0] / len(claim.stems)
    if is_chinese(claim.text):
        characters = {character for stem in own for character in stem}
        fresh = len(characters - source.characters)
        features |= {"new-characters:share": fresh / len(characters), "new-characters:count": math.log1p(fresh) / 2}
    return features


def _longest_run(new: Sequence[bool]) -> int:
    return max((len(list(run)) for is_new, run in itertools.groupby(new) if is_new), default=0)


def _copying(reading: Reading, claim: Claim) -> Features:
    """How much of the claim is the source's word for word, the small words included."""
    features, own = {}, tokens(claim.text)
    for size, known in reading.source.stretches.items():
        new = [stretch not in known for stretch in stretches(own, size)]
        features[f"new-{size}:share"] = sum(new) / (len(new) or 1)
        features[f"new-{size}:run"] = math.log1p(_longest_run(new)) / 2
    clauses = (tokens(reading.text[start:end]) for start, end in claim.clauses)
    parts = [part for part in clauses if len(part) > 3] or [own]
    shares = [1 - sum(_copied(reading, part)) / (len(part) or 1) for part in parts]
    copied = _copied(reading, own)
    last_third = copied[-(len(own) // 3) - 1 :]
    new = [(token,) not in reading.source.stretches[1] for token in own]
    return features | {
        "new-1:pairs": math.log1p(sum(left and right for left, right in itertools.pairwise(new))) / 2,
        "rewritten:end": 1 - sum(last_third) / (len(last_third) or 1),
        "rewritten:most": max(shares),
        "rewritten:least": min(shares),
        "rewritten:first": shares[0],
        "rewritten:last": shares[-1],
        "rewritten:clauses": math.log1p(sum(share > 0.6 for share in shares)) / 2,
        "rewritten:run": math.log1p(_longest_run([not each for each in copied])) / 2,
        "copied:run": math.log1p(_longest_run(copied)) / 2,
        "copied:end": sum(copied[-6:]) / 6,
    }


def _copied(reading: Reading, own: list[str]) -> list[bool]:
    """For each token, whether the source has it beside one of the same neighbours."""
    pairs = [False, *(pair in reading.source.stretches[2] for pair in itertools.pairwise(own)), False]
    return [left or right for left, right in itertools.pairwise(pairs)]


def _particulars(reading: Reading, claim: Claim) -> Features:
    """What a paraphrase keeps as it is: figures, titles, quotations, items of a list, and Latin words in Chinese."""
    text, source = claim.text.lower(), reading.source
    exact = (_FIGURES_OR_LATIN if is_chinese(text) else _FIGURES).findall(text)
    near = " ".join(passage.text for passage in reading.nearest(claim)[:2]).lower() if exact else ""
    items = [squashed(item) in source.letters for item in _ITEM.findall(text)]
    counts = {
        "exact:count": len(exact),
        "exact:new": sum(each not in source.searchable for each in exact),
        "exact:far": sum(each not in near for each in exact),
        "items:new": items.count(False),
        "items:known": items.count(True),
    }
    return {name: math.log1p(count) / 2 for name, count in counts.items()}


def _findings(found: Sequence[Finding]) -> Features:
    features: Features = {}
    for finding in found:
        features |= dict.fromkeys(finding.by, 1)
        if finding.field:
            features[f"{finding.by[0]}:{finding.field}"] = 1
    return features


def _wording(reading: Reading, claim: Claim) -> Features:
    vocabulary = reading.source.vocabulary
    return {f"{'known' if stem in vocabulary else 'new'}={stem}": 1 for stem in claim.stems}


def chance(features: Features, weights: Mapping[str, float]) -> float:
    score = sum(weights.get(name, 0) * value for name, value in features.items())
    return 1 / (1 + math.exp(-max(-30, min(30, score))))


def risk(chances: Sequence[float]) -> float:
    """The chance that any of a page's claims is unsupported."""
    return 1 - math.prod(1 - each for each in chances)


def is_weighed(finding: Finding, model: Support) -> bool:
    return finding.start is not None and all(finder in model.weighs for finder in finding.by)


def weigh(
    reading: Reading, features: Sequence[Features], found: Sequence[Finding], model: Support
) -> tuple[list[Finding], list[Filtered]]:
    """The findings that stand, and those that the model doubts.

    On a risky page, a claim is flagged if it is more likely wrong than right, or else if it is the likeliest.
    """
    chances = [chance(each, model.weights) for each in features]
    firm = [finding for finding in found if not is_weighed(finding, model)]
    if not chances or risk(chances) < model.threshold:
        why = f"The page's risk is {risk(chances):.2f}, below the threshold of {model.threshold:.2f}."
        return firm, [Filtered(finding, FINDER, why) for finding in found if is_weighed(finding, model)]
    by_claim, upheld, doubted = _by_claim(reading, found), firm, []
    bar = _LIKELY if firm else min(_LIKELY, max(chances))
    for claim, likelihood in zip(reading.claims, chances, strict=True):
        weighed = [finding for finding in by_claim[claim] if is_weighed(finding, model)]
        if likelihood >= (min(bar, _WORTH_A_LOOK) if weighed else bar):
            own = weighed if by_claim[claim] else [_doubt(reading, claim, model)]
            upheld += [replace(finding, confidence=round(likelihood, 2)) for finding in own]
        else:
            doubted += [
                Filtered(f, FINDER, f"Its sentence is wrong with a chance of {likelihood:.2f}.") for f in weighed
            ]
    return upheld, doubted


def _doubt(reading: Reading, claim: Claim, model: Support) -> Finding:
    """A finding for a claim that the model doubts. It marks the run of new words that counts most against it."""
    known = reading.source.vocabulary
    own = (word for word in claim.words if word.start >= claim.body)
    by_novelty = itertools.groupby(own, lambda word: (word.stem not in known, claim.clause_at(word.start)))
    runs = [list(run) for (is_new, _), run in by_novelty if is_new]
    worst = max(runs, key=lambda run: sum(_A_NEW_WORD + model.weights.get(f"new={w.stem}", 0) for w in run), default=[])
    span = (worst[0].start, worst[-1].end) if worst else trimmed(reading.text, claim.body, claim.end)
    start, end = reading.page.in_file(*span)
    nearest = next(iter(reading.nearest(claim)), None)
    message = "The source may not support this."
    if runs:
        spans = [(run[0].start, run[-1].end) for run in runs]
        message += f" It does not have {', '.join(map(reading.quote, spans[:6]))}."
    return Finding(
        start,
        end,
        reading.page.raw[start:end],
        "unsupported-claim",
        message,
        "low",
        fact=str(nearest or "")[:400],
        by=(FINDER,),
    )
