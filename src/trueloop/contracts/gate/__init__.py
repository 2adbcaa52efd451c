"""Deciding from evidence whether a snapshot meets a frozen contract."""

from trueloop.contracts.gate.baseline import Baseline, take_baseline
from trueloop.contracts.gate.frozen import ContractTerms, FrozenContract
from trueloop.contracts.gate.judge import Judge, Judged
from trueloop.contracts.gate.judgement import Judgement, Proof

__all__ = ["Baseline", "ContractTerms", "FrozenContract", "Judge", "Judged", "Judgement", "Proof", "take_baseline"]
