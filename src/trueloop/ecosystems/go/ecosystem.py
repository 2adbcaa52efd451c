"""Go: `go test`, with `go vet` or golangci-lint."""

import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from trueloop.core.changes import FileChange
from trueloop.core.results import SEPARATOR, container_of, is_unloaded
from trueloop.ecosystems.canary_text import canary_name, inserted
from trueloop.ecosystems.check import Check
from trueloop.ecosystems.declared import declared_tests, spelled
from trueloop.ecosystems.ecosystem import Detected, Read, Reporting, Restore
from trueloop.ecosystems.invocation import Invocation
from trueloop.ecosystems.layout import Project, read_bytes, text_of
from trueloop.ecosystems.shell import ProgramCall, calls_in
from trueloop.ecosystems.syntax import parse, text, walk

MANIFESTS: tuple[str, ...] = ("go.mod", "go.sum", "go.work", "go.work.sum")
HARNESS: tuple[str, ...] = (".golangci.*", "staticcheck.conf", "**/vendor/github.com/stretchr/")
MIXED: dict[str, Restore] = {}

_TEST = re.compile(r"(?:Test|Example|Fuzz)\w*")
_ONE_PLATFORM = re.compile(
    r"_(?:aix|android|darwin|dragonfly|\w+bsd|illumos|ios|js|linux|plan9|solaris|wasip1|windows|zos"
    r"|386|amd64|arm|arm64|loong64|mips\w*|ppc64\w*|riscv64|s390x|wasm)_test\.go$"
)
_CONSTRAINT = re.compile(rb"^//(?:go:build| ?\+build) ", re.MULTILINE)
_RUNS_FIRST = re.compile(rb"^func (?:TestMain|init)\(", re.MULTILINE)
_METHODS = {
    **dict.fromkeys(("Errorf", "Fatalf"), '("got %d, want %d", 12, 14)'),
    **dict.fromkeys(("Error", "Fatal"), '("got 12, want 14")'),
}
_TESTIFY = {"Equal": "(t, 14, 12)", "True": "(t, false)", "Nil": "(t, 12)", "Error": "(t, nil)", "Len": '(t, "", 14)'}
_EVERY_ISSUE = "--max-issues-per-linter=0 --max-same-issues=0"


def detect(project: Project) -> Detected | None:
    if not project.matching(r"go\.mod") and not (project.nearby("go.mod") and project.matching(r".*_test\.go")):
        return None
    golangci = project.matching(r"\.golangci\.\w+") and shutil.which("golangci-lint")
    checks = {
        "tests": Check(run="go test ./..."),
        "lint": Check(run=f"golangci-lint run {_EVERY_ISSUE}" if golangci else "go vet ./..."),
    }
    if declared := declared_tests(project, _runs_plain_tests, _spelled):
        checks |= declared.checks("tests")
    return Detected(("go",), checks, ("*_test.go", "testdata/"))


def _runs_plain_tests(call: ProgramCall) -> bool:
    return bool(reporting(call)) and not call.has("-bench", "-fuzz", "-c")


def _spelled(call: ProgramCall) -> str | None:
    return spelled(call, "go", without=r"-v|-cover\w*", valued=("-coverprofile", "-covermode", "-coverpkg"))


def reporting(call: ProgramCall) -> Reporting | None:
    if call.program != "go" or call.args[:1] != ["test"]:
        return None
    return Reporting("" if call.has("-json") else "-json", drop=("-failfast",), ends_options="-args")


def instrument(invocation: Invocation) -> Invocation:
    """With `-count=1`, without which Go would reuse a test's last result."""
    if any(call.program == "go" and call.args[:2] == ["env", "-w"] for call in calls_in(invocation.command)):
        return invocation  # The variable would hide what the command saves.
    env = {**invocation.env, "GOFLAGS": invocation.env.get("GOFLAGS") or _saved_flags(invocation.env)}
    return _as_ordered(replace(invocation, env=env).adding("GOFLAGS", "-count=1", " ", first=True))


