"""Deciding from evidence whether a snapshot meets a frozen contract.

`decide.py` is where every verdict is made, from the `facts.py` that `gather.py` collects with git and runs of the
checks. `judge.py` joins the two, and is what a check, a loop or a plan calls.
"""

from trueloop.contracts.gate.decide import Mode
from trueloop.contracts.gate.facts import Review
from trueloop.contracts.gate.frozen import ContractTerms, FrozenContract
from trueloop.contracts.gate.judge import Judge, measure_baseline, runner_for
from trueloop.contracts.gate.judgement import Judged, Judgement, Proof
from trueloop.contracts.gate.proof import Proving

__all__ = [
    "ContractTerms",
    "FrozenContract",
    "Judge",
    "Judged",
    "Judgement",
    "Mode",
    "Proof",
    "Proving",
    "Review",
    "measure_baseline",
    "runner_for",
]
