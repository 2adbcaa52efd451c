"""The allow-list of variables: those that find and set up tools, and those that are asked for by name."""

import re
from collections.abc import Iterable, Mapping

from trueloop.ecosystems import toolchains
from trueloop.ecosystems.logins import address_without_login

_GENERAL = (
    r"PATH|HOME|USER|LOGNAME|SHELL|LANG|LANGUAGE|LC_\w+|TZ|TMPDIR",
    "SSL_CERT_(FILE|DIR)|CURL_CA_BUNDLE|(?i:(https?|all|no)_proxy)",
)
_HARMLESS = re.compile("|".join((*_GENERAL, *toolchains.VARIABLES)))
_INDEX = re.compile("INDEX|REGISTRY|REPOSITORIES|FIND_LINKS|GOPROXY", re.IGNORECASE)
_LOGIN = re.compile(r"://[^/\s]*@|(?:password|token|secret)=", re.IGNORECASE)


def withheld_variables(env: Mapping[str, str], names: Iterable[str] = ()) -> dict[str, str]:
    allowed = allowed_variables(env, names)
    return {name: value for name, value in env.items() if allowed.get(name) != value}


def allowed_variables(env: Mapping[str, str], names: Iterable[str] = ()) -> dict[str, str]:
    """Those in `names`, and the harmless ones whose value holds no login, as a proxy's address may.

    A package index loses only its login. Without the variable, a private name would be looked up in the public index.
    """
    known = {name: value for name, value in env.items() if _HARMLESS.fullmatch(name)}
    known |= {name: address_without_login(value) for name, value in known.items() if _INDEX.search(name)}
    harmless = {name: value for name, value in known.items() if not _LOGIN.search(value)}
    return harmless | {name: env[name] for name in names if name in env}
