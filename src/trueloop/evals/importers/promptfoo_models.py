"""promptfoo's model providers, with the defaults that it gives them."""

import os
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from trueloop.evals.importers.losses import NotCarried
from trueloop.evals.spec.targets import VARIABLE

DEFAULT_GRADER = "openai:chat:gpt-5.5-2026-04-23"
DEFAULT_EMBEDDER = "openai:embedding:text-embedding-3-large"

Differs = Callable[[str], None]
"""Is told of what is carried over with a difference."""

_ID = re.compile(r"([a-z]+):(?:(chat|messages|completion|converse|responses|embeddings?):)?(.+)")
_NO_CHAT = re.compile(
    r"(?:assistant|image|video|audio|realtime|agents?|live|moderation|transcription|chatkit|kb)\b|codex|claude-(?:agent|code)"
)
_COMPATIBLE = {
    "openrouter": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "groq": ("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "togetherai": ("https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    "deepseek": ("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    "xai": ("https://api.x.ai/v1", "XAI_API_KEY"),
    "perplexity": ("https://api.perplexity.ai", "PERPLEXITY_API_KEY"),
    "fireworks": ("https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY"),
    "cerebras": ("https://api.cerebras.ai/v1", "CEREBRAS_API_KEY"),
    "mistral": ("https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    "hyperbolic": ("https://api.hyperbolic.xyz/v1", "HYPERBOLIC_API_KEY"),
    "github": ("https://models.github.ai/inference", "GITHUB_TOKEN"),
    "huggingface": ("https://router.huggingface.co/v1", "HF_TOKEN"),
    "llamaapi": ("https://api.llama.com/compat/v1", "LLAMA_API_KEY"),
    "aimlapi": ("https://api.aimlapi.com/v1", "AIML_API_KEY"),
    "cometapi": ("https://api.cometapi.com/v1", "COMETAPI_KEY"),
    "google": ("https://generativelanguage.googleapis.com/v1beta/openai", "GOOGLE_API_KEY"),
    "litellm": ("http://localhost:4000", None),
    "ollama": ("http://localhost:11434/v1", None),
    "azure": (None, "AZURE_API_KEY"),
    "azureopenai": (None, "AZURE_API_KEY"),
}
"""The address of each one's OpenAI-compatible API, and the variable with its key."""
_THROUGH_PYDANTIC_AI = {"openai": "openai", "anthropic": "anthropic", "bedrock": "bedrock", "vertex": "google-cloud"}
_HAVE_ANOTHER_API = ("google", "ollama", "azure", "azureopenai")
_REASONS = re.compile(r"(?:^|/)(?:o[134]|gpt-5)")
_RENAMED = {
    **dict.fromkeys(("num_predict", "maxOutputTokens", "max_completion_tokens", "max_output_tokens"), "max_tokens"),
    **dict.fromkeys(
        ("maxTokens", "maxTokenCount", "max_tokens_to_sample", "max_gen_len", "max_new_tokens"), "max_tokens"
    ),
    "topP": "top_p",
    "stopSequences": "stop",
    "maxRetries": "retries",
}
_SETTINGS = (
    *("seed", "top_p", "presence_penalty", "frequency_penalty", "stop", "tool_choice", "response_format"),
    *("reasoning_effort", "reasoning", "verbosity", "service_tier", "user", "metadata", "store", "instructions"),
)
_OF_ANTHROPIC = ("top_k", "thinking", "stop_sequences")


def model_of(name: str, config: dict[str, Any], differs: Differs) -> dict[str, Any]:
    """Takes what it understands out of `config`."""
    named = _ID.fullmatch(name)
    if not named or named[1] not in (*_COMPATIBLE, *_THROUGH_PYDANTIC_AI) or _NO_CHAT.match(named[3]):
        raise NotCarried(f"the provider '{name}' has no counterpart; point `target` at it as a function or a command")
    provider, api, model = named.groups()
    if (api == "completion" and provider not in ("ollama", "bedrock")) or (provider == "huggingface" and api != "chat"):
        raise NotCarried(f"the provider '{name}' is no chat model")
    if provider in _HAVE_ANOTHER_API:
        differs(f"{provider} is reached through its OpenAI-compatible API")
    if provider in ("bedrock", "vertex"):
        region = config.pop("region", None)
        differs(f"{provider} needs pydantic-ai's extra for it, and the region ({region or 'any'}) in the environment")
    address = _address(provider, api or "", model, config, differs)
    return address if api and api.startswith("embedding") else address | _settings(provider, model, config, differs)


def _address(provider: str, api: str, model: str, config: dict[str, Any], differs: Differs) -> dict[str, Any]:
    url, key_env = _COMPATIBLE.get(provider, (None, None))
    host = config.pop("apiHost", None)
    url = config.pop("apiBaseUrl", None) or (host and f"https://{host.removeprefix('https://')}/v1") or url
    key, own_variable = str(config.pop("apiKey", "")), config.pop("apiKeyEnvar", None)
    needs_key = config.pop("apiKeyRequired", True)
    in_key = VARIABLE.fullmatch(key)
    own_variable = own_variable or (in_key and in_key[1])
    if key and not in_key:
        differs("apiKey is not copied into the suite; a key comes from the provider's variable")
    if provider.startswith("azure"):
        config.pop("apiVersion", None)
        url = f"{url.rstrip('/').removesuffix('/v1')}/openai/v1" if url else "https://{{env.AZURE_API_HOST}}/openai/v1"
    if not url:
        if own_variable not in (None, f"{provider.upper()}_API_KEY"):
            differs(f"the key is read from {provider.upper()}_API_KEY, and not from {own_variable}")
        is_chat = provider == "openai" and api in ("", "chat")
        return {"name": f"{'openai-chat' if is_chat else _THROUGH_PYDANTIC_AI[provider]}:{model}"}
    if provider == "anthropic" or api == "responses":
        raise NotCarried(
            f"a {provider} provider with apiBaseUrl, which is not for chat completions; set {provider.upper()}_BASE_URL"
        )
    usual = key_env or ("OPENAI_API_KEY" if provider == "openai" else None)
    is_local = urlsplit(url).hostname in ("localhost", "127.0.0.1", "0.0.0.0", "::1")
    is_wanted = needs_key and (not is_local or (not key and (usual or "") in os.environ))
    variable = own_variable or (usual if is_wanted else None)
    return {"name": model, "url": url, **({"key_env": variable} if variable else {})}


def _settings(provider: str, model: str, config: dict[str, Any], differs: Differs) -> dict[str, Any]:
    for group in ("generationConfig", "textGenerationConfig", "inferenceConfig", "interfaceConfig"):
        config |= config.pop(group, {})
    if provider == "bedrock":
        config.pop("anthropic_version", None)  # Converse, which is used here, has no such field.
    if provider == "google" and config.pop("responseMimeType", None) == "application/json":
        config["response_format"] = {"type": "json_object"}
    reasons = provider != "anthropic" and bool(_REASONS.search(model))
    if reasons:  # promptfoo does not send these to such a model.
        config.pop("max_tokens", None)
        config.pop("temperature", None)
    config |= {ours: config.pop(theirs) for theirs, ours in _RENAMED.items() if theirs in config}
    has_defaults = (
        not config.pop("omitDefaults", False) and not reasons and provider not in ("ollama", "google", "vertex")
    )
    defaults: dict[str, Any] = {"temperature": 0, "max_tokens": 1024} if has_defaults else {}
    if "thinking" in config:
        defaults = {"max_tokens": 2048}
    if config.pop("showThinking", "thinking" in config):
        differs("reasoning goes into the trace, and is no part of the output")
    own = {key: config.pop(key) for key in ("temperature", "max_tokens", "retries", "headers") if key in config}
    known = (*_SETTINGS, *(_OF_ANTHROPIC if provider == "anthropic" else ()))
    settings = {key: config.pop(key) for key in known if key in config} | config.pop("passthrough", {})
    settings |= config.pop("extra_body", {})
    if "stop" in settings and provider in ("anthropic", "bedrock", "vertex"):
        settings["stop_sequences"] = settings.pop("stop")
    return defaults | own | ({"settings": settings} if settings else {})
