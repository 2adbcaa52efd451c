"""Running other programs: with a time limit, a cap on output, and no process left behind."""

from trueloop.runtime.process.spawn import REAPER, Finished, called_off, run, shell, stopping

__all__ = ["REAPER", "Finished", "called_off", "run", "shell", "stopping"]
