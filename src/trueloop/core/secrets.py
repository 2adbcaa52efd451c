"""What counts as a secret: in variables, in `.env` files, and typed into code or settings."""

import functools
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from urllib.parse import parse_qsl, quote, quote_plus, unquote

MASK = "[secret]"
_SHORTEST = 8  # Masking a shorter value, such as "true", would garble ordinary text.
_SHORTEST_SPELLING = 4
_LONGEST_WORD = 19

_SECRET_NAME = re.compile(
    r"KEY(?!BOARD|MAP|RING|WORD|CLOAK|SPACE)|TOKEN(?!I[SZ]|S(?![A-Z]))|SECRET|PASS(?:W|PHRASE|CODE)|CREDENTIAL"
    r"|AUTH(?!OR(?!I[SZ]))|WEBHOOK|(?<![A-Z])(?:PASS|PWD|PW|PAT|JWT|COOKIE|BEARER|SALT)(?![A-Z])|(?:PG|DB|SSH)PASS",
    re.IGNORECASE,
)
# Such a name says where a secret is, or how it is used.
_NAME_OF_A_SETTING = re.compile(
    r"_(?:FILE|PATH|DIR|SOCK|NAME|ENV|HEADER|TYPE|METHOD|MODE|PROVIDER|BACKEND|ALGORITHM|PREFIX|DOMAIN|HOST)$"
    r"|^(?:OLD)?PWD$|^XAUTHORITY$",
    re.IGNORECASE,
)
# Prefixes by which providers mark their keys, so that these are known under any name.
_BRANDED = re.compile(
    r"(?<![\w-])(?:sk-[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}"
    r"|xox[abeprs]-[\w-]{20,}|A[KS]IA[0-9A-Z]{16}|AIza[\w-]{35}|hf_[A-Za-z0-9]{30,}|npm_[A-Za-z0-9]{30,})",
    re.ASCII,
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----([^-]{1,20000})")
_URL_PASSWORD = re.compile(r"://[^/@:\s]{0,200}:([^/@\s]{1,500})@")
_URL = re.compile(r"[a-z][a-z0-9+.-]*://")
_PATH = re.compile(r"~?\.{0,2}/(?:[\w. -]+/)+[\w. -]*")
_SCHEME = re.compile(r"^(?:Bearer|Basic|Token) +", re.IGNORECASE)
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])([\w.-]{1,100})["'\]]{0,2}[ \t]*(?:: ?\w{1,20} ?=|:=|=>|[:=])[ \t]*"""
    r"""(?:(["'`])([^"'`\n]{1,500})\2|([\w+/=~-]{1,500})(?![\w(\[.+/=~-]))"""
)
_WORD = re.compile(r"(?:[A-Z]?[a-z]+|[A-Z]+)(?:[ _.-](?:[A-Z]?[a-z]+|[A-Z]+))*\d{0,4}")
# What images and tutorials ship with. Everybody knows these, and code and tests say them for other reasons.
_STOCK = re.compile(
    r"postgres(?:ql)?|password|change[-_]?(?:me|it)|development|production|localhost|minioadmin|rabbitmq|mysecret"
    r"|administrator|placeholder|required|disabled|12345678",
    re.IGNORECASE,
)
_SAMPLES = (".example", ".sample", ".template", ".dist")


def secrets_in(variables: Mapping[str, str]) -> list[str]:
    """The values that are secrets by their name or their shape, and those inside addresses. Longest first."""
    found = {secret for name, value in variables.items() for secret in _in_variable(name, value.strip())}
    return longest_first(value for value in found if len(value) >= _SHORTEST and not _STOCK.fullmatch(value))


def _in_variable(name: str, value: str) -> Iterator[str]:
    yield from _by_shape(value)
    if _URL.match(value):
        query = parse_qsl(value.partition("?")[2])
        yield from (item for key, item in query if _names_a_secret(key))
        if _names_a_secret(name) and _is_random(value):  # A webhook's address is its key.
            yield value
    elif _names_a_secret(name) and not (_PATH.fullmatch(value) and ("." in value or not _is_random(value))):
        yield _SCHEME.sub("", value)


def _names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _NAME_OF_A_SETTING.search(name)


def _by_shape(text: str) -> Iterator[str]:
    yield from filter(_is_random, _BRANDED.findall(text))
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
        return keys_typed_in(text)
    from dotenv.parser import parse_stream

    settings = {each.key: each.value for each in parse_stream(io.StringIO(text)) if each.key and each.value}
    return longest_first([*secrets_in(settings), *keys_typed_in(text)])


def secrets_in_settings(path: str, content: bytes) -> list[str]:
    """For a file that is kept out of git, where even a plain password is a real one."""
    assignments = _assignments(content.decode(errors="replace"))
    assigned = (secret for name, value in assignments for secret in secrets_in({name: value}))
    return longest_first([*secrets_in_file(path, content), *assigned])


def keys_typed_in(text: str) -> list[str]:
    """Random-looking values that are given a secret's name, and keys that their shape gives away."""
    named = (value for name, value in _assignments(text) if _names_a_secret(name) and _is_random(value))
    found = [*(_SCHEME.sub("", value) for value in named), *filter(_is_random, _by_shape(text))]
    return longest_first(value for value in found if len(value) >= _SHORTEST and " " not in value)


def _assignments(text: str) -> Iterator[tuple[str, str]]:
    return ((name, quoted or bare) for name, _, quoted, bare in _ASSIGNMENT.findall(text))


def secrets_on(line: str, secrets: Iterable[str]) -> list[str]:
    """Those that a line of code gives away. A word counts only where it is used as a password."""
    held = [secret for secret in secrets if secret in line]
    if not any(map(is_word, held)):
        return held
    passwords = {*(value for name, value in _assignments(line) if _names_a_secret(name)), *_URL_PASSWORD.findall(line)}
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
