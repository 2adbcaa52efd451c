"""Python: pytest and unittest, with Ruff, Flake8, mypy and Pyright."""

import itertools
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence

from trueloop.core.changes import FileChange
from trueloop.core.results import SEPARATOR, container_of, is_unloaded
from trueloop.ecosystems import manifests
from trueloop.ecosystems.check import REPORT, Check
from trueloop.ecosystems.declared import declared_calls, declared_tests
from trueloop.ecosystems.ecosystem import Detected, Read, Reporting, own_report
from trueloop.ecosystems.invocation import Invocation
from trueloop.ecosystems.layout import TEST_FOLDERS, Project, among_tests, name_of
from trueloop.ecosystems.python.canaries import with_canaries as with_canaries
from trueloop.ecosystems.python.own_commands import Tools, checks_types, lints
from trueloop.ecosystems.shell import ProgramCall

MANIFESTS: tuple[str, ...] = (
    *("pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt", "requirements*.in", "**/requirements/*.txt"),
    *("constraints*.txt", "Pipfile", "Pipfile.lock", "poetry.lock", "uv.lock", "pdm.lock", "pylock*.toml"),
    *("environment.yml", "environment.yaml"),
)
HARNESS: tuple[str, ...] = (
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "tox.toml", "noxfile.py"),
    *("ruff.toml", ".ruff.toml", "mypy.ini", ".mypy.ini", "pyrightconfig.json", ".flake8", ".pylintrc", "pylintrc"),
    *(
        ".coveragerc",
        ".*ignore",
        ".pre-commit-config.yaml",
        "sitecustomize.py",
        "usercustomize.py",
    ),
    *(
        "sitecustomize/",
        "**/*.dist-info/entry_points.txt",
        "**/*.egg-info/entry_points.txt",
        "site-packages/",
        "pyvenv.cfg",
    ),
)
_TOOLS = "pytest ruff mypy pyright basedpyright ty coverage pylint flake8 black isort tox poe hatch.envs pdm.scripts"
MIXED = {
    "pyproject.toml": manifests.toml_keys(*(f"tool.{tool}" for tool in _TOOLS.split())),
    "setup.cfg": manifests.blocks(
        re.compile(r"^\[([^\]\n]+)\].*(?:\n(?!\[).*)*", re.MULTILINE),
        re.compile(r"tool:pytest|pytest|flake8|pycodestyle|mypy|pylint|coverage:|isort").match,
    ),
}

_CONFIGS = ("pyproject.toml", "setup.cfg", "tox.ini")
_INSTALLERS = ("pip", "uv", "poetry", "pdm", "pipenv", "maturin", "flit")
_WRITING_VERBS = {"install", "add", "update", "sync", "venv", "develop"}
_HOLDS_TESTS = re.compile(r"^[ \t]*(?:async )?def test|^class \w+\(.*Test", re.MULTILINE)
_NEEDS_PYTEST = re.compile(r"^(?:(?:import|from) pytest\b|(?:async )?def test|class Test\w*(?:\(\))?:)", re.MULTILINE)
_VERSION_FILE = re.compile(
    r"""(?:version[-_]file|write_to|^file)["']? *[=:] *["']?((?:\w[\w-]*/)*\w+\.py)\b""", re.MULTILINE
)
_RUNNER_MODULES = re.compile(
    r"(?:^|(.*)/)(?:pytest|_pytest|pluggy|iniconfig|unittest|doctest|xdist|pytest_cov|ruff|mypy|flake8|runpy|argparse)"
    r"(?:\.pyc?$|/)"
)


