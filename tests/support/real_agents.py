"""Runs the real agent CLIs against the scripted model server, and can reach nothing else.

They come only from the folder that `.ci/install-agents` filled, named by TRUELOOP_TEST_AGENTS. Each gets a new HOME, an
environment made from nothing, a dummy key, and a network namespace that holds only loopback.
"""

import json
import os
import pickle
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from trueloop.workcopy import sandbox

from support.model_server import ModelServer, Say, Shell

NAMES = ("claude", "codex", "gemini", "opencode", "mini", "aider")
KEY = "dummy-key-of-no-value"
_PORT = 8417  # Always free, in a new namespace.
URL = f"http://127.0.0.1:{_PORT}"

# Runs inside the namespace: it opens the server's socket there, hands it out, and becomes the command.
_HAND_OVER = f"""
import os, socket, sys
assert [name for _, name in socket.if_nameindex()] == ["lo"]
with socket.socket(fileno=int(sys.argv[1])) as channel, socket.create_server(("127.0.0.1", {_PORT})) as listener:
    socket.send_fds(channel, [b"."], [listener.fileno()])
os.execvp(sys.argv[2], sys.argv[2:])
"""
_WORK = """
import pickle, sys
agent, run_dir, turn = pickle.load(sys.stdin.buffer)
pickle.dump(agent.work(run_dir, turn), sys.stdout.buffer)
"""

_LITELLM = {"OPENAI_API_KEY": KEY, "OPENAI_API_BASE": f"{URL}/v1", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
_ENV = {
    "claude": {
        "ANTHROPIC_BASE_URL": URL,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
    },
    "codex": {"SCRIPTED_KEY": KEY},
    "gemini": {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": URL, "GEMINI_MODEL": "gemini-2.5-pro"},
    "opencode": {"SCRIPTED_KEY": KEY, "OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_AUTOUPDATE": "1"},
    "mini": {**_LITELLM, "MSWEA_MODEL_NAME": "openai/gpt-4o", "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "1"},
    "aider": {**_LITELLM, "AIDER_MODEL": "openai/gpt-4o"},
}
_CODEX_CONFIG = f"""\
model = "scripted"
model_provider = "scripted"

[model_providers.scripted]
name = "scripted"
base_url = "{URL}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0

# The tests' folders are in /tmp, which users' are not.
[sandbox_workspace_write]
exclude_slash_tmp = true
"""
_GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "general": {"maxAttempts": 1},
    "privacy": {"usageStatisticsEnabled": False},
}
_OPENCODE_PROVIDER = {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": f"{URL}/v1", "apiKey": "{env:SCRIPTED_KEY}"},
    "models": {"m": {"cost": {"input": 2, "output": 10}}},
}
_FILES = {
    "codex": {".codex/config.toml": _CODEX_CONFIG},
    "gemini": {".gemini/settings.json": json.dumps(_GEMINI_SETTINGS)},
    "opencode": {".config/opencode/opencode.json": json.dumps({"model": "s/m", "provider": {"s": _OPENCODE_PROVIDER}})},
}


def replacing(path, old, new):
    """A shell command that edits a file."""
    code = f"text = open({path!r}).read(); open({path!r}, 'w').write(text.replace({old!r}, {new!r}))"
    return f"python -c {shlex.quote(code)}"


class RealAgent:
    def __init__(self, name, scratch):
        """Skips the test if the CLI was not installed for it."""
        folder = os.environ.get("TRUELOOP_TEST_AGENTS")
        if not folder or not Path(folder, "bin", name).exists():
            pytest.skip(f"{name} is not in TRUELOOP_TEST_AGENTS (see .ci/install-agents)")
        if reason := sandbox.why_unavailable():
            pytest.skip(f"no network namespace for {name}: {reason}")
        if not (node := shutil.which("node")):
            pytest.skip("node is not installed")
        self.name = name
        self.home = scratch / "agent-home"
        # Of node's folder, only node: a global npm install puts the user's own agents beside it.
        tools = scratch / "agent-tools" / "bin"
        temporary = scratch / "agent-tmp"  # Codex goes without its helper programs if its home is in TMPDIR.
        for made in (self.home, tools, temporary):
            made.mkdir(parents=True)
        (tools / "node").symlink_to(Path(node).resolve())
        for path, text in _FILES.get(name, {}).items():
            (self.home / path).parent.mkdir(parents=True, exist_ok=True)
            (self.home / path).write_text(text)
        programs = (Path(folder, "bin").resolve(), tools, Path(sys.executable).parent, "/usr/bin", "/bin")
        self.env = {"HOME": str(self.home), "PATH": os.pathsep.join(map(str, programs)), "LANG": "C.UTF-8"}
        self.env.update(_ENV[name], TMPDIR=str(temporary))

    def server(self, *steps):
        return ModelServer(*steps, aside=None if self.name == "aider" else Say("An aside"))

    def edits(self, path, old, new, reply, words):
        """The steps of a turn that replaces one line of a file, replies, and ends with `words`."""
        if self.name == "aider":
            block = f"{path}\n```\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n```"
            return [Say(f"{block}\n\n{words}\n\n{json.dumps(reply)}")]
        replies = f'echo {shlex.quote(json.dumps(reply))} > "$TRUELOOP_REPLY"'
        return [Shell(f"{replacing(path, old, new)} && {replies}"), self.ends(words)]

    def ends(self, words):
        submit = Shell(f"echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && echo {shlex.quote(words)}")
        return submit if self.name == "mini" else Say(words)

    def run(self, argv, server, *, cwd, env=(), stdin=b""):
        """Run a command where `server` is at URL. Its output comes back as bytes."""
        ours, theirs = socket.socketpair()
        offline = [shutil.which("bwrap"), "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
        command = [*offline, sys.executable, "-c", _HAND_OVER, str(theirs.fileno()), *argv]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        env = {**self.env, **dict(env)}
        with ours, theirs, subprocess.Popen(command, cwd=cwd, env=env, pass_fds=[theirs.fileno()], **pipes) as child:
            theirs.close()
            try:
                _, handed, _, _ = socket.recv_fds(ours, 1, 1)
                assert handed, child.stderr.read()
                with server.serving(socket.socket(fileno=handed[0])):
                    stdout, stderr = child.communicate(stdin, timeout=600)
            finally:
                child.kill()
        return subprocess.CompletedProcess(argv, child.returncode, stdout, stderr)

    def work(self, agent, run_dir, turn, server):
        """`agent.work(run_dir, turn)`, where `server` is at URL."""
        done = self.run([sys.executable, "-c", _WORK], server, cwd="/", stdin=pickle.dumps((agent, run_dir, turn)))
        assert done.returncode == 0, done.stderr.decode()
        return pickle.loads(done.stdout)
