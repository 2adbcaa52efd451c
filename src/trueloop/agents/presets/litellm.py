"""mini-swe-agent and aider reach their models through LiteLLM, and name its exceptions instead of a status."""

STATUS_OF_ERROR = {
    **dict.fromkeys(("APIConnectionError", "APIError", "Timeout"), 0),
    **dict.fromkeys(("BadRequestError", "ContextWindowExceededError", "ContentPolicyViolationError"), 400),
    "AuthenticationError": 401,
    "PermissionDeniedError": 403,
    "NotFoundError": 404,
    **dict.fromkeys(("RateLimitError", "RouterRateLimitError"), 429),
    **dict.fromkeys(("InternalServerError", "BadGatewayError", "ServiceUnavailableError"), 500),
}
