"""Claude Code."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from trueloop.agents.driver import Account, Job, Launch, home
from trueloop.agents.presets.preset import Preset, budget, model_failure, never_began, seconds_until, tool_line
from trueloop.agents.turn import Trouble
from trueloop.agents.untrusted import Node, events
from trueloop.core.results import Usage
from trueloop.process import Finished


class Claude(Preset):
    name = program = "claude"
    install = "npm install -g @anthropic-ai/claude-code"
    headless = ("-p", "--print")
    reports_cost = True

    def settings(self, env: Mapping[str, str]) -> list[Path]:
        moved = env.get("CLAUDE_CONFIG_DIR")
        return [Path(moved)] if moved else [home(env) / ".claude", home(env) / ".claude.json"]

    def launch(self, job: Job) -> Launch:
        if job.restrained:
            options = ["--permission-mode", "dontAsk", "--disallowedTools", "Edit,Write,NotebookEdit"]
        else:
            options = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash"]
        if job.sandboxed and not self.given("--settings"):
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


def _of(stream: list[Node], kind: str) -> list[Node]:
    return [event for event in stream if event["type"].text == kind]


def _last(stream: list[Node], kind: str) -> Node:
    return next(reversed(_of(stream, kind)), Node())


def _usage(stream: list[Node], result: Node) -> Usage:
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


def _trouble(stream: list[Node], result: Node, usage: Usage) -> Trouble | None:
    status = result["api_error_status"].count
    if not result["is_error"] or not (status or result["terminal_reason"].text == "api_error"):
        return None
    limit = _last(stream, "rate_limit_event")["rate_limit_info"]
    wait = seconds_until(limit["resetsAt"].amount) if limit["status"].text == "rejected" else None
    return model_failure(status, result["result"].text, worked=usage.output_tokens > 0, retry_after=wait)


def _transcript(stream: list[Node]) -> Iterator[str]:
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
