"""Reading what a change did to existing tests, without running them.

`parts.py` takes a test file apart, `rewrites.py` finds what became of each part, and `inline.py` does for tests inside
product files what a checkout does for the others. The runs that judge an edit are in `gate/edited_tests.py`.
"""

from trueloop.contracts.edits.inline import edits_inline_tests, with_tests_of
from trueloop.contracts.edits.parts import Part
from trueloop.contracts.edits.rewrites import Rewrite, read_edits

__all__ = ["Part", "Rewrite", "edits_inline_tests", "read_edits", "with_tests_of"]
