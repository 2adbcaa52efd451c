"""mini-swe-agent and aider reach their models through LiteLLM."""

from collections.abc import Mapping

from trueloop.agents.driver import home
from trueloop.agents.needs import SettingsFolder
from trueloop.agents.presets.providers import USUAL_KEYS

VARIABLES = rf"LITELLM_\w+|SSL_(VERIFY|CERTIFICATE|SECURITY_LEVEL)|TIKTOKEN_CACHE_DIR|{USUAL_KEYS}"
# They name its exceptions instead of a status.
STATUS_OF_ERROR = {
    **dict.fromkeys(("APIConnectionError", "APIError", "Timeout"), 0),
    **dict.fromkeys(("BadRequestError", "ContextWindowExceededError", "ContentPolicyViolationError"), 400),
    "AuthenticationError": 401,
    "PermissionDeniedError": 403,
    "NotFoundError": 404,
    **dict.fromkeys(("RateLimitError", "RouterRateLimitError"), 429),
    **dict.fromkeys(("InternalServerError", "BadGatewayError", "ServiceUnavailableError"), 500),
}


def logins(env: Mapping[str, str]) -> list[SettingsFolder]:
    """The folders where LiteLLM keeps the logins of subscriptions, such as GitHub Copilot's and ChatGPT's."""
    return [SettingsFolder(folder, ("*.json",)) for folder in home(env).glob(".config/litellm/*/")]
