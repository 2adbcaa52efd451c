"""What the final runs say against a campaign's best candidate."""

from trueloop.core.text import counted
from trueloop.improve.history import CampaignHistory

_MANY_USES = 5
_UNTESTED = "the test split was not run, so the gain is only known on the cases that chose it"


def harms(history: CampaignHistory) -> list[str]:
    """How the test split shows the best candidate to be worse than the start, if it does."""
    test = history.test
    if not history.improved or not test:
        return []
    shift = test.comparison.overall
    worse = [f"on the test split it is worse, by {-100 * shift.difference:.1f} points"]
    return [
        *(worse if shift.verdict == "worse" else ()),
        *(f"on the test split, {objection}" for objection in test.comparison.objections),
    ]


def doubts(history: CampaignHistory) -> list[str]:
    """Why the evidence for the best candidate is thin, if it is."""
    unsealed = [f"the test split was not sealed: {leak}" for leak in history.leaks]
    if not history.improved:
        return unsealed
    test = history.test
    if not test:
        return [_UNTESTED, *unsealed]
    found, shift = harms(history), test.comparison.overall
    if shift.verdict == "undecided" and not found:
        needed = (
            f"; about {shift.cases_needed} cases would settle it" if shift.cases_needed and shift.difference > 0 else ""
        )
        moved = f"{100 * shift.difference:+.1f} points on {counted(shift.cases, 'test case')}"
        found.append(f"not enough evidence: {moved} could be chance{needed}")
    found += unsealed
    for final in history.finals:
        if final.snapshot == test.snapshot and final is not test and final.comparison.overall.verdict == "worse":
            found.append(f"it is worse {f'in the setting {final.setting}' if final.setting else 'on challenge cases'}")
    if test.use > _MANY_USES:
        found.append(f"these test cases have now been run {test.use} times, and each look makes them flatter more")
    return found


def obstacles(history: CampaignHistory) -> list[str]:
    """Why the best candidate is not taken in unless a person insists."""
    test_is_owed = history.improved and not history.test and "test" in history.terms.splits.values()
    return [_UNTESTED] if test_is_owed else harms(history)
