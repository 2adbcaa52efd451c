"""The examples that need outside programs, through the real command."""

import json
import os
import subprocess
import sys

import pytest

from support.outside import MCP_PROGRAMS, ROOT, needs_chromium, needs_filesystem_server

pytestmark = pytest.mark.slow


def trueloop(*arguments, **env):
    command = [sys.executable, "-m", "trueloop", *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **env})
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


@needs_filesystem_server
def test_the_reference_filesystem_server(folder):
    path = f"{MCP_PROGRAMS}{os.pathsep}{os.environ['PATH']}"
    run = trueloop("eval", ROOT / "examples/mcp-filesystem/suite.yaml", PATH=path, TMPDIR=str(folder))
    cases = trueloop("show", run["id"])["cases"]
    assert sum(len(case["steps"]) > 1 and case["status"] == "passed" for case in cases) >= 10
    assert not list(folder.iterdir())


def test_the_example_installs_the_server_that_is_tested():
    pins = [(ROOT / place / "package.json").read_text() for place in ("examples/mcp-filesystem", ".ci/tools/mcp")]
    assert json.loads(pins[0])["devDependencies"] == json.loads(pins[1])["devDependencies"]


@needs_chromium
def test_a_page_behind_a_login(folder):
    run = trueloop("eval", ROOT / "examples/web-login/suite.yaml", "--html", folder / "report.html")
    assert run["counts"]["passed"] == 4
    assert "data:image/png" in (folder / "report.html").read_text()
