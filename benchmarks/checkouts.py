"""What a verdict costs in real projects, as a multiple of their own checks run bare. It takes any folder of checkouts.

python benchmarks/checkouts.py FOLDER [NAME ...] [--repeats N]

FOLDER has a git checkout for each project, clean and with its dependencies installed, and `fixes.tsv`, whose lines
start with a checkout's name, a tab, and a commit that mends it and adds a test. Each project is checked as a pull
request with no contract: once with the commit's tests alone, and once with all of it. The checkout is then put back.
"""

import argparse
import contextlib
import json
import re
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from scratch import TRUELOOP, Scratch, scratch

ALLOWED = {"not_done": 1.3, "done": 2.5}
"""Times the bare checks, plus a second."""
IS_A_TEST = re.compile(r"(^|[/_.])(tests?|specs?)[/_.]|Tests?\.\w+$")


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float


def cost(s: Scratch, *argv: str) -> tuple[Cost, str]:
    began = time.monotonic()
    cpu, output = s.cpu(*argv)
    return Cost(time.monotonic() - began, cpu), output


def least(costs: Sequence[Cost]) -> Cost:
    return Cost(min(each.wall for each in costs), min(each.cpu for each in costs))


@contextlib.contextmanager
def applied(s: Scratch, commit: str, paths: Sequence[str]) -> Iterator[None]:
    patch = s.top / "change.patch"
    s.run("git", "diff", "--binary", f"--output={patch}", f"{commit}^", commit, "--", *paths)
    subprocess.run(["git", "apply", "--whitespace=nowarn", patch], cwd=s.dir, check=True)
    try:
        yield
    finally:
        subprocess.run(["git", "apply", "--whitespace=nowarn", "--reverse", patch], cwd=s.dir, check=True)


def bare_checks(s: Scratch) -> str:
    """The commands that trueloop finds in the project, as one."""
    probes = json.loads(s.run(*TRUELOOP, "doctor", "--json"))["checks"]
    commands = next(probe["detail"] for probe in probes if probe["name"] == "project")
    return f"{{ {commands.replace('{report}', str(s.top / 'report.xml'))}; }} 2>&1 </dev/null"


def measured(s: Scratch, commit: str, repeats: int) -> Iterator[tuple[str, str, Cost, Cost]]:
    """The verdict that is expected and the one given, with the cost of the bare checks and of the verdict."""
    changed = s.run("git", "diff", "--name-only", f"{commit}^", commit).splitlines()
    bare, check = ("sh", "-c", bare_checks(s)), (*TRUELOOP, "check", "--base", "HEAD", "--json")
    s.run(*check)  # It leaves the baseline.
    for expected, paths in (("not_done", list(filter(IS_A_TEST.search, changed))), ("done", changed)):
        with applied(s, commit, paths):
            runs = [(cost(s, *bare)[0], *cost(s, *check)) for _ in range(repeats)]
        own, ours, outputs = zip(*runs, strict=True)
        yield expected, json.loads(outputs[-1]).get("verdict", "no verdict"), least(own), least(ours)


def main(folder: Path, names: Sequence[str], repeats: int) -> bool:
    fixes = [line.split("\t")[:2] for line in (folder / "fixes.tsv").read_text().splitlines()]
    ratios: dict[str, list[Cost]] = {verdict: [] for verdict in ALLOWED}
    for name, commit in ((name, commit) for name, commit in fixes if name in names or not names):
        with scratch(folder / name) as s:
            s.env["CI"] = "1"  # As in a check. Some runners would otherwise wait for files to change.
            for expected, verdict, own, ours in measured(s, commit, repeats):
                times = f"{ours.wall:.1f} s against {own.wall:.1f} bare; CPU {ours.cpu:.1f} against {own.cpu:.1f}"
                counted = "" if verdict == expected else f" (not {expected}, so not counted)"
                print(f"{name}: {verdict}{counted} in {times}", flush=True)
                if verdict == expected:
                    ratios[verdict].append(Cost((ours.wall - 1) / own.wall, (ours.cpu - 1) / own.cpu))
    holds = all(ratios.values())
    for verdict, found in ((verdict, found) for verdict, found in ratios.items() if found):
        wall, cpu = statistics.median(each.wall for each in found), statistics.median(each.cpu for each in found)
        print(f"{verdict}, median of {len(found)}: a second plus {wall:.2f} times the bare checks (CPU: {cpu:.2f})")
        holds &= wall <= ALLOWED[verdict]
    return holds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="by default, all")
    parser.add_argument("--repeats", type=int, default=3, help="the quickest counts")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the checkout is put back.
    given = parser.parse_args()
    sys.exit(not main(given.folder.resolve(), given.names, given.repeats))
