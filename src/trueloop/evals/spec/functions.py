"""The user's own code around a target or a scorer, and how a case's input is made."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from trueloop.core.fields import Text, short_form
from trueloop.core.specs import Spec


class Function(Spec):
    """It is called with one value, and may also take `trial`, the case's `input`, and `options`."""

    python: Text
    """`module:function`."""
    options: Any = Field(default=None, alias="with")
    """Handed to its parameter `options`."""


class InputMaker(Spec):
    """Makes each case's input from its `vars`. What spells a chat, in JSON or YAML, becomes one."""

    nunjucks: str | list[Any] | dict[str, Any] | None = None
    """A template with conditions, loops and filters, or a chat of such templates."""
    file: Text | None = None
    """Or a file with one."""
    python: Text | None = None
    """Or `module:function`, which is called with the `vars`."""
    options: Any = Field(default=None, alias="with")
    """Handed to the function's parameter `options`."""
    render: bool = False
    """What the function returns is a template."""
    label: Text | None = None
    """Its name in a matrix."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(way is not None for way in (self.nunjucks, self.file, self.python)) != 1:
            raise ValueError("give exactly one of nunjucks, file and python")
        return self


FunctionSpec = Annotated[Function, short_form("python", Function)]
InputSpec = Annotated[InputMaker, short_form("nunjucks", InputMaker)]
