import random

import pytest

from trueloop.improve.deciding import Contest
from trueloop.improve.rejection import Rejected
from trueloop.improve.scoreboard import Item, Scoreboard

ITEMS = {str(n): Item(f"f{n % 6}", ("train", "validation")[n // 6 % 2]) for n in range(120)}


def contest(before, after, seed=0, items=ITEMS, seen=(), graded=False):
    """The reason, or None, and the case runs that it took. A system is each case's chance of passing, or its grade."""
    luck, runs = random.Random(seed), []

    def run(system, cases):
        runs.extend(cases)
        level = before if system == "parent" else after
        if graded:
            return {case: min(1, max(0, luck.gauss(level(int(case)), 0.08))) for case in cases}
        return {case: float(luck.random() < level(int(case))) for case in cases}

    board = Scoreboard(items, run)
    board.at_least(2, "parent", list(items))
    runs.clear()
    try:
        Contest(board, "parent", f"candidate {seed}", seen).improves()
    except Rejected as rejection:
        return rejection.reason, len(runs)
    return None, len(runs)


def coin_flips(n):
    return (0.5, 1, 1, 0, 0, 0)[n % 6]


def accepted(before, after, seeds=100, **options):
    return sum(contest(before, after, seed, **options)[0] is None for seed in range(seeds))


def test_coin_flips_are_not_progress_and_cost_little():
    found = [contest(coin_flips, coin_flips, seed) for seed in range(300)]
    assert sum(reason is None for reason, _ in found) <= 3
    assert sum(runs for _, runs in found) / len(found) < len(ITEMS) / 2


def test_a_real_gain_is_found_among_coin_flips():
    assert accepted(coin_flips, lambda n: 1 if n % 6 == 3 else coin_flips(n)) >= 97


def test_wavering_cases_that_the_proposer_could_read_do_not_sink_a_real_gain():
    train = {case for case, item in ITEMS.items() if item.split == "train"}
    assert accepted(coin_flips, lambda n: 1 if n % 6 == 3 and n < 60 else coin_flips(n), 30, seen=train) >= 25


def test_a_gain_in_noisy_grades_is_found_and_none_is_made_up():
    assert accepted(lambda n: 0.6, lambda n: 0.6 + 0.2 * (n % 6 < 2), 20, graded=True) >= 18
    assert accepted(lambda n: 0.6, lambda n: 0.6, 40, graded=True) <= 2


def test_a_wavering_protected_case_does_not_veto_and_a_broken_one_does():
    items = {case: Item(item.family, "protected" if int(case) < 24 else item.split) for case, item in ITEMS.items()}

    def fixed(n):
        return 1 if n % 6 == 3 else coin_flips(n)

    assert accepted(coin_flips, fixed, items=items) >= 85
    found = [contest(coin_flips, lambda n: 0 if n == 1 else fixed(n), seed, items)[0] for seed in range(50)]
    assert found.count("regression") >= 49 and None not in found


def half(n):
    return n % 6 < 3


@pytest.mark.parametrize(
    ("after", "seen", "reason"),
    [
        (lambda n: half(n) or n % 6 == 3, (), None),
        (lambda n: half(n) or n in (3, 15, 27), ("3", "15", "27"), "benefit"),
        (lambda n: half(n) or n % 12 == 3, (), "benefit"),
        (lambda n: (half(n) and n != 6) or n % 12 == 3, (), "generalization"),
        (lambda n: n % 6 in (1, 2, 3), (), "benefit"),
    ],
    ids=["a rule", "only what it saw", "only train", "at validation's cost", "one family for another"],
)
def test_on_a_steady_system(after, seen, reason):
    assert contest(half, after, seen=seen)[0] == reason


def test_harm_to_a_protected_case_is_named_even_with_no_gain():
    assert contest(half, lambda n: half(n) and n != 0, items=ITEMS | {"0": Item("f0", "protected")})[0] == "regression"


def test_cases_of_one_group_have_one_vote():
    def after(n):
        return (half(n) and n != 0) or n % 6 == 3

    grouped = {case: Item(item.family, item.split, group=item.family) for case, item in ITEMS.items()}
    assert (contest(half, after)[0], contest(half, after, items=grouped)[0]) == (None, "benefit")


def test_stages_are_the_rungs_that_a_candidate_climbs():
    batches = []

    def run(system, cases):
        batches.append(len(cases))
        return {case: float(half(int(case)) or system == "better") for case in cases}

    board = Scoreboard(ITEMS, run)
    board.at_least(2, "parent", list(ITEMS))
    batches.clear()
    with pytest.raises(Rejected):
        Contest(board, "parent", "idle", stages=(4, 30)).improves()
    Contest(board, "parent", "better", stages=(4, 30)).improves()
    assert batches[:4] == [4, 4, 26, 90]
