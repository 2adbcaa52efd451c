"""What counts as a secret: in variables, in `.env` files, and typed into code or settings."""

import functools
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from urllib.parse import parse_qsl, quote, quote_plus, unquote

MASK = "[secret]"
_SHORTEST = 8  # Masking a shorter value, such as "true", would garble ordinary text.
_SHORTEST_SPELLING = 4
_LONGEST_WORD = 19
_MOST_UNDER_A_NAME = 100  # More values than this are a column of data, such as ids under "key".

_SECRET_NAME = re.compile(
    r"KEY(?!BOARD|MAP|RING|WORD|CLOAK|SPACE)|TOKEN(?!I[SZ]|S(?![A-Z]))|SECRET|PASS(?:W|PHRASE|CODE)|CREDENTIAL"
    r"|AUTH(?!OR(?!I[SZ]))|WEBHOOK|(?<![A-Z])(?:PASS|PWD|PW|PAT|JWT|COOKIE|BEARER|SALT)(?![A-Z])|(?:PG|DB|SSH)PASS",
    re.IGNORECASE,
)
# Such a name says where a secret is, or how it is used.
_NAME_OF_A_SETTING = re.compile(
    r"_(?:FILE|PATH|DIR|SOCK|NAME|ENV|HEADER|TYPE|METHOD|MODE|PROVIDER|BACKEND|ALGORITHM|PREFIX|DOMAIN|HOST"
    r"|ENCODING|LIMIT|BUDGET|LENGTH|SIZE|TTL|EXPIRY|TIMEOUT|ISSUER|AUDIENCE|SCOPES?|ENABLED|VERSION|REGION)$"
    r"|(?:SORT|PARTITION|FOREIGN)_KEY$|AUTH_USER(?:NAME|_MODEL)?$"
    r"|^(?:OLD)?PWD$|^XAUTHORITY$",
    re.IGNORECASE,
)
# Prefixes by which providers mark their keys, so that these are known under any name.
_BRANDED = re.compile(
    r"(?<![\w-])(?:sk-[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}"
    r"|xox[abeprs]-[\w-]{20,}|A[KS]IA[0-9A-Z]{16}|AIza[\w-]{35}|hf_[A-Za-z0-9]{30,}|npm_[A-Za-z0-9]{30,}"
    r"|eyJ[\w-]{8,}+\.eyJ[\w-]++\.[\w-]+)",
    re.ASCII,
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----([^-]{1,20000})")
_URL_PASSWORD = re.compile(r"""://[^/@:\s]{0,200}:([^/@\s]{1,500}(?:@[^/@\s"',;?]{1,100})?)@""")
# Where a key stands with no name: alone before the host of an address, or in a header.
_UNNAMED_KEY = re.compile(r"://([\w-]{16,200}+)@|\b(?:Bearer|Basic) +([\w+/=~.-]*[\w=])", re.ASCII)
_PASSWORD_AMONG_SETTINGS = re.compile(r"""password=([^\s;&"']+)""", re.IGNORECASE)
_KEY_ALONE = re.compile(r"\ufeff?\s*([\w+/~.-]{8,4000}={0,2})\s*", re.ASCII)
# What stands in for a secret that is kept elsewhere.
_REFERENCE = re.compile(r"\$\{\w+\}|\$[A-Z_]+|\$\(.*\)|\{\{.*\}\}|<[\w -]+>")
_URL = re.compile(r"[a-z][a-z0-9+.-]*://")
_PATH = re.compile(r"~?\.{0,2}/(?:[\w. -]+/)+[\w. -]*|~/[\w.-]+|[\w./-]+\.(?:pem|key|crt|p12|pfx|jks|json)")
_SCHEME = re.compile(r"^(?:Bearer|Basic|Token) +", re.IGNORECASE)
# A name, and what leads to its value: as in code and settings, as a call's first argument, an option or an element.
_NAME = re.compile(
    r"""(?<![\w.-])([\w.-]{1,100}+)["'\]]{0,2}[ \t]*+(?:: ?\w{1,20} ?=|:=|=>|[:=])[ \t]*+"""
    r"""|\(["']([\w.-]{1,100}+)["'], ?(?=["'])|(?<![\w-])--([\w-]{1,100}+) (?![\w.-]*+[:=]|-)|<([\w.-]{1,100}+)>"""
)
_VALUE = re.compile(r"""[br]?(["'`])([^"'`\n]{1,500}+)\1|([\w+/=~.-]{1,500}+)(?![\w(\[.+/=~-])""")
_WORD = re.compile(r"(?:[A-Z]?[a-z]+|[A-Z]+)(?:[ _.-](?:[A-Z]?[a-z]+|[A-Z]+))*\d{0,4}")
# What images and tutorials ship with. Everybody knows these, and code and tests say them for other reasons.
_STOCK = re.compile(
    r"postgres(?:ql)?|password|change[-_]?(?:me|it)|development|production|localhost|minioadmin|rabbitmq|mysecret"
    r"|administrator|placeholder|required|disabled|12345678",
    re.IGNORECASE,
)
_SAMPLES = (".example", ".sample", ".template", ".dist")


def secrets_in(variables: Mapping[str, str]) -> list[str]:
    """The values that are secrets by name or shape, and those inside addresses and settings. Longest first."""
    found = {secret for name, value in variables.items() for secret in _in_variable(name, value.strip())}
    real = (value for value in found if not _STOCK.fullmatch(value) and not _REFERENCE.fullmatch(value))
    return longest_first(value for value in real if len(value) >= _SHORTEST)


def _in_variable(name: str, value: str) -> Iterator[str]:
    yield from _by_shape(value)
    yield from keys_typed_in(value)
    yield from _PASSWORD_AMONG_SETTINGS.findall(value)
    if _URL.match(value):
        query = parse_qsl(value.partition("?")[2])
        yield from (item for key, item in query if _names_a_secret(key))
        if _names_a_secret(name) and _is_random(value):  # A webhook's address is its key.
            yield value
    elif _names_a_secret(name) and not (_PATH.fullmatch(value) and ("." in value or not _is_random(value))):
        yield _SCHEME.sub("", value)


@functools.lru_cache(maxsize=1024)
def _names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _NAME_OF_A_SETTING.search(name)


def _by_shape(text: str) -> Iterator[str]:
    yield from filter(_is_random, _BRANDED.findall(text))
    yield from filter(_is_random, map("".join, _UNNAMED_KEY.findall(text)))
    for password in _URL_PASSWORD.findall(text):
        if not password.startswith(("$", "{", "%(", "<", MASK)):
            yield from (password, unquote(password))
    for body in _PRIVATE_KEY.findall(text):
        yield from (line for line in body.replace("\\n", "\n").split() if len(line) >= 32)


def _is_random(value: str) -> bool:
    """Some stretch of it changes between letters and digits, or between cases, as no name does."""
    stretches = re.findall(r"[A-Za-z0-9]{8,}", value)
    return any(
        len(re.findall(r"\d(?=[A-Za-z])|[A-Za-z](?=\d)", stretch)) >= 3
        or len(re.findall(r"[a-z][A-Z]", stretch)) * 5 > len(stretch) >= 16
        or (len(stretch) >= 16 and len(re.findall(r"\d", stretch)) >= 4 and not stretch.isdigit())
        for stretch in stretches
    )


@functools.lru_cache(maxsize=1024)
def is_word(secret: str) -> bool:
    """A weak password that code, a test's name or an answer may hold by chance."""
    return len(secret) <= _LONGEST_WORD and bool(_WORD.fullmatch(secret) or secret.isdigit())


def is_dotenv(path: str) -> bool:
    name = PurePosixPath(path).name.lower()
    is_named_so = name in (".env", ".envrc") or name.startswith(".env.") or name.endswith(".env")
    return is_named_so and not name.endswith(_SAMPLES)


def secrets_in_file(path: str, content: bytes) -> list[str]:
    """In a `.env` file, as in variables. In any other, only what cannot be a name or a test's made-up password."""
    text = content.decode(errors="replace")
    if not is_dotenv(path):
        alone = _key_alone(text) if _SECRET_NAME.search(PurePosixPath(path).name) else []
        return alone or keys_typed_in(text)
    from dotenv.parser import parse_stream

    settings = {each.key: each.value for each in parse_stream(io.StringIO(text)) if each.key and each.value}
    return longest_first([*secrets_in(settings), *keys_typed_in(text)])


def secrets_in_settings(path: str, content: bytes) -> list[str]:
    """For a file that is kept out of git, where even a plain password is a real one."""
    text = content.decode(errors="replace")
    assigned = (secret for name, value in _named_secrets(text) for secret in secrets_in({name: value}))
    return longest_first([*secrets_in_file(path, content), *assigned, *_key_alone(text)])


def _key_alone(text: str) -> list[str]:
    """The text of a file such as token.txt, which holds one random-looking word and nothing else."""
    found = _KEY_ALONE.fullmatch(text)
    return [found[1]] if found and _is_random(found[1]) else []


def keys_typed_in(text: str) -> list[str]:
    """Random-looking values that are given a secret's name, and keys that their shape gives away."""
    by_name = defaultdict(set)
    for name, value in _named_secrets(text):
        if _is_random(value):
            by_name[name].add(value)
    named = (value for values in by_name.values() if len(values) <= _MOST_UNDER_A_NAME for value in values)
    found = [*(_SCHEME.sub("", value) for value in named), *filter(_is_random, _by_shape(text))]
    return longest_first(value for value in found if len(value) >= _SHORTEST and " " not in value)


def _named_secrets(text: str) -> Iterator[tuple[str, str]]:
    """Each value that is given a secret's name, with that name. It may be inside another value, as in an address."""
    for lead in _NAME.finditer(text):
        name = "".join(lead.groups(""))
        found = _VALUE.match(text, lead.end()) if _names_a_secret(name) else None
        if not found:
            continue
        quoted, bare = found[2], (found[3] or "").rstrip(".")
        is_attribute_or_file = "." in bare and (not _is_random(bare) or _PATH.fullmatch(bare))
        if not is_attribute_or_file:
            yield name, quoted or bare


def secrets_on(line: str, secrets: Iterable[str]) -> list[str]:
    """Those that a line of code gives away. A word counts only where it is used as a password."""
    held = [secret for secret in secrets if secret in line]
    if not any(map(is_word, held)):
        return held
    passwords = {*(value for _, value in _named_secrets(line)), *_URL_PASSWORD.findall(line)}
    return [secret for secret in held if secret in passwords or not is_word(secret)]


def longest_first(secrets: Iterable[str]) -> list[str]:
    """So that masking one secret never leaves the rest of another that holds it."""
    return sorted(set(secrets), key=lambda secret: (-len(secret), secret))


def spellings(secrets: Iterable[str]) -> list[tuple[str, str]]:
    """What to replace, and by what: each secret as it is, and as it looks inside JSON, a traceback or an address."""
    return [(form, MASK) for form in _forms(tuple(secrets))]


@functools.lru_cache(maxsize=16)
def _forms(secrets: tuple[str, ...]) -> list[str]:
    forms = (form for each in secrets for secret in (each, each.strip()) for form in _spelled(secret))
    return longest_first(form for form in forms if len(form) >= _SHORTEST_SPELLING)


def _spelled(secret: str) -> list[str]:
    in_json = (json.dumps(secret, ensure_ascii=escaped)[1:-1] for escaped in (True, False))
    in_address = (quote(secret, safe, errors="replace") for safe in ("", "/"))
    return [secret, repr(secret)[1:-1], quote_plus(secret, errors="replace"), *in_json, *in_address]


def redact(text: str, secrets: Iterable[str]) -> str:
    for form in _forms(tuple(secrets)):
        text = text.replace(form, MASK)
    return text
