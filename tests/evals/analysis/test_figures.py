import random

import pytest

from trueloop.core.results import Result, Status
from trueloop.evals.analysis.figures import Formula, paired, unpaired
from trueloop.evals.analysis.guards import against_bound, breach, formula_of
from trueloop.evals.spec.improve import Guard

RECALL = Formula("recall", "tp", ("tp", "fn"), more_is_better=True)
ALARMS = Formula("fp", "fp", total=True, more_is_better=False)


def reporting(*rows, status=Status.PARTIAL):
    return [Result(str(n), status, trace={"metrics": row}) for n, row in enumerate(rows)]


def pages(draw, count=60, found=0.7):
    faults = [draw.randrange(5) for _ in range(count)]
    hits = [sum(draw.random() < found for _ in range(n)) for n in faults]
    return reporting(*({"tp": tp, "fn": n - tp, "fp": draw.randrange(4)} for n, tp in zip(faults, hits, strict=True)))


@pytest.mark.parametrize(("formula", "truth"), [(RECALL, 0.7), (ALARMS, 90), (Formula("fp", "fp"), 1.5)])
def test_an_interval_covers_the_truth(formula, truth):
    draw = random.Random(1)
    intervals = [formula.read(pages(draw)).figure().interval for _ in range(200)]
    assert 183 <= sum(low <= truth <= high for low, high in intervals) <= 199


@pytest.mark.parametrize("compare", [paired, unpaired])
def test_a_shift_is_told_from_chance(compare):
    draw = random.Random(2)

    def verdicts(found):
        return [compare(RECALL.read(pages(draw, 40)), RECALL.read(pages(draw, 40, found))).verdict for _ in range(40)]

    assert verdicts(0.7).count("undecided") >= 36
    assert verdicts(0.35).count("worse") >= 37


def test_cases_of_one_group_are_one_piece_of_evidence():
    before, after = (ALARMS.read(reporting(*[{"fp": count}] * 12)) for count in (2, 1))
    assert paired(before, after).verdict == "better"
    assert paired(before, after, {str(n): str(n % 3) for n in range(12)}).verdict == "undecided"


def test_a_ratio_over_zero_is_no_figure_and_holds_no_guard():
    nothing, something = (RECALL.read(reporting({"tp": tp, "fn": 0})) for tp in (0, 1))
    for guard in (Guard(metric="tp", at_least=0), Guard(metric="tp", at_most=1)):
        assert (nothing.figure().value, against_bound(guard, nothing).holds) == (None, False)
        assert "no figure" in breach(guard, something, nothing).message


def test_ending_in_an_error_is_no_gain():
    before = ALARMS.read(reporting(*[{"fp": 2}] * 12))
    for row in ({"fp": 0}, {}):
        assert paired(before, ALARMS.read(reporting(*[row] * 12, status=Status.ERROR))).after == 24
    assert RECALL.read([*reporting({"tp": 1, "fn": 0}), Result("crash", Status.ERROR)]).value == 0.5


def timed(*seconds, trials=1):
    return [
        Result(str(n), Status.PASSED, 1, seconds=value + trial / 1000)
        for n, value in enumerate(seconds)
        for trial in range(trials)
    ]


def breaks(guard, before, after):
    old, new = (formula_of(guard, ()).read(results) for results in (before, after))
    return bool(breach(guard, old, new.after(old, tried={result.case for result in after})))


def test_a_guard_ignores_noise_and_allows_its_margin():
    strict, usual = Guard(metric="seconds", may_not="rise"), timed(*[1] * 10, trials=2)
    assert not breaks(strict, usual, timed(*[0.9, 1.2] * 5))
    assert breaks(strict, usual, timed(*[1.2] * 10))
    lenient = Guard(metric="seconds", may_not="rise", by=0.1)
    assert (breaks(lenient, timed(1), timed(1.08)), breaks(lenient, timed(1), timed(1.16))) == (False, True)


def test_a_system_outside_a_bound_may_only_come_closer():
    guard = Guard(metric="seconds", at_most=1)
    assert (breaks(guard, timed(3), timed(2)), breaks(guard, timed(3), timed(4))) == (False, True)


def test_a_case_that_stops_reporting_counts_against_recall():
    guard = Guard(metric="tp", over=("tp", "fn"), at_least=0.9)
    assert breaks(guard, reporting({"tp": 1, "fn": 0}), [Result("0", Status.FAILED)])
