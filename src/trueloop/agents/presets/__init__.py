"""The coding-agent CLIs that we know how to drive."""

from trueloop.agents.presets.preset import Preset

PRESETS: dict[str, type[Preset]] = {}

__all__ = ["PRESETS", "Preset"]
