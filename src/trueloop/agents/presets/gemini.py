"""Google's Gemini CLI."""

from collections.abc import Mapping
from pathlib import Path

from trueloop.agents.driver import Account, Job, Launch, home
from trueloop.agents.needs import Needs, SettingsFolder
from trueloop.agents.presets.preset import Preset, model_failure, never_began, texts_of, tool_line
from trueloop.agents.turn import Trouble
from trueloop.agents.untrusted import JsonNode, events
from trueloop.core.results import Usage
from trueloop.runtime.process import Finished

_NOT_LOGGED_IN = 41
# Its result has no status, but it exits with the status, of which a process keeps one byte.
_STATUS_OF_EXIT = {status % 256: status for status in (400, 401, 403, 404, 413, 429, 500, 502, 503, 504, 529)}
_QUOTA_ERRORS = ("TerminalQuotaError", "RetryableQuotaError")
_LOGINS = ("oauth_creds.json", "gemini-credentials.json", "mcp-oauth-tokens.json")
_RECORDS = ("tmp", "history", "projects.json*", "antigravity*")


class Gemini(Preset):
    name = program = "gemini"
    install = "npm install -g @google/gemini-cli"
    headless = ("-p", "--prompt", "-o", "--output-format")
    variables = (
        r"GEMINI_(?!CLI_IDE_)\w+|GOOGLE_(API_KEY|(GEMINI|VERTEX)_BASE_URL|GENAI_\w+|CLOUD_(PROJECT(_ID)?|LOCATION))"
        r"|CODE_ASSIST_\w+|NO_BROWSER"
    )
    loads_home_dotenv = True
    project_files = (
        *(f".gemini/{name}" for name in ("settings.json", "policies", "commands", "skills", "agents", "hooks")),
        *(".geminiignore", "GEMINI.md"),
    )

    def own_files(self, env: Mapping[str, str], start: Path) -> Needs:
        return Needs(settings=(SettingsFolder(_folder(env), _LOGINS, _RECORDS),), read=(home(env) / ".agents/skills",))

    def configuration(self, env: Mapping[str, str]) -> list[str]:
        return texts_of(_folder(env) / "settings.json", _folder(env) / ".env", *Path("/etc/gemini-cli").glob("*.json"))

    def launch(self, job: Job) -> Launch:
        # By default, and with nobody to ask, it has only the tools that read.
        mode = "default" if job.restrained else "yolo"
        approval = () if self.given("--approval-mode", "--yolo", "-y") else ("--approval-mode", mode)
        options = ("--skip-trust", "--include-directories", str(job.exchange), "--output-format", "stream-json")
        own_sandbox = {"GEMINI_SANDBOX": "false"} if job.confined else {}
        # By these it knows GitHub Actions, where it keeps nearly all variables from its tools, ours among them.
        as_anywhere = {name: "" for name in ("GITHUB_SHA", "SURFACE") if name in job.env}
        return Launch([self.program, *approval, *options, *self.arguments], own_sandbox | as_anywhere)

    def read(self, finished: Finished, job: Job) -> Account:
        stream = events(finished.stdout)
        if not stream:
            logged_out = Trouble("unreachable", finished.stderr) if finished.code == _NOT_LOGGED_IN else None
            return Account("", finished.stdout, trouble=logged_out or never_began(finished))
        lines, pieces, result = [], [], JsonNode()
        for event in stream:
            match event["type"].text:
                case "message" if event["role"].text == "assistant":
                    pieces.append(event["content"].text)
                case "tool_use":
                    lines += ["".join(pieces), tool_line(event["tool_name"].text, event["parameters"])]
                    pieces = []
                case "tool_result":
                    lines.append(event["output"].text or event["error"]["message"].text)
                case "result":
                    result = event
        last_words, stats = "".join(pieces), result["stats"]
        # Only the total includes thinking, which is paid for as output.
        given = max(stats["output_tokens"].count, stats["total_tokens"].count - stats["input_tokens"].count)
        transcript = "\n".join(filter(None, [*lines, last_words, result["error"]["message"].text]))
        trouble = _trouble(result["error"], finished.code, worked=given > 0)
        return Account(last_words, transcript, Usage(stats["input_tokens"].count, given), trouble)


def _folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or home(env)) / ".gemini"


def _trouble(error: JsonNode, code: int, worked: bool) -> Trouble | None:
    message = error["message"].text
    status = 429 if error["type"].text in _QUOTA_ERRORS else _STATUS_OF_EXIT.get(code, 0)
    if error and (status or code == _NOT_LOGGED_IN or message.startswith("[API Error:")):
        return model_failure(status, message, worked=worked)
    return None