def detect(project: Project) -> Detected | None:
    candidates = project.matching(r"(?:[^.].*/)?(?:test[^/]*|[^/]*_test)\.py")
    tests = [path for path in candidates if among_tests(path) or _HOLDS_TESTS.search(project.text(path))]
    settings = project.text(*_CONFIGS, "setup.py", *project.matching(r"[^/]*requirements[^/]*(?:/[^/]*)?\.txt"))
    configured = bool(project.matching(r"\.?pytest\.(?:ini|toml)|(?:.*/)?conftest\.py"))
    if not (tests or configured or "pytest" in settings):
        return None
    python = project.nearby(".venv/bin/python", "venv/bin/python") or (
        "python" if shutil.which("python") else "python3"
    )
    needed = configured or not tests or any(_NEEDS_PYTEST.search(project.text(path)) for path in tests[:200])
    wanted, lacking = needed or "pytest" in settings, _lacks_pytest(project, python)
    if needed or (wanted and not lacking):
        kind, checks = "pytest", {"tests": Check(run=f"{python} -m pytest")}
    else:
        kind, checks = "unittest", {"tests": Check(run=f"{python} {_unittest(project, tests)}")}
    advice = "; install it first" if needed else ", so unittest runs the tests"
    notes = [f"pytest is not installed for {python}{advice}."] if wanted and lacking else []
    tools = Tools(project, python)
    declared = declared_tests(project, reporting, tools.test_command, path=python.rpartition("/")[0])
    if declared and not (lacking and "pytest" in declared.commands[0]):
        checks = declared.checks("tests")
        kind = next((name for name in ("pytest", "unittest") if name in declared.commands[0]), kind)
    notes += [
        f"The checks run without `--env-file {path}`, since git does not hold that file; "
        "if they need it, add the option, and list the file under `include`."
        for path in sorted(tools.left_out)
    ]
    for name, is_wanted in (("lint", lints), ("types", checks_types)):
        if declared := declared_calls(project, is_wanted, tools.static_command):
            checks |= declared.checks(name)
    for name, tool, arguments in _configured(project):
        if program := tools.installed(tool):
            checks.setdefault(name, Check(run=f"{program} {arguments}".strip()))
        else:
            notes.append(f"{tool} is configured but not installed, so it is not among the checks.")
    protect = project.protecting(tests, ("test_*.py", "*_test.py", "tests.py"))
    return Detected((kind,), checks, protect, tuple(notes), _version_files(project))


def _lacks_pytest(project: Project, python: str) -> bool:
    """Only of a virtual environment that stands alone can we tell."""
    home = (project.folder / python).parent.parent
    alone = "/" in python and "include-system-site-packages = false" in project.text(
        f"{python.removesuffix('bin/python')}pyvenv.cfg"
    )
    return alone and not any(home.glob("lib/*/site-packages/pytest"))


def _version_files(project: Project) -> tuple[str, ...]:
    """setuptools-scm, hatch-vcs and their like write the version into the package, which then imports it."""
    named = _VERSION_FILE.findall(project.text("pyproject.toml", "setup.py", "setup.cfg"))
    paths = (f"{home}{name}" for name in dict.fromkeys(named) for home in ("", "src/"))
    return tuple(path for path in paths if path not in project.files)


def _unittest(project: Project, tests: Sequence[str]) -> str:
    if project.matching(r"manage\.py"):
        return "manage.py test -v 2"
    # Discovery does not enter a folder that is not a package.
    parts = min(tests, key=lambda path: (not among_tests(path), path.count("/"))).split("/")[:-1]
    while parts and "/".join([*parts, "__init__.py"]) in project.files:
        parts.pop()
    start = f" -s {shlex.quote('/'.join(parts))}" if parts else ""
    pattern = "" if all(name_of(path).startswith("test") for path in tests) else " -p '*test*.py'"
    return f"-m unittest discover{start}{pattern}"


def _configured(project: Project) -> Iterator[tuple[str, str, str]]:
    settings = project.text(*_CONFIGS, "mypy.ini", ".mypy.ini")
    if "[tool.ruff" in settings or project.matching(r"\.?ruff\.toml"):
        yield "lint", "ruff", "check --no-fix ."
    if "[flake8]" in settings or project.matching(r"\.flake8"):
        yield "lint", "flake8", "--extend-exclude=.venv,venv"
    if mypy := re.search(r"^\[(?:tool\.)?mypy\].*(?:\n(?!\[).*)*", settings, re.MULTILINE):
        chosen = re.search(r"^(?:files|packages|modules) *=", mypy[0], re.MULTILINE)
        yield "types", "mypy", "" if chosen else "src" if project.matching(r"src/.*\.py") else "."
    if "[tool.pyright" in settings or project.matching(r"pyrightconfig\.json"):
        yield "types", "pyright", ""


