"""Keeping keys out of tests' ids, though what counts as a key may differ between a freeze and a later run."""

from collections.abc import Collection, Sequence

from trueloop.core.secrets import MASK, is_word, redact


def masked_ids(cases: Sequence[str], secrets: Sequence[str], known: Collection[str]) -> list[str]:
    """One id for each of `cases`, all distinct. A test that is among `known`, masked or not, keeps that id."""
    keys = [secret for secret in secrets if not is_word(secret)]
    ids = {case: case for case in cases if case in known}
    taken = set(ids)
    for case in sorted(cases):
        masked = case if case in ids else redact(case, keys)
        if masked != case:
            name, number = masked, 1
            while name in taken:
                number += 1
                name = f"{masked} #{number}"
            ids[case] = name
            taken.add(name)
    vacant = [case for case in sorted(known) if MASK in case and case not in taken]
    for case in sorted(cases):
        if case not in ids:
            ids[case] = next((name for name in vacant if _could_hide(name, case)), case)
            if ids[case] != case:
                vacant.remove(ids[case])
    return [ids[case] for case in cases]


def _could_hide(masked: str, case: str) -> bool:
    stem, _, number = masked.rpartition(" #")
    numbered = number.isdigit() and not case.endswith(f" #{number}")
    first, *middle, last = (stem if numbered and MASK in stem else masked).split(MASK)
    inside = case[len(first) : len(case) - len(last)]
    return case.startswith(first) and case.endswith(last) and bool(inside) and all(part in inside for part in middle)
