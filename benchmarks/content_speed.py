"""The content verifier's speed, in CPU time: python benchmarks/content_speed.py [LABELLED]

LABELLED is a table of labelled pages, of which the first 600 are used. Without it they are made up by the insurance
example's script. Pages are checked in turn by one verifier, and then each by a new one, which has to take
its source apart again. It exits 1 if a bar is missed.
"""

import json
import os
import resource
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from trueloop.runtime.tables import read_rows
from trueloop.verifier import Verifier

PAGES_A_SECOND, TUNE_SECONDS, GROWTH = 100, 180, 12
EXAMPLE = Path(__file__).parents[1] / "examples" / "insurance" / "make_labelled.py"


def seconds_to_check(pages: list[tuple[str, object]], *, afresh: bool = False) -> float:
    verifier = Verifier()
    verifier.verify("Patterns are compiled on first use, for 1 page.", "Only once.")
    began = time.process_time()
    for page, source in pages:
        (Verifier() if afresh else verifier).verify(page, source)
    return time.process_time() - began


def long_page(fields: int) -> list[tuple[str, object]]:
    """A price list that grows with its source, one line in ten being wrong."""
    source = [{"plan": f"Plan {n}X", "premium": f"${1000 + n}", "renewable": n % 2 == 0} for n in range(fields)]
    lines = (f"<p>Plan {n}X has a premium of ${1000 + n + (n % 10 == 0)}, and is renewable.</p>" for n in range(fields))
    return [("\n".join(lines), source)]


def seconds_to_tune(rows: list[dict]) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "rows.json").write_text(json.dumps(rows))
        command = [sys.executable, "-m", "trueloop", "content", "tune", "rows.json", "--profile", "profile"]
        env = {**os.environ, "TRUELOOP_HOME": f"{scratch}/state", "TRUELOOP_DB": ""}
        subprocess.run([*command, "--recall", "0.9"], cwd=scratch, env=env, check=True, capture_output=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def main() -> bool:
    given = sys.argv[1:]
    rows = (
        [row.values for row in read_rows(Path(given[0]))][:600] if given else list(runpy.run_path(EXAMPLE)["rows"](600))
    )
    pages = [(row["output"], row["source"]) for row in rows]
    rate, alone = (len(pages) / seconds_to_check(pages, afresh=afresh) for afresh in (False, True))
    print(f"rules alone: {rate:.0f} pages a second (at least {PAGES_A_SECOND}); {alone:.0f} afresh", flush=True)
    growth = seconds_to_check(long_page(5000)) / seconds_to_check(long_page(500))
    print(f"ten times the page and the source: {growth:.1f} times the time (at most {GROWTH})", flush=True)
    tuning = seconds_to_tune(rows)
    print(f"tune on {len(rows)} pages: {tuning:.0f} s (at most {TUNE_SECONDS})")
    return rate >= PAGES_A_SECOND and growth <= GROWTH and tuning <= TUNE_SECONDS


if __name__ == "__main__":
    sys.exit(not main())
