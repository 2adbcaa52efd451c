"""The bubblewrap command line: the machine read-only, the copy writable, the judge's files out of sight."""

import functools
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from trueloop import process

# Without its own user namespace and with capabilities, root could undo every mount.
_CONFINE = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--die-with-parent", "--new-session"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
# A socket accepts connections even on a read-only mount, so the folders that hold them start empty.
_EMPTIED = (Path("/run"), Path("/tmp"), Path("/var/tmp"))
_DATABASE_SOCKETS = ("run/postgresql", "run/mysqld", "run/redis", "tmp/.s.PGSQL.*", "tmp/mysql.sock")
_SYSTEM_LINKS = ("/etc/resolv.conf", "/run/current-system")
PACKAGE_CACHES = (".cargo/registry", ".cargo/git", "go/pkg", ".m2/repository", ".gradle/caches", ".gradle/wrapper")
_TOOLCHAINS = (
    *PACKAGE_CACHES,
    *(".pyenv", ".virtualenvs", ".local/lib", ".local/pipx", ".local/share/uv/python", ".local/share/uv/tools"),
    *(".local/share/pipx", ".local/share/virtualenvs", ".local/share/hatch", ".cache/pypoetry/virtualenvs"),
    *(".nvm", ".volta", ".bun", ".local/share/fnm", ".local/share/pnpm", ".cache/node", ".cache/ms-playwright"),
    *(".rustup", ".cargo/bin", ".cargo/config.toml", "sdk", ".config/go/env", ".sdkman", ".m2/wrapper"),
    *(".asdf", ".tool-versions", ".local/share/mise", ".rbenv", ".nix-profile"),
)
_ABSOLUTE_PATH = re.compile(r"(?<![\w.}])/[^\s:;'\"|&<>(),=?*]+")


@dataclass(frozen=True)
class Access:
    """What a command may reach besides its copy."""

    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    hide: tuple[Path, ...] = ()
    """Out of sight, but for the paths inside them that `read` and `write` name."""
    network: bool = True
    whole_home: bool = False
    """An agent needs its logins. Checks run the agent's code, and see only the toolchains in the home folder."""
    cache: Path | None = None
    """Stands in for ~/.cache, so that compilers stay warm between runs."""
    edit: bool = True
    """False makes the copy itself read-only."""


@dataclass(frozen=True)
class View:
    copy: Path
    checkout: Path
    root: str
    exchange: Path
    lent: Sequence[str]
    access: Access


@functools.cache
def why_unavailable() -> str | None:
    """Found by starting it: an installed bubblewrap still fails where user namespaces are restricted."""
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed"
    tried = _try()
    return None if tried.code == 0 else f"bubblewrap does not start: {tried.stdout.strip()}"


def _try(*options: str) -> process.Finished:
    return process.run(["bwrap", *_CONFINE, *options, "true"], cwd=Path("/"), env=os.environ, timeout=30, merge=True)


