"""Deciding from evidence whether a snapshot meets a frozen contract."""

from trueloop.judge.baseline import Baseline, take_baseline
from trueloop.judge.frozen import Frozen, Terms
from trueloop.judge.judge import Judge, Judged
from trueloop.judge.judgement import Judgement, Proof

__all__ = ["Baseline", "Frozen", "Judge", "Judged", "Judgement", "Proof", "Terms", "take_baseline"]
