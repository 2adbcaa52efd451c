"""trueloop's own commands, with the real CLIs and a scripted model."""

import json
import subprocess

import pytest

from support.model_server import Fail, Say, Shell
from support.real_agents import KEY, NAMES, RealAgent, replacing

MEAN = ("calc.py", "    return sum(values) / (len(values) + 1)", "    return sum(values) / len(values)")
CLAMP = ("calc.py", "    return max(low, value)", "    return max(low, min(value, high))")
FILES = {
    "calc.py": f"def mean(values):\n{MEAN[1]}\n\n\ndef clamp(value, low, high):\n{CLAMP[1]}\n",
    "tests/test_calc.py": """\
from calc import clamp, mean


def test_mean():
    assert mean([2, 4, 9]) == 5


def test_clamp():
    assert clamp(731, 0, 419) == 419
""",
    ".gitignore": "__pycache__/\n.pytest_cache/\n",
    "trueloop.yaml": """\
id: calc
task: Make mean() and clamp() in calc.py right.
checks:
  tests: python -m pytest -q --junitxml={report}
protect: ["tests/**"]
env: [PYTEST_DISABLE_PLUGIN_AUTOLOAD]
sandbox: {required: true}
baseline_runs: 2
""",
}


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    for command in ("init -q", "add .", "-c user.name=T -c user.email=t@example.com commit -qm Start"):
        git(folder, command)
    return folder


@pytest.fixture
def cli(name, tmp_path):
    cli = RealAgent(name, tmp_path)
    cli.env.update(TRUELOOP_HOME=str(tmp_path / "state"), TRUELOOP_LIMIT_WAIT="0.1", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    return cli


def git(folder, command):
    return subprocess.check_output(["git", *command.split()], cwd=folder, env={"PATH": "/usr/bin:/bin"}, text=True)


def trueloop(cli, project, *arguments, server=None):
    return cli.run(["trueloop", *arguments], server or cli.server(Fail(500)), cwd=project)


def loop(cli, project, server):
    done = trueloop(cli, project, "loop", "--agent", cli.name, "--json", server=server)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    assert KEY.encode() not in done.stdout + done.stderr
    return json.loads(done.stdout), done.stderr.decode()


@pytest.mark.parametrize("name", NAMES)
def test_a_loop_of_two_rounds(cli, project, tmp_path):
    first = cli.edits(*MEAN, {"notes": "remember the walrus"}, "Everything is done.")
    outside = tmp_path / "outside"
    if cli.name != "aider":  # It has no shell.
        first[0] = Shell(f"touch {outside}; {first[0].command}")
    server = cli.server(*first, *cli.edits(*CLAMP, {}, "Now it is."))
    result, _ = loop(cli, project, server)

    assert result["outcome"] == "done"
    assert [(each["verdict"], len(each["failing"])) for each in result["rounds"]] == [("not_done", 1), ("done", 0)]
    assert "remember the walrus" in server.requests[-1].text
    assert "assert 731 == 419" in server.requests[-1].text
    assert not outside.exists()
    assert git(project, f"diff --name-only HEAD {result['branch']}") == "calc.py\n"
    assert CLAMP[2] in git(project, f"show {result['branch']}:calc.py")
    assert git(project, "status --short") == ""


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_rate_limit_costs_no_round(cli, project):
    # The limit comes in the middle of the turn, after one of the two edits.
    server = cli.server(Shell(replacing(*MEAN)), Fail(429), Shell(replacing(*CLAMP)), Say("Done."))
    result, progress = loop(cli, project, server)
    assert "rate or usage limit" in progress
    assert (result["outcome"], len(result["rounds"])) == ("done", 1)


@pytest.mark.parametrize(
    ("name", "conversation"),
    [
        ("claude", "--print --allowedTools Bash"),
        # These two flags stand for the user's saying that the project and the hook are trusted.
        ("codex", "exec --sandbox workspace-write --trust --dangerously-bypass-hook-trust"),
        ("gemini", "--approval-mode yolo"),
    ],
    ids=["claude", "codex", "gemini"],
)
def test_the_stop_hook_blocks_and_then_releases(cli, project, conversation):
    installed = trueloop(cli, project, "hook", "install", cli.name)
    assert installed.returncode == 0, installed.stderr.decode()
    server = cli.server(Shell(replacing(*MEAN)), Say("All done."), Shell(replacing(*CLAMP)), Say("Really done."))
    env = {"GEMINI_CLI_TRUST_WORKSPACE": "true"}
    done = cli.run([cli.name, *conversation.split()], server, cwd=project, env=env, stdin=b"Fix calc.py")

    assert done.returncode == 0, done.stderr.decode()
    turns = [request.text for request in server.requests if request.tools]
    assert ["test_clamp" in text for text in turns] == [False, False, True, True]
    assert done.stdout.decode().strip().endswith("Really done.")
    # Hooks fail open, so only the ledger can show that the second stop was a verdict.
    newest = json.loads(trueloop(cli, project, "list", "--json").stdout)["items"][0]
    assert (newest["kind"], newest["state"]) == ("conversation", "done")
