"""`--notify`: telling a person that work which ran unattended has ended."""

import os
from pathlib import Path

from trueloop.cli import output
from trueloop.runtime import process


def notify(command: str | None, text: str, **facts: str) -> None:
    """Run the user's command with `text` on its stdin. The facts go in variables, never into the command itself."""
    if command:
        env = {**os.environ, **{f"TRUELOOP_{name.upper()}": value for name, value in facts.items()}}
        stdin = text.encode(errors="replace")
        done = process.run(process.shell(command), cwd=Path.cwd(), env=env, timeout=60, stdin=stdin, merge=True)
        if done.code:
            output.warn(f"the --notify command exited with {done.code}: {done.stdout[-300:].strip()}")
