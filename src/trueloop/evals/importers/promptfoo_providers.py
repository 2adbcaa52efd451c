"""promptfoo's providers, as targets."""

import contextlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from trueloop.core.values import as_text
from trueloop.evals.importers.losses import NotCarried
from trueloop.evals.importers.promptfoo_files import ADAPTER, CODE, FILE, ConfigFiles, items_of
from trueloop.evals.importers.promptfoo_models import Differs, model_of
from trueloop.evals.spec import template

_FIELDS = re.compile(r"""json((?:\.(?!length\b)\w+|\[\d+\]|\[(?:'[^']*'|"[^"]*")\])*)""")
_PROMPT = re.compile(r"\{\{\s*prompt\s*\}\}")
_DUMPED = re.compile(r"\{\{\s*([\w.]+)\s*\|\s*dump(?:\s*\|\s*safe)?\s*\}\}")
_NUNJUCKS = re.compile(r"\{\{|\{%")


@dataclass(frozen=True)
class Provider:
    id: str
    config: Mapping[str, Any]
    keys: Mapping[str, Any]
    """The others, such as `label` and `transform`."""

    @classmethod
    def of(cls, written: Any) -> Self:
        if not isinstance(written, Mapping):
            return cls(str(written), {}, {})
        settings = next(iter(written.values()), None)
        if len(written) == 1 and isinstance(settings, Mapping) and "config" not in written:
            written = {"label": settings.get("id"), **settings, "id": next(iter(written))}
        keys = {key: value for key, value in written.items() if key not in ("id", "config") and value is not None}
        return cls(str(written.get("id")), written.get("config") or {}, keys)


def target_of(
    provider: Provider, config: dict[str, Any], files: ConfigFiles, differs: Differs
) -> tuple[dict[str, Any], list[Any]]:
    """The target, and the adapter's steps for its output. Takes what it understands out of `config`."""
    name = re.sub(r"^python:", FILE, provider.id)
    name = FILE + name if CODE.fullmatch(name) and not name.startswith((FILE, "exec:", "http")) else name
    steps: list[Any] = []
    if name == "echo" or name.startswith("exec:") or (name.startswith(FILE) and CODE.fullmatch(name)):
        target: dict[str, Any] = {"python": f"{ADAPTER}:provider", "with": _script(name, config, files)}
    elif name in ("http", "https") or name.startswith(("http://", "https://")):
        target = {"http": _http(name, config, files, steps, differs)}
    else:
        target = {"model": _model(name, config, files, steps, differs)}
    if delay := provider.keys.get("delay"):
        differs("a delay is a limit on the rate for a model or a service, and is left out for a script")
        for kind in target.keys() & {"model", "http"}:
            target[kind]["rate"] = 1000 / delay
    if code := provider.keys.get("transform"):
        steps.append({"code": files.code(code)})
    return target, steps


def _script(name: str, config: dict[str, Any], files: ConfigFiles) -> dict[str, Any]:
    options: dict[str, Any] = {"id": files.code(name)}
    if name.startswith("exec:") and files.in_suite(".") != ".":
        options["folder"] = files.in_suite(".")
    if config:
        options["config"] = files.filled(config)
    for key in config.keys() - {"pythonExecutable"}:
        del config[key]
    return options


def _model(name: str, config: dict[str, Any], files: ConfigFiles, steps: list[Any], differs: Differs) -> dict[str, Any]:
    config |= files.filled(config)
    tools = [tool for each in items_of(config.pop("tools", None)) for tool in items_of(each)]
    if functions := config.pop("functions", None):
        differs("functions are sent as tools, which have taken their place in OpenAI's API")
        tools += [
            {"type": "function", "function": each} if isinstance(each, dict) else each for each in items_of(functions)
        ]
        steps.append({"read": "function_call"})
    if choice := config.pop("function_call", None):
        config["tool_choice"] = {"type": "function", "function": choice} if isinstance(choice, dict) else choice
    if any(not isinstance(tool, dict) for tool in tools):
        raise NotCarried("tools that come from code")
    if name.startswith("anthropic") and tools:
        differs("tool calls are in the output in the form of OpenAI's API")
    model: dict[str, Any] = {**model_of(name, config, differs), "score_cut_replies": True}
    if tools and all(tool.get("type", "function") == "function" for tool in tools):
        model["tools"] = tools
    elif tools:
        model["settings"] = model.get("settings", {}) | {"tools": tools}
    if _has_templates([model.get("settings"), tools]):
        raise NotCarried("a model whose settings or tools have variables in them")
    reply = model.get("settings", {}).get("response_format") or {}
    if reply.get("type") == "json_schema":
        steps.append({"read": "json"})
    if reply and model["name"].startswith("openai:"):  # The API of responses has another place for it.
        flat = {key: item for key, item in {**reply, **reply.get("json_schema", {})}.items() if key != "json_schema"}
        del model["settings"]["response_format"]
        model["settings"]["text"] = {"format": {"name": "response", **flat} if "schema" in flat else flat}
    return model


def _has_templates(value: Any) -> bool:
    return bool(_NUNJUCKS.search(re.sub(r"\{\{ *env\.\w+ *\}\}", "", as_text(value))))


def _http(name: str, config: dict[str, Any], files: ConfigFiles, steps: list[Any], differs: Differs) -> dict[str, Any]:
    if blocking := [key for key in ("request", "transformRequest", "multipart") if key in config]:
        raise NotCarried(f"an HTTP provider with '{blocking[0]}' has no counterpart; give its url and body instead")
    names = {"method": "method", "headers": "headers", "queryParams": "query", "body": "body", "maxRetries": "retries"}
    http = {"url": config.pop("url", name)} | {ours: config.pop(key) for key, ours in names.items() if key in config}
    http = files.filled(http)
    if isinstance(http.get("body"), str):
        with contextlib.suppress(ValueError):
            http["body"] = json.loads(_DUMPED.sub(r'"{{\1}}"', http["body"]))
    written = json.dumps(http)
    written = re.sub(r"\{\{ *(?=(?:input|expected|id|trial)\b)", "{{vars.", written)
    if _NUNJUCKS.search(template.PLACEHOLDER.sub("", written)):
        raise NotCarried("an HTTP provider with Nunjucks filters or tags; only {{name}} is filled in there")
    if re.search(r'"\{\{(?! *(?:prompt|env)\b)[^{}]*\}\}"', written):
        differs("a variable that fills a field of the request alone keeps its type, and does not become a text")
    filled: dict[str, Any] = json.loads(_PROMPT.sub("{{input}}", written))
    if code := config.pop("transformResponse", None) or config.pop("responseParser", None):
        if path := _FIELDS.fullmatch(code.replace("?.", ".").strip()):
            filled["output"] = f"${path[1]}"
        else:
            steps.append({"response": files.code(code)})
    return filled
