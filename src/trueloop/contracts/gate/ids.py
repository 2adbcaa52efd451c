"""Following a test from run to run when its id holds a random value, a date, an address or a temporary path."""

import dataclasses
import difflib
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from trueloop.core.results import SEPARATOR, is_unloaded
from trueloop.experiments.scenario import Outcome

_WORD = re.compile(r"[A-Za-z0-9]+")
_VALUES = re.compile(r"#(?:[-:./_+ ]#)+")
_TEMPORARY = re.compile(r"/(?:tmp|var/folders)/[^\s\]'\")]+")
_LEVELS = (SEPARATOR, " > ", "/")


def shape(text: str) -> str:
    """The text with each number, date, hash, address and temporary path reduced to `#`."""
    without_digits = _WORD.sub(lambda word: word[0] if word[0].isalpha() else "#", _TEMPORARY.sub("#", text))
    return _VALUES.sub("#", without_digits)


def parent(case: str) -> str:
    """The table of cases, the group or else the file that holds a test."""
    container, _, name = case.partition(SEPARATOR)
    if name.endswith("]") and "[" in name:
        return container + SEPARATOR + name[: name.index("[") + 1]
    name = shape(name)  # A date has slashes too.
    return container + SEPARATOR + name[: max(0, *(name.rfind(level) for level in _LEVELS))]


def successors(gone: Sequence[str], new: Sequence[str], *, by_shape_only: bool = False) -> dict[str, str]:
    """For ids that a run lacks, the new id that stands in each one's place. No new id stands for two."""
    found: dict[str, str] = {}
    for key in (_shape_in_place,) if by_shape_only else (_shape_in_place, parent):
        taken = set(found.values())
        candidates = _grouped((case for case in new if case not in taken), key)
        for name, cases in _grouped((case for case in gone if case not in found), key).items():
            found |= _paired(cases, candidates.get(name, []), in_order=key is _shape_in_place)
    return found


def replacements(
    outcome: Outcome, expected: Iterable[str], known: Collection[str], *, by_shape_only: bool = False
) -> dict[str, str]:
    """The successors of the `expected` ids that the outcome lacks, among its ids that are not `known`."""
    seen = dict.fromkeys(outcome.ids)
    gone = [case for case in expected if case not in seen]
    return successors(gone, [case for case in seen if case not in known], by_shape_only=by_shape_only)


def under_old_ids(outcome: Outcome, successor_of: Mapping[str, str]) -> Outcome:
    if not successor_of:
        return outcome
    old = {new: case for case, new in successor_of.items()}
    runs = (
        dataclasses.replace(run, tests=tuple(dataclasses.replace(t, case=old.get(t.case, t.case)) for t in run.tests))
        for run in outcome.checks
    )
    return dataclasses.replace(outcome, checks=tuple(runs))


def _shape_in_place(case: str) -> str:
    container, _, name = case.partition(SEPARATOR)
    return container + SEPARATOR + shape(name)


def _grouped(cases: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for case in cases:
        if SEPARATOR in case and not is_unloaded(case):
            groups[key(case)].append(case)
    return groups


def _paired(gone: Sequence[str], new: Sequence[str], *, in_order: bool) -> dict[str, str]:
    """In the order of the report; but where a test was added or lost, and names differ, by the closest name."""
    if in_order or len(gone) == len(new) or len(gone) * len(new) > 10_000:
        return dict(zip(gone, new, strict=False))
    pairs, left = {}, list(new)
    for case in gone[: len(new)]:
        pairs[case] = difflib.get_close_matches(case, left, n=1, cutoff=0)[0]
        left.remove(pairs[case])
    return pairs
