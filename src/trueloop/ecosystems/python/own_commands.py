"""How a Python project's own calls of its runner and its linters are made on this machine."""

import itertools
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field

from trueloop.ecosystems.declared import spelled
from trueloop.ecosystems.layout import Project
from trueloop.ecosystems.shell import ProgramCall

# These only change the speed or the reports, and most need a plugin that the CI installs for itself.
_FOR_THE_CI = r"-n\w*|--numprocesses|--dist|--junit-?xml|--color|--durations|-v+|--verbose"
_VALUED = ("-n", "--numprocesses", "--dist", "--junitxml", "--junit-xml", "--color", "--durations")
_COVERAGE = r"--cov(?:-[\w-]+)?"
_COVERAGE_VALUED = ("--cov", "--cov-report", "--cov-config", "--cov-context")
_CHANGES_THE_REPORT = (
    r"--(?:fix|unsafe-fixes|no-fix|show-fixes|diff|output-format|format|statistics|pretty|exit-non-zero-on-fix)"
)
_MANAGERS = ("uv", "poetry", "pdm", "pipenv", "hatch")


def lints(call: ProgramCall) -> bool:
    if call.program == "black" or (call.program == "ruff" and call.args[:1] == ["format"]):
        return call.has("--check")
    return call.program in ("ruff", "flake8") and not call.has("--exit-zero")


def checks_types(call: ProgramCall) -> bool:
    return call.program in ("mypy", "pyright") and not call.has("--install-types", "--verifytypes")


@dataclass(frozen=True)
class Tools:
    """Those of the project's Python."""

    project: Project
    python: str
    left_out: set[str] = field(default_factory=set)
    """Files of variables that a call names and git does not hold. They may have keys, so the user must ask for them."""

    def installed(self, tool: str) -> str | None:
        if "/" in self.python and (self.project.folder / self.python).with_name(tool).exists():
            return f"{self.python} -m {tool}"
        return tool if shutil.which(tool) else None

    def test_command(self, call: ProgramCall) -> str | None:
        if call.has("--collect-only", "--co", "--version", "--snapshot-update", "--benchmark-only"):
            return None
        runner = {"py.test": "pytest", "django-admin": "django", "manage.py": ""}.get(call.program, call.program)
        python = f"{self._manager(call)} python" if self._manager(call) else self.python
        if runner == "python":
            return spelled(call, python)
        program = f"{python} -m {runner}" if runner else f"{python} {call.words[0].written}"
        if runner != "pytest":
            return spelled(call, program)
        if call.has("--cov-fail-under"):
            return spelled(call, program, without=_FOR_THE_CI, valued=_VALUED)
        return spelled(call, program, without=f"{_FOR_THE_CI}|{_COVERAGE}", valued=(*_VALUED, *_COVERAGE_VALUED))

    def static_command(self, call: ProgramCall) -> str | None:
        program = self.installed(call.program)
        command = program and spelled(
            call, program, without=_CHANGES_THE_REPORT, valued=("--output-format", "--format")
        )
        if command and call.program == "flake8" and not call.has("--extend-exclude"):
            return f"{command} --extend-exclude=.venv,venv"
        return f"{command} --no-fix" if command and call.program == "ruff" and "format" not in call.args else command

    def _manager(self, call: ProgramCall) -> str:
        """`uv run` and its like, where the project's environment is not enough by itself."""
        words = [word for word in call.before if word not in call.assignments]
        texts = [word.text for word in words]
        if texts[1:2] != ["run"] or texts[0] not in _MANAGERS or not shutil.which(texts[0]):
            return ""
        own = words[: next((at for at, text in enumerate(texts) if text in ("python", "python3", "coverage")), None)]
        files = _env_files(texts)
        if untracked := set(files).difference(self.project.files):
            self.left_out.update(untracked)
            return ""
        needed = files or "/" not in self.python or any(text.startswith("--with") for text in texts)
        return " ".join(word.written for word in own) if needed else ""


def _env_files(words: Sequence[str]) -> list[str]:
    parts = [part for word in words for part in word.split("=", 1)]
    return [value for option, value in itertools.pairwise(parts) if option == "--env-file"]
