"""opencode."""

import json
from collections.abc import Mapping
from pathlib import Path

from trueloop.agents.driver import Account, Job, Launch, home, xdg_folders
from trueloop.agents.needs import Needs, SettingsFolder
from trueloop.agents.presets.preset import Preset, model_failure, never_began, texts_of, tool_line
from trueloop.agents.presets.providers import USUAL_KEYS
from trueloop.agents.turn import Trouble
from trueloop.agents.untrusted import JsonNode, events
from trueloop.core.results import Usage
from trueloop.runtime.process import Finished

_RECORDS = ("*.db*", "storage", "snapshot", "project", "worktree", "tool-output", "plans", "repos", "log")


class Opencode(Preset):
    name = program = "opencode"
    install = "npm install -g opencode-ai"
    headless = ("run",)
    reports_cost = True
    variables = rf"OPENCODE_\w+|{USUAL_KEYS}"
    project_files = ("opencode.json", "opencode.jsonc", ".opencode", "AGENTS.md")

    def own_files(self, env: Mapping[str, str], start: Path) -> Needs:
        config, data, state, cache = xdg_folders("opencode", env)
        folders = (
            *map(SettingsFolder, (config, cache, *map(Path, filter(None, [env.get("OPENCODE_CONFIG_DIR")])))),
            SettingsFolder(data, ("auth.json", "mcp-auth.json"), _RECORDS),
            SettingsFolder(state, records=("*.jsonl", "locks")),
        )
        shared = (".claude/CLAUDE.md", ".claude/skills", ".agents/skills")
        return Needs(settings=folders, read=tuple(home(env) / name for name in shared))

    def configuration(self, env: Mapping[str, str]) -> list[str]:
        config, _, state, _ = xdg_folders("opencode", env)
        folders = (config, Path("/etc/opencode"), Path(env.get("OPENCODE_CONFIG_DIR") or config))
        files = [folder / name for folder in folders for name in ("opencode.json", "opencode.jsonc", "config.json")]
        # With no model in its settings, it takes the one that was used last.
        last = next(iter(JsonNode.parse(texts_of(state / "model.json")[0])["recent"]), JsonNode())["providerID"].text
        return [*texts_of(*files, Path(env.get("OPENCODE_CONFIG", ""))), f"model={last}/"]

    def launch(self, job: Job) -> Launch:
        # What it would ask about is refused when nobody is there, and a refusal ends its turn.
        ours = {"external_directory": {f"{job.exchange}/*": "allow"}}
        theirs = JsonNode.parse(job.env.get("OPENCODE_PERMISSION", "")).value
        held_back = {"edit": "deny", "bash": "deny"} if job.restrained else {}
        permission = {**ours, **(theirs if isinstance(theirs, dict) else {}), **held_back}
        approve = ("--auto",) if job.confined and not self.given("--auto") else ()
        argv = [self.program, "run", *approve, "--format", "json", *self.arguments]
        return Launch(argv, {"OPENCODE_PERMISSION": json.dumps(permission)})

    def read(self, finished: Finished, job: Job) -> Account:
        stream = events(finished.stdout)
        if not stream:
            return Account("", finished.stdout, trouble=never_began(finished))
        lines, last_words, usage, error = [], "", Usage(), JsonNode()
        for event in stream:
            part = event["part"]
            match event["type"].text:
                case "text":
                    last_words = part["text"].text
                    lines.append(last_words)
                case "tool_use":
                    state = part["state"]
                    lines += [tool_line(part["tool"].text, state["input"]), state["output"].text or state["error"].text]
                case "step_finish":
                    usage, error = usage + _usage(part), JsonNode()
                case "error":
                    error = event["error"]
                    lines.append(error["data"]["message"].text)
        return Account(last_words, "\n".join(lines), usage, _trouble(error, worked=usage.output_tokens > 0))


def _usage(step: JsonNode) -> Usage:
    """Its cost is 0 for a model whose price it does not know."""
    tokens = step["tokens"]
    taken = tokens["input"].count + sum(cached.count for cached in tokens["cache"])
    return Usage(taken, tokens["output"].count + tokens["reasoning"].count, step["cost"].amount or None)


def _trouble(error: JsonNode, worked: bool) -> Trouble | None:
    if not error or (worked and error["name"].text not in ("APIError", "ProviderAuthError")):
        return None
    data = error["data"]
    message, wait = data["message"].text or error["name"].text, data["responseHeaders"]["retry-after"].amount
    return model_failure(data["statusCode"].count, message, worked=worked, retry_after=wait)
