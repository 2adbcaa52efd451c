"""Does `--drop-losers` pick the best of eight versions as often as the whole matrix does, and on how many calls?

    python benchmarks/dropping.py [--cases N] [--matrices N]

Simulated versions pass a case with a chance that falls with its difficulty. Each matrix draws its eight true scores
evenly from a range. The rule that drops them is the product's own. It exits 1 if the widest range misses a bar.
"""

import argparse
import math
import random
import sys

from trueloop.evals.analysis import ranking
from trueloop.evals.analysis.figures import SCORE, Formula, Part, Reading

VERSIONS = 8
RANGES = ((0.5, 0.9), (0.6, 0.85), (0.7, 0.8))
FORMULA = Formula(SCORE, SCORE, more_is_better=True)


def outcomes(score, difficulties, chance):
    """The factor keeps the mean near `score`, which the spread of difficulties would draw towards a half."""
    skill = 1.35 * math.log(score / (1 - score))
    return [Part(chance.random() < 1 / (1 + math.exp(hard - skill)), 1) for hard in difficulties]


def top(live, results):
    return max(live, key=lambda version: sum(part.above for part in results[version]))


def with_dropping(results, cases):
    live, calls = list(range(VERSIONS)), 0
    for size in ranking.looks(cases):
        readings = {version: Reading(FORMULA, dict(enumerate(results[version][:size]))) for version in live}
        for loser in ranking.clear_losers(readings, live, {}):
            live.remove(loser)
            calls += size
    return top(live, results), calls + cases * len(live)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--matrices", type=int, default=500)
    options = parser.parse_args()
    chance, holds = random.Random(1), []
    for low, high in RANGES:
        whole = dropping = calls = 0
        for _ in range(options.matrices):
            scores = [chance.uniform(low, high) for _ in range(VERSIONS)]
            difficulties = [chance.gauss(0, 1.5) for _ in range(options.cases)]
            results = [outcomes(score, difficulties, chance) for score in scores]
            picked, made = with_dropping(results, options.cases)
            whole += scores[top(range(VERSIONS), results)] == max(scores)
            dropping += scores[picked] == max(scores)
            calls += made / (VERSIONS * options.cases)
        whole, dropping, calls = (total / options.matrices for total in (whole, dropping, calls))
        print(f"{low} to {high}: right {whole:.1%} whole, and {dropping:.1%} on {calls:.0%} of the calls")
        holds.append(whole - dropping <= 0.02 and calls <= 0.5)
    sys.exit(not holds[0])


if __name__ == "__main__":
    main()
