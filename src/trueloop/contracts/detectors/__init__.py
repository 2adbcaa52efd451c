"""Reading a change: signs in product code that the tests are being gamed, and protected files being weakened."""

from trueloop.contracts.detectors.change import new_suppressions, read_change
from trueloop.contracts.detectors.inline_tests import edited_doctests, edits_examples
from trueloop.contracts.detectors.protected import weakening
from trueloop.contracts.detectors.skips import unskipped

__all__ = ["edited_doctests", "edits_examples", "new_suppressions", "read_change", "unskipped", "weakening"]
