"""`--prove` on real bug fixes: its levels with and without their tests, and its time beside its peers'.

python benchmarks/proof.py FIXES.tsv [PEERS]

Each line of FIXES.tsv has a scratch checkout in which the tests run, a commit and perhaps the bare test command.
Without that, trueloop infers the checks. The checkout is moved to the commit.

With PEERS, those that have a command are timed. It is a folder with the programs of reprove and testteeth, which are
given the Python commits and may plant as many faults as trueloop did. What trueloop adds is its time with `--prove`
less its time without.
"""

import json
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from scratch import TRUELOOP, Scratch, scratch

from trueloop.core.patterns import TEST_FILES, matching_files

TESTS = (*TEST_FILES, "test.*")


@dataclass(frozen=True)
class Timed:
    cpu: float
    wall: float
    output: str


def timed(s: Scratch, *argv: str) -> Timed:
    began = time.monotonic()
    cpu, output = s.cpu(*argv)
    return Timed(cpu, time.monotonic() - began, output)


def check(s: Scratch, *flags: str) -> Timed:
    return timed(s, *TRUELOOP, "check", *map(str, s.top.glob("contract.yaml")), "--base", "HEAD^", "--json", *flags)


def proof_in(run: Timed) -> dict:
    report = json.loads(run.output or "{}")
    return report.get("proof") or {"level": report.get("verdict", "error"), "mutants": {"tried": 0, "caught": 0}}


def peers(s: Scratch, folder: Path, faults: int) -> dict[str, Timed]:
    """Those that give a report. One of testteeth has to count a fault."""
    limit = ("--base", "HEAD^", "--max-mutants", str(faults))
    commands = {
        "reprove": ("verify", *limit, "--no-llm", "--format", "json"),
        "testteeth": ("run", *limit, "--quiet", "--json", "-"),
    }
    runs = {name: timed(s, str(folder / name), *arguments) for name, arguments in commands.items()}
    return {
        name: run for name, run in runs.items() if run.output.startswith("{") and json.loads(run.output).get("total", 1)
    }


def without_tests(s: Scratch) -> str:
    changed = s.run("git", "diff", "--name-only", "HEAD^", "HEAD").splitlines()
    s.run("git", "restore", "--source", "HEAD^", "--", *matching_files(TESTS, ".", changed))
    return proof_in(check(s, "--prove"))["level"]


def compare(s: Scratch, bare_command: str, proving: Timed, faults: int) -> dict[str, Timed]:
    """Adds this commit's `ratios`, and gives the times behind them."""
    bare, plain = timed(s, "sh", "-c", bare_command), check(s)
    added = Timed(proving.cpu - plain.cpu, proving.wall - plain.wall, "")
    others = peers(s, Path(sys.argv[2]), faults) if faults and "pytest" in bare_command else {}
    pairs = {"added / bare tests": (added, bare)}
    if others:
        faster = Timed(min(run.cpu for run in others.values()), min(run.wall for run in others.values()), "")
        pairs |= {"added / faster peer": (added, faster), "whole check / faster peer": (proving, faster)}
    for name, (ours, theirs) in pairs.items():
        ratios.setdefault(name, []).append((ours.cpu / theirs.cpu, ours.wall / theirs.wall))
    return {"bare": bare, "check": plain, "added": added, **others}


levels: list[tuple[str, str]] = []
ratios: dict[str, list[tuple[float, float]]] = {}
for row in Path(sys.argv[1]).read_text().splitlines():
    checkout, commit, bare_command = (*row.split("\t"), "")[:3]
    with scratch(Path(checkout)) as s:
        s.run("git", "checkout", "-qf", "--detach", commit)
        if bare_command:
            contract = {"task": "Fix it", "checks": {"tests": bare_command}, "protect": TESTS, "known_failing": "*"}
            (s.top / "contract.yaml").write_text(json.dumps(contract))
        untested = without_tests(s)  # It takes the baseline, which later checks keep.
        s.run("git", "checkout", "-qf", "--detach", commit)
        proving = check(s, "--prove")
        proof = proof_in(proving)
        faults = proof["mutants"]
        times = compare(s, bare_command, proving, faults["tried"]) if bare_command and sys.argv[2:] else {}
    levels.append((proof["level"], untested))
    print(
        f"{Path(checkout).name} {commit}: {proof['level']}, {faults['caught']} of {faults['tried']} caught;",
        f"without its tests {untested};",
        *(f"{name} {run.cpu:.1f} s ({run.wall:.1f} wall)," for name, run in times.items()),
        flush=True,
    )
shown, falsely = (sum(level in ("proved", "gaps") for level in side) for side in zip(*levels, strict=True))
print(f"proved or gaps: {shown} of {len(levels)}; without their tests: {falsely}")
for name, pairs in ratios.items():
    cpu, wall = map(statistics.median, zip(*pairs, strict=True))
    print(f"{name}, median of {len(pairs)}: {cpu:.2f} in CPU time, {wall:.2f} in wall time")
sys.exit(falsely > 0 or shown < 0.9 * len(levels))
