"""The commands that add new dependencies to packages that are already installed.

Go, Cargo and Maven need none, since they fetch what they lack as they build.
"""

import json
import re
import shlex
import shutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from trueloop.ecosystems.dependencies import Dependency, local_packages
from trueloop.ecosystems.ecosystem import Read
from trueloop.ecosystems.layout import json_object, name_of, text_of

Tool = Literal["pip", "uv", "poetry", "npm", "pnpm", "yarn"]
_BY_LOCK: dict[str, Tool] = {"uv.lock": "uv", "poetry.lock": "poetry"}
_BY_NODE_LOCK: dict[str, Tool] = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
_INDEX_OPTION = re.compile(r"^(?:-[if] |--(?:(?:extra-)?index-url|find-links|no-index|trusted-host|pre)\b).*", re.M)
_PIP = "if python -m pip --version >/dev/null 2>&1; then python -m pip {0}; else uv pip {0}; fi"


@dataclass(frozen=True)
class Install:
    """One run of a package manager."""

    tool: Tool
    folder: str
    """Where it runs, from the top of the repository."""
    added: tuple[Dependency, ...]

    @property
    def kind(self) -> str:
        """As `commands.installs` names it."""
        return "venv" if self.tool in ("pip", "uv", "poetry") else "node_modules"


def installs_for(added: Sequence[Dependency], files: Collection[str]) -> list[Install]:
    """Each dependency goes to the package manager whose lock file is nearest. `files` are all of the project's."""
    found: dict[tuple[Tool, str], list[Dependency]] = {}
    for dependency in added:
        if manager := _manager(dependency.file, files):
            found.setdefault(manager, []).append(dependency)
    return [Install(tool, folder, tuple(each)) for (tool, folder), each in found.items()]


def _manager(path: str, files: Collection[str]) -> tuple[Tool, str] | None:
    name, folders = name_of(path), PurePosixPath(path).parents
    if name in ("go.mod", "Cargo.toml", "pom.xml"):
        return None
    node = name == "package.json" or name in _BY_NODE_LOCK
    locks = _BY_NODE_LOCK if node else {} if name.endswith(".txt") else _BY_LOCK
    nearest = ((tool, str(folder)) for folder in folders for lock, tool in locks.items() if str(folder / lock) in files)
    return next(nearest, ("npm" if node else "pip", str(folders[0])))


def command(install: Install, read: Read) -> str:
    """For Python, it installs into the active environment, and leaves the project's own code as it is installed."""
    if install.tool == "npm":
        return "npm install --include=dev --no-audit"
    if install.tool == "pnpm":
        return "pnpm install --no-frozen-lockfile"
    if install.tool == "yarn":
        return "YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install"
    needed, *optional = _python_commands(install, read)
    # An extra may be for another platform. If the tests need it, they will say so.
    return " && ".join([needed, *(f"{{ {each} || true; }}" for each in optional)])


def _python_commands(install: Install, read: Read) -> Iterator[str]:
    """The one for what the project always needs, and one for each extra and group that has changed."""
    parts = sorted({("", ""), *((each.extra, each.group) for each in install.added)})
    # The user's own, since the environment may hold another version as somebody's dependency.
    program = shlex.quote(shutil.which(install.tool) or install.tool)
    for extra, group in parts:
        chosen = shlex.quote(extra or group)
        if install.tool == "uv":
            option = f" --extra {chosen}" if extra else f" --group {chosen}" if group else ""
            local = local_packages(read(f"{install.folder}/uv.lock"))
            option += "".join(f" --no-install-package {shlex.quote(name)}" for name in local)
            sync = f"{program} sync --inexact --all-packages --no-install-workspace{option}"
            yield f'UV_PROJECT_ENVIRONMENT="$VIRTUAL_ENV" {sync}'
        elif install.tool == "poetry":
            option = f" --extras {chosen}" if extra else f" --with {chosen}" if group else ""
            yield f"{program} install --no-interaction --no-root --no-directory{option}"
        else:
            yield _pip([each for each in install.added if (each.extra, each.group) == (extra, group)], read)


def _pip(added: Sequence[Dependency], read: Read) -> str:
    files = dict.fromkeys(each.file for each in added if each.file.endswith(".txt"))
    options = [word for file in files for line in _INDEX_OPTION.findall(text_of(read(file))) for word in _words(line)]
    return _PIP.format(shlex.join(["install", *options, *(each.written for each in added)])) if added else "true"


def _words(line: str) -> list[str]:
    return line.partition(" #")[0].split()


def without_scripts(path: str, content: bytes | None) -> bytes | None:
    """A manifest for an installer, which would otherwise also build the project."""
    document = json_object(content) if name_of(path) == "package.json" else {}
    return json.dumps(document | {"scripts": {}}).encode() if "scripts" in document else content
