"""Reading a change: signs in product code that the tests are being gamed, and protected files being weakened."""

from trueloop.signs.change import read_change
from trueloop.signs.protected import weakening

__all__ = ["read_change", "weakening"]
