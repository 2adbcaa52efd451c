"""What test runners, linters and compilers say, read into results and short excerpts."""

from trueloop.ecosystems.reports.logs import count_findings, excerpt
from trueloop.ecosystems.reports.reading import read_tests
from trueloop.ecosystems.reports.seen import BrokenReport

__all__ = ["BrokenReport", "count_findings", "excerpt", "read_tests"]
