"""The coding-agent CLIs that we know how to drive. None fixes a model or a provider: the user's settings choose."""

from trueloop.agents.presets.aider import Aider
from trueloop.agents.presets.claude import Claude
from trueloop.agents.presets.codex import Codex
from trueloop.agents.presets.gemini import Gemini
from trueloop.agents.presets.mini import Mini
from trueloop.agents.presets.opencode import Opencode
from trueloop.agents.presets.preset import Preset

PRESETS: dict[str, type[Preset]] = {preset.name: preset for preset in (Claude, Codex, Gemini, Aider, Opencode, Mini)}

__all__ = ["PRESETS", "Preset"]
