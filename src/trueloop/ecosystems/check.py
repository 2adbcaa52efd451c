"""A check: a command that runs tests, a linter or a build."""

from trueloop.core.fields import InnerPath, Text
from trueloop.core.specs import Spec

REPORT = "{report}"


class Check(Spec):
    run: Text
    """A shell command. `{report}` stands for the file or folder where it writes its test results."""
    report: InnerPath | None = None
    """A file, folder or glob where the command leaves test results of its own accord."""
    only_new: bool = False
    """For a linter or a type checker: the errors that it finds at the freeze do not count, even if they move."""
