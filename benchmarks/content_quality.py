"""A tuned profile on sources that it has not seen.

python benchmarks/content_quality.py FOLDER [FAMILY...] [--local-model] [--untuned]

FOLDER has a folder for each data set, with labelled rows in dev.jsonl and, line for line, what a verifier must not be
shown in dev.meta.jsonl: the `writer`, and the spans that `llm_judges` returned. Every third source of a family is set
aside, and the profile is tuned on the rest for a recall of 0.90. Recorded judges are replayed beside the rules.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from trueloop.content.check import verifier_for
from trueloop.verifier.measures import Compared, accuracy
from trueloop.verifier.samples import read_samples
from trueloop.verifier.voting import votes_for
from trueloop.verifier.words import stems

SHOWN = ("recall", "pass_rate", "balanced_accuracy", "precision", "finding_recall", "span_precision")


def read(file: Path) -> list[dict]:
    with file.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def families(folder: Path) -> dict[str, list[tuple[dict, dict]]]:
    found: dict[str, list[tuple[dict, dict]]] = {}
    for file in sorted(folder.glob("*/dev.jsonl")):
        for row, meta in zip(read(file), read(file.with_name("dev.meta.jsonl")), strict=True):
            judges = meta.get("llm_judges", {})
            row["recorded"] = [span | {"by": judge} for judge, spans in judges.items() for span in spans or ()]
            found.setdefault(row["family"], []).append((row, meta))
    return found


def judged(table: Path, profile: Path | None, *, local_model: bool) -> list[Compared]:
    samples, pages = read_samples(table, labelled=True), []
    verifier = verifier_for(profile, local_model=local_model, votes=votes_for(samples))
    for sample in samples:
        examined = verifier.examine(verifier.read(sample.page, sample.source), sample.recorded)
        pages.append(Compared(sample.labels, examined.conclude(verifier.profile.support).findings))
    return pages


def show(name: str, pages: list[Compared]) -> None:
    found = vars(accuracy(pages))
    cells = ["–" if found[key] is None else f"{found[key]:.2f}" for key in SHOWN]
    print(f"| {name} | {found['risky']} | {found['clean']} | {' | '.join(cells)} |", flush=True)


def is_near_copy(row: dict) -> bool:
    own, known = stems(row["output"]), set(stems(str(row["source"])))
    return sum(stem not in known for stem in own) < 0.3 * len(own)


def measure(family: str, rows: list[tuple[dict, dict]], scratch: Path, asked: argparse.Namespace) -> None:
    aside = set(sorted({row["group"] for row, _ in rows})[::3])
    unseen = [(row, meta) for row, meta in rows if row["group"] in aside]
    (scratch / "known.json").write_text(json.dumps([row for row, _ in rows if row["group"] not in aside]))
    (scratch / "unseen.json").write_text(json.dumps([row for row, _ in unseen]))
    show(f"{family}, untuned", judged(scratch / "unseen.json", None, local_model=asked.local_model))
    if asked.untuned:
        return
    command = [sys.executable, "-m", "trueloop", "content", "tune", "known.json", "--profile", "profile", "--json"]
    command += ["--local-model"] * asked.local_model
    env = {**os.environ, "TRUELOOP_HOME": str(scratch / "state"), "TRUELOOP_DB": ""}
    done = subprocess.run([*command, "--recall", "0.9"], cwd=scratch, env=env, check=True, capture_output=True)
    pages = judged(scratch / "unseen.json", scratch / "profile", local_model=False)
    show(f"{family}, tuned", pages)
    for writer in sorted({meta["writer"] for _, meta in unseen if "writer" in meta}):
        show(
            f"  by {writer}", [page for page, (_, meta) in zip(pages, unseen, strict=True) if meta["writer"] == writer]
        )
    show("  under 30% new words", [page for page, (row, _) in zip(pages, unseen, strict=True) if is_near_copy(row)])
    for proposal in json.loads(done.stdout)["proposals"]:
        print(f"{family}: {proposal['verdict']}: {proposal['pattern']}: {proposal['message']}", file=sys.stderr)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("families", nargs="*")
    parser.add_argument("--local-model", action="store_true")
    parser.add_argument("--untuned", action="store_true")
    asked = parser.parse_args()
    print(f"| pages | risky | clean | {' | '.join(SHOWN).replace('_', ' ')} |\n{'|---' * (len(SHOWN) + 3)}|")
    for family, rows in families(asked.folder).items():
        if family in (asked.families or [family]):
            with tempfile.TemporaryDirectory() as scratch:
                measure(family, rows, Path(scratch), asked)
