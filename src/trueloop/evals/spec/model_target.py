"""How a suite describes a language model as its target, and one that plays the target's user."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from trueloop.core.fields import Text, short_form
from trueloop.core.specs import Spec
from trueloop.runtime.models.spec import Model

ModelSpec = Annotated[Model, short_form("name", Model)]


class ToolSpec(Spec):
    """A tool that the model may call. With neither `result` nor `python`, the call is the trial's output."""

    name: Text
    description: str = ""
    parameters: dict[str, Any] = Field(default_factory=lambda: {"type": "object", "properties": {}})
    strict: bool | None = None
    result: Any = None
    """What every call gets back. It may hold the case's values, and `{{arguments.NAME}}`."""
    python: Text | None = None
    """`module:function`, which is called with the arguments by name."""


def _in_any_dialect(value: Any) -> Any:
    """OpenAI nests a tool under `function`, and Anthropic calls its parameters `input_schema`."""
    if not isinstance(value, Mapping):
        return value
    flat = {**value, **value["function"]} if isinstance(value.get("function"), Mapping) else dict(value)
    if flat.get("type", "function") != "function":
        raise ValueError(f"only functions can be tools; send one of the type '{flat['type']}' through `settings`")
    renamed = {"input_schema": "parameters"}
    return {renamed.get(key, key): item for key, item in flat.items() if key not in ("type", "function")}


class ToolList(Spec):
    tools: tuple[Annotated[ToolSpec, BeforeValidator(_in_any_dialect, json_schema_input_type=dict[str, Any])], ...] = ()
    """As in OpenAI's API, each with its `result` or its `python` function."""


class ModelTarget(ToolList, Model):
    system: Text | None = None
    system_file: Text | None = None
    prompt: Text | list[dict[str, Any]] = "{{input}}"
    """A text, or a chat as a list of `{role, content}`."""
    prompt_file: Text | None = None
    """Files let `improve` edit the prompts while the suite stays frozen. One in JSON or YAML may hold a chat."""
    tools_file: Text | None = None
    """A list of more tools, in JSON or YAML."""
    tool_rounds: int = Field(default=10, ge=1, le=200)
    """How often in one turn the model may get results from tools."""
    json_schema: dict[str, Any] | Text | None = None
    """The server holds replies to this schema, given in place or as a file."""
    score_cut_replies: bool = False
    """Score a reply that ran into its limit of tokens, as when `max_tokens: 1` is meant. Otherwise it is an error."""

    @property
    def files(self) -> list[str]:
        named = (self.system_file, self.prompt_file, self.tools_file, self.json_schema)
        return [name for name in named if isinstance(name, str)]


ModelTargetSpec = Annotated[ModelTarget, short_form("name", ModelTarget)]


class SimulatedUser(Spec):
    """A model that talks with the target. The last reply is the output, and judges see every turn."""

    model: ModelSpec
    goal: Text = "{{input}}"
    """Who the user is and what they want."""
    turns: int = Field(default=5, ge=1, le=200)
    """The most that the user says. They stop sooner when the goal is met, or out of reach."""
