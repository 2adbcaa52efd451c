"""The allow-list of paths: the system, the user's tools, and what a command or its variables name.

A tool brings what it needs in order to run, and not its neighbours. All of this is only read.
"""

# Path.exists and its kin raise on a name that is too long, or in a folder that we may not enter.
# ruff: noqa: PTH110, PTH112, PTH113, PTH114, PTH115

import contextlib
import functools
import itertools
import os
import re
import shlex
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from trueloop.ecosystems import toolchains

SYSTEM = tuple(
    Path("/", name)
    for name in (
        *("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32", "etc", "opt", "sys", "nix/store", "gnu/store"),
        *("snap", "run/current-system", "var/cache/fontconfig", "var/lib/ca-certificates", "var/lib/dpkg"),
        *("var/lib/gems", "var/lib/ghc", "var/lib/texmf", "var/lib/sss/mc", "etc/resolv.conf"),
        *("System", "Library", "Applications", "private/var/db", "private/var/select"),  # macOS
    )
)
_SYSTEM_PREFIXES = tuple(f"{folder}/" for folder in SYSTEM)
DATABASE_SOCKETS = (
    *("run/postgresql", "run/mysqld", "run/redis", "var/run/postgresql", "var/run/mysqld", "var/run/redis"),
    *("tmp/.s.PGSQL.*", "tmp/mysql.sock", "var/lib/mysql/mysql.sock"),
)
_PLACES = re.compile(r"(\w+_CLI_)?HOME|PATH|PWD|OLDPWD|TMPDIR|XDG_(?!CONFIG_HOME)\w+")

_CROWDED = re.compile(r"/|/(home|root|tmp|var|run|mnt|media|srv)|/var/(tmp|home|lib|run)|/run/user(/\d+)?")
_CROWDED_ON_MACOS = re.compile(r"/(Users|Volumes|private(/tmp|/var(/tmp|/run|/folders(/[^/]+){0,3})?)?)")
_CROWDED_AT_HOME = (
    ".",
    ".local",
    ".local/share",
    ".local/state",
    ".config",
    ".cache",
    "Library",
    "Library/Application Support",
    "Library/Caches",
    "Desktop",
    "Documents",
    "Downloads",
)
_PROGRAM_FOLDERS = ("bin", "sbin", "condabin", "shims", "libexec")
_PARTS_OF_A_PREFIX = (*_PROGRAM_FOLDERS, "lib", "lib32", "lib64", "include", "share", "pyvenv.cfg")
_CODE = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".jar")
_SCRIPT_BYTES = 100_000

_PATH = re.compile(r"(?:~|\$HOME|\$\{HOME\}|(?<![\w./])\.\.|(?<![\w.})]))/[^\s:;'\"`|&<>(),=?*{}]+")
_HOME = re.compile(r"^(?:~|\$HOME|\$\{HOME\})(?=/)")
_OPTION = re.compile(r"--\w[\w-]*")
_SETTING = re.compile(r"(?:--\w[\w-]*|[A-Z][A-Z_\d]*)=")
_COMMENT = re.compile(r"^\s*(?:#(?!!)|//).*", re.MULTILINE)


def crowded(folder: Path, home: Path) -> bool:
    """Whether it holds things of every kind, as the home folder does. Such a folder is never given whole."""
    known = _CROWDED.fullmatch(str(folder)) or _CROWDED_ON_MACOS.fullmatch(str(folder))
    return bool(known) or folder in _crowded_at(home)


@functools.cache
def _crowded_at(home: Path) -> frozenset[Path]:
    return frozenset(home / name for name in _CROWDED_AT_HOME)


def _in_system(path: Path) -> bool:
    return f"{path}/".startswith(_SYSTEM_PREFIXES)


