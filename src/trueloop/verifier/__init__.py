"""Checking a generated page against its source. A library: it keeps no record, and knows nothing of loops."""

from trueloop.verifier.finding import Filtered, Finding, Verification
from trueloop.verifier.verifier import Verifier, verify

__all__ = ["Filtered", "Finding", "Verification", "Verifier", "verify"]
