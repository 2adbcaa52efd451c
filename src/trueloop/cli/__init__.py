"""The command line: parse, call a use case, print."""

from trueloop.cli.group import main

__all__ = ["main"]
