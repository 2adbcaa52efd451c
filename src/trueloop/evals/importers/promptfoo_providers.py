"""promptfoo's providers, as targets."""

import json
import re
from collections.abc import Mapping
from typing import Any

from trueloop.evals.importers.promptfoo_assertions import NotCarried

_MODEL = re.compile(
    r"(openai|anthropic|google|groq|mistral|deepseek|openrouter|ollama):(?:chat:|messages:|responses:)?(.+)"
)
_NO_CHAT = ("assistant:", "completion:", "embedding", "image:", "realtime:", "agents:")
_FIELDS = re.compile(r"""json((?:\.\w+|\[\d+\]|\[(?:'[^']*'|"[^"]*")\])*)""")
_PROMPT = re.compile(r"\{\{\s*prompt\s*\}\}")


def target_of(provider: Any) -> tuple[dict[str, Any], list[str]]:
    """The target, and the provider's settings that it has no place for."""
    name, config, others = _parts(provider)
    if name == "echo":
        target: dict[str, Any] = {"command": "cat"}
    elif name.startswith("exec:"):
        # The script takes the prompt, its settings and a context as arguments.
        target = {"command": f"""{name.removeprefix("exec:").strip()} "$(cat)" '{{}}' '{{}}'"""}
        others.append("the settings and the context that the script is given, which are now empty")
    elif name in ("http", "https") or name.startswith(("http://", "https://")):
        target = {"http": _http(name, config)}
    else:
        target = {"model": _model(name, config)}
    return target, [*others, *config]


def model_of(provider: Any) -> dict[str, Any]:
    return _model(*_parts(provider)[:2])


def _parts(provider: Any) -> tuple[str, dict[str, Any], list[str]]:
    if not isinstance(provider, Mapping):
        return str(provider), {}, []
    settings = next(iter(provider.values()), None)
    if len(provider) == 1 and isinstance(settings, Mapping):
        provider = {**settings, "id": next(iter(provider))}
    others = [key for key in provider if key not in ("id", "label", "config")]
    return str(provider.get("id")), dict(provider.get("config") or {}), others


def _model(name: str, config: dict[str, Any]) -> dict[str, Any]:
    """Takes what it understands out of `config`, as `_http` does."""
    match = _MODEL.fullmatch(name)
    if not match or match[2].startswith(_NO_CHAT):
        raise NotCarried(f"the provider '{name}' has no counterpart; point `target` at it as a function or a command")
    model = {"name": f"{match[1]}:{match[2]}"}
    if match[1] == "openai" and "apiBaseUrl" in config:
        model = {"name": match[2], "url": config.pop("apiBaseUrl")}
        model |= {"key_env": config.pop("apiKeyEnvar")} if "apiKeyEnvar" in config else {}
    return model | {key: config.pop(key) for key in ("temperature", "max_tokens") if key in config}


def _http(name: str, config: dict[str, Any]) -> dict[str, Any]:
    if blocking := [key for key in ("request", "transformRequest", "multipart") if key in config]:
        raise NotCarried(f"an HTTP provider with '{blocking[0]}' has no counterpart; give its url and body instead")
    names = {"method": "method", "headers": "headers", "queryParams": "query", "body": "body"}
    http = {"url": config.pop("url", name)} | {ours: config.pop(key) for key, ours in names.items() if key in config}
    for key in ("transformResponse", "responseParser"):
        if path := _FIELDS.fullmatch(str(config.get(key)).replace("?.", ".").strip()):
            http["output"] = f"${path[1]}"
            del config[key]
    filled: dict[str, Any] = json.loads(_PROMPT.sub("{{input}}", json.dumps(http)))
    return filled
