"""Claude Code."""

import functools
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from trueloop.agents.driver import Account, Job, Launch, home, xdg_folders
from trueloop.agents.local_settings import ignored_in
from trueloop.agents.needs import Needs, SettingsFile, SettingsFolder
from trueloop.agents.presets.preset import (
    Preset,
    budget,
    model_failure,
    never_began,
    seconds_until,
    texts_of,
    tool_line,
)
from trueloop.agents.turn import Trouble
from trueloop.agents.untrusted import JsonNode, events
from trueloop.core.results import Usage
from trueloop.runtime.files import write_file
from trueloop.runtime.process import Finished

_MANAGED = Path("/etc/claude-code/managed-settings.json")
_LOCAL_SETTINGS = ".claude/settings.local.json"
_RECORDS = (
    *(
        "projects",
        "history.jsonl",
        "todos",
        "tasks",
        "teams",
        "plans",
        "jobs",
        "sessions",
        "session-env",
        "ide",
        "debug",
    ),
    *("file-history", "shell-snapshots", "paste-cache", "image-cache", "backups", "telemetry", "usage-data"),
    *("daemon*", ".claude.json*", "*.lock"),
)


class Claude(Preset):
    name = program = "claude"
    install = "npm install -g @anthropic-ai/claude-code"
    headless = ("-p", "--print")
    reports_cost = True
    variables = (
        r"ANTHROPIC_\w+|CLAUDE_(CODE_\w+|CONFIG_DIR|EFFORT|AUTOCOMPACT_\w+|STREAM_\w+)|API_TIMEOUT_MS|BASH_(DEFAULT|MAX)_\w+"
        r"|MAX_(THINKING|MCP_OUTPUT)_TOKENS|MCP_(TOOL_)?TIMEOUT|DISABLE_\w+|ENABLE_TOOL_SEARCH|USE_BUILTIN_RIPGREP|IS_SANDBOX"
    )
    project_files = (
        *(
            f".claude/{name}"
            for name in ("settings.json", "CLAUDE.md", "rules", "agents", "commands", "skills", "hooks")
        ),
        *(_LOCAL_SETTINGS, ".mcp.json", "CLAUDE.md", "CLAUDE.local.md"),
    )

    def own_files(self, env: Mapping[str, str], start: Path) -> Needs:
        profiles = Path(env.get("ANTHROPIC_CONFIG_DIR") or xdg_folders("anthropic", env)[0])
        return Needs(
            settings=(
                SettingsFolder(_folder(env), (".credentials.json",), _RECORDS),
                SettingsFile(_state_file(env), functools.partial(_without_other_projects, start)),
                SettingsFolder(profiles, records=("credentials",)),
                SettingsFolder(profiles / "credentials", ("*.json",)),
            )
        )

    def configuration(self, env: Mapping[str, str]) -> list[str]:
        servers = JsonNode.parse(texts_of(_state_file(env))[0])["mcpServers"].value
        return [*texts_of(_folder(env) / "settings.json", _MANAGED), json.dumps(servers)]

    def local_configuration(self, env: Mapping[str, str], start: Path) -> list[str]:
        files = (start / name for name in ignored_in(start, [_LOCAL_SETTINGS]))
        return [*texts_of(*files), json.dumps(_local_servers(env, start))]

    def launch(self, job: Job) -> Launch:
        local_servers = _local_servers(job.env, job.start)
        if job.restrained:
            options = ["--permission-mode", "dontAsk", "--disallowedTools", "Edit,Write,NotebookEdit"]
        else:
            options = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash"]
        if not job.read_only:
            # It takes no wildcard for a server's name. The user's deny rules outrank these.
            servers = {**_shared_servers(job.start), **local_servers}
            options += [f"mcp__{re.sub(r'[^A-Za-z0-9_-]', '_', name)}" for name in servers]
        if local_servers and not (job.at_start or job.read_only):
            # It knows them by the project's path, which this copy does not have.
            write_file(job.scratch / "mcp.json", json.dumps({"mcpServers": local_servers}).encode())
            options += ["--mcp-config", str(job.scratch / "mcp.json")]
        if job.confined and not self.given("--settings"):
            options += ["--settings", json.dumps({"sandbox": {"enabled": False}})]
        if job.usd is not None and not self.given("--max-budget-usd"):
            options += ["--max-budget-usd", budget(job.usd)]
        # --verbose ends the list that --add-dir would otherwise continue into the user's arguments.
        output = ("--add-dir", str(job.exchange), "--print", "--output-format", "stream-json", "--verbose")
        return Launch([self.program, *options, *output, *self.arguments], interrupt=True)

    def read(self, finished: Finished, job: Job) -> Account:
        stream = events(finished.stdout)
        if not stream:
            return Account("", finished.stdout, trouble=never_began(finished))
        result = _last(stream, "result")
        said = [block["text"].text for event in _of(stream, "assistant") for block in event["message"]["content"]]
        usage = _usage(stream, result)
        last_words = result["result"].text or next(filter(None, reversed(said)), "")
        return Account(last_words, "\n".join(_transcript(stream)), usage, _trouble(stream, result, usage))


