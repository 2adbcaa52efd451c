"""Replacing one of the user's files."""

import os
import stat
import tempfile
from pathlib import Path


def replace_file(path: Path, content: bytes, *, executable: bool | None = None) -> None:
    """Whole or not at all. It keeps its permissions, and a link to it stays a link."""
    target = path.resolve()
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".trueloop-") as folder:
        new = Path(folder, "file")
        with new.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        mode = stat.S_IMODE((target if target.exists() else new).stat().st_mode)
        if executable is not None and executable != bool(mode & stat.S_IXUSR):
            whoever_reads = (mode & 0o444) >> 2
            mode = mode | whoever_reads if executable else mode & ~0o111
        new.chmod(mode)
        new.replace(target)