def needed(argv: Sequence[str], env: Mapping[str, str], start: Path, home: Path, tools: Iterable[Path]) -> set[Path]:
    """The paths that a command in `start` may read. `tools` are programs, or folders of them, that are not on PATH."""
    reach = _Reach(home)
    reach.paths.update(home / name for name in toolchains.HOMES)
    reach.paths.update(folder / name for folder in (home, *start.parents) for name in toolchains.VERSION_FILES)
    for tool in (*(Path(folder) for folder in env.get("PATH", "").split(os.pathsep) if folder.startswith("/")), *tools):
        if os.path.isdir(tool):
            reach.paths |= _for_programs_in(tool, home, tool.stat().st_mtime_ns)
        else:
            reach.named(tool)
    ours = toolchains.sandbox_env(env.get("HOME", "/tmp"))
    for name, value in env.items():
        for path in () if _PLACES.fullmatch(name) or ours.get(name) == value else _paths_in_value(value, home):
            for part in toolchains.parts_named_by(name) or (".",):
                reach.named(path / part)
    for path in _named_by_command(argv, start, home):
        reach.named(path)
    return reach.paths


@functools.cache
def _for_programs_in(folder: Path, home: Path, changed: int) -> frozenset[Path]:
    """What the programs in a folder need, less what comes with a parent anyway. `changed` only keys the cache."""
    reach = _Reach(home)
    reach.programs_in(folder)

    def comes_anyway(path: Path) -> bool:
        if _in_system(path) and not _in_system(home):
            return _in_system(path.resolve())
        inside = path.parent in reach.paths and not crowded(path.parent.resolve(), home)
        return inside and not (os.path.islink(path) and "/" in os.readlink(path))

    return frozenset(path for path in reach.paths if os.path.exists(path) and not comes_anyway(path))


@functools.cache
def private_in_system() -> tuple[Path, ...]:
    """What in /etc is kept from other users. It matters where we are root, as in most containers."""
    found = []
    for folder, inner, files in os.walk("/etc"):
        for name in (*inner, *files):
            with contextlib.suppress(OSError):
                if not os.lstat(f"{folder}/{name}").st_mode & stat.S_IROTH:
                    found.append(Path(folder, name))
    return tuple(path for path in found if os.access(path, os.R_OK))


def private_in(folder: Path) -> list[Path]:
    """The history and the `.env` files of a tool's folder, which may be a project as well."""
    return [path for path in (folder / ".git", *folder.glob(".env*")) if path.name == ".git" or not path.is_dir()]


def paths_in(text: str, home: Path, start: Path = Path("/")) -> list[Path]:
    """Those that exist, of the paths that are written in a text."""
    return _existing(_PATH.findall(text), home, start)


def shell_words(command: str) -> list[str]:
    """The command's words, as far as they can be told apart: a here-document may hold a lone quote."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words: list[str] = []
    with contextlib.suppress(ValueError):
        words.extend(lexer)
    return words


def is_program(path: Path) -> bool:
    return os.path.isfile(path) and (path.suffix in _CODE or os.access(path, os.X_OK))


def script_text(program: Path) -> str:
    """The text of a script without its comments. It is empty for a compiled program."""
    with contextlib.suppress(OSError), program.open("rb") as file:
        head = file.read(1024)
        if b"\0" not in head:
            return _COMMENT.sub("", os.fsdecode(head + file.read(_SCRIPT_BYTES)))
    return ""


def _existing(words: Iterable[str], home: Path, start: Path) -> list[Path]:
    written = (_HOME.sub(lambda _: str(home), word) for word in dict.fromkeys(words))
    paths = (start / word for word in written if word.startswith(("/", "../")))
    return [path for path in paths if os.path.exists(path)]


def _paths_in_value(value: str, home: Path) -> list[Path]:
    """The paths in a variable: one, a list, a compiler's flags, or an address such as sqlite:////data/test.db."""
    words = (*value.split(os.pathsep), *_PATH.findall(re.sub(r"-[IL]/", " /", value)))
    return _existing((re.sub("^/+", "/", word) for word in words if not word.startswith("../")), home, Path("/"))


def _named_by_command(argv: Sequence[str], start: Path, home: Path) -> Iterator[Path]:
    """The paths in a command. A dotfile, or one in the home folder, counts only as a program or an option's value."""
    for words in (argv, *map(shell_words, argv)):
        for before, word in itertools.pairwise(["", *words]):
            setting = _SETTING.match(word)
            if setting or _OPTION.fullmatch(before):
                yield from _existing([word[setting.end() if setting else 0 :]], home, start)
            for path in _existing([word, *_PATH.findall(word)], home, start):
                personal = path.resolve().is_relative_to(home) or path.name.startswith(".")
                if is_program(path) or not personal:
                    yield path


