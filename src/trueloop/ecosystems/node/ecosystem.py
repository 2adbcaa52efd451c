"""JavaScript and TypeScript: node:test, Jest, Vitest, Mocha, AVA and Playwright, with ESLint and tsc."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from trueloop.core.changes import FileChange
from trueloop.core.results import container_of
from trueloop.ecosystems import manifests
from trueloop.ecosystems.check import REPORT, Check
from trueloop.ecosystems.declared import Declared, declared_tests, is_static, spelled
from trueloop.ecosystems.ecosystem import REPORTS_VARIABLE, Detected, Read, Reporting, Restore, own_report
from trueloop.ecosystems.invocation import Invocation
from trueloop.ecosystems.layout import Project, among_tests, json_object, read_bytes, reader_of
from trueloop.ecosystems.node.canaries import SCRIPT
from trueloop.ecosystems.node.canaries import with_canaries as with_canaries
from trueloop.ecosystems.scripts import joined, reached, script_name, scripts_in, steps_in
from trueloop.ecosystems.shell import ProgramCall
from trueloop.ecosystems.syntax import parse, text, walk

NO_FILE = "node:test"  # The container of tests whose report names no file.

MANIFESTS: tuple[str, ...] = (
    *("package.json", "package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml"),
    *("pnpm-workspace.yaml", "bun.lock", "bun.lockb"),
)
HARNESS: tuple[str, ...] = (
    *("jest.config.*", "jest.*.config.*", "jest.setup.*", "jest-preset.*", "setupTests.*", "__mocks__/"),
    *("vitest.config.*", "vitest.*.config.*", "vitest.workspace.*", "vitest.setup.*", ".mocharc*", "ava.config.*"),
    *("playwright.config.*", "playwright.*.config.*", "mocha.opts", "xo.config.*", ".xo-config*"),
    *("eslint.config.*", ".eslintrc*", ".eslintignore", "eslint-suppressions.json", "biome.json", "biome.jsonc"),
    *(".oxlintrc.json", ".prettierrc*", ".prettierignore", "prettier.config.*", ".c8rc*", ".nycrc*"),
    *("babel.config.*", ".babelrc*", ".npmrc", ".yarnrc", ".yarnrc.yml", ".pnpmfile.cjs", "node.config.json"),
    "node_modules/",
)

_TEST_FILE = rf"(?:.*/)?(?:[^/]*[._-](?:test|spec)|test(?:-[^/]*)?|(?:tests?|__tests__)/.*){SCRIPT}"
_TEST_GLOBS = tuple(f"*.{word}.{end}" for word in ("test", "spec") for end in ("js", "ts", "jsx", "tsx", "mjs", "cjs"))
_DECLARES_TESTS = re.compile(r"\b(?:test|it|describe)(?:\.\w+)?\(\s*['\"`\[]|node:test|require\(['\"]assert")
_JEST = {"jest", "jest.js"}
_HOOKED = {"mocha": "mocha", "_mocha": "mocha", "mocha.js": "mocha", "ava": "ava"}
_JEST_WRAPPERS = {"react-scripts", "craco"}
_VALUED = (
    *("-r", "--require", "--import", "--loader", "--test-reporter", "--test-reporter-destination", "--env-file"),
    *("-c", "--config", "--test-concurrency", "--test-timeout", "--reporter", "--maxWorkers", "--environment"),
)
_WRITING_VERBS = {"install", "i", "ci", "clean-install", "add", "update", "rebuild"}
_JUNIT_REPORTER = re.compile(r"""(--test-reporter[= ]["']?)junit(?![\w./-])""")
# Contracts in format version 1 hold a command that would replace the user's options.
_OPTIONS_AS_FIRST_FROZEN = re.compile(r"\bNODE_OPTIONS=(?='--test-reporter=)")
_STRICTNESS = re.compile(r"strict|no(?!Emit)|skip|check|allowUn|always|exact|useUnknown|suppress")


def detect(project: Project) -> Detected | None:
    tests = [path for path in project.matching(_TEST_FILE) if among_tests(path) or _declares_tests(project, path)]
    manifest = read_bytes(project.folder / "package.json")
    scripts, package = scripts_in(manifest), json_object(manifest)
    manager = _manager(project, package)
    others: dict[str, Check] = {}
    if "no test specified" not in scripts.get("test", "no test specified"):
        others = _script_checks(project, scripts, "test")
        command = others["tests"].run if others else "npm test" if manager == "npm" else f"{manager} run test"
    elif declared := declared_tests(project, _runner, lambda call: _spelled(project, call), path="node_modules/.bin"):
        command, others = declared.commands[0], declared.checks("tests")
    elif tool := next((tool for tool in ("vitest", "jest", "mocha", "ava") if _depends_on(package, tool)), None):
        command = _program(project, tool)
    elif _depends_on(package, "@playwright/test"):
        command = f"{_program(project, 'playwright')} test"
    elif any("node:test" in project.text(path) for path in tests[:50] if manifest or among_tests(path)):
        command = "node --test"
    else:
        return None
    steps = reached(command, reader_of(project.folder))
    kind = next(filter(None, (_runner(step.call) for step in steps)), "node")
    checks = {"tests": Check(run=command)} | others
    for name, check in _static_checks(project, package, scripts, manager):
        checks.setdefault(name, check)
    notes = []
    if (package.get("dependencies") or package.get("devDependencies")) and not project.nearby(
        "node_modules", ".pnp.cjs"
    ):
        notes.append(f"The dependencies are not installed; run `{manager} install` first.")
    ran_already = any(_runner(step.call) == "playwright" for step in steps)
    browser = "" if ran_already else _end_to_end(project, package, scripts, manager)
    return Detected((kind,), checks, project.protecting(tests, _TEST_GLOBS), tuple(notes), end_to_end=browser)


def _end_to_end(project: Project, package: dict[str, Any], scripts: dict[str, str], manager: str) -> str:
    if name := next((name for name in ("test:e2e", "e2e", "e2e:test") if name in scripts), None):
        return f"{manager} run {name}"
    return f"{_program(project, 'playwright')} test" if _depends_on(package, "@playwright/test") else ""


def _script_checks(project: Project, scripts: dict[str, str], name: str) -> dict[str, Check]:
    """The links of a script such as `xo && ava` as checks of their own, so that an old error in one stops no other.

    Empty unless it is a plain chain of linters, type checkers and at most one runner.
    """
    chain = " && ".join(scripts[key].strip() for key in (f"pre{name}", name, f"post{name}") if scripts.get(key))
    links = [(step.call, chain[step.call.start : step.call.words[-1].end]) for step in steps_in(chain)]
    if len(links) < 2 or " && ".join(written for _, written in links) != chain:
        return {}
    groups: dict[str, list[str]] = {"tests": [], "lint": [], "types": []}
    for call, written in links:
        inner = [step.call for step in reached(written, reader_of(project.folder)) if not script_name(step.call)]
        command = written if script_name(call) else _spelled(project, call)
        if not (command and inner and (all(map(is_static, inner)) or all(map(_runner, inner)))):
            return {}
        kind = "tests" if _runner(inner[0]) else "types" if inner[0].program in ("tsc", "tsd") else "lint"
        groups[kind].append(command)
    if len(groups["tests"]) != (1 if name == "test" else 0):
        return {}
    return {key: check for kind, runs in groups.items() for key, check in Declared(tuple(runs)).checks(kind).items()}


def _spelled(project: Project, call: ProgramCall) -> str | None:
    """Outside the script that found its programs for it."""
    launchers = [word.text for word in call.before if word not in call.assignments]
    if not {"npx", "npm", "pnpm", "yarn", "exec", "cross-env"}.issuperset(launchers):
        return None
    program = call.words[0].written
    return spelled(call, program if program == "node" or "/" in program else _program(project, program))


def _declares_tests(project: Project, path: str) -> bool:
    return ".test." in path or bool(_DECLARES_TESTS.search(project.text(path)))


def _manager(project: Project, package: dict[str, Any]) -> str:
    named = str(package.get("packageManager", "")).partition("@")[0]
    lock = project.nearby("pnpm-lock.yaml", "yarn.lock", "package-lock.json") or ""
    return next((manager for manager in ("pnpm", "yarn") if manager in (named or lock)), "npm")


def _depends_on(package: dict[str, Any], tool: str) -> bool:
    return any(manifests.at(package, (group, tool)) for group in ("dependencies", "devDependencies"))


def _program(project: Project, tool: str) -> str:
    """By its path: npx would download one that is missing."""
    return project.nearby(f"node_modules/.bin/{tool}") or f"node_modules/.bin/{tool}"


def _static_checks(
    project: Project, package: dict[str, Any], scripts: dict[str, str], manager: str
) -> Iterator[tuple[str, Check]]:
    harmless = [name for name, body in scripts.items() if not re.search(r"--(?:fix|write|watch)\b| -w\b", body)]
    if lint := next((name for name in ("lint:check", "lint") if name in harmless), None):
        yield from (_script_checks(project, scripts, lint) or {"lint": Check(run=f"{manager} run {lint}")}).items()
    elif project.matching(r"eslint\.config\.\w+|\.eslintrc.*") and _depends_on(package, "eslint"):
        yield "lint", Check(run=f"{_program(project, 'eslint')} .")
    if types := next((name for name in harmless if re.fullmatch(r"type-?check|(?:check[:-])?types|tsc", name)), None):
        yield "types", Check(run=f"{manager} run {types}")
    elif project.matching(r"tsconfig\.json") and project.nearby("node_modules/.bin/tsc"):
        yield "types", Check(run=f"{_program(project, 'tsc')} --noEmit")


def _runs_node_test(call: ProgramCall) -> bool:
    return call.program in ("node", "tsx") and call.has("--test")


def _runner(call: ProgramCall) -> str | None:
    first = next(iter(call.operands(_VALUED)), "").rpartition("/")[2]
    program = first if call.program == "node" else call.program
    if _runs_node_test(call):
        return NO_FILE
    if program in _JEST or (program in _JEST_WRAPPERS and first == "test"):
        return "jest"
    if program in _HOOKED:
        return _HOOKED[program]
    if program == "playwright" and first == "test":
        return "playwright"
    return "vitest" if program in ("vitest", "vitest.mjs") and first not in ("bench", "list") else None


def reporting(call: ProgramCall) -> Reporting | None:
    runner = _runner(call)
    if runner == "jest":
        once = [f"{flag}=false" for flag in ("--watch", "--watchAll") if call.has(flag)]
        if own := call.value("--outputFile"):  # Jest takes only one.
            return Reporting(" ".join([*once, *([] if call.has("--json") else ["--json"])]), report=own_report(own))
        # A wrapper runs Jest within itself, where our hook does not see it.
        hook = "" if call.program in _JEST_WRAPPERS else REPORTS_VARIABLE
        return Reporting(" ".join([*once, "--json", f"--outputFile={REPORT}"]), hook, REPORT)
    if runner == "vitest":
        once = [] if call.has("--run") or "run" in call.args else ["--run"]
        shown = [] if call.has("--reporter") else ["--reporter=default"]
        arguments = [*once, *shown, "--reporter=junit", f"--outputFile.junit={REPORT}"]
        return Reporting(" ".join(arguments), REPORTS_VARIABLE, REPORT)
    if runner == NO_FILE:
        return _node_reporting(call)
    return Reporting(variable=REPORTS_VARIABLE, value=REPORT) if runner else None


def _node_reporting(call: ProgramCall) -> Reporting:
    """Reporters and destinations are paired in order. The readable one stays: only it says why a file did not load."""
    shown = "--test-reporter=spec --test-reporter-destination=stdout "
    owed = ""
    if call.has("--test-reporter"):
        shown, owed = "", "" if call.has("--test-reporter-destination") else " --test-reporter-destination=stdout"
    junit = "--test-reporter=junit --test-reporter-destination="
    options = f"'{shown}{junit}'\\\"{REPORT}\\\"" + (f"'{owed}'" if owed else "")
    if call.operands(_VALUED):  # Node reads no options after a file, so ours go first.
        return Reporting(f"{shown}{junit}{REPORT}{owed}", "NODE_OPTIONS", options, ends_options=call.args[0])
    return Reporting(f"{owed} {shown}{junit}{REPORT}".strip(), "NODE_OPTIONS", options)


def instrument(invocation: Invocation) -> Invocation:
    """With our reporter in the place of Node's own JUnit reporter, or beside it where a script names that."""
    command = _OPTIONS_AS_FIRST_FROZEN.sub('NODE_OPTIONS="$NODE_OPTIONS "', invocation.command)
    reporter = (invocation.reporters / "node.mjs").as_uri()
    runs = [step.call for step in reached(command, reader_of(invocation.project)) if _runs_node_test(step.call)]
    if _JUNIT_REPORTER.search(command):
        # Where we see no Node, it may run on another machine, which lacks our reporter.
        if runs or REPORT in command:
            command = _JUNIT_REPORTER.sub(lambda found: found[1] + reporter, command)
    elif len(runs) == 1 and runs[0].has("--test-reporter-destination"):
        options = shlex.quote(f'--test-reporter={reporter} --test-reporter-destination="{invocation.node_report}"')
        command = f'export NODE_OPTIONS="$NODE_OPTIONS "{options}; {command}'
    invocation = replace(invocation, command=_with_its_neighbours(command))
    if REPORTS_VARIABLE not in command:
        return invocation
    return invocation.adding("NODE_OPTIONS", f'--require "{invocation.reporters / "runners.cjs"}"', " ")


def _with_its_neighbours(command: str) -> str:
    """A program in node_modules finds the others on PATH, as it does in a script: `vitest --typecheck` starts `tsc`."""
    programs = (joined(step.folder, step.call.words[0].text) for step in steps_in(command) if step.call.words)
    folders = dict.fromkeys(posixpath.dirname(program) for program in programs if not program.startswith("/"))
    paths = [f'"$PWD"/{shlex.quote(folder)}' for folder in folders if folder.endswith("node_modules/.bin")]
    return f'export PATH={":".join(paths)}:"$PATH"; {command}' if paths else command


def installs(call: ProgramCall) -> str | None:
    verbs = call.operands()[:3]
    writes = not _WRITING_VERBS.isdisjoint(verbs) or (call.program == "yarn" and not verbs)
    return "node_modules" if writes and call.program in ("npm", "pnpm", "yarn", "bun") else None


def focus(call: ProgramCall, cases: Sequence[str]) -> list[str] | None:
    if _runner(call) == "mocha":  # It adds the files to those of its settings, and a root hook may be in any of them.
        return None
    files = sorted({container_of(case) for case in cases})
    chosen = [word for word in call.operands(_VALUED) if word not in ("run", "test") or call.program == "node"]
    if chosen or "--" in call.args or not all(re.fullmatch(rf"[^-].*{SCRIPT}", path) for path in files):
        return None
    return ["--runTestsByPath", *files] if _runner(call) == "jest" else files


def files_holding(cases: Sequence[str], files: Sequence[str]) -> set[str]:
    containers = set(map(container_of, cases))
    pattern = re.compile(_TEST_FILE)
    # Node 20 does not run `.spec` or TypeScript files unless it is told to, so those come last.
    unnamed = [path for path in files if pattern.fullmatch(path)] if NO_FILE in containers else []
    by_default = [path for path in unnamed if re.search(r"(?:(?:^|/)test[/-].*|(?:^|[/._-])test)\.[cm]?js$", path)]
    named = {path for path in containers.intersection(files) if re.search(SCRIPT + "$", path)}
    return named | {path for path in by_default or unnamed if "node_modules/" not in path}


def is_harness(change: FileChange, read: Read) -> bool:
    return False


def _strictness(frozen: dict[str, Any], changed: dict[str, Any]) -> Iterator[manifests.Key]:
    yield from (("exclude",), ("extends",))
    for key in ("include", "files"):  # Checking more files hides nothing.
        old, new = frozen.get(key), changed.get(key)
        if not (isinstance(old, list) and isinstance(new, list) and all(entry in new for entry in old)):
            yield (key,)
    options = [document.get("compilerOptions") for document in (frozen, changed)]
    names = {name for table in options if isinstance(table, dict) for name in table}
    yield from (("compilerOptions", name) for name in sorted(names) if _STRICTNESS.match(name))


def _vite_config(before: bytes, after: bytes) -> bytes:
    """Vitest reads the `test` property of Vite's configuration."""

    def sections(source: bytes) -> list[Any]:
        root = parse("typescript", source)
        if root is None:
            raise ValueError("not TypeScript")
        found: list[Any] = []
        for node in walk(root, "pair", "shorthand_property_identifier"):
            is_test = (text(node, "key") or text(node)).strip("'\"") == "test" and text(node, "value")[:1] != "/"
            if is_test and (not found or node.start_byte >= found[-1].end_byte):
                found.append(node)
        return found

    old, new = sections(before), sections(after)
    if [text(node).split() for node in old] == [text(node).split() for node in new]:
        return after
    if len(new) != 1 or len(old) > 1:
        return before
    return after[: new[0].start_byte] + (old[0].text if old else b"test: {}") + after[new[0].end_byte :]


# package.json is not here: which of its scripts are part of the harness depends on the checks' commands.
MIXED: dict[str, Restore] = {
    "tsconfig.json": manifests.json_keys(_strictness),
    "tsconfig.base.json": manifests.json_keys(_strictness),
    "tsconfig.app.json": manifests.json_keys(_strictness),
    **{f"vite.config.{suffix}": _vite_config for suffix in ("js", "cjs", "mjs", "ts", "cts", "mts")},
}
