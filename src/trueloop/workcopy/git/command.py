"""Running git with no hooks, no prompts and none of the caller's GIT_ variables."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from trueloop.core.errors import BrokenEnvironment

AUTHOR = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "trueloop"), ("EMAIL", "trueloop@localhost"))
}
_QUIET = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.quotePath=false", "gc.auto=0", "maintenance.auto=0")


class GitError(BrokenEnvironment):
    pass


@dataclass(frozen=True)
class Git:
    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)

    def using(self, **env: str | Path) -> "Git":
        return replace(self, env={**self.env, **{name: str(value) for name, value in env.items()}})

    def attempt(self, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith("GIT_CONFIG")}
        # Without GIT_OPTIONAL_LOCKS=0, even `git status` rewrites the user's index.
        env = {**inherited, "GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C", **self.env}
        argv = ["git", *(word for setting in _QUIET for word in ("-c", setting)), *args]
        try:
            return subprocess.run(argv, cwd=self.cwd, env=env, input=stdin, capture_output=True, check=False)
        except FileNotFoundError as error:
            raise GitError("git is not installed" if error.filename == "git" else f"{self.cwd} is gone") from None

    def raw(self, *args: str, stdin: bytes = b"") -> bytes:
        done = self.attempt(*args, stdin=stdin)
        if done.returncode:
            raise GitError(f"git {args[0]} failed in {self.cwd}: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    def __call__(self, *args: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self.raw(*args, stdin=stdin)).removesuffix("\n")

    def maybe(self, *args: str) -> str | None:
        done = self.attempt(*args)
        return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    def fields(self, *args: str, stdin: bytes = b"") -> list[str]:
        """The output of a command that was given -z."""
        return os.fsdecode(self.raw(*args, stdin=stdin)).split("\0")[:-1]


def joined(fields: Iterable[str]) -> bytes:
    """The input for a command that was given -z."""
    return os.fsencode("".join(f"{text}\0" for text in fields))
