"""`--prove` on real bug fixes: its levels with and without their tests, and its time beside its peers'.

python benchmarks/proof.py FIXES.tsv [PEERS]

Each line of FIXES.tsv has a scratch checkout in which the tests run, a commit, and the bare test command. The checkout
is moved to the commit. PEERS is a folder with the programs of reprove and testteeth, which are given the Python commits
and may plant as many faults as trueloop did. What trueloop adds is its time with `--prove` less its time without.
"""

import json
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from scratch import TRUELOOP, Scratch, scratch

from trueloop.core.patterns import TEST_FILES, matching_files

CHECK = (*TRUELOOP, "check", "--base", "HEAD^", "--json")


@dataclass(frozen=True)
class Timed:
    cpu: float
    wall: float
    output: str


def timed(s: Scratch, *argv: str) -> Timed:
    began = time.monotonic()
    cpu, output = s.cpu(*argv)
    return Timed(cpu, time.monotonic() - began, output)


def proof_in(run: Timed) -> dict:
    report = json.loads(run.output or "{}")
    return report.get("proof") or {"level": report.get("verdict", "error"), "mutants": {"tried": 0, "caught": 0}}


def peers(s: Scratch, folder: Path, faults: int) -> dict[str, Timed]:
    """Those that give a report."""
    limit = ("--base", "HEAD^", "--max-mutants", str(faults))
    commands = {
        "reprove": ("verify", *limit, "--no-llm", "--format", "json"),
        "testteeth": ("run", *limit, "--quiet", "--json", "-"),
    }
    runs = {name: timed(s, str(folder / name), *arguments) for name, arguments in commands.items()}
    return {name: run for name, run in runs.items() if run.output.lstrip().startswith("{")}


def without_tests(s: Scratch) -> str:
    changed = s.run("git", "diff", "--name-only", "HEAD^", "HEAD").splitlines()
    s.run("git", "restore", "--source", "HEAD^", "--", *matching_files((*TEST_FILES, "test.*"), ".", changed))
    return proof_in(timed(s, *CHECK, "--prove"))["level"]


levels: list[tuple[str, str]] = []
ratios: dict[str, list[tuple[float, float]]] = {}
for row in Path(sys.argv[1]).read_text().splitlines():
    checkout, commit, bare_command = row.split("\t")
    with scratch(Path(checkout)) as s:
        s.run("git", "checkout", "-qf", "--detach", commit)
        s.run(*CHECK)  # Takes the baseline, which later checks keep.
        bare, plain, proving = timed(s, "sh", "-c", bare_command), timed(s, *CHECK), timed(s, *CHECK, "--prove")
        proof = proof_in(proving)
        faults = proof["mutants"]
        added = Timed(proving.cpu - plain.cpu, proving.wall - plain.wall, "")
        compared = {"added / bare tests": (added, bare)}
        others = peers(s, Path(sys.argv[2]), faults["tried"]) if sys.argv[2:] and "pytest" in bare_command else {}
        if others and faults["tried"]:
            faster = min(others.values(), key=lambda run: run.cpu)
            compared |= {"added / faster peer": (added, faster), "whole check / faster peer": (proving, faster)}
        for name, (ours, theirs) in compared.items():
            ratios.setdefault(name, []).append((ours.cpu / theirs.cpu, ours.wall / theirs.wall))
        levels.append((proof["level"], without_tests(s)))
        s.run("git", "checkout", "-qf", "--detach", commit)
    times = {"bare": bare, "check": plain, "added": added, **others}
    print(
        f"{Path(checkout).name} {commit}: {levels[-1][0]}, {faults['caught']} of {faults['tried']} caught;",
        f"without its tests {levels[-1][1]}; CPU/wall s:",
        ", ".join(f"{name} {run.cpu:.1f}/{run.wall:.1f}" for name, run in times.items()),
        flush=True,
    )
shown, falsely = (sum(level in ("proved", "gaps") for level in side) for side in zip(*levels, strict=True))
print(f"proved or gaps: {shown} of {len(levels)}; without their tests: {falsely}")
for name, pairs in ratios.items():
    cpu, wall = map(statistics.median, zip(*pairs, strict=True))
    print(f"{name}, median of {len(pairs)}: {cpu:.2f} in CPU time, {wall:.2f} in wall time")
sys.exit(falsely > 0 or shown < 0.9 * len(levels))
