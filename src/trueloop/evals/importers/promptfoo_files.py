"""The files of a promptfoo config: what `file://` and `$ref` stand for."""

import base64
import functools
import glob
import json
import mimetypes
import os
import re
from pathlib import Path
from typing import Any

from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.core.text import decode
from trueloop.evals.importers.losses import NotCarried

FILE = "file://"
ADAPTER = "promptfoo_adapter"
CODE = re.compile(r"(.+?\.(?:py|[cm]?[jt]s))(:[\w.]+)?")
DOCUMENTS = (".json", ".yaml", ".yml")
_MOST_NESTED = 40


def items_of(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


class ConfigFiles:
    """Names are relative to the config's folder. In the suite they are relative to the suite's."""

    def __init__(self, folder: Path, suite_folder: Path) -> None:
        self.folder, self._suite_folder = folder, suite_folder

    def text(self, name: str) -> str:
        return decode(self._bytes(name)).replace("\r\n", "\n")

    def document(self, name: str) -> Any:
        """With each `$ref` replaced that leads somewhere. Those of a JSON Schema lead into the schema, and stay."""
        written = self._parsed(name)
        return self._resolved(written, written, name, 0)

    def matching(self, pattern: str) -> list[str]:
        if not glob.has_magic(pattern) or (self.folder / pattern).exists():
            return [pattern]
        return sorted(glob.glob(pattern, root_dir=self.folder, recursive=True)) or [pattern]  # noqa: PTH207

    def in_suite(self, name: str) -> str:
        return os.path.relpath(self.folder / name, self._suite_folder)

    def code(self, reference: str) -> str:
        """A reference to code in a file, as the adapter takes it. Code in place stays as it is."""
        named = CODE.fullmatch(reference.removeprefix(FILE)) if reference.startswith(FILE) else None
        if not named:
            return reference
        self._bytes(named[1])
        return f"{FILE}{self.in_suite(named[1])}{named[2] or ''}"

    def filled(self, value: Any) -> Any:
        """With every `file://` in it replaced by what the file holds, unless that is code."""
        if isinstance(value, dict):
            return {key: self.filled(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.filled, value))
        if not isinstance(value, str) or not value.startswith(FILE) or CODE.fullmatch(value):
            return value
        name = value.removeprefix(FILE)
        return self.filled(self.document(name)) if name.endswith(DOCUMENTS) else self.text(name)

    def variable(self, name: str) -> str:
        """What a variable gets from a file: a text, or a picture as a data address."""
        kind = mimetypes.guess_type(name)[0] or ""
        if CODE.fullmatch(name) or name.endswith(".pdf") or kind.startswith(("audio/", "video/")):
            raise NotCarried(f"a variable that comes from {name}")
        if kind.startswith("image/"):
            return f"data:{kind};base64,{base64.b64encode(self._bytes(name)).decode()}"
        if name.endswith((".yaml", ".yml")):
            return json.dumps(self._parsed(name), ensure_ascii=False, separators=(",", ":"))
        return self.text(name).strip()

    def _resolved(self, value: Any, root: Any, name: str, depth: int) -> Any:
        if isinstance(value, list):
            return [self._resolved(item, root, name, depth) for item in value]
        if not isinstance(value, dict):
            return value
        reference = value.get("$ref")
        if not isinstance(reference, str) or "://" in reference or re.match(r"#/(\$defs|properties)/|#$", reference):
            return {key: self._resolved(item, root, name, depth) for key, item in value.items()}
        if depth >= _MOST_NESTED:
            raise InputError(f"{name}: $ref: {reference} leads back to itself")
        file, _, pointer = reference.partition("#")
        other = str(Path(name).parent / file) if file else name
        other_root = self._parsed(other) if file else root
        try:
            found = functools.reduce(_step, filter(None, pointer.split("/")), other_root)
        except (LookupError, TypeError, ValueError):
            if pointer.startswith("/definitions/"):
                return value
            raise InputError(f"{name}: $ref: there is nothing at {reference}") from None
        found = self._resolved(found, other_root, other, depth + 1)
        beside = {key: self._resolved(item, root, name, depth) for key, item in value.items() if key != "$ref"}
        return found | beside if isinstance(found, dict) else found

    def _parsed(self, name: str) -> Any:
        return specs.parse(self._bytes(name), name)

    def _bytes(self, name: str) -> bytes:
        try:
            return (self.folder / name).read_bytes()
        except OSError as error:
            raise InputError(f"{name}: cannot be read: {error.strerror}") from None


def _step(part: Any, key: str) -> Any:
    return part[int(key)] if isinstance(part, list) else part[key.replace("~1", "/").replace("~0", "~")]
