"""Running other programs: with a time limit, a cap on output, and no process left behind."""

from trueloop.process.spawn import Finished, called_off, run, shell, stopping

__all__ = ["Finished", "called_off", "run", "shell", "stopping"]
