"""Judges that read the same page for the same faults vote. Each alone raises many false alarms, and these add up."""

import math
from collections.abc import Sequence

from trueloop.verifier.finding import Filtered, Finding
from trueloop.verifier.profile import JUDGED
from trueloop.verifier.samples import Sample

_OF_ONE_DIMENSION = frozenset(f"judge:{dimension}" for dimension in JUDGED)


def votes_for(samples: Sequence[Sample]) -> int:
    """Half of the table's judges. One that finds nothing leaves no trace, so they are counted on the fullest page."""
    voters = ({finder for each in sample.recorded for finder in each.by if _is_a_voter(finder)} for sample in samples)
    return max(1, math.ceil(max(map(len, voters), default=0) / 2))


def vote(merged: Sequence[Finding], needed: int) -> tuple[list[Finding], list[Filtered]]:
    """The findings that stand, and those that too few judges agree on.

    A rule needs no votes. Nor does the judge of one dimension, since no other was asked its question.
    """
    kept, outvoted = [], []
    for finding in merged:
        if len(finding.by) < needed and all(map(_is_a_voter, finding.by)):
            outvoted.append(Filtered(finding, "outvoted", f"It needs {needed} judges, and has {len(finding.by)}."))
        else:
            kept.append(finding)
    return kept, outvoted


def _is_a_voter(finder: str) -> bool:
    return finder.startswith("judge:") and finder not in _OF_ONE_DIMENSION
