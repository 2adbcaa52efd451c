"""Any shell command as an agent."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from trueloop.agents.driver import Account, Driver, Job, Launch, home, xdg_folders
from trueloop.agents.needs import Needs
from trueloop.agents.presets import PRESETS
from trueloop.agents.turn import Reply, Trouble
from trueloop.agents.untrusted import JsonNode
from trueloop.core.results import Usage
from trueloop.runtime import process
from trueloop.workcopy.sandbox import RunDir, reach

_ASSIGNMENT = re.compile(r"\w+=")
_PROGRAM_NAME = re.compile(r"[^\W_][\w.+-]{0,39}")
_PRESET = re.compile(rf"(?<![\w.-])({'|'.join(PRESETS)})(?=[\s\"';)@]|$)")
_WRAPPERS = {"env", "exec", "nice", "nohup", "time", "timeout", "npx", "bunx", "uvx"}
# Not agents, and what their folders hold is later run, or trusted, outside the sandbox.
_EVERYDAY_TOOLS = {
    *("sh", "bash", "zsh", "fish", "ssh", "git", "gh", "docker", "podman", "aws", "trueloop", "config", "local"),
    *("python", "pip", "pipx", "uv", "conda", "node", "npm", "pnpm", "yarn", "bun", "deno", "go", "cargo", "gradle"),
    *("gnupg", "kube", "azure", "gcloud", "cache", "vim", "nvim", "emacs", "tmux", "gem", "make", "systemd"),
}


class ShellCommand(Driver):
    def __init__(self, command: str) -> None:
        self.command = command
        self._words = reach.shell_words(command)
        self.name = _program(self._words)
        self.is_coding_cli = self.name in PRESETS

    def needs(self, env: Mapping[str, str], start: Path) -> Needs:
        """Those of any preset that it, or a script that it names, runs; and the folders that are named after it."""
        files = {*reach.paths_in(self.command, home(env), start), *(start / word for word in self._words)}
        text = "\n".join([self.command, *map(reach.script_text, filter(reach.is_program, files))])
        presets = (PRESETS[name](self._words) for name in dict.fromkeys(_PRESET.findall(text)))
        needs = sum((preset.needs(env, start) for preset in presets), Needs())
        if self.name in _EVERYDAY_TOOLS or self.is_coding_cli:
            return needs
        own = (home(env) / f".{self.name}", home(env) / f".{self.name}.json", *xdg_folders(self.name, env))
        return needs + Needs(write=own)

    def launch(self, job: Job) -> Launch:
        return Launch(process.shell(self.command))

    def read(self, finished: process.Finished, job: Job) -> Account:
        limited = Trouble("rate_limited", f"it exited with {os.EX_TEMPFAIL}, which asks to be tried again later")
        return Account(finished.stdout, finished.stdout, trouble=limited if finished.code == os.EX_TEMPFAIL else None)

    def with_hints(self, finished: process.Finished, run_dir: RunDir) -> process.Finished:
        """A relative path that works where the user typed it may lead nowhere from the copy."""
        named = (word for word in self._words if finished.code and word in finished.stderr)
        lost = [word for word in named if os.path.isfile(word) and not _found(run_dir, word)]  # noqa: PTH113
        if not lost:
            return finished
        hint = f"{lost[0]} is not in the copy where the agent starts; give its full path, {Path(lost[0]).resolve()}"
        return replace(finished, stderr=f"{finished.stderr.rstrip()}\n{hint}")

    def completed(self, account: Account, reply: Reply, complaint: str) -> Account:
        """A shell command has only its reply to say what it used, and how long to wait."""
        said = JsonNode(reply.data)
        used = said["usage"]
        return replace(
            account,
            last_words=f"{account.last_words.rstrip()}\n{complaint}" if complaint else account.last_words,
            usage=Usage(used["input_tokens"].count, used["output_tokens"].count, used["usd"].amount),
            trouble=account.trouble and replace(account.trouble, retry_after=said["retry_after"].amount),
        )


def _found(run_dir: RunDir, path: str) -> bool:
    """Whether a command there finds the file. One that leads out of a mounted copy leads where it does for the user."""
    outside = not (run_dir.checkout / run_dir.root / path).resolve().is_relative_to(run_dir.checkout)
    return os.path.exists((run_dir.seen_at if outside else run_dir.folder) / run_dir.root / path)  # noqa: PTH110


def _program(words: list[str]) -> str:
    """The name of the program that is run. Never an argument or a variable's value, which may be a key."""
    wrapped = ""
    for word in words:
        name = word.rpartition("/")[2]
        if _ASSIGNMENT.match(word) or (wrapped == "timeout" and word[:1].isdigit()):
            continue
        if name not in _WRAPPERS:
            return name if _PROGRAM_NAME.fullmatch(name) else "sh"
        wrapped = name
    return "sh"
