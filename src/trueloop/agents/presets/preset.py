"""What the presets share."""

import json
import shutil
import time
from collections.abc import Mapping, Sequence
from http import HTTPStatus

from trueloop.agents.driver import Driver, Job
from trueloop.agents.turn import Trouble
from trueloop.agents.untrusted import Node
from trueloop.process import Finished

_BAD_REQUEST = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)


class Preset(Driver):
    program: str
    install: str
    """The command that installs it."""
    headless: tuple[str, ...]
    """Arguments by which users drive the CLI themselves. With one of these, theirs is a shell command."""

    def __init__(self, arguments: Sequence[str] = ()) -> None:
        self.arguments = tuple(arguments)

    def given(self, *options: str) -> bool:
        return any(argument.partition("=")[0] in options for argument in self.arguments)

    def can_write_reply(self, job: Job) -> bool:
        return not job.restrained

    def missing(self, env: Mapping[str, str]) -> str | None:
        if shutil.which(self.program, path=env.get("PATH", "")):
            return None
        return f"{self.program} is not on PATH; install it with `{self.install}`"


def model_failure(status: int, message: str, *, worked: bool, retry_after: float | None = None) -> Trouble | None:
    """What it means that the CLI gave up on its model. `status` is HTTP's, or 0 if no answer came."""
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return Trouble("rate_limited", message, retry_after)
    if worked and status in _BAD_REQUEST:
        return None  # The conversation outgrew the model, say. The next round starts a new one.
    return Trouble("unreachable", message)


def never_began(finished: Finished) -> Trouble | None:
    """For a CLI that ended before its first event, as it does on an unknown option or unreadable settings."""
    words = (finished.stderr or finished.stdout).strip() or f"it exited with {finished.code}"
    return Trouble("cannot_start", words) if finished.code else None


def budget(usd: float) -> str:
    """Never zero, which Claude Code refuses and mini-swe-agent takes for no limit."""
    return f"{max(usd, 0.0001):.4f}"


def seconds_until(moment: float | None) -> float | None:
    """None for a time that has passed, so that the caller backs off instead of trying again at once."""
    return left if moment and (left := moment - time.time()) > 0 else None


def tool_line(name: str, arguments: Node) -> str:
    return f"[{name}] {arguments['command'].text or arguments.text or json.dumps(arguments.value, ensure_ascii=False)}"
