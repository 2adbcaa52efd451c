"""What the loop's benchmarks share: a scratch repository, and the CPU time of a command with all that it starts."""

import contextlib
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

TRUELOOP = (sys.executable, "-P", "-m", "trueloop")


class Scratch:
    def __init__(self, top: Path, checkout: Path | None) -> None:
        """A ready `checkout` is worked on in place, with its own tools."""
        self.top, self.dir = top, checkout or top / "project"
        self.dir.mkdir(exist_ok=True)
        path = os.environ["PATH"] if checkout else f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.env = {**os.environ, "PATH": path, "TRUELOOP_HOME": str(top / "state")}
        self.env.pop("TRUELOOP_DB", None)

    def commit(self, files: Mapping[str, object]) -> None:
        for name, content in files.items():
            (self.dir / name).parent.mkdir(parents=True, exist_ok=True)
            (self.dir / name).write_text(content if isinstance(content, str) else json.dumps(content))
        self.run("git", "init", "-q")
        self.run("git", "add", "-A")
        self.run(
            "git", "-c", "user.name=B", "-c", "user.email=b@example.com", "-c", "gc.auto=0", "commit", "-qm", "Start"
        )

    def run(self, *argv: str) -> str:
        return subprocess.run(argv, cwd=self.dir, env=self.env, stdout=subprocess.PIPE, text=True, check=False).stdout

    def cpu(self, *argv: str) -> tuple[float, str]:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        output = self.run(*argv)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output


@contextlib.contextmanager
def scratch(checkout: Path | None = None) -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="trueloop-benchmark-") as top:
        yield Scratch(Path(top).resolve(), checkout)
