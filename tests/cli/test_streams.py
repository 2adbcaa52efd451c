"""One rule for output: a reader that leaves changes nothing, and a write that fails names its file."""

import json
import os
import subprocess
import sys

import pytest

from support.project import FIX_BOTH

SUITE = {"cases": [{"input": "a", "expected": "a"}], "target": {"command": "cat"}}
needs_full_device = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no /dev/full")  # noqa: PTH110


def run(project, *args, **streams):
    command = [sys.executable, "-P", "-m", "trueloop", *args]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    return subprocess.run(command, cwd=project.dir, env=project.env, text=True, timeout=600, **streams)


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize(
    ("args", "code"),
    [
        (["eval", "--markdown", "/dev/stdout"], 0),
        (["eval", "failing.yaml", "--json"], 1),
        (["show", "nothing", "--json"], 2),
        (["--help"], 0),
    ],
)
def test_a_closed_pipe_changes_no_exit_code(project, closed_pipe, args, code):
    project.write({"suite.yaml": SUITE, "failing.yaml": {**SUITE, "target": {"command": "echo b"}}})
    assert run(project, *args, stdout=closed_pipe, stderr=closed_pipe).returncode == code


def test_a_closed_pipe_ends_no_loop(project, closed_pipe):
    done = run(project.shop(), "loop", "--agent", FIX_BOTH, stdout=closed_pipe, stderr=closed_pipe)
    assert (done.returncode, [entry.state for entry in project.home.ledger.entries(kind="loop")]) == (0, ["done"])


def test_streams_that_were_never_open_change_no_exit_code(project):
    command = ["sh", "-c", '"$0" -P -m trueloop eval >&- 2>&-', sys.executable]
    project.write({"suite.yaml": SUITE})
    assert subprocess.run(command, cwd=project.dir, env=project.env).returncode == 0


@needs_full_device
def test_a_full_disk_is_named(project):
    project.write({"suite.yaml": SUITE})
    with open("/dev/full", "w") as full:  # noqa: PTH123
        lost = run(project, "eval", "--json", stdout=full)
        assert (lost.returncode, lost.stderr.splitlines()[-1]) == (4, "trueloop: stdout: No space left on device")
        # Progress is not the answer, and there would be nowhere to say that it was lost.
        quiet = run(project, "eval", "--json", "--html", "r.html", stderr=full)
    assert (quiet.returncode, json.loads(quiet.stdout)["state"]) == (0, "passed")
    report = run(project, "show", json.loads(quiet.stdout)["id"], "--markdown", "/dev/full")
    assert (report.returncode, "/dev/full: No space left on device" in report.stderr) == (4, True), report.stderr
