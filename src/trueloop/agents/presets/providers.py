"""What the providers of models need. A cloud's login opens much more, so it goes only where that is chosen."""

import re
from collections.abc import Mapping
from pathlib import Path

from trueloop.agents.driver import home
from trueloop.agents.needs import Needs

_ENDINGS = r"_(API_?KEY|API_TOKEN|API_BASE|BASE_URL)"
USUAL_KEYS = (
    r"(OPENAI|ANTHROPIC|OPENROUTER|OLLAMA|AZURE_(API|OPENAI|AI|RESOURCE|COGNITIVE))_\w+"
    r"|(GEMINI|GOOGLE|GOOGLE_GENERATIVE_AI|DEEPSEEK|GROQ|MISTRAL|CODESTRAL|COHERE|XAI|CEREBRAS|TOGETHER(AI)?"
    rf"|FIREWORKS(_AI)?|DEEPINFRA|MOONSHOT|KIMI|DASHSCOPE|ZHIPU|ZAI|MINIMAX|LM_?STUDIO|HOSTED_VLLM|AI_GATEWAY){_ENDINGS}"
)
"""For a CLI that works with any provider. Another's key is given when a model of that provider is chosen."""

_ON = r"\W+(?:1|true|yes|on)\b"
_MODEL = re.compile(r"""(?im)(?:model[\w-]*|^-m)["']?[\s:=]+["']?([a-z][\w-]*)/""")
_AWS = re.compile(rf"(?i)USE_(?:BEDROCK|MANTLE|ANTHROPIC_AWS){_ON}|amazon-bedrock|\b(?:bedrock|sagemaker)\w*/")
_GOOGLE = re.compile(
    rf"(?i)USE_(?:VERTEX(?:AI)?|ANTHROPIC_GOOGLE_CLOUD|GCA|COMPUTE_ADC){_ON}"
    r"|vertex[-_]ai|google-vertex|compute-default-credentials"
)
_AZURE = re.compile(rf"(?i)USE_FOUNDRY{_ON}|\bazure[\w-]*/")


def of_chosen_providers(choices: str, env: Mapping[str, str]) -> Needs:
    """What the providers that are named in `choices` need.

    `choices` are a CLI's arguments, its own variables and its settings, as text.
    """
    providers = {"_?".join(re.sub(r"[_-]", "", name).upper()) for name in _MODEL.findall(choices)}
    needs = Needs(tuple(f"{provider}(_?AI)?{_ENDINGS}" for provider in sorted(providers)))
    if _AWS.search(choices):
        needs += Needs((r"AWS_\w+",), read=(home(env) / ".aws",))
    if _GOOGLE.search(choices):
        folder = Path(env.get("CLOUDSDK_CONFIG") or home(env) / ".config/gcloud")
        files = ("application_default_credentials.json", "active_config", "configurations")
        names = (
            r"GOOGLE_(APPLICATION_CREDENTIALS|(CLOUD|VERTEX)_\w+)|GCLOUD_PROJECT|CLOUD_ML_REGION|CLOUDSDK_\w+|VERTEX\w+"
        )
        needs += Needs((names,), read=tuple(folder / name for name in files))
    if _AZURE.search(choices):
        names = r"AZURE_(CLIENT_\w+|TENANT_ID|AUTHORITY_HOST|FEDERATED_TOKEN_FILE|AD_TOKEN|CONFIG_DIR)"
        needs += Needs((names,), read=(home(env) / ".azure",))
    return needs
