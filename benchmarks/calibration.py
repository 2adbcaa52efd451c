"""Does `calibrate`'s interval cover the rate that people give, with real judges and real labels?

    python benchmarks/calibration.py FOLDER [--labels N] [--draws N]

FOLDER has d2t-eval's dev.jsonl, whose `findings` are people's, and dev.meta.jsonl, with those of six recorded judges.
A page passes if it has no finding. It exits 1 if any judge's interval covers the rate in under 93% of the draws.
"""

import argparse
import json
import random
import statistics
import sys
from pathlib import Path

from trueloop.core.stats import interval_of_share
from trueloop.evals.analysis.calibration import Labelled, corrected, kappa


def rows(file):
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--labels", type=int, default=100)
    parser.add_argument("--draws", type=int, default=2_000)
    options = parser.parse_args()
    people = [not row["findings"] for row in rows(options.folder / "dev.jsonl")]
    recorded = [row["llm_judges"] for row in rows(options.folder / "dev.meta.jsonl")]
    truth, total, chance, missed = statistics.mean(people), len(people), random.Random(1), False
    print(f"people pass {truth:.3f} of {total} pages\n\n{'judge':28}passes  kappa  covered  width  labels alone")
    for judge in recorded[0]:
        cases = [Labelled(label, not found[judge]) for label, found in zip(people, recorded, strict=True)]
        judged, covered, widths, alone = statistics.mean(case.judge for case in cases), 0, [], []
        for _ in range(options.draws):
            sample = chance.sample(cases, options.labels)
            low, high = corrected(sample, judged, total, total).interval
            covered += low <= truth <= high
            widths.append(high - low)
            low, high = interval_of_share(sum(case.people for case in sample) / options.labels, options.labels)
            alone.append(high - low)
        agreement, width, width_alone = kappa([case[:2] for case in cases]), *map(statistics.mean, (widths, alone))
        print(f"{judge:28}{judged:6.3f}{agreement:7.2f}{covered / options.draws:9.3f}{width:7.3f}{width_alone:14.3f}")
        missed |= covered < 0.93 * options.draws
    sys.exit(missed)


if __name__ == "__main__":
    main()
