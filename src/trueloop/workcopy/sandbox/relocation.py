"""Away from the checkout's path: borrow its dependency folders, yet import the copy's code and not the checkout's."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from trueloop.workcopy.sandbox import venvs
from trueloop.workcopy.sandbox.copying import duplicate

_PYTHON_HOOK = Path(__file__).with_name("python_hook")
_MIRROR_MARK = ".trueloop-mirror"


def lend(checkout: Path, copy: Path, folders: Sequence[str], *, installs: bool = False) -> None:
    """Link the checkout's dependency folders into the copy.

    For a command that `installs`, node_modules is copied: pnpm and patch-package would write through the links.
    """
    for name in folders:
        theirs, ours = checkout / name, copy / name
        if ours.is_symlink() or not ours.parent.resolve().is_relative_to(copy.resolve()):
            continue
        if installs and (ours / _MIRROR_MARK).exists():
            shutil.rmtree(ours)
        if ours.exists():
            continue
        ours.parent.mkdir(parents=True, exist_ok=True)
        if theirs.name == "node_modules":
            _mirror(theirs, ours, checkout, copy, whole=installs)
            if not installs:
                (ours / _MIRROR_MARK).touch()
        elif venvs.is_venv(theirs):
            venvs.layer(theirs, ours)
        else:
            ours.symlink_to(theirs)


def _mirror(theirs: Path, ours: Path, checkout: Path, copy: Path, *, whole: bool) -> None:
    """Link each package, or copy it `whole`, pointing those that are the project's own workspaces at the copy."""
    ours.mkdir()
    for entry in theirs.iterdir():
        real = entry.resolve()
        if entry.name.startswith((".cache", ".vite")):
            continue
        if entry.name.startswith(".") and entry.is_file():  # An installer's records, which it rewrites in place.
            shutil.copy(entry, ours)
        elif entry.name.startswith("@") or entry.name == ".bin":
            _mirror(entry, ours / entry.name, checkout, copy, whole=whole)
        elif real.is_relative_to(checkout) and "node_modules" not in real.relative_to(checkout).parts:
            (ours / entry.name).symlink_to(copy / real.relative_to(checkout))
        elif not whole or (entry.is_symlink() and not real.is_relative_to(checkout)):
            (ours / entry.name).symlink_to(entry)
        elif entry.is_symlink():
            (ours / entry.name).symlink_to(os.path.relpath(copy / real.relative_to(checkout), ours))
        else:
            duplicate(entry, ours / entry.name)


def environment(checkout: Path, copy: Path, env: Mapping[str, str]) -> dict[str, str]:
    """`env`, with a start-up hook that redirects Python's editable installs, and the copy's environment active."""

    def moved(value: str) -> str:
        path = Path(value)
        if path.is_relative_to(checkout):
            ours = copy / path.relative_to(checkout)
            return str(ours) if venvs.is_venv(ours) or venvs.is_venv(ours.parent) else value
        return value

    lists = (name for name in ("PATH", "VIRTUAL_ENV") if name in env)
    return {
        **env,
        **{name: os.pathsep.join(map(moved, env[name].split(os.pathsep))) for name in lists},
        "PYTHONPATH": os.pathsep.join(filter(None, (str(_PYTHON_HOOK), env.get("PYTHONPATH")))),
        "TRUELOOP_RELOCATE": os.pathsep.join((str(checkout), str(copy))),
    }
