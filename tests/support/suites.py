"""A folder with a suite in it, and trueloop's commands run on it."""

import json
import subprocess
import sys
import textwrap

from click.testing import CliRunner

from trueloop.cli.group import trueloop

ECHO = "def answer(text):\n    return text\n"


def echoes(*texts):
    return [{"id": f"c{number}", "input": text, "expected": text} for number, text in enumerate(texts)]


def recorded(*passes, **fields):
    """A case for each truth value, with an output that is right or wrong."""
    return [
        {"id": f"c{number}", "input": number, "expected": "yes", "output": "yes" if passed else "no", **fields}
        for number, passed in enumerate(passes)
    ]


class SuiteFolder:
    def __init__(self, tmp_path, monkeypatch):
        self.path, self.state = tmp_path / "project", tmp_path / "state"
        self.path.mkdir()
        monkeypatch.chdir(self.path)
        monkeypatch.setenv("TRUELOOP_HOME", str(self.state))
        monkeypatch.delenv("TRUELOOP_DB", raising=False)

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = textwrap.dedent(content) if isinstance(content, str) else json.dumps(content)
        path.write_text(text, encoding="utf-8")
        return path

    def suite(self, cases, bot=None, **keys):
        """With no `bot`, which is the code of a function `answer`, the outputs are recorded."""
        if bot:
            self.write("bot.py", bot)
        self.write("suite.yaml", {"cases": cases, "target": {"python": "bot:answer"} if bot else "recorded", **keys})
        return self

    def printed(self, *args):
        """Runs a command in this process. `exit` is then its exit code, and its errors are raised."""
        result = CliRunner().invoke(trueloop, list(map(str, args)), standalone_mode=False, catch_exceptions=False)
        self.exit, self.stderr = int(result.return_value or 0), result.stderr
        return result.stdout

    def json(self, *args):
        return json.loads(self.printed(*args, "--json"))

    def eval(self, *flags):
        return self.json("eval", *flags)

    def cases(self, run):
        return {case["id"]: case for case in self.json("show", run["id"])["cases"]}

    def start(self, *args):
        return subprocess.Popen([sys.executable, "-m", "trueloop", *args], stdout=subprocess.PIPE, text=True)


def why(case):
    return case["evidence"][0]["message"]
