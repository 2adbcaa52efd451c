"""The bubblewrap command line: an empty machine, to which the allowed paths and the writable copy are added."""

# Path.exists and its kin raise on a name that is too long, or in a folder that we may not enter.
# ruff: noqa: PTH110, PTH114, PTH115

import functools
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from trueloop.runtime import process
from trueloop.workcopy.sandbox import reach, tool_settings
from trueloop.workcopy.sandbox.access import Surroundings
from trueloop.workcopy.sandbox.copying import duplicate
from trueloop.workcopy.sandbox.tool_settings import ToolSettings

# Without its own user namespace and with capabilities, root could undo every mount.
_CONFINE = (
    "--unshare-user",
    "--unshare-pid",
    "--unshare-ipc",
    "--cap-drop",
    "ALL",
    "--die-with-parent",
    "--new-session",
)
_DEVICES = ("--dev", "/dev", "--proc", "/proc")
_MOST_LINKS = 40

Mount = tuple[str, ...]
"""Bubblewrap's words for a mount, up to its place."""
_EMPTY: Mount = ("--tmpfs",)


@functools.cache
def why_unavailable() -> str | None:
    """Why bubblewrap cannot be used, found by starting it: an installed one fails without user namespaces."""
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed"
    tried = _try()
    return None if tried.code == 0 else f"bubblewrap does not start: {tried.stdout.strip()}"


def _try(*options: str) -> process.Finished:
    argv = ["bwrap", *_CONFINE, "--ro-bind", "/", "/", *_DEVICES, *options, "true"]
    return process.run(argv, cwd=Path("/"), env=os.environ, timeout=30, merge=True)


