"""What test runners, linters and compilers say, read into results and short excerpts."""

from trueloop.readers.logs import count_findings, excerpt
from trueloop.readers.reading import read_tests
from trueloop.readers.seen import BrokenReport

__all__ = ["BrokenReport", "count_findings", "excerpt", "read_tests"]
