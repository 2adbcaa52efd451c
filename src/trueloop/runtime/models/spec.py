"""How a spec file names a language model."""

from typing import Annotated, Any, Self

from pydantic import Field, StringConstraints, model_validator

from trueloop.core.fields import Seconds, Text
from trueloop.core.specs import Spec


def is_address(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


class ModelPrice(Spec):
    """Dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class Model(Spec):
    name: Text
    """`provider:model`, or with `url` the name that the server knows."""
    url: Text | None = None
    """The address of an OpenAI-compatible server, usually ending in /v1."""
    key_env: Annotated[str, StringConstraints(pattern=r"^[A-Za-z_]\w*$")] | None = None
    """With `url`: the variable that holds its key. No other key is ever sent there."""
    temperature: float | None = Field(default=None, ge=0)
    max_tokens: int | None = Field(default=None, ge=1)
    settings: dict[Text, Any] = Field(default_factory=dict)
    """More fields for each request, such as `seed` or `top_p`."""
    headers: dict[Text, str] = Field(default_factory=dict)
    rate: float | None = Field(default=None, gt=0)
    """Most requests a second."""
    price: ModelPrice | None = None
    """For a model whose price is not public."""
    retries: int = Field(default=4, ge=0, le=20)
    timeout: Seconds = 300
    """Seconds for one request."""

    @model_validator(mode="after")
    def _key_goes_with_url(self) -> Self:
        if self.key_env and not self.url:
            raise ValueError("key_env goes with url; a provider reads its own variable, such as OPENAI_API_KEY")
        return self

    @property
    def is_self_hosted(self) -> bool:
        """Its server may be as small as one laptop, and its price is not public."""
        return bool(self.url) or self.name.startswith("ollama:")
