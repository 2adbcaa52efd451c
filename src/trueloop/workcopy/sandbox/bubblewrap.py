"""The bubblewrap command line: an empty machine, to which the allowed paths and the writable copy are added."""

import contextlib
import functools
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from trueloop.runtime import process
from trueloop.workcopy.sandbox.access import Surroundings
from trueloop.workcopy.sandbox.copying import duplicate
from trueloop.workcopy.sandbox.layout import BLANK, EMPTY, Layout, Mount, Use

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


@contextlib.contextmanager
def prefix(around: Surroundings, argv: Sequence[str], env: Mapping[str, str]) -> Iterator[list[str]]:
    """What to put before `argv`."""
    layout = Layout(around, argv, env)
    layout.mounts[around.checkout] = Mount(Use.WRITE if around.access.edit else Use.READ, around.copy)
    layout.mounts.update(_lent(around))
    network = () if around.access.network else ("--unshare-net",)
    folder = str(around.checkout / around.root)
    start = ("--dir", folder, "--remount-ro", "/", "--chdir", folder)
    yield [shutil.which("bwrap") or "bwrap", *_CONFINE, *network, *_words(layout), *_DEVICES, *start, "--"]


def _lent(around: Surroundings) -> Iterator[tuple[Path, Mount]]:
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
        yield around.checkout / name, Mount(Use.BORROW if writes else Use.READ, theirs)


def _words(layout: Layout) -> list[str]:
    steps = {path: _options(mount) for path, mount in layout.mounts.items() if _makes_a_difference(layout, path)}
    # A link stays a link: mounting its target in its place would get round whatever hides that target.
    links = {link: target for link, target in layout.links.items() if layout.above(link)[1] == EMPTY}
    steps |= {link: ("--symlink", target) for link, target in links.items() if link not in layout.mounts}
    return [word for path in sorted(steps, key=lambda path: len(path.parts)) for word in (*steps[path], str(path))]


def _makes_a_difference(layout: Layout, path: Path) -> bool:
    """A path inside one that is read is there already, and one inside an empty folder needs no hiding."""
    above, outer = layout.above(path)
    if layout.mounts[path] == Mount(Use.READ, path):
        return outer not in (Mount(Use.READ, above), Mount(Use.BORROW, above))
    return layout.mounts[path] != BLANK or outer != EMPTY


def _options(mount: Mount) -> tuple[str, ...]:
    """Bubblewrap's words for a mount, up to its place."""
    if mount == EMPTY:
        return ("--tmpfs",)
    if mount.use is Use.BORROW and mount.source.is_dir() and _has_overlays(mount.source):
        return _overlay(mount.source)
    return ("--bind" if mount.use is Use.WRITE else "--ro-bind", str(mount.source))


def _overlay(path: Path) -> tuple[str, ...]:
    return ("--overlay-src", str(path), "--tmp-overlay")


@functools.cache
def _has_overlays(folder: Path) -> bool:
    """Whether overlays work there. They need bubblewrap 0.11, and a kernel and file system that allow them."""
    return _try(*_overlay(folder), str(folder)).code == 0
