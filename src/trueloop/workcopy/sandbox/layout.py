"""What a confined command finds at each path. It starts from an empty machine, and every back end carries it out."""

# Path.exists and its kin raise on a name that is too long, or in a folder that we may not enter.
# ruff: noqa: PTH110, PTH114, PTH115

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from trueloop.workcopy.sandbox import reach, tool_settings
from trueloop.workcopy.sandbox.access import Surroundings
from trueloop.workcopy.sandbox.tool_settings import ToolSettings

_MOST_LINKS = 40


class Use(Enum):
    NONE = auto()
    READ = auto()
    BORROW = auto()
    """Writes are thrown away where a back end can do that, and are refused elsewhere."""
    WRITE = auto()


@dataclass(frozen=True)
class Mount:
    use: Use
    source: Path
    """What is found at the mount's place."""


EMPTY = Mount(Use.NONE, Path("/"))
BLANK = Mount(Use.NONE, Path(os.devnull))
"""In the place of a file, as `EMPTY` is in that of a folder."""


class Layout:
    """What is mounted where, but for the copy. The most particular mount of a path is the one that holds."""

    def __init__(self, around: Surroundings, argv: Sequence[str], env: Mapping[str, str]) -> None:
        self._around, access = around, around.access
        self.links: dict[Path, str] = {}
        """Those on the way to what is mounted, each with its target."""
        self.mounts: dict[Path, Mount] = {}
        self.home = self._real(Path("/", env.get("HOME", "")))
        self._hidden = [path.resolve() for path in access.hide if os.path.exists(path)]
        replaced = [around.checkout, *(stand_in.place.resolve() for stand_in in access.stand_ins)]
        self._covered = tuple(f"{folder}/" for folder in (*replaced, *self._hidden, "/dev", "/proc"))

        self._mount(Use.READ, (self._real(path) for path in reach.SYSTEM if os.path.exists(path)))
        # A socket accepts connections even on a read-only mount, so the folders that hold them start empty.
        for folder in map(self._real, (Path("/run"), Path("/var/run"), Path("/tmp"), Path("/var/tmp"), self.home)):
            self._empty(folder)
        self._empty(self._real(Path("/", env.get("TMPDIR", ""))))
        if access.cache:
            access.cache.mkdir(parents=True, exist_ok=True)
            self.mounts[self._real(self.home / ".cache")] = Mount(Use.WRITE, access.cache)
        settings = list(tool_settings.settings_files(env, self.home))
        needed = self._needed(argv, env, settings)
        granted = [self._real(path) for path in access.write if os.path.exists(path)]
        self._mount(Use.READ, (path for path in needed if not any(map(path.is_relative_to, granted))))
        self._show_package_managers(settings, env)
        private = [path for folder in needed if folder.is_dir() for path in reach.private_in(folder)]

        for stand_in in access.stand_ins:
            place = self._real(stand_in.place)
            self.mounts[place] = Mount(Use.WRITE, stand_in.ours)
            self.mounts.update((place / path.name, Mount(Use.BORROW, path)) for path in stand_in.borrowed)
        for path in (*reach.private_in_system(), *private):
            if path not in needed and not path.is_symlink() and os.path.exists(path):
                self._hide(path)
        for path in self._hidden:
            self._hide(path)
        for use, paths in ((Use.READ, access.read), (Use.WRITE, (*access.write, around.exchange))):
            self._mount(use, (self._real(path) for path in paths if os.path.exists(path)))

    def above(self, path: Path) -> tuple[Path, Mount]:
        """The nearest mount that `path` lies in."""
        return next(((each, self.mounts[each]) for each in path.parents if each in self.mounts), (Path("/"), EMPTY))

    def lacks(self, path: Path) -> bool:
        """Whether the command does not find it, though nothing says to hide it."""
        checkout = self._around.checkout
        if any(path.is_relative_to(other) for other in (*self._hidden, checkout, Path("/dev"), Path("/proc"))):
            return False
        return self.above(path)[1] == EMPTY and not any(each.is_relative_to(path) for each in (*self.mounts, checkout))

    def _mount(self, use: Use, paths: Iterable[Path]) -> None:
        self.mounts.update((path, Mount(use, path)) for path in paths)

    def _needed(self, argv: Sequence[str], env: Mapping[str, str], settings: Iterable[ToolSettings]) -> set[Path]:
        around = self._around
        lent = [around.checkout / name for name in around.lent]
        tools = [*around.access.tools, *(folder / "bin" for folder in lent)]
        wanted = reach.needed(argv, env, around.checkout / around.root, self.home, tools)
        wanted.update(_linked_packages(lent), (folder for folder in lent if folder.is_symlink()))
        wanted.update(path for each in settings for path in each.paths(self.home))
        if around.access.network:
            wanted.update(path for pattern in reach.DATABASE_SOCKETS for path in Path("/").glob(pattern))
        found = {self._real(path) for path in wanted if os.path.exists(path)}
        return {
            path
            for path in found
            if path not in self.mounts and not self._is_covered(path) and not reach.crowded(path, self.home)
        }

    def _is_covered(self, path: Path) -> bool:
        return f"{path}/".startswith(self._covered)

    def _show_package_managers(self, settings: Iterable[ToolSettings], env: Mapping[str, str]) -> None:
        around = self._around
        for cache in map(self._real, tool_settings.package_caches(env, self.home)):
            if not self._is_covered(cache):
                self._mount(Use.WRITE if around.access.fills_caches else Use.BORROW, [cache])
        for each in settings:
            place = self._real(each.place)
            if not self._is_covered(place):
                self.mounts[place] = Mount(Use.READ, each.written_in(around.exchange.parent / "tool-settings"))

    def _empty(self, folder: Path) -> None:
        if folder.is_dir() and folder != Path("/"):
            self.mounts[folder] = EMPTY

    def _hide(self, path: Path) -> None:
        if not path.is_relative_to(self._around.checkout):
            self.mounts[path] = EMPTY if path.is_dir() else BLANK

    def _real(self, path: Path) -> Path:
        """As `resolve`, and notes the links on the way, which the command has to find too."""
        at, ahead, followed = "/", list(reversed(path.absolute().parts[1:])), 0
        while ahead and followed < _MOST_LINKS:
            step = os.path.normpath(f"{at.rstrip('/')}/{ahead.pop()}")
            if os.path.islink(step):
                target = self.links[Path(step)] = os.readlink(step)
                at, followed = "/" if target.startswith("/") else at, followed + 1
                ahead += filter(None, reversed(target.split("/")))
            else:
                at = step
        return Path(at)


def _linked_packages(lent: Iterable[Path]) -> list[Path]:
    """Those that `npm link` or a `file:` dependency brought from outside the project."""
    modules = [folder for folder in lent if folder.name == "node_modules"]
    packages = (path for folder in modules for pattern in ("*", "@*/*") for path in folder.glob(pattern))
    return [path for path in packages if path.is_symlink() and ".pnpm/" not in os.readlink(path)]