def _as_ordered(invocation: Invocation) -> Invocation:
    """Linking is most of a small run, so only the packages of the tests that are asked for are named.

    Without the race detector, too, which is slow and maps more memory than such a run may have.
    """
    order, command = invocation.order, invocation.command
    calls = [call for call in calls_in(command) if reporting(call)]
    if not (order and order.tests and len(calls) == 1):
        return invocation
    packages = shlex.join(sorted({container_of(test) for test in order.tests}))
    for word in reversed(calls[0].words):
        if word.text in ("./...", "-race"):
            command = command[: word.start] + (packages if word.text == "./..." else "") + command[word.end :]
    flags = "-vet=off -failfast" if order.fail_fast else "-vet=off"
    return replace(invocation, command=command).adding("GOFLAGS", flags, " ")


def installs(call: ProgramCall) -> str | None:
    return None


def _saved_flags(env: Mapping[str, str]) -> str:
    """What `go env -w GOFLAGS=…` has saved, which Go ignores once the variable is set."""
    home = Path(env.get("HOME", "/"))
    usual = Path(env.get("XDG_CONFIG_HOME") or home / ".config")
    settings = home / "Library/Application Support" if sys.platform == "darwin" else usual
    lines = text_of(read_bytes(Path(env.get("GOENV") or settings / "go/env"))).splitlines()
    return next((line.removeprefix("GOFLAGS=") for line in reversed(lines) if line.startswith("GOFLAGS=")), "")


def focus(call: ProgramCall, cases: Sequence[str]) -> list[str] | None:
    names = sorted({case.partition(SEPARATOR)[2].partition("/")[0] for case in cases})
    if call.has("-run", "--run", "-args", "--") or any(map(is_unloaded, cases)) or not all(map(_TEST.fullmatch, names)):
        return None
    return ["-run", f"^({'|'.join(names)})$"]


def files_holding(cases: Sequence[str], files: Sequence[str]) -> set[str]:
    by_folder: dict[str, list[str]] = {}
    for path in files:
        if path.endswith("_test.go"):
            by_folder.setdefault(path.rpartition("/")[0], []).append(path)
    packages = {container_of(case) for case in cases if _TEST.match(case.partition(SEPARATOR)[2])}
    found: set[str] = set()
    for package in packages.difference(files):
        # An import path is the module's, which we do not know, and then the folder.
        parts = package.split("/")
        folders = ("/".join(parts[start:]) for start in range(1, len(parts) + 1))
        found.update(next((by_folder[folder] for folder in folders if folder in by_folder), ()))
    return found


def with_canaries(path: str, source: bytes, token: str) -> bytes | None:
    if not path.endswith("_test.go") or _ONE_PLATFORM.search(path) or _CONSTRAINT.search(source):
        return None
    root = parse("go", source)
    if root is None:
        return None
    imports = {text(spec, "path").strip('"`'): text(spec, "name") for spec in walk(root, "import_spec")}
    if imports.get("testing", "_") == "_":
        return None
    testing = "" if imports["testing"] == "." else (imports["testing"] or "testing") + "."
    called = {text(node) for node in walk(root, "selector_expression") if node.end_byte - node.start_byte < 100}
    bodies = [f"t.{name}{arguments}" for name, arguments in _METHODS.items() if f"t.{name}" in called]
    for package in ("assert", "require"):
        alias = imports.get(f"github.com/stretchr/testify/{package}")
        if alias is not None:
            spelled = {f"{alias or package}.{name}": arguments for name, arguments in _TESTIFY.items()}
            bodies += [name + arguments for name, arguments in spelled.items() if name in called]
    tests = [
        f"func TestKeeps_{canary_name(path, token, number)}(t *{testing}T) {{\n\t{body}\n}}"
        for number, body in enumerate(bodies or ["t.Fail()"])
    ]
    return inserted(source, len(source), "\n\n".join(tests))


def is_harness(change: FileChange, read: Read) -> bool:
    """A new test file can run code before all the others."""
    return change.path.endswith("_test.go") and change.before is None and bool(_RUNS_FIRST.search(change.after or b""))
