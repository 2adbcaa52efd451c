"""Each figure against brute force, a published value or a seeded simulation."""

import itertools
import random
import statistics

import pytest

from trueloop.core import stats
from trueloop.core.delta import Delta
from trueloop.core.results import Result, Status
from trueloop.evals.analysis.comparison import Comparison
from trueloop.evals.analysis.summary import Tally


def mean_of(values, weights=None):
    mean = stats.Mean()
    for value, weight in zip(values, weights or itertools.repeat(1), strict=False):
        mean.add(value, weight)
    return mean


def results(chances, dice, repeats=1):
    for (case, chance), trial in itertools.product(enumerate(chances), range(repeats)):
        passed = dice.random() < chance
        yield Result(str(case), Status.PASSED if passed else Status.FAILED, float(passed), trial=trial)


@pytest.mark.parametrize("passed", range(6))
def test_figures_of_repeats_match_counting(passed):
    trials = [1.0] * passed + [0.0] * (5 - passed)
    for k in range(1, 6):
        draws = list(itertools.combinations(trials, k))
        assert stats.pass_at(k, passed, 5) == pytest.approx(statistics.fmean(map(any, draws)))
        assert stats.pass_all(k, passed, 5) == pytest.approx(statistics.fmean(map(all, draws)))
    assert stats.agreement(trials) == pytest.approx(
        statistics.fmean(a == b for a, b in itertools.combinations(trials, 2))
    )
    assert stats.variance(trials) == pytest.approx(statistics.variance(trials))


def test_the_interval_of_passes_is_agresti_and_coulls():
    centre = (15 + stats.Z95**2 / 2) / (size := 50 + stats.Z95**2)
    half = stats.Z95 * (centre * (1 - centre) / size) ** 0.5
    assert mean_of([1] * 15 + [0] * 35).interval() == pytest.approx((centre - half, centre + half))
    assert stats.interval_of_share(0.3, 50) == pytest.approx((centre - half, centre + half))
    assert mean_of([1] * 10).interval()[0] < 0.75


@pytest.mark.parametrize(("size", "chance"), [(10, 0.9), (30, 0.5), (100, 0.97)])
def test_intervals_cover_the_truth_under_uneven_weights(size, chance):
    dice, covered = random.Random(size), 0
    for _ in range(500):
        values, weights = [dice.random() < chance for _ in range(size)], dice.choices([1, 1, 5], k=size)
        low, high = mean_of(values, weights).interval()
        covered += low <= chance <= high
    assert covered >= 465


def test_repeats_of_a_case_are_not_more_evidence():
    once, often = (Tally(results([1, 1, 0, 1], random.Random(0), repeats)).summary() for repeats in (1, 50))
    assert once.interval == often.interval == often.repeats.intervals["pass^50"]


def test_the_sign_flip_test_matches_enumeration():
    dice = random.Random(1)
    for _ in range(100):
        votes = dice.choices([-1, -1 / 3, 0, 0.1, 0.2, 0.3, 2 / 3, 1], k=dice.randint(1, 8))
        sums = [sum(each) for each in itertools.product(*((vote, -vote) for vote in votes))]
        assert stats.sign_flip_p(votes) == pytest.approx(statistics.fmean(each >= sum(votes) - 1e-9 for each in sums))


def test_its_approximation_is_close_where_it_takes_over():
    # The binomial tail for 1,050 or more of 2,000.
    assert stats.sign_flip_p([1] * 1050 + [-1] * 950) == pytest.approx(0.01341, abs=2e-4)


def test_a_noisy_system_seldom_differs_from_itself_and_a_real_gain_is_found():
    dice = random.Random(2)
    chances = [dice.choice([0, 0.5, 1]) for _ in range(60)]

    def verdicts(after):
        deltas = (Delta.between(results(chances, dice), results(after, dice)) for _ in range(200))
        return [Comparison.of(delta).overall.verdict for delta in deltas]

    assert verdicts(chances).count("undecided") >= 190
    assert verdicts([min(1, chance + 0.5) for chance in chances]).count("better") >= 180
