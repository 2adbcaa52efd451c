"""What the presets share."""

import functools
import io
import json
import os
import re
import shutil
import time
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from pathlib import Path

from trueloop.agents.driver import Driver, Job, home
from trueloop.agents.needs import Needs, SettingsFile
from trueloop.agents.presets.providers import of_chosen_providers
from trueloop.agents.settings import text_of
from trueloop.agents.turn import Trouble
from trueloop.agents.untrusted import JsonNode
from trueloop.runtime.process import Finished
from trueloop.workcopy.sandbox import reach

_COMMENT = re.compile(r"^\s*(?:#|//).*", re.MULTILINE)
# As Codex, opencode, LiteLLM, and the others with a shell's syntax, take a value from the environment.
_NAMED_VARIABLE = re.compile(
    r"""(?:env_(?:key|var)["']?\s*=\s*["']?|\{env:|os\.environ/|\$\{|:\s*"(?:Bearer )?\$)(\w+)"""
)
_LISTED_VARIABLES = re.compile(r"(?:env_http_headers|env_vars)\s*(?:=\s*[\[{]|\])([^\[\]}]*)")
# Not every path: settings also list the files that the CLI must not read.
_NAMED_FILE = re.compile(r"""(?:[A-Z_]{4}|file|certificate|\bread)["']?\s*[:=][\s\["'-]*(~?/[^"'\n,\]}]+)""")
_BAD_REQUEST = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)
_OVERLOADED_STATUS = 529
_OVERLOADED = re.compile(r"overloaded|at capacity|capacity is unavailable|high demand", re.IGNORECASE)
# Only a person can lift these, though most come as a 429. Google words its limits per minute as OpenAI does its quota.
_NO_QUOTA = re.compile(
    r"insufficient[_ ](quota|credits|balance|funds)|out of credits|credit balance is too low|spend(ing)? (cap|limit)"
    r"|Quota exceeded\. Check your plan|exceeded your current quota(?!.*(google|retry in))|limit: 0(?!\.?\d)"
    r"|your specified (workspace )?API usage limits|To use Codex with your ChatGPT plan",
    re.IGNORECASE | re.DOTALL,
)


class Preset(Driver):
    """A coding CLI that we know how to run without a terminal."""

    is_coding_cli = True
    replies_in_message = True

    program: str
    install: str
    """The command that installs it."""
    headless: tuple[str, ...]
    """Arguments by which users drive the CLI themselves. With one of these, theirs is a shell command."""

    variables: str
    """A regular expression for the names of its own variables."""
    loads_home_dotenv = False
    project_files: tuple[str, ...] = ()
    """Its settings and instructions in a project, as files or folders."""

    def __init__(self, arguments: Sequence[str] = ()) -> None:
        self.arguments = tuple(arguments)

    def given(self, *options: str) -> bool:
        return any(argument.partition("=")[0] in options for argument in self.arguments)

    @abstractmethod
    def own_files(self, env: Mapping[str, str], start: Path) -> Needs:
        """Its settings and logins."""

    @abstractmethod
    def configuration(self, env: Mapping[str, str]) -> list[str]:
        """The texts in which the user chooses its provider, and names variables and files for it.

        A project's own settings are not among them: an agent or a pull request may have written those.
        """

    def local_configuration(self, env: Mapping[str, str], start: Path) -> list[str]:
        """More such texts, which are the user's own although they are for one project."""
        return []

    def needs(self, env: Mapping[str, str], start: Path) -> Needs:
        needs = Needs((self.variables,), local=self.project_files) + self.own_files(env, start)
        dotenv = home(env) / ".env"
        known = {**(_settings_in(text_of(dotenv)) if self.loads_home_dotenv else {}), **env}
        own = (f"{name}={value}" for name, value in known.items() if needs.covers(name))
        texts = [*self.arguments, *own, *self.configuration(env), *self.local_configuration(env, start)]
        choices = _COMMENT.sub("", "\n".join(texts))
        files = (Path(re.sub("^~", lambda _: str(home(env)), name.strip())) for name in _NAMED_FILE.findall(choices))
        needs += of_chosen_providers(choices, env) + Needs(
            variables=tuple(_named_variables(choices)),
            read=tuple(filter(os.path.isfile, files)),
            tools=tuple(filter(reach.is_program, reach.paths_in(choices, home(env)))),
        )
        if self.loads_home_dotenv:
            return needs + Needs(settings=(SettingsFile(dotenv, functools.partial(_only_needed, needs)),))
        return needs

    def can_write_reply(self, job: Job) -> bool:
        return not job.restrained

    def missing(self, env: Mapping[str, str]) -> str | None:
        if shutil.which(self.program, path=env.get("PATH", "")):
            return None
        return f"{self.program} is not on PATH; install it with `{self.install}`"


def texts_of(*files: Path) -> list[str]:
    return [text_of(file) for file in files]


def _named_variables(choices: str) -> list[str]:
    lists = (name for names in _LISTED_VARIABLES.findall(choices) for name in re.findall(r"\b[A-Z][A-Z_\d]+\b", names))
    return [*_NAMED_VARIABLE.findall(choices), *lists]


def _settings_in(dotenv: str) -> dict[str, str]:
    from dotenv.parser import parse_stream

    return {each.key: each.value or "" for each in parse_stream(io.StringIO(dotenv)) if each.key}


def _only_needed(needs: Needs, dotenv: str) -> str:
    from dotenv.parser import parse_stream

    return "".join(each.original.string for each in parse_stream(io.StringIO(dotenv)) if needs.covers(each.key or ""))


def model_failure(status: int, message: str, *, worked: bool, retry_after: float | None = None) -> Trouble | None:
    """What it means that the CLI gave up on its model. `status` is HTTP's, or 0 if no answer came."""
    if status == HTTPStatus.PAYMENT_REQUIRED or (_NO_QUOTA.search(message) and not retry_after):
        return Trouble("out_of_quota", message)
    if status == _OVERLOADED_STATUS or (status not in _BAD_REQUEST and _OVERLOADED.search(message)):
        return Trouble("overloaded", message, retry_after)
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return Trouble("rate_limited", message, retry_after)
    if worked and status in _BAD_REQUEST:
        return None  # The conversation outgrew the model, say. The next round starts a new one.
    return Trouble("unreachable", message)


def never_began(finished: Finished) -> Trouble | None:
    """The trouble of a CLI that ended before its first event, as on an unknown option or unreadable settings."""
    words = (finished.stderr or finished.stdout).strip() or f"it exited with {finished.code}"
    return Trouble("cannot_start", words) if finished.code else None


def budget(usd: float) -> str:
    """A dollar cap as an argument. Never zero, which Claude Code refuses and mini-swe-agent takes for no limit."""
    return f"{max(usd, 0.0001):.4f}"


def seconds_until(moment: float | None) -> float | None:
    """Seconds to wait. None for a time that has passed, so that the caller backs off and does not retry at once."""
    left = moment - time.time() if moment else 0
    return left if left > 0 else None


def tool_line(name: str, arguments: JsonNode) -> str:
    return f"[{name}] {arguments['command'].text or arguments.text or json.dumps(arguments.value, ensure_ascii=False)}"
