"""Our pass^k beside the figures that tau-bench publishes for GPT-4o on its airline tasks.

    python benchmarks/tau_stability.py SCORES.jsonl

Each row of SCORES has `case`, `family`, `trial` and `score`, from tau-bench's `gpt-4o-airline.json` (Sierra, MIT). The
trials are replayed as recorded outputs through a whole run. It exits 1 if a figure differs in the published decimals.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import trueloop

PUBLISHED = {"1": 0.420, "2": 0.273, "3": 0.220, "4": 0.200}


def main(scores):
    rows = sorted(map(json.loads, scores.read_text().splitlines()), key=lambda row: row["trial"])
    cases = {row["case"]: {"id": row["case"], "family": row["family"], "expected": 1} for row in rows}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TRUELOOP_HOME"] = folder
        os.environ.pop("TRUELOOP_DB", None)
        outputs = Path(folder, "outputs.json")
        outputs.write_text(json.dumps([{"id": row["case"], "output": row["score"]} for row in rows]))
        run = trueloop.evaluate(cases=cases.values(), target={"recorded": str(outputs)}, repeats=len(PUBLISHED))
        repeats = run.summary["repeats"]
    print(f"score {run.score:.3f} (95%: {run.interval[0]:.3f} to {run.interval[1]:.3f}); {run.counts}")
    print(f"stability {repeats['stability']:.3f}; {len(repeats['unstable'])} of {len(cases)} cases are unstable")
    for k, published in PUBLISHED.items():
        print(f"pass^{k} {repeats['pass_all'][k]:.3f}, published {published:.3f}; pass@{k} {repeats['pass_at'][k]:.3f}")
    return any(round(repeats["pass_all"][k], 3) != published for k, published in PUBLISHED.items())


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
