"""Reading a change: signs in product code that the tests are being gamed, and protected files being weakened."""

from trueloop.signs.change import new_suppressions, read_change
from trueloop.signs.inline_tests import edited_doctests, edits_examples
from trueloop.signs.protected import weakening
from trueloop.signs.skips import unskipped

__all__ = ["edited_doctests", "edits_examples", "new_suppressions", "read_change", "unskipped", "weakening"]
