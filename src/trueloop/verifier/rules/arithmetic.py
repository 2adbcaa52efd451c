"""Numbers that a page works out from the source's: a difference, a sum or a percentage.

Among enough numbers, some pair gives any result. So the words must say which sum is meant, and its terms must stand in
the few passages that are nearest to the claim.
"""

import itertools
import re
from collections.abc import Iterator

from trueloop.verifier.opposites import COMPARISONS, TRENDS, any_of
from trueloop.verifier.reading import Claim, Reading
from trueloop.verifier.values import Value, slack

_TERMS = 8
_MORE = any_of([*TRENDS, *COMPARISONS, "extra", "多出", "高出", "贵出"])
_LESS = any_of([*TRENDS.values(), *COMPARISONS.values(), "fewer", "save", "saves", "saving", "off", "loss", "省"])
_CHANGE = rf"(?<![a-z])(?:(?P<more>{_MORE})|(?P<less>{_LESS})|difference|相差)(?![a-z])"
_CHANGE_BEFORE = re.compile(rf"(?<![最至]){_CHANGE}(?: (?:you|by|of|is|about|around|nearly))*[ 了约近]*$", re.I)
_WAY = re.compile(rf"(?P<more>{any_of(TRENDS)})|(?P<less>{any_of(TRENDS.values())})", re.I)
_CHANGE_AFTER = re.compile(rf" {_CHANGE}", re.I)
_TOTAL = re.compile(r"\b(?:total(?:s|l?ing)?|together|combined|in all|altogether)\b|[合总共]计|[一总]共", re.I)
_PART = re.compile(r"% of\b|percent of\b|\b(?:share|margin)\b|占", re.I)


def is_a_comparison(reading: Reading, said: Value) -> bool:
    """As in `$25 more`, which is no field's own value, whatever field is named."""
    return _CHANGE_AFTER.match(reading.text, said.end) is not None


def is_worked_out(reading: Reading, claim: Claim, said: Value) -> bool:
    if said.kind != "number" or (not said.unit and said.number <= 10):
        return False
    factor = said.unit.factor if said.unit else 1
    rounded = said.step / 2 if _dimension(said) == "share" else 0
    below, above = (max(side, rounded) + 1e-9 for side in slack(said))
    results = _results(reading, claim, said)
    return any(said.number - below <= result / factor <= said.number + above for result in results)


def _results(reading: Reading, claim: Claim, said: Value) -> Iterator[float]:
    text = reading.text
    before = _CHANGE_BEFORE.search(text, max(claim.body, said.start - 30), said.start)
    change, total = _CHANGE_AFTER.match(text, said.end) or before, _TOTAL.search(claim.text)
    is_share = _dimension(said) == "share"
    part = is_share and _PART.search(text, max(claim.body, said.start - 12), said.end + 10)
    if not (change or total or part) or (before and _source_goes_the_other_way(reading, claim, before)):
        return
    terms = _terms(reading, claim)
    alike = [term.amount for term in terms if _dimension(term) in (_dimension(said), "" if not is_share else "share")]
    if total:
        yield from map(sum, (*itertools.combinations(alike, 2), *itertools.combinations(alike, 3), alike))
    if change:
        yield from (abs(one - other) for one, other in itertools.combinations(alike, 2))
    for low, high in itertools.combinations(sorted(terms, key=lambda term: term.amount), 2) if is_share else ():
        if _dimension(low) == _dimension(high) and low.amount > 0:
            if change:
                yield (high.amount - low.amount) / (high.amount if change["less"] else low.amount)
            elif part:
                yield low.amount / high.amount


def _source_goes_the_other_way(reading: Reading, claim: Claim, change: re.Match[str]) -> bool:
    ways = {way.lastgroup for passage in reading.nearest(claim)[:1] for way in _WAY.finditer(passage.text)}
    return bool(ways and change.lastgroup) and change.lastgroup not in ways


def _terms(reading: Reading, claim: Claim) -> list[Value]:
    near = (
        value
        for passage in reading.nearest(claim)
        for value in passage.values
        if value.kind == "number" and not value.loose
    )
    return list(itertools.islice(near, _TERMS))


def _dimension(value: Value) -> str:
    return value.unit.dimension if value.unit else ""
