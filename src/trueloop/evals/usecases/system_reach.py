"""The files that a system under test is made of, in whatever language.

It starts from what the suite says of the target, and follows names: a file belongs if one that belongs mentions it, its
module or its folder. That takes in a little too much, and misses a name that is put together as the system runs.
"""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from trueloop.core.text import decode
from trueloop.core.values import as_text
from trueloop.evals.spec.suite import Suite
from trueloop.evals.usecases.code_digests import functions_of, system_files
from trueloop.workcopy.git.command import Git, GitError

MOST_FILES = 5_000
_MOST_LISTED = 50_000
_READ_BYTES = 300_000
SOURCE = (
    *(".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".tsx", ".sh", ".bash", ".rb", ".php", ".pl", ".lua"),
    *(".go", ".rs", ".java", ".kt", ".scala", ".cs", ".swift", ".c", ".cc", ".cpp", ".h", ".hpp", ".ex"),
)
_SETTINGS = ("", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".j2", ".jinja", ".html")
_STATE = (".log", ".pid", ".pyc", ".out")
_NOT_ITS_OWN = ("node_modules", "__pycache__", "venv", "site-packages", "target")
_BUILD_TOOL = re.compile(r"\b(?:npm|yarn|pnpm|bun|make|just|go|cargo|mvnw?|gradlew?|dotnet|mix|docker)\b")
_BUILD_FILES = ("package.json", "Makefile", "justfile", "go.mod", "Cargo.toml", "pom.xml", "Dockerfile")
_NAME = re.compile(r"\w+(?:[.-]+\w+)*")
_FOLDER = re.compile(r"""(?<![\w.-])([\w.-]+)/|["'/]([\w.-]+)(?=["'])""")


def files_of(suite: Suite, folder: Path, but: Collection[Path]) -> list[Path]:
    """The nearest first. No name is followed through the files in `but`."""
    found = sorted(system_files(suite, folder))
    target, dev = suite.target, suite.dev
    if target.content and target.content.profile:
        found += _walk((folder / target.content.profile).resolve())
    commands = (target.command, target.mcp and target.mcp.command, dev and dev.start)
    command = " ".join(each for each in commands if isinstance(each, str))
    functions = " ".join(functions_of(suite, folder))
    if not command and not functions:
        return found
    options = as_text([each.options for each in (target, target.input, target.output) if each and each.options])
    index = _Index([file for file in _project_files(folder.resolve()) if file not in but])
    found += index.named_in(f"{functions} {command} {options}")
    if _BUILD_TOOL.search(command):  # It finds its sources without naming them.
        found += index.named_in(" ".join(_BUILD_FILES)) + index.sources
    found = list(dict.fromkeys(found))
    known = set(found)
    for file in itertools.islice(found, MOST_FILES):  # It grows as it is read.
        more = [each for each in dict.fromkeys(index.named_in(text_in(file))) if each not in known]
        known.update(more)
        found += more
    return found[:MOST_FILES]


class _Index:
    """Files by the names under which a text may mention them. A name is answered only the first time."""

    def __init__(self, files: list[Path]) -> None:
        self.sources = [file for file in files if file.suffix in SOURCE]
        self._file_names = {file.name for file in files}
        self._by_name: defaultdict[str, list[Path]] = defaultdict(list)
        self._by_folder: defaultdict[str, list[Path]] = defaultdict(list)
        for file in files:
            self._by_name[file.name].append(file)
            self._by_folder[file.parent.name].append(file)
        for file in self.sources:
            is_package = file.stem in ("__init__", "__main__", "index")
            self._by_name[file.parent.name if is_package else file.stem].append(file)

    def named_in(self, text: str) -> list[Path]:
        names = set(_NAME.findall(text))
        names.update([part for name in names - self._file_names for part in name.split(".")])
        folders = {before or quoted for before, quoted in _FOLDER.findall(text)}
        by_name = (file for name in sorted(names) for file in self._by_name.pop(name, ()))
        return [*by_name, *(file for name in sorted(folders) for file in self._by_folder.pop(name, ()))]


def text_in(file: Path) -> str:
    try:
        readable = file.suffix in (*SOURCE, *_SETTINGS) and file.is_file() and file.stat().st_size <= _READ_BYTES
        return decode(file.read_bytes(), "utf-8") if readable else ""
    except OSError:
        return ""


def _project_files(folder: Path) -> Iterator[Path]:
    """Those in the folder, and those that git knows elsewhere in its repository."""
    git = Git(folder).using(GIT_LITERAL_PATHSPECS="0")
    try:
        tracked = git.fields("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", ":/")
    except GitError:
        tracked = []
    outside = (Path(os.path.normpath(folder / name)) for name in tracked if name.startswith("../"))
    for file in itertools.islice(itertools.chain(_walk(folder), outside), _MOST_LISTED):
        if not file.name.startswith(".") and file.suffix not in _STATE:
            yield file


def _walk(top: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _NOT_ITS_OWN)
        yield from (Path(parent, name) for name in sorted(names))
