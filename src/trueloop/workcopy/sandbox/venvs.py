"""Virtual environments that stand in for the user's, so that what is installed there never reaches theirs."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

_HEAD_BYTES = 1024


def is_venv(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").is_file()


def layer(theirs: Path, ours: Path) -> None:
    """Make an empty environment that also finds the packages and has the programs of theirs."""
    (ours / "bin").mkdir(parents=True)
    shutil.copy(theirs / "pyvenv.cfg", ours)
    (ours / ".gitignore").write_text("*\n")
    for packages in theirs.glob("lib/*/site-packages"):
        own = ours / packages.relative_to(theirs)
        own.mkdir(parents=True)
        # The name comes last, so that an editable install of its own is found first.
        (own / "zz-trueloop.pth").write_text(f"import site; site.addsitedir({str(packages)!a})\n")
    for name, target in (("lib64", "lib"), ("share", theirs / "share")):
        if (theirs / name).exists():
            (ours / name).symlink_to(target)
    for program in theirs.glob("bin/*"):
        own = ours / "bin" / program.name
        if program.is_symlink() or not _is_script(program):
            own.symlink_to(program.resolve())
        else:
            shutil.copy(program, own)
    repoint_scripts(theirs, ours)


def repoint_scripts(theirs: Path, ours: Path) -> None:
    """Have the scripts that were copied from their environment start our Python."""
    written = re.compile(b"|".join(re.escape(os.fsencode(path)) for path in {theirs, theirs.resolve()}))
    for script in ours.glob("bin/*"):
        if not script.is_symlink() and _is_script(script):
            text = written.sub(lambda _: os.fsencode(ours), script.read_bytes())
            script.write_bytes(_startable(text, ours))


def _startable(script: bytes, venv: Path) -> bytes:
    """A `#!` line cannot hold a space, as `Application Support` does. As pip does, go through the shell."""
    first, _, rest = script.partition(b"\n")
    start = os.fsencode(f"#!{venv}/")
    if " " not in str(venv) or not first.startswith(start):
        return script
    python = os.fsencode(f"{shlex.quote(str(venv))}/") + first.removeprefix(start)
    return b"#!/bin/sh\n'''exec' " + python + b" \"$0\" \"$@\"\n' '''\n" + rest


def activated(venv: Path, env: Mapping[str, str]) -> dict[str, str]:
    return {**env, "VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin{os.pathsep}{env.get('PATH', os.defpath)}"}


def _is_script(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b"\0" not in file.read(_HEAD_BYTES)
