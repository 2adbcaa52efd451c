"""JavaScript's regular expressions, as Python's that match the same."""

import re

from trueloop.evals.importers.losses import NotCarried

_TOKEN = re.compile(r"\\k<\w+>|\\.|\[\^?(?:\\.|[^\]\\])*\]|\(\?<(?=\w)|\(\?[a-z]|\{,|.", re.DOTALL)
_SPACES = r"\s\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_RESPELT = {
    "$": r"\Z",
    ".": r"[^\n\r\u2028\u2029]",
    "(?<": "(?P<",
    "[^]": r"[\s\S]",
    "[]": "(?!)",
    "{,": r"\{,",
    r"\s": f"[{_SPACES}]",
    r"\S": f"[^{_SPACES}]",
}
_ESCAPES = "bBdDfnrsStuvwWx"


def in_python(pattern: str) -> str:
    """There, `\\w`, `\\d` and `\\b` know only ASCII, and `$` does not match before a last line break."""
    translated = "".join(map(_respelt, _TOKEN.findall(pattern)))
    translated = f"(?a){translated}" if re.search(r"\\[wdbs]", translated, re.IGNORECASE) else translated
    try:
        re.compile(translated)
    except re.error as error:
        raise NotCarried(f"the pattern {pattern}, which Python cannot read: {error}") from None
    return translated


def _respelt(token: str) -> str:
    if token in _RESPELT:
        return _RESPELT[token]
    if token.startswith("(?"):
        raise NotCarried("a pattern with flags in it, which JavaScript refuses, so that it always fails in promptfoo")
    if token.startswith(r"\k<"):
        return f"(?P={token[3:-1]})"
    if token.startswith("[") and len(token) > 1:
        return "[" + re.sub(r"\\.|\[", lambda part: {r"\s": _SPACES, "[": r"\["}.get(part[0], part[0]), token[1:])
    is_needless_escape = len(token) == 2 and token[1].isalpha() and token[1] not in _ESCAPES
    return token[1] if is_needless_escape else token