class _Reach:
    """Gathers paths, by following each program to what it runs."""

    def __init__(self, home: Path) -> None:
        self.paths: set[Path] = set()
        self._home = home
        self._followed: set[Path] = set()

    def named(self, path: Path) -> None:
        if is_program(path):
            self._program(path)
        else:
            self.paths.add(path)

    def programs_in(self, folder: Path) -> None:
        real = folder.resolve()
        of_the_system = self._of_the_system(real) and real.parent.name != "local"
        if folder.name in _PROGRAM_FOLDERS:
            self._prefix(folder.parent)
            self._prefix(real.parent)
        elif not (real / ".git").exists():
            self.paths.add(folder)
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                # The system's own programs lead elsewhere only by a link with a full path.
                plain = of_the_system and not (entry.is_symlink() and os.readlink(entry).startswith("/"))
                if not plain and os.path.isfile(entry) and os.access(entry, os.X_OK):
                    self._program(Path(entry))

    def _program(self, program: Path) -> None:
        if not self._first_time(program):
            return
        self.paths.add(program)
        real = program.resolve()
        if program.parent.name in _PROGRAM_FOLDERS:  # A virtual environment's Python is a link out of it.
            self._prefix(program.parent.parent)
        if real != program and self._of_the_system(real):
            return
        text, folder = script_text(real), real.parent
        if modules := [parent for parent in real.parents if parent.name == "node_modules"]:
            self.paths.add(modules[-1])
        elif folder.name in _PROGRAM_FOLDERS:
            self._prefix(folder.parent)
        elif folder.is_relative_to(self._home / ".local") or not (text or self._in_repository(folder)):
            self.paths.add(folder)  # An application that was unpacked there.
        else:
            self._beside(real, text)
        for other in filter(is_program, paths_in(text, self._home)):  # Its interpreter, or what it is a wrapper of.
            if not self._of_the_system(other) or other.is_symlink():
                self._program(other)

    def _beside(self, script: Path, text: str) -> None:
        """A script among other things brings those of its neighbours that it names or imports."""
        relative = _PATH.sub(lambda path: "" if paths_in(path[0], self._home) else path[0], text)
        words = set(re.findall(r"[\w.+-]+", relative))
        if script.suffix in (".js", ".mjs", ".cjs", ".ts"):
            words |= {"node_modules", "package.json"}
        only_code = crowded(script.parent, self._home)
        for name in {word + suffix for word in words for suffix in ("", script.suffix) if word[0] != "."}:
            path = script.parent / name
            if is_program(path):
                self._program(path)
            elif os.path.exists(path) and not only_code:
                self.paths.add(path)

    def _prefix(self, prefix: Path) -> None:
        """Add what is needed of the folder above a folder of programs."""
        if not self._first_time(prefix) or self._of_the_system(prefix.resolve()):
            return
        if not crowded(prefix, self._home) and any(os.path.exists(prefix / mark) for mark in toolchains.MARKS):
            self.paths.add(prefix)
            return
        self.paths.update(prefix / part for part in _PARTS_OF_A_PREFIX)
        if os.path.isfile(prefix / "pyvenv.cfg"):
            self._program(prefix / "bin/python")
            # Where it was made from, and the sources of what is installed in it as editable.
            pointers = ("pyvenv.cfg", "lib/*/site-packages/*.pth", "lib/*/site-packages/_*editable*.py")
            for file in (file for pattern in pointers for file in prefix.glob(pattern)):
                text = re.sub(r"(?m)^command = .*", "", script_text(file))
                for path in _existing([*text.splitlines(), *_PATH.findall(text)], self._home, prefix):
                    self.named(path)

    def _of_the_system(self, path: Path) -> bool:
        return _in_system(path) and not (_in_system(self._home) and path.is_relative_to(self._home))

    def _in_repository(self, folder: Path) -> bool:
        return any(os.path.exists(each / ".git") for each in (folder, *folder.parents) if not crowded(each, self._home))

    def _first_time(self, path: Path) -> bool:
        known = path in self._followed
        self._followed.add(path)
        return not known
