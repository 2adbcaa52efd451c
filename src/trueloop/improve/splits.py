"""Dealing a suite's cases into splits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from trueloop.core.digests import digest

SEARCHED = ("train", "validation", "protected")
_SHARES = {"train": 0.4, "validation": 0.3, "test": 0.3}


def deal(cases: Iterable[Mapping[str, Any]], earlier: Mapping[str, str]) -> dict[str, str]:
    """A split for every case: its own, or the one that it had `earlier`, or its group's, or its family's shortest.

    Keeping earlier splits means that a case which a proposer may have seen never becomes a test case.
    """
    splits: dict[str, str] = {}
    groups: defaultdict[str, list[Mapping[str, Any]]] = defaultdict(list)
    by_family: defaultdict[str, Counter[str]] = defaultdict(Counter)
    chosen = set()
    for case in cases:
        groups[case.get("group") or digest([case.get(key) for key in ("input", "vars", "steps")])].append(case)
        chosen.add(case.get("split"))
        if split := case.get("split") or earlier.get(case["id"]):
            splits[case["id"]] = split
            by_family[case.get("family", "")][split] += 1
    # Nothing is added to a held-out split that the suite's author has put together.
    shares = {split: share for split, share in _SHARES.items() if split == "train" or split not in chosen}
    whole = sum(shares.values())
    overall = Counter(splits.values())

    def lack(counts: Counter[str], split: str) -> float:
        return round(shares[split] / whole * (sum(counts[each] for each in shares) + 1) - counts[split], 9)

    for _, members in sorted(groups.items(), key=lambda group: (-len(group[1]), digest(group[0]))):
        counts = by_family[members[0].get("family", "")]
        split = next((splits[case["id"]] for case in members if case["id"] in splits), None)
        split = split or max(shares, key=lambda each: lack(counts, each) + lack(overall, each) / 2)
        for case in members:
            if case["id"] not in splits:
                splits[case["id"]] = split
                by_family[case.get("family", "")][split] += 1
                overall[split] += 1
    return splits
