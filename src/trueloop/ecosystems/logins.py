"""Taking the logins out of a package manager's settings, and leaving its indexes, mirrors and the rest."""

import io
import re
import tomllib
from typing import Any
from xml.etree import ElementTree

from trueloop.core.secrets import secrets_in
from trueloop.ecosystems.layout import text_of

_IN_ADDRESS = re.compile(r"(?<=://)(?!git@)[^/\s]*@")
_LOGIN_NAME = re.compile(
    r"(?:token|passw(?:or)?d|passphrase|secret|credentials?|_auth|(?<!gpg)key(?:file)?|username|ident|otp|pfx)$"
    r"|client-cert|certfile$|^servers$|^http-basic$|^pypi-token$",
    re.IGNORECASE,
)
_SETTING = re.compile(r"""\s*["']?([^\s="']+)["']?\s*(?:=|\s|$)\s*["']?(.*?)["']?\s*$""")


def address_without_login(text: str) -> str:
    return _IN_ADDRESS.sub("", text)


def without_logins(name: str, content: bytes) -> bytes:
    """The settings file of that name. Comments go too, since old logins are left in them.

    Raises ValueError if it cannot be read, since nobody can then tell what it holds.
    """
    if name.endswith(".xml"):
        return _xml(content)
    text = text_of(content)
    if name.endswith(".toml") or name == "config":  # Cargo's older name.
        import tomlkit

        return tomlkit.dumps(_tree(tomllib.loads(text))).encode()
    return (_yaml(text) if name.endswith((".yml", ".yaml")) else _lines(text)).encode()


def _is_login(name: str, value: object) -> bool:
    by_value = isinstance(value, str) and bool(secrets_in({name.rpartition(":")[2]: address_without_login(value)}))
    return by_value or bool(_LOGIN_NAME.search(name.rstrip(":")))


def _tree(node: Any) -> Any:
    if isinstance(node, dict):
        return {name: _tree(value) for name, value in node.items() if not _is_login(str(name), value)}
    if isinstance(node, list):
        return [_tree(item) for item in node if not _is_login("", item)]
    return address_without_login(node) if isinstance(node, str) else node


def _yaml(text: str) -> str:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    yaml, written = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style = False
    try:
        yaml.dump(_tree(yaml.load(text) or {}), written)
    except YAMLError as error:
        raise ValueError("not YAML") from error
    return written.getvalue()


def _lines(text: str) -> str:
    kept = []
    for line in text.splitlines():
        setting = _SETTING.match(line)
        if setting and not setting[1].startswith(("#", ";")):
            name, value = setting.groups()
            # pip's lists go on in lines that hold a value and no name.
            if not (_is_login(name, value) or _is_login("", line.strip())):
                kept.append(f"{address_without_login(line)}\n")
    return "".join(kept)


def _xml(content: bytes) -> bytes:
    try:
        top = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise ValueError("not XML") from error
    for element in top.iter():
        element.tag, element.attrib = element.tag.rpartition("}")[2], {}
        element.text = address_without_login(element.text or "")
        element[:] = [inner for inner in element if not _is_login(inner.tag.rpartition("}")[2], inner.text)]
    written: bytes = ElementTree.tostring(top, encoding="utf-8")
    return written
