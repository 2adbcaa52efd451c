"""What the final runs say for and against a campaign's best candidate."""

from trueloop.core.text import counted, listed
from trueloop.evals.analysis.comparison import Shift
from trueloop.evals.analysis.figures import FigureShift
from trueloop.evals.reports.wording import amount, share
from trueloop.evals.spec.improve import SIZE
from trueloop.improve.history import CampaignHistory
from trueloop.improve.records import START, Final
from trueloop.improve.scoreboard import TINY

_MANY_USES = 5
_UNTESTED = "the test split was not run, so the gain is only known on the cases that chose it"


def is_confirmed(history: CampaignHistory) -> bool:
    """Whether the test split shows the best candidate to be better, and not to be worse in anything that is guarded."""
    test, objective = history.test, history.terms.objective
    if not history.improved or not test or harms(history):
        return False
    # The size of the files is the same on any cases.
    return (objective is not None and objective.metric == SIZE) or _headline(history, test).verdict == "better"


def _headline(history: CampaignHistory, final: Final) -> Shift | FigureShift:
    objective, comparison = history.terms.objective, final.comparison
    if not objective:
        return comparison.overall
    return comparison.figures.get(objective.label, FigureShift("undecided", None, None))


def harms(history: CampaignHistory) -> list[str]:
    """How the test split shows the best candidate to be worse than the start, if it does."""
    test, objective = history.test, history.terms.objective
    if not history.improved or not test:
        return []
    found = [f"on the test split, {objection}" for objection in test.comparison.objections]
    shift = _headline(history, test)
    if isinstance(shift, Shift) and shift.verdict == "worse":
        found.insert(0, f"on the test split it is worse, by {-100 * shift.difference:.1f} points")
    elif objective and shift.verdict == "worse":
        found.insert(
            0, f"on the test split, {objective.label} is worse: {amount(shift.before)} → {amount(shift.after)}"
        )
    return found


def fallen_families(history: CampaignHistory) -> list[str]:
    """A sentence for the test split and one for the search, with each family whose score fell, however little."""
    start, best = history.candidates[START].profile, history.best.profile
    assert start and best
    tested = history.test.comparison.families if history.test else {}
    scores = {
        "on the test split": {name: (shift.before, shift.after) for name, shift in tested.items()},
        "on the cases of the search": {
            name: (start.families[name], own) for name, own in best.families.items() if name
        },
    }
    found = []
    for where, families in scores.items():
        fallen = [
            f"{name or '(none)'} {share(old)} → {share(new)}"
            for name, (old, new) in families.items()
            if new < old - TINY
        ]
        found += [f"{where}, these families fell: {listed(fallen, 20)}"] if fallen else []
    return found


def doubts(history: CampaignHistory) -> list[str]:
    """Why the evidence for the best candidate is thin, if it is."""
    unsealed = [f"the test split was not sealed: {leak}" for leak in history.leaks]
    collapsed = [history.best.collapse] if history.candidates and history.best.collapse else []
    if not history.improved:
        return [*collapsed, *unsealed]
    test = history.test
    if not test:
        return [_UNTESTED, *collapsed, *unsealed]
    found = harms(history) or ([] if is_confirmed(history) else [_could_be_chance(history, test)])
    if history.terms.objective and test.comparison.broken:
        found.append(f"{counted(len(test.comparison.broken), 'test case')} passed before, and no longer do")
    found += collapsed
    found += unsealed
    for final in history.finals:
        if final.snapshot == test.snapshot and final is not test and _is_worse(history, final):
            found.append(f"it is worse {f'in the setting {final.setting}' if final.setting else 'on challenge cases'}")
    if test.use > _MANY_USES:
        found.append(f"these test cases have now been run {test.use} times, and each look makes them flatter more")
    return found


def _is_worse(history: CampaignHistory, final: Final) -> bool:
    return _headline(history, final).verdict == "worse" or bool(final.comparison.objections)


def _could_be_chance(history: CampaignHistory, test: Final) -> str:
    shift, cases = _headline(history, test), counted(test.comparison.overall.cases, "test case")
    if not isinstance(shift, Shift):
        return f"not enough evidence: {amount(shift.before)} → {amount(shift.after)} on {cases} could be chance"
    needed = (
        f"; about {shift.cases_needed} cases would settle it" if shift.cases_needed and shift.difference > 0 else ""
    )
    return f"not enough evidence: {100 * shift.difference:+.1f} points on {cases} could be chance{needed}"


def obstacles(history: CampaignHistory) -> list[str]:
    """Why the best candidate is not taken in unless a person insists."""
    test_is_owed = history.improved and not history.test and "test" in history.terms.splits.values()
    return [_UNTESTED] if test_is_owed else harms(history)
