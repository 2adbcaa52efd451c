"""Outside commands that work on a copy of the project: the coding-agent CLIs we know, and any shell command."""

from trueloop.agents.agent import Agent, resolve
from trueloop.agents.presets import PRESETS
from trueloop.agents.turn import Price, Reply, Report, Trouble, Turn

__all__ = ["PRESETS", "Agent", "Price", "Reply", "Report", "Trouble", "Turn", "resolve"]
