"""OpenAI's Codex CLI."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from pathlib import Path

from trueloop.agents.driver import Account, Job, Launch, home
from trueloop.agents.needs import Needs, SettingsFolder
from trueloop.agents.presets.preset import Preset, model_failure, never_began, seconds_until, texts_of, tool_line
from trueloop.agents.turn import Trouble
from trueloop.agents.untrusted import JsonNode, events, read_log
from trueloop.core.results import Usage
from trueloop.runtime.process import Finished

_CHOOSES_SANDBOX = ("-s", "--sandbox", "--full-auto", "--approve-for-me", "--dangerously-bypass-approvals-and-sandbox")
# Nobody is there to approve anything, and with no network it would otherwise wait for ever.
_UNATTENDED = ("-c", 'approval_policy="never"', "-c", "features.unbounded_connection_retries=false")
# A failed turn has no status, only Codex's own wording. It comes first, before anything that a server said.
_STATUS = re.compile(r"(?:unexpected status|exceeded retry limit, last status:) (\d{3})")
_LIMIT = re.compile(r"You.ve hit your usage limit|(?:stream disconnected before completion: )?[Rr]ate limit")
_BAD_REQUEST = re.compile(r"\{|Codex ran out of room in the model's context window")
_RESET = re.compile(r"[Tt]ry again at (?:(\w{3} \d+)\w\w(, \d{4} ))?(\d+:\d\d [AP]M)")
_RECORDS = (
    *("sessions", "archived_sessions", "*.jsonl", "*.sqlite*", "sqlite", "log", "shell_snapshots", "memories"),
    *("worktrees", "tmp", ".tmp", ".codex-global-state*"),
)


class Codex(Preset):
    name = program = "codex"
    install = "npm install -g @openai/codex"
    headless = ("exec", "e", "review")
    variables = r"(CODEX|OPENAI)_(?!SQLITE_HOME)\w+|RUST_LOG"
    project_files = (
        *(f".codex/{name}" for name in ("config.toml", "rules", "hooks.json", "hooks", "skills", "agents")),
        *(".agents/skills", "AGENTS.md", "AGENTS.override.md"),
    )

    def own_files(self, env: Mapping[str, str], start: Path) -> Needs:
        own = SettingsFolder(_folder(env), ("auth.json", ".credentials.json"), _RECORDS)
        return Needs(settings=(own,), read=(home(env) / ".agents/skills",))

    def configuration(self, env: Mapping[str, str]) -> list[str]:
        return texts_of(*_folder(env).glob("*.toml"), _folder(env) / ".env", *Path("/etc/codex").glob("*.toml"))

    def launch(self, job: Job) -> Launch:
        mode = "danger-full-access" if job.confined else "read-only" if job.read_only else "workspace-write"
        options = [] if self.given(*_CHOOSES_SANDBOX, "--yolo") else ["--sandbox", mode]
        if mode == "workspace-write":
            options += ["--add-dir", str(job.exchange)]
        options += [flag for flag in ("--json", "--skip-git-repo-check") if not self.given(flag)]
        return Launch([self.program, "exec", *_UNATTENDED, *options, *self.arguments])

    def read(self, finished: Finished, job: Job) -> Account:
        stream = events(finished.stdout)
        if not stream:
            return Account("", finished.stdout, trouble=never_began(finished))
        last = {event["type"].text: event for event in stream}
        items = [event["item"] for event in stream if event["type"].text == "item.completed"]
        said = [item["text"].text for item in items if item["type"].text == "agent_message"]
        used = last.get("turn.completed", JsonNode())["usage"] or _logged_usage(stream[0]["thread_id"].text, job)
        usage = Usage(used["input_tokens"].count, used["output_tokens"].count)
        failure = last.get("turn.failed", JsonNode())["error"]["message"].text
        trouble = _trouble(failure, worked=usage.output_tokens > 0) if failure else None
        return Account(said[-1] if said else "", "\n".join([*_transcript(items), failure]), usage, trouble)


def _folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or home(env) / ".codex")


def _logged_usage(thread: str, job: Job) -> JsonNode:
    """A turn that failed or was stopped prints no usage, but the session's log has a running total."""
    if re.fullmatch(r"[\w-]{1,100}", thread):
        folder = _folder(job.env)
        for path in job.stand_ins.get(folder, folder).glob(f"sessions/*/*/*/rollout-*-{thread}.jsonl"):
            totals = (line["payload"]["info"]["total_token_usage"] for line in reversed(events(read_log(path))))
            return next(filter(None, totals), JsonNode())
    return JsonNode()


def _trouble(message: str, worked: bool) -> Trouble | None:
    found = _STATUS.match(message)
    status = int(found[1]) if found else 429 if _LIMIT.match(message) else 400 if _BAD_REQUEST.match(message) else 0
    return model_failure(status, message, worked=worked, retry_after=seconds_until(_reset_time(message)))


def _reset_time(message: str) -> float | None:
    """When the limit is lifted. Codex gives local time, cut to the minute, and the date only if it is not today."""
    if found := _RESET.search(message):
        day = found[1] + found[2] if found[1] else f"{datetime.now():%b %d, %Y }"
        with contextlib.suppress(ValueError):
            return (datetime.strptime(day + found[3], "%b %d, %Y %I:%M %p") + timedelta(minutes=1)).timestamp()
    return None


def _transcript(items: list[JsonNode]) -> Iterator[str]:
    for item in items:
        kind = item["type"].text
        match kind:
            case "agent_message" | "reasoning" | "error":
                yield item["text"].text or item["message"].text
            case "command_execution":
                yield tool_line("shell", item)
                yield item["aggregated_output"].text
            case _:
                yield tool_line(kind, item["changes"] or item)
