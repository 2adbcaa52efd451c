"""mini-swe-agent."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from trueloop.agents.driver import Account, Job, Launch, xdg_folders
from trueloop.agents.needs import Needs, SettingsFolder
from trueloop.agents.presets import litellm
from trueloop.agents.presets.preset import Preset, budget, model_failure, never_began, texts_of, tool_line
from trueloop.agents.untrusted import JsonNode, read_log
from trueloop.core.results import Usage
from trueloop.runtime.process import Finished

_TRAJECTORY = "trajectory.json"


class Mini(Preset):
    name = program = "mini"
    install = "uv tool install mini-swe-agent"
    headless = ("-t", "--task", "-o", "--output")
    # It gives a cost where LiteLLM can work one out, which some releases of that cannot for any model.
    reports_cost = False
    variables = rf"MSWEA_\w+|PORTKEY_\w+|REQUESTY_API_KEY|{litellm.VARIABLES}"

    def own_files(self, env: Mapping[str, str], start: Path) -> Needs:
        return Needs(
            settings=(SettingsFolder(_folder(env), records=("*.traj.json", "*history*")), *litellm.logins(env))
        )

    def configuration(self, env: Mapping[str, str]) -> list[str]:
        chosen = [name for name in (*self.arguments, env.get("MSWEA_MINI_CONFIG_PATH", "")) if name.endswith(".yaml")]
        return texts_of(_folder(env) / ".env", *(Path(name) for name in chosen if name.startswith("/")))

    def can_write_reply(self, job: Job) -> bool:
        return True  # It has no mode in which it only reads.

    def launch(self, job: Job) -> Launch:
        from ruamel.yaml import YAML
        from ruamel.yaml.scalarstring import DoubleQuotedScalarString

        # As an argument, the brief would be limited in size, and open to everyone who can list processes.
        task = job.scratch / "task.yaml"
        YAML().dump({"run": {"task": DoubleQuotedScalarString(job.brief.read_bytes().decode())}}, task)
        # Naming any settings file makes it drop its usual one.
        usual = () if self.given("-c", "--config") else ("-c", job.env.get("MSWEA_MINI_CONFIG_PATH", "mini.yaml"))
        cap = () if job.usd is None else ("--cost-limit", budget(job.usd))
        options = ("-c", str(task), "--yolo", "--exit-immediately", "--output", str(job.scratch / _TRAJECTORY))
        env = {"MSWEA_CONFIGURED": "true", "MSWEA_COST_TRACKING": "ignore_errors"}
        return Launch([self.program, *usual, *cap, *options, *self.arguments], env)

    def read(self, finished: Finished, job: Job) -> Account:
        trajectory = JsonNode.parse(read_log(job.scratch / _TRAJECTORY))
        if not trajectory:
            return Account("", finished.stdout, trouble=never_began(finished))
        info, messages = trajectory["info"], list(trajectory["messages"])
        usage = Usage(usd=info["model_stats"]["instance_cost"].amount or None)
        for message in messages:
            used = message["extra"]["response"]["usage"]
            usage += Usage(used["prompt_tokens"].count, used["completion_tokens"].count)
        said = [message["content"].text for message in messages if message["role"].text == "assistant"]
        last_words = info["submission"].text.strip() or next(filter(None, reversed(said)), "")
        trouble = None
        status = litellm.STATUS_OF_ERROR.get(info["exit_status"].text)
        if status is not None and messages:
            trouble = model_failure(status, messages[-1]["content"].text, worked=bool(said))
        return Account(last_words, "\n".join(_transcript(messages[2:])), usage, trouble)


def _folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("MSWEA_GLOBAL_CONFIG_DIR") or xdg_folders("mini-swe-agent", env)[0])


def _transcript(messages: list[JsonNode]) -> Iterator[str]:
    for message in messages:
        yield message["extra"]["raw_output"].text or message["content"].text
        yield from (tool_line("bash", action) for action in message["extra"]["actions"])
