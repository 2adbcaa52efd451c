"""The user's settings and caches of package managers, as a sandbox shows them."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from trueloop.ecosystems import toolchains
from trueloop.ecosystems.layout import read_bytes, text_of
from trueloop.ecosystems.logins import without_logins
from trueloop.runtime.files import replace_file
from trueloop.workcopy.sandbox import reach

_NAMES_A_PATH = re.compile(
    r"^[ \t]*[\w@:./-]*(?:cert|ca_?file|cainfo|links|index|url|registry|constraint|directory|GOPROXY).*"
    r"|^[ \t]+(?:/|file:).*|(?<=<url>)[^<]+",
    re.IGNORECASE | re.MULTILINE,
)
_NAMES_A_CACHE = re.compile(r"(?<=<localRepository>)[^<]+|(?<=^GOMODCACHE=).+", re.MULTILINE)


@dataclass(frozen=True)
class ToolSettings:
    """One file of settings."""

    place: Path
    content: bytes
    """Without its logins."""

    def written_in(self, folder: Path) -> Path:
        path = folder / hashlib.sha256(self.content).hexdigest()[:16]
        if not path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            replace_file(path, self.content)
        return path

    def paths(self, home: Path) -> list[Path]:
        """The certificates and local indexes that it names."""
        lines = "\n".join(_NAMES_A_PATH.findall(text_of(self.content)))
        return reach.paths_in(lines.replace("file://", " "), home)


def settings_files(env: Mapping[str, str], home: Path) -> Iterator[ToolSettings]:
    for path in toolchains.settings_files(env, home):
        if content := read_bytes(path):
            try:
                yield ToolSettings(path, without_logins(path.name, content))
            except ValueError:
                yield ToolSettings(path, b"")


def package_caches(env: Mapping[str, str], home: Path) -> list[Path]:
    """Those that exist, wherever variables and settings have moved them."""
    named = (path for each in settings_files(env, home) for path in _NAMES_A_CACHE.findall(text_of(each.content)))
    moved = (Path(path.strip().replace("${user.home}", str(home))) for path in named)
    folders = (path for path in (*toolchains.package_caches(env, home), *moved) if path.is_absolute())
    return [path for path in folders if path.is_dir() and not reach.crowded(path.resolve(), home)]
