"""The options of every command that takes a language model."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from trueloop.runtime.models.spec import Model

Command = Callable[..., Any]

_OPTIONS = (
    click.option("--model-url", metavar="URL", help="With --model: an OpenAI-compatible server."),
    click.option("--key-env", metavar="NAME", help="With --model-url: the variable that holds its key."),
    click.option(
        "--model-setting",
        "model_settings",
        metavar="KEY=VALUE",
        multiple=True,
        help="With --model: such as temperature=0 or seed=7. May be repeated.",
    ),
)


def model_options(purpose: str) -> Callable[[Command], Command]:
    """Adds `--model`, with its address and settings. The command gets `model`, which is a `Model` or None."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_model(
            model: str | None, model_url: str | None, key_env: str | None, model_settings: Sequence[str], **others: Any
        ) -> Any:
            is_named = model or model_url or key_env or model_settings
            return command(model=_model(model, model_url, key_env, model_settings) if is_named else None, **others)

        for option in reversed(_OPTIONS):
            option(with_model)
        return click.option("--model", metavar="NAME", help=purpose)(with_model)

    return decorate


def _model(name: str | None, url: str | None, key_env: str | None, settings: Sequence[str]) -> "Model":
    """A setting is one of a model's keys in a suite, or else a field of the request."""
    from trueloop.core import specs
    from trueloop.runtime.models.spec import Model

    keys: dict[str, Any] = {"name": name, "url": url, "key_env": key_env}
    fields: dict[str, Any] = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not equals:
            raise click.BadParameter("give KEY=VALUE, such as temperature=0", param_hint="--model-setting")
        (keys if key in Model.model_fields else fields)[key] = specs.parse(value.encode(), f"--model-setting {key}")
    return specs.validate(Model, {"settings": fields, **keys}, "--model")
