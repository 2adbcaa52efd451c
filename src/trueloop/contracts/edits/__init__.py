"""Reading what a change did to existing tests, without running them.

`parts.py` takes a test file apart, `rewrites.py` finds what became of each part, and `inline.py` does for tests inside
product files what a checkout does for the others. `gate/edited_tests.py` makes the runs, and `effects.py` says
what they and the text add up to.
"""

from trueloop.contracts.edits.cases import Cases
from trueloop.contracts.edits.effects import EditedTest, Effect, LostFault, Observed, described, effect_of
from trueloop.contracts.edits.inline import edited_inline_parts, with_tests_of
from trueloop.contracts.edits.parts import Part
from trueloop.contracts.edits.rewrites import Reading, Rewrite, read_edits

__all__ = [
    "Cases",
    "EditedTest",
    "Effect",
    "LostFault",
    "Observed",
    "Part",
    "Reading",
    "Rewrite",
    "described",
    "edited_inline_parts",
    "effect_of",
    "read_edits",
    "with_tests_of",
]
