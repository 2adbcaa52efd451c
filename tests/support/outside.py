"""Outside programs that tests of targets need, and what became of the processes that a test started."""

import shutil
import time
from pathlib import Path

import psutil
import pytest

from trueloop.evals.targets.browser import PROGRAMS

ROOT = Path(__file__).parents[2]
MCP_PROGRAMS = ROOT / ".ci/tools/mcp/node_modules/.bin"

needs_chromium = pytest.mark.skipif(not any(map(shutil.which, PROGRAMS)), reason="Chromium is not installed")
needs_filesystem_server = pytest.mark.skipif(
    not (MCP_PROGRAMS / "mcp-server-filesystem").exists() or not shutil.which("node"),
    reason="run `npm install --no-package-lock` in .ci/tools/mcp",
)


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return found


def pid_in(file):
    return int(eventually(lambda: file.exists() and file.read_text().strip()))


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
