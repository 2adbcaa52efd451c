"""A home and a temporary folder for one command, where the sandbox cannot mount anything.

The layout is built of links in a folder of ours, and the variables that lead to settings and caches are pointed there.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from trueloop.workcopy.sandbox.layout import EMPTY, Layout, Use


def build(layout: Layout, env: Mapping[str, str], scratch: Path) -> dict[str, str]:
    """Fill `scratch`, and give the variables that have to change."""
    root = scratch / "root"
    home = _within(root, layout.home)
    for folder in (home, scratch / "tmp"):
        folder.mkdir(parents=True)
    _link(layout, root)
    moved = {name: _moved(layout, Path(value), root) for name, value in env.items() if _is_a_place(name, value)}
    # On Linux a link in a hidden folder is gone, though what it leads to is there.
    programs = (os.path.realpath(each) if each[:1] == "/" else each for each in env.get("PATH", "").split(os.pathsep))
    return {
        **{name: str(path) for name, path in moved.items() if path},
        **({"PATH": os.pathsep.join(programs)} if "PATH" in env else {}),
        "HOME": str(home),
        "TMPDIR": str(scratch / "tmp"),
        "MAVEN_OPTS": f"{env.get('MAVEN_OPTS', '')} -Duser.home={home}".strip(),  # Java does not look at HOME.
    }


def _link(layout: Layout, root: Path) -> None:
    """The shared cache is reached by variables alone: earlier work has written to it, so we make no links there."""
    cache = layout.home / ".cache"
    shown = {place: mount for place, mount in layout.mounts.items() if mount.use is not Use.NONE and place != cache}
    targets: dict[Path, Path | str] = {**layout.links, **{place: mount.source for place, mount in shown.items()}}
    for place in sorted(targets, key=lambda path: len(path.parts)):
        above, outer = layout.above(place)
        is_in_a_stand_in = outer.use is Use.WRITE and outer.source != above and place.parent == above
        link = _within(root, place)
        is_free = not os.path.lexists(link) and not any(each.is_symlink() for each in link.parents)
        if is_free:
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(targets[place])
        elif is_in_a_stand_in and above != cache and not os.path.lexists(outer.source / place.name):
            (outer.source / place.name).symlink_to(targets[place])


def _is_a_place(name: str, value: str) -> bool:
    return name.isidentifier() and name != "PWD" and value.startswith("/") and os.pathsep not in value


def _moved(layout: Layout, path: Path, root: Path) -> Path | None:
    """Where the command finds what a variable names, if that is not at the path itself."""
    path = Path(os.path.realpath(path))
    above, outer = layout.above(path)
    if path not in layout.mounts and outer.use is not Use.NONE and outer.source != above:
        return outer.source / path.relative_to(above)
    replaced = (place for place, mount in layout.mounts.items() if mount.use is not Use.NONE and mount.source != place)
    holds_a_replacement = any(place.is_relative_to(path) for place in replaced) and path not in layout.home.parents
    is_left_empty = above == layout.home and outer == EMPTY and path not in layout.mounts
    return _within(root, path) if holds_a_replacement or (is_left_empty and layout.lacks(path)) else None


def _within(root: Path, path: Path) -> Path:
    return root / path.relative_to("/")
