"""A made-up machine with private files on it, and commands run there in the sandbox."""

import dataclasses

from trueloop.runtime import process
from trueloop.workcopy.sandbox import (
    Access,
    RunDir,
)
from trueloop.workcopy.sandbox.spec import Isolation

PRIVATE = "private-mark"
NEIGHBOURS = (".ssh/id", ".aws/credentials", ".local/share/keyrings/login", ".cargo/credentials.toml", "notes.txt")


class Machine:
    """A home folder, and a folder beside it. Files are named from the home folder, and `HOME` in them is its path."""

    def __init__(self, top):
        self.top, self.home = top, top / "home"
        for name in ("copy", "checkout", "exchange"):
            (top / name).mkdir()
        (top / "copy/top").write_text(str(top))
        self.write(dict.fromkeys((*NEIGHBOURS, "../elsewhere/notes.txt"), PRIVATE))

    def write(self, files):
        for name, text in files.items():
            path, text = self.home / name, text.replace("HOME", str(self.home))
            path.parent.mkdir(parents=True, exist_ok=True)
            if text.startswith("-> "):
                path.symlink_to(text.removeprefix("-> "))
            else:
                path.write_text(text)
                path.chmod(0o755 if text.startswith("#!") else 0o600)

    def run_dir(self, **access):
        places = (self.top / name for name in ("copy", "checkout", "exchange"))
        return RunDir(*places, Isolation.SANDBOX, access=Access(**access))

    def run(self, command, on_path="", access=None, lent=(), **env):
        """What it prints, and then each private file that it can find. The search does not name where it looks."""
        search = f'grep -rls {PRIVATE} "$top"; grep -Rls {PRIVATE} "$HOME"'
        env = {"HOME": str(self.home), "PATH": f"{self.home / (on_path or 'none')}:/usr/bin:/bin", **env}
        argv = process.shell(f"top=$(cat top); {command}; {search}")
        run_dir = dataclasses.replace(self.run_dir(**access or {}), lent=lent)
        done = run_dir.run(argv, env=env, timeout=60, merge=True)
        return done.stdout.split()


def script(body):
    return f"#!/bin/sh\n{body}\n"
