"""Writing the user's files. A write that fails names its file."""

import contextlib
import os
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name `path` in any OSError. The system names no file for a full disk, and a temporary one would mislead."""
    try:
        yield
    except OSError as error:
        error.filename = str(path)
        raise


def write_file(path: Path, content: bytes) -> None:
    """Write in place, making its folder if need be. So `path` may be a pipe, whose reader is free to leave."""
    with writing(path), contextlib.suppress(BrokenPipeError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def replace_file(path: Path, content: bytes, *, executable: bool | None = None) -> None:
    """Write it whole or not at all. It keeps its permissions, and a link to it stays a link."""
    target = path.resolve()
    with writing(path), tempfile.TemporaryDirectory(dir=target.parent, prefix=".trueloop-") as folder:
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