def command(view: View, argv: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """What to put before `argv`."""
    access = view.access
    home = Path(env.get("HOME", "/")).resolve()
    temporary = Path("/", env.get("TMPDIR", "")).resolve()
    emptied = [folder for folder in (*_EMPTIED, home, temporary) if folder.is_dir() and folder != Path("/")]
    hidden = [path.resolve() for path in access.hide if path.exists()]

    mounts: dict[Path, tuple[str, ...]] = {}
    for path in _wanted(view, argv, env, home):
        covered = path in emptied or any(path.is_relative_to(folder) for folder in (view.checkout, *hidden))
        if not covered and any(folder in path.parents for folder in emptied) and path.exists():
            mounts[path] = ("--ro-bind", str(path))
    mounts = {
        path: how for path, how in mounts.items() if mounts.keys().isdisjoint(path.parents) or home in path.parents
    }
    mounts.update(dict.fromkeys(emptied, ("--tmpfs",)))
    if access.cache:
        access.cache.mkdir(parents=True, exist_ok=True)
        mounts[home / ".cache"] = ("--bind", str(access.cache))
    for path in hidden:
        if not path.is_relative_to(view.checkout):
            mounts[path] = ("--tmpfs",) if path.is_dir() else ("--ro-bind", os.devnull)
    for flag, paths in (("--ro-bind", access.read), ("--bind", (*access.write, view.exchange))):
        mounts.update((path.resolve(), (flag, str(path))) for path in paths if path.exists())
    mounts[view.checkout] = ("--bind" if access.edit else "--ro-bind", str(view.copy))
    mounts.update(_lent(view))

    # Outer mounts go first, so that the most particular rule for a path is the one that holds.
    ordered = sorted(mounts.items(), key=lambda mount: len(mount[0].parts))
    words = [word for path, how in ordered for word in (*_as_link(path, how, mounts), str(path))]
    network = () if access.network else ("--unshare-net",)
    return ["bwrap", *_CONFINE, *network, *words, "--chdir", str(view.checkout / view.root), "--"]


def _as_link(path: Path, how: tuple[str, ...], mounts: Mapping[Path, tuple[str, ...]]) -> tuple[str, ...]:
    """A link stays a link: mounting its target in its place would get round whatever hides that target."""
    parent = mounts.get(path.parent)
    return ("--symlink", str(path.resolve())) if path.is_symlink() and parent == ("--tmpfs",) else how


def _lent(view: View) -> Iterator[tuple[Path, tuple[str, ...]]]:
    for name in view.lent:
        theirs, ours = view.checkout / name, view.copy / name
        if ours.is_symlink() or ours.is_file() or not ours.parent.resolve().is_relative_to(view.copy.resolve()):
            continue
        ours.mkdir(parents=True, exist_ok=True)  # bubblewrap cannot make the mount point in a read-only copy.
        # Vite, Babel and others keep caches in node_modules. An overlay takes those writes and throws them away.
        overlay = theirs.name == "node_modules" and _has_overlays(theirs)
        yield theirs, ("--overlay-src", str(theirs), "--tmp-overlay") if overlay else ("--ro-bind", str(theirs))


@functools.cache
def _has_overlays(folder: Path) -> bool:
    """Needs bubblewrap 0.11, and a kernel and file system that allow it."""
    return _try("--overlay-src", str(folder), "--tmp-overlay", str(folder)).code == 0


def _wanted(view: View, argv: Sequence[str], env: Mapping[str, str], home: Path) -> Iterator[Path]:
    """What stays readable in the emptied folders: tools, and whatever the command or its variables point at."""
    yield from home.iterdir() if view.access.whole_home and home.is_dir() else (home / name for name in _TOOLCHAINS)
    yield from (Path(link).resolve() for link in _SYSTEM_LINKS)
    if view.access.network:
        yield from (path for pattern in _DATABASE_SOCKETS for path in Path("/").glob(pattern))
    yield from (path.resolve() for name in view.lent if (path := view.checkout / name).is_symlink())
    programs = [Path(folder) for folder in env.get("PATH", "").split(os.pathsep) if folder.startswith("/")]
    for folder in (*programs, *(view.checkout / name / "bin" for name in view.lent)):
        yield from _installation(folder, home)
    named = (value for name, value in env.items() if name not in ("HOME", "PATH", "PWD", "OLDPWD", "XDG_RUNTIME_DIR"))
    texts = (*argv, *named)
    for program in (Path(word) for text in texts for word in _ABSOLUTE_PATH.findall(text) if "/bin/" in word):
        yield from _installation(program.parent, home) if os.path.isfile(program) else ()  # noqa: PTH113
    for path in _paths_in(texts):
        if path.is_socket() and view.access.whole_home:
            continue  # An agent has all of the user's variables, and tmux or Docker would run anything for it.
        # A script in a scratch folder usually has its data beside it.
        yield path.parent if path.is_file() and not path.is_relative_to(home) and path.parent not in _EMPTIED else path


def _installation(programs: Path, home: Path) -> Iterator[Path]:
    """A folder of programs, the libraries beside it, and for a virtual environment what it was made from."""
    prefix = programs.parent
    shared = prefix in (home, home / ".local", home / ".cargo", *_EMPTIED)
    yield from (programs,) if shared else (programs, prefix)
    if (prefix / "pyvenv.cfg").is_file():
        yield (programs / "python").resolve().parent.parent
        pointers = [prefix / "pyvenv.cfg", *prefix.glob("lib/*/site-packages/*.pth")]
        yield from _paths_in(file.read_text(errors="replace") for file in pointers)


def _paths_in(texts: Iterable[str]) -> Iterator[Path]:
    for text in texts:
        for word in _ABSOLUTE_PATH.findall(text):
            if os.path.exists(word):  # noqa: PTH110 (Path.exists raises on a word that is too long to be a path)
                yield Path(word).resolve()
