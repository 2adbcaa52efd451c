"""aider."""

import re
from collections.abc import Mapping
from pathlib import Path

from trueloop.agents.driver import Account, Job, Launch, home
from trueloop.agents.needs import Needs, SettingsFolder
from trueloop.agents.presets import litellm
from trueloop.agents.presets.preset import Preset, model_failure, never_began, texts_of
from trueloop.agents.turn import Trouble
from trueloop.agents.untrusted import events, read_log
from trueloop.core.results import Usage
from trueloop.runtime.process import Finished

_OPTIONS = (
    *("--yes-always", "--no-check-update", "--no-show-release-notes", "--no-show-model-warnings", "--no-analytics"),
    *("--no-pretty", "--no-fancy-input", "--no-auto-commits", "--no-dirty-commits", "--no-gitignore"),
    "--no-detect-urls",  # It would fetch every address in a test's output.
    "--no-stream",  # When it streams, it estimates its tokens.
)
_FILES = (".aider.conf.yml", ".aider.model.settings.yml", ".aider.model.metadata.json")
_EVENTS, _CONVERSATION = "analytics-log", "llm-history-file"
_ERROR = re.compile(r"^litellm\.(\w+)", re.MULTILINE)


class Aider(Preset):
    name = program = "aider"
    install = "uv tool install --python 3.12 aider-chat"
    headless = ("-m", "--message", "--msg", "-f", "--message-file")
    reports_cost = True
    litter = (".aider.tags.cache.v*",)
    variables = rf"AIDER_\w+|GITHUB_COPILOT_TOKEN|{litellm.VARIABLES}"
    loads_home_dotenv = True
    project_files = (*_FILES, ".aiderignore")

    def own_files(self, env: Mapping[str, str], start: Path) -> Needs:
        folders = (SettingsFolder(home(env) / ".aider"), *litellm.logins(env))
        return Needs(settings=folders, read=tuple(home(env) / name for name in _FILES))

    def configuration(self, env: Mapping[str, str]) -> list[str]:
        return texts_of(*(home(env) / name for name in _FILES[:2]))

    def can_write_reply(self, job: Job) -> bool:
        return False

    def launch(self, job: Job) -> Launch:
        files = (_EVENTS, _CONVERSATION, "chat-history-file", "input-history-file")
        logs = [word for option in files for word in (f"--{option}", str(job.scratch / option))]
        mode = ("--chat-mode", "ask") if job.read_only else ()
        argv = [self.program, *_OPTIONS, *logs, "--message-file", str(job.brief), *self.arguments, *mode]
        # Having been told yes to everything, it opens the addresses in error messages in a browser.
        env = {"BROWSER": "true"}
        if job.read_only:  # If git knows no user, it makes one up in the repository, and crashes where it cannot.
            env["GIT_CONFIG_PARAMETERS"] = "'user.name=aider' 'user.email=aider@localhost'"
        return Launch(argv, env)

    def read(self, finished: Finished, job: Job) -> Account:
        log = events(read_log(job.scratch / _EVENTS))
        sends = [event for event in log if event["event"].text in ("message_send_starting", "message_send")]
        if not sends:
            return Account("", finished.stdout, trouble=never_began(finished))
        usage = Usage()
        for used in (event["properties"] for event in sends):
            usage += Usage(used["prompt_tokens"].count, used["completion_tokens"].count, used["cost"].amount or None)
        answered = sends[-1]["event"].text == "message_send"
        trouble = None if answered else _trouble(finished.stdout, worked=usage.output_tokens > 0)
        return Account(_last_answer(read_log(job.scratch / _CONVERSATION)), finished.stdout, usage, trouble)


def _last_answer(conversation: str) -> str:
    """Every line of a message starts with its speaker, so none can pass for a heading."""
    lines = conversation.rpartition("\nLLM RESPONSE ")[2].partition("\nTO LLM ")[0].split("\n")
    return "\n".join(line.removeprefix("ASSISTANT ") for line in lines[1:] if line.startswith("ASSISTANT "))


def _trouble(output: str, worked: bool) -> Trouble | None:
    """Why its last request got no answer, from the last error that it printed. aider exits 0 all the same."""
    errors = list(_ERROR.finditer(output))
    if not errors:
        return None
    message = " ".join(output[errors[-1].start() :].split())
    return model_failure(litellm.STATUS_OF_ERROR.get(errors[-1][1], 0), message, worked=worked)
