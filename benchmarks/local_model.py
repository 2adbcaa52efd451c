"""The local model's CPU time beside plain PyTorch's, and its growth: python benchmarks/local_model.py TORCH_PYTHON

TORCH_PYTHON is a Python with `torch` and `transformers`, which cannot share one with the `entailment` extra. Both
sides read the pairs that checks of the planted pages ask about, on one thread. It exits 1 if a bar is missed.
"""

import json
import math
import subprocess
import sys
import time
from pathlib import Path

from content_planted import cases

from trueloop.verifier import Verifier
from trueloop.verifier.meaning import model
from trueloop.verifier.meaning.alignment import aligned
from trueloop.verifier.profile import Profile

PAIRS, OF_PYTORCH, GROWTH = 48, 0.5, 12
PEER = Path(__file__).parent / "peer_programs" / "plain_pytorch.py"


def pairs_for(name: str) -> list[tuple[str, str]]:
    readings = (Verifier().read(case.honest, case.source, case.name) for case in cases())
    own = (reading for reading in readings if model.name_for(reading.text) == name)
    every = [(each.premise, each.claim.text) for reading in own for each in aligned(reading, reading.claims, None)]
    return every[:: max(1, len(every) // PAIRS)][:PAIRS]


def beside_pytorch(name: str, python: str) -> float:
    pairs, reader = pairs_for(name), model.load(name)
    done = subprocess.run([python, PEER, name], input=json.dumps(pairs), text=True, stdout=subprocess.PIPE, check=True)
    theirs = json.loads(done.stdout)
    reader.logs("Once, to warm up.", "It is warm.")
    began = time.process_time()
    ours = [[math.exp(log) for log in reader.logs(*pair)] for pair in pairs]
    seconds = time.process_time() - began
    alike = sum(a.index(max(a)) == b.index(max(b)) for a, b in zip(ours, theirs["chances"], strict=True))
    print(
        f"{name}: {seconds / theirs['singly']:.2f} of PyTorch's time singly, {seconds / theirs['batched']:.2f} batched"
        f" (at most {OF_PYTORCH}); the same label on {alike} of {len(pairs)}",
        flush=True,
    )
    return seconds / min(theirs["singly"], theirs["batched"])


def seconds_to_check(shops: range) -> float:
    """A report that grows with its source, one sentence in five being wrong. No two sentences are the same."""
    names = ["".join("bcdfghjklm"[int(digit)] + "a" for digit in str(number)).title() for number in shops]
    source = " ".join(f"Sales at the {name} shop fell last year, as its street was dug up." for name in names)
    page = " ".join(
        f"Roadworks meant that the {name} shop sold {'more' if number % 5 == 0 else 'less'} last year."
        for number, name in enumerate(names)
    )
    began = time.process_time()
    Verifier(Profile().with_local_model(True)).verify(page, source)
    return time.process_time() - began


def main(python: str) -> bool:
    ratios = [beside_pytorch(name, python) for name in (model.ENGLISH, model.MULTILINGUAL)]
    seconds_to_check(range(100, 105))
    growth = seconds_to_check(range(200, 500)) / seconds_to_check(range(500, 530))
    print(f"ten times the page and the source: {growth:.1f} times the time (at most {GROWTH})")
    return max(ratios) <= OF_PYTORCH and growth <= GROWTH


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1]))