def reporting(call: ProgramCall) -> Reporting | None:
    if call.program in ("pytest", "py.test"):
        if own := own_report(call.value("--junitxml", "--junit-xml")):
            return Reporting(report=own)
        to_the_end = "--maxfail=0 " if call.has("-x", "--exitfirst", "--maxfail") else ""
        return Reporting(f"{to_the_end}--junitxml={REPORT}", "PYTEST_ADDOPTS", f'--junitxml=\\"{REPORT}\\"')
    if call.program == "unittest":
        verbose = "" if call.has("-v", "--verbose") else "-v"
        return Reporting(verbose, drop=("-q", "--quiet", "-f", "--failfast"))
    if _runs_django_tests(call):
        return Reporting("" if call.has("-v", "-v2", "--verbosity") else "-v 2")
    return None


def _runs_django_tests(call: ProgramCall) -> bool:
    words = call.args if call.program == "python" else [call.program, *call.args]
    return words[1:2] == ["test"] and name_of(words[0]) in ("manage.py", "django", "django-admin")


def instrument(invocation: Invocation) -> Invocation:
    """Load our reporters at Python's start, and make pytest go on after a failure so that every test has a result."""
    with_reporters = invocation.adding("PYTHONPATH", str(invocation.reporters), ":", first=True)
    return with_reporters.adding("PYTEST_ADDOPTS", "--continue-on-collection-errors --maxfail=0", " ")


def installs(call: ProgramCall) -> str | None:
    program = re.sub(r"[\d.]+$", "", call.program)
    creates = program in ("venv", "virtualenv", "pip-sync")
    writes = program in _INSTALLERS and not _WRITING_VERBS.isdisjoint(call.operands()[:3])
    words = [name_of(word.text) for word in (*call.before, *call.words)]
    uv_syncs = ("uv", "run") in itertools.pairwise(words) and "--no-sync" not in words
    return "venv" if creates or writes or uv_syncs else None


def focus(call: ProgramCall, cases: Sequence[str]) -> list[str] | None:
    """Narrow the call to the whole files that hold these tests, since tests in a file may rely on each other.

    It uses -k, which keeps the command's own paths and pytest's root folder.
    """
    if "--" in call.args or any(arg.startswith("-k") for arg in call.args):
        return None
    files = sorted({name_of(container_of(case)) for case in cases})
    if not all(re.fullmatch(r"\w[\w.+-]*\.py", name) for name in files):
        return None
    if call.program in ("pytest", "py.test"):
        return ["-k", " or ".join(files)]
    if any(map(is_unloaded, cases)):
        return None
    return [word for name in files for word in ("-k", name.removesuffix("py"))]


def files_holding(cases: Sequence[str], files: Sequence[str]) -> set[str]:
    # A doctest's name is its object's dotted name, and its file is the product's.
    named = {container_of(case) for case in cases if case.partition("[")[0].rpartition(SEPARATOR)[2].startswith("test")}
    return {path for path in named.intersection(files) if path.endswith(".py")}


def is_harness(change: FileChange, read: Read) -> bool:
    folder, _, name = change.path.rpartition("/")
    if name.endswith(".pth"):
        return b"\0" not in (change.after or change.before or b"")[:1000]  # PyTorch's weights share the suffix.
    if name == "__init__.py" and name_of(folder) in ("test", "tests"):
        return change.before is None and bool((change.after or b"").strip())
    if change.before is not None:
        return False
    runner = _RUNNER_MODULES.match(change.path)
    if runner and _on_the_path(runner[1] or "", read):
        package = runner[0]
        return not package.endswith("/") or read(package + "__init__.py") is None
    return name.endswith(".py") and _shadows_product(change.path, read)


def _on_the_path(folder: str, read: Read) -> bool:
    """Whether Python may look here first. Inside a package, a module called `pytest` hides nothing."""
    homes = (f"{folder}/{name}" for name in (*_CONFIGS, "setup.py", "pytest.ini"))
    return not folder or name_of(folder) in ("src", *TEST_FOLDERS) or any(read(path) is not None for path in homes)


def _shadows_product(path: str, read: Read) -> bool:
    """pytest puts a test's own folder first, so a module there is imported in place of the product's."""
    parts = path.removesuffix(".py").split("/")
    depth = next((depth for depth, part in enumerate(parts[:-1]) if part in TEST_FOLDERS), None)
    if depth is None:
        return False
    modules = (name for name in parts[depth + 1 :] if name != "__init__")
    places = [[*parts[:depth], *inner, name] for name in modules for inner in ((), ("src",))]
    if parts[-1].startswith("test") or parts[-1].endswith("_test"):
        return False
    return any(read("/".join(place) + end) is not None for place in places for end in (".py", "/__init__.py"))
