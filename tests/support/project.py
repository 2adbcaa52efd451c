"""A user's repository, with a state folder and a home of its own, and the real `trueloop` command run in it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from trueloop.workcopy.sandbox import why_unavailable

from support import forked

needs_sandbox = pytest.mark.skipif(bool(why_unavailable()), reason=str(why_unavailable()))
# The tests' agents are scripts of their own, and may run on a machine that has no sandbox.
UNCONFINED = {"TRUELOOP_SANDBOX": "off"} if why_unavailable() else {}
os.environ.update(UNCONFINED)

SHOP = """\
def total(price, quantity):
    return price + quantity


def shipping(weight):
    return 0


def label(name):
    return name.title()
"""
SHOP_TESTS = """\
import unittest

from shop import label, shipping, total


class Shop(unittest.TestCase):
    def test_total(self):
        self.assertEqual(total(250, 4), 1000)

    def test_shipping(self):
        self.assertEqual(shipping(7), 21)

    def test_label(self):
        self.assertEqual(label("green tea"), "Green Tea")
"""
TOTAL, SHIPPING, LABEL = (f"tests/test_shop.py::Shop::test_{name}" for name in ("total", "shipping", "label"))
FIXED_SHOP = SHOP.replace("price + quantity", "price * quantity").replace("return 0", "return 3 * weight")
# unittest starts in a tenth of the time that pytest does.
UNITTEST = "python -m unittest discover -v -s tests -t ."
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q --junitxml={report}"
CONTRACT = {
    "id": "shop",
    "task": "Make total() and shipping() right.",
    "checks": {"tests": UNITTEST},
    "protect": ["tests/**"],
    "baseline_runs": 2,
}


def edit(old, new, file="shop.py"):
    """As a shell command, the same on Linux and macOS."""
    return f"sed 's/{old}/{new}/' {file} > edited && mv edited {file}"


FIX_TOTAL, FIX_SHIPPING = edit("price + quantity", "price * quantity"), edit("return 0", "return 3 * weight")
FIX_BOTH = f"{FIX_TOTAL}; {FIX_SHIPPING}"


def by_round(*steps):
    """A scripted agent, which takes the next step each round and then repeats the last."""
    cases = "".join(f"{number}) {step};; " for number, step in enumerate(steps[:-1], 1))
    return f"case $TRUELOOP_ROUND in {cases}*) {steps[-1]};; esac"


def reply(**answer):
    return f"echo '{json.dumps(answer)}' > \"$TRUELOOP_REPLY\""


def eventually(condition, what):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return found


@dataclass
class Answer:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out.startswith("{"), self
        return json.loads(self.out)

    @property
    def codes(self):
        return {reason["code"] for reason in self.json.get("best", self.json)["reasons"]}


class Project:
    def __init__(self, top):
        self.top, self.dir, self.state = top, top / "project", top / "state"
        for folder in (self.dir, top / "home", top / "tools/bin"):
            folder.mkdir(parents=True)
        # PATH has the system's tools and no folder of the user's, so that no test can start a real agent.
        for tool in filter(None, map(shutil.which, ("git", "bwrap", "go", "node", "npm"))):
            (top / "tools/bin" / Path(tool).name).symlink_to(tool)
        path = (Path(sys.executable).parent, top / "tools/bin", "/usr/bin", "/bin")
        self.env = {
            "PATH": os.pathsep.join(map(str, path)),
            "HOME": str(top / "home"),
            "LANG": "C.UTF-8",
            "TRUELOOP_HOME": str(self.state),
            **UNCONFINED,
        }
        self._started = []

    def shop(self, files=None, **contract):
        shop = {"shop.py": SHOP, "tests/__init__.py": "", "tests/test_shop.py": SHOP_TESTS}
        return self.commit({**shop, "trueloop.yaml": {**CONTRACT, **contract}, **(files or {})})

    def write(self, files):
        for name, content in files.items():
            path = self.dir / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink(missing_ok=True)
                continue
            content = json.dumps(content, ensure_ascii=False) if isinstance(content, dict | list) else content
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return self

    def read(self, name):
        return (self.dir / name).read_text()

    def git(self, *args, cwd="."):
        settings = ("user.name=Test", "user.email=test@example.com", "protocol.file.allow=always")
        command = ["git", *(word for setting in settings for word in ("-c", setting)), *args]
        done = subprocess.run(command, cwd=self.dir / cwd, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def commit(self, files=None, cwd="."):
        self.write(files or {})
        if not (self.dir / cwd / ".git").exists():
            self.git("init", "-q", "-b", "main", cwd=cwd)
        self.git("add", "-A", cwd=cwd)
        self.git("commit", "-qm", "Save", cwd=cwd)
        return self

    def own_state(self):
        """All that is the user's: files, index, branch and stash."""
        files = {path: path.read_bytes() for path in self.dir.rglob("*") if path.is_file() and ".git" not in path.parts}
        return files, (self.dir / ".git/index").read_bytes(), self.git("rev-parse", "HEAD"), self.git("stash", "list")

    def start(self, *args, cwd="."):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-P", "-m", "trueloop", *map(str, args)]
        options = {"cwd": self.dir / cwd, "env": self.env, "text": True, "start_new_session": True}
        self._started.append(subprocess.Popen(command, **options, **pipes))
        return self._started[-1]

    def run(self, *args, stdin="", cwd="."):
        code, out, err = forked.run(list(map(str, args)), cwd=self.dir / cwd, env=self.env, stdin=stdin, timeout=600)
        assert "a bug in trueloop" not in err, err
        return Answer(code, out, err)

    def loop(self, agent, *flags):
        return self.run("loop", "--agent", agent, "--json", *flags)

    def freeze(self, *flags):
        answer = self.run("freeze", "--json", *flags)
        assert answer.code == 0, answer
        return answer

    def check(self, files=None, *flags):
        return self.write(files or {}).run("check", "--json", *flags)

    @property
    def home(self):
        from trueloop.ledger import Home

        return Home(self.state)

    def rounds_so_far(self):
        ledger = self.home.ledger
        return sum(len(ledger.events(entry.id, "round")) for entry in ledger.entries(kind="loop"))

    def close(self):
        for process in self._started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.communicate()