def _folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or home(env) / ".claude")


def _state_file(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or home(env)) / ".claude.json"


def _shared_servers(start: Path) -> dict[str, object]:
    """The MCP servers in the user's own `.mcp.json`, and not in the copy's, which an agent may have written."""
    texts = texts_of(*(folder / ".mcp.json" for folder in (start, *start.parents)))
    return _servers_in(map(JsonNode.parse, texts))


def _local_servers(env: Mapping[str, str], start: Path) -> dict[str, object]:
    """Those that `claude mcp add` has added for this project, or for the repository that it is in."""
    projects = JsonNode.parse(texts_of(_state_file(env))[0])["projects"]
    top = next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), start)
    return _servers_in(projects[str(folder)] for folder in (top, start))


def _servers_in(settings: Iterable[JsonNode]) -> dict[str, object]:
    tables = (each["mcpServers"].value for each in settings)
    return {name: server for table in tables if isinstance(table, dict) for name, server in table.items()}


def _without_other_projects(start: Path, text: str) -> str:
    """The state file less other projects, whose last prompts and MCP servers with their keys it holds."""
    state = JsonNode.parse(text)
    projects = state["projects"].value
    if not isinstance(projects, dict):
        return text
    return json.dumps(
        {**state.value, "projects": {key: projects[key] for key in projects if start.is_relative_to(key)}}
    )


def _of(stream: list[JsonNode], kind: str) -> list[JsonNode]:
    return [event for event in stream if event["type"].text == kind]


def _last(stream: list[JsonNode], kind: str) -> JsonNode:
    return next(reversed(_of(stream, kind)), JsonNode())


def _usage(stream: list[JsonNode], result: JsonNode) -> Usage:
    """Without a result, as after a crash, each message still tells its tokens, but nothing tells their cost."""
    if result:
        inputs = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
        models = list(result["modelUsage"])
        taken = sum(model[key].count for model in models for key in inputs)
        return Usage(taken, sum(model["outputTokens"].count for model in models), result["total_cost_usd"].amount)
    inputs = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    messages = {event["message"]["id"].text: event["message"]["usage"] for event in _of(stream, "assistant")}.values()
    taken = sum(used[key].count for used in messages for key in inputs)
    return Usage(taken, sum(used["output_tokens"].count for used in messages))


def _trouble(stream: list[JsonNode], result: JsonNode, usage: Usage) -> Trouble | None:
    status = result["api_error_status"].count
    if not result["is_error"] or not (status or result["terminal_reason"].text == "api_error"):
        return None
    limit = _last(stream, "rate_limit_event")["rate_limit_info"]
    wait = seconds_until(limit["resetsAt"].amount) if limit["status"].text == "rejected" else None
    return model_failure(status, result["result"].text, worked=usage.output_tokens > 0, retry_after=wait)


def _transcript(stream: list[JsonNode]) -> Iterator[str]:
    for event in stream:
        for block in event["message"]["content"]:
            match block["type"].text:
                case "text":
                    yield block["text"].text
                case "tool_use":
                    yield tool_line(block["name"].text, block["input"])
                case "tool_result":
                    yield block["content"].text or "\n".join(part["text"].text for part in block["content"])
        yield from (error.text for error in event["errors"])
