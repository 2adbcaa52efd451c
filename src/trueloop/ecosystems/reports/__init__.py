"""What test runners, linters and compilers say, read into results and short excerpts."""

from trueloop.ecosystems.reports.findings import Finding, findings_in, with_sources
from trueloop.ecosystems.reports.logs import excerpt
from trueloop.ecosystems.reports.reading import read_tests
from trueloop.ecosystems.reports.seen import BrokenReport

__all__ = ["BrokenReport", "Finding", "excerpt", "findings_in", "read_tests", "with_sources"]