def command(around: Surroundings, argv: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """What to put before `argv`."""
    words = _Layout(around, argv, env).words()
    network = () if around.access.network else ("--unshare-net",)
    folder = str(around.checkout / around.root)
    start = ("--dir", folder, "--remount-ro", "/", "--chdir", folder)
    return [shutil.which("bwrap") or "bwrap", *_CONFINE, *network, *words, *_DEVICES, *start, "--"]


def out_of_sight(
    around: Surroundings, argv: Sequence[str], env: Mapping[str, str], paths: Iterable[Path]
) -> list[Path]:
    """Those of `paths` that the command does not find, though nothing says to hide them."""
    layout = _Layout(around, argv, env)
    return [path for path in paths if layout.lacks(path.resolve())]


class _Layout:
    """What is mounted where. The most particular mount of a path is the one that holds."""

    def __init__(self, around: Surroundings, argv: Sequence[str], env: Mapping[str, str]) -> None:
        self._around, access = around, around.access
        self._links: dict[Path, str] = {}
        self._home = self._real(Path("/", env.get("HOME", "")))
        self._hidden = [path.resolve() for path in access.hide if os.path.exists(path)]
        replaced = [around.checkout, *(stand_in.place.resolve() for stand_in in access.stand_ins)]
        self._covered = tuple(f"{folder}/" for folder in (*replaced, *self._hidden, "/dev", "/proc"))
        self._mounts: dict[Path, Mount] = {}

        system = [self._real(path) for path in reach.SYSTEM if os.path.exists(path)]
        self._mounts.update((path, _reading(path)) for path in system)
        # A socket accepts connections even on a read-only mount, so the folders that hold them start empty.
        for folder in map(self._real, (Path("/run"), Path("/var/run"), Path("/tmp"), Path("/var/tmp"), self._home)):
            self._empty(folder)
        self._empty(self._real(Path("/", env.get("TMPDIR", ""))))
        if access.cache:
            access.cache.mkdir(parents=True, exist_ok=True)
            self._mounts[self._real(self._home / ".cache")] = ("--bind", str(access.cache))
        settings = list(tool_settings.settings_files(env, self._home))
        needed = self._needed(argv, env, settings)
        self._mounts.update((path, _reading(path)) for path in needed)
        self._show_package_managers(settings, env)
        private = [path for folder in needed if folder.is_dir() for path in reach.private_in(folder)]

        for stand_in in access.stand_ins:
            place = self._real(stand_in.place)
            self._mounts[place] = ("--bind", str(stand_in.ours))
            self._mounts.update((place / path.name, _borrowing(path)) for path in stand_in.borrowed)
        for path in (*reach.private_in_system(), *private):
            if path not in needed and not path.is_symlink() and os.path.exists(path):
                self._hide(path)
        for path in self._hidden:
            self._hide(path)
        for flag, paths in (("--ro-bind", access.read), ("--bind", (*access.write, around.exchange))):
            self._mounts.update((self._real(path), (flag, str(path))) for path in paths if os.path.exists(path))
        self._mounts[around.checkout] = ("--bind" if access.edit else "--ro-bind", str(around.copy))
        self._lend()

    def words(self) -> list[str]:
        steps = {path: how for path, how in self._mounts.items() if self._makes_a_difference(path, how)}
        # A link stays a link: mounting its target in its place would get round whatever hides that target.
        links = {link: target for link, target in self._links.items() if self._above(link)[1] == _EMPTY}
        steps |= {link: ("--symlink", target) for link, target in links.items() if link not in self._mounts}
        return [word for path in sorted(steps, key=lambda path: len(path.parts)) for word in (*steps[path], str(path))]

    def lacks(self, path: Path) -> bool:
        if any(path.is_relative_to(other) for other in (*self._hidden, Path("/dev"), Path("/proc"))):
            return False
        return self._above(path)[1] == _EMPTY and not any(mount.is_relative_to(path) for mount in self._mounts)

    def _needed(self, argv: Sequence[str], env: Mapping[str, str], settings: Iterable[ToolSettings]) -> set[Path]:
        around = self._around
        lent = [around.checkout / name for name in around.lent]
        tools = [*around.access.tools, *(folder / "bin" for folder in lent)]
        wanted = reach.needed(argv, env, around.checkout / around.root, self._home, tools)
        wanted.update(_linked_packages(lent), (folder for folder in lent if folder.is_symlink()))
        wanted.update(path for each in settings for path in each.paths(self._home))
        if around.access.network:
            wanted.update(path for pattern in reach.DATABASE_SOCKETS for path in Path("/").glob(pattern))
        found = {self._real(path) for path in wanted if os.path.exists(path)}
        return {
            path
            for path in found
            if path not in self._mounts and not self._is_covered(path) and not reach.crowded(path, self._home)
        }

    def _is_covered(self, path: Path) -> bool:
        return f"{path}/".startswith(self._covered)

    def _show_package_managers(self, settings: Iterable[ToolSettings], env: Mapping[str, str]) -> None:
        around = self._around
        for cache in map(self._real, tool_settings.package_caches(env, self._home)):
            if not self._is_covered(cache):
                self._mounts[cache] = ("--bind", str(cache)) if around.access.fills_caches else _borrowing(cache)
        for each in settings:
            place = self._real(each.place)
            if not self._is_covered(place):
                self._mounts[place] = _reading(each.written_in(around.exchange.parent / "tool-settings"))

    def _lend(self) -> None:
        around = self._around
        for name in around.lent:
            theirs, ours = around.lender / name, around.copy / name
            if ours.is_symlink() or ours.is_file() or not ours.parent.resolve().is_relative_to(around.copy.resolve()):
                continue
            ours.mkdir(parents=True, exist_ok=True)  # bubblewrap cannot make the mount point in a read-only copy.
            if around.access.installs and theirs.is_dir() and not _has_overlays(theirs):
                if not any(ours.iterdir()):
                    duplicate(theirs, ours)
                continue
            # Vite, Babel and others keep caches in node_modules.
            writes = around.access.installs or theirs.name == "node_modules"
            self._mounts[around.checkout / name] = _borrowing(theirs) if writes else _reading(theirs)

    def _empty(self, folder: Path) -> None:
        if folder.is_dir() and folder != Path("/"):
            self._mounts[folder] = _EMPTY

    def _hide(self, path: Path) -> None:
        if not path.is_relative_to(self._around.checkout):
            self._mounts[path] = _EMPTY if path.is_dir() else _reading(Path(os.devnull))

    def _makes_a_difference(self, path: Path, how: Mount) -> bool:
        """A path inside one that is read is there already, and one inside an empty folder needs no hiding."""
        above, outer = self._above(path)
        if how == _reading(path):
            return outer not in (_reading(above), _overlay(above))
        return how != _reading(Path(os.devnull)) or outer != _EMPTY

    def _above(self, path: Path) -> tuple[Path, Mount]:
        """The nearest mount that `path` lies in."""
        return next(((each, self._mounts[each]) for each in path.parents if each in self._mounts), (Path("/"), _EMPTY))

    def _real(self, path: Path) -> Path:
        """As `resolve`, and notes the links on the way, which the command has to find too."""
        at, ahead, followed = "/", list(reversed(path.absolute().parts[1:])), 0
        while ahead and followed < _MOST_LINKS:
            step = os.path.normpath(f"{at.rstrip('/')}/{ahead.pop()}")
            if os.path.islink(step):
                target = self._links[Path(step)] = os.readlink(step)
                at, followed = "/" if target.startswith("/") else at, followed + 1
                ahead += filter(None, reversed(target.split("/")))
            else:
                at = step
        return Path(at)


def _reading(path: Path) -> Mount:
    return ("--ro-bind", str(path))


def _borrowing(path: Path) -> Mount:
    """An overlay takes writes and throws them away. Where there can be none, the path is read-only."""
    if path.is_dir() and _has_overlays(path):
        return _overlay(path)
    return _reading(path)


def _overlay(path: Path) -> Mount:
    return ("--overlay-src", str(path), "--tmp-overlay")


@functools.cache
def _has_overlays(folder: Path) -> bool:
    """Whether overlays work there. They need bubblewrap 0.11, and a kernel and file system that allow them."""
    return _try(*_overlay(folder), str(folder)).code == 0


def _linked_packages(lent: Iterable[Path]) -> list[Path]:
    """Those that `npm link` or a `file:` dependency brought from outside the project."""
    modules = [folder for folder in lent if folder.name == "node_modules"]
    packages = (path for folder in modules for pattern in ("*", "@*/*") for path in folder.glob(pattern))
    return [path for path in packages if path.is_symlink() and ".pnpm/" not in os.readlink(path)]
