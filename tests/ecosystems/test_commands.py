import json
import shlex

import pytest
from pathspec import GitIgnoreSpec

from trueloop.ecosystems.commands import focus, installs, runs_tests, with_report
from trueloop.ecosystems.harness import is_manifest
from trueloop.ecosystems.shell import calls_in

from support.runners import GO_MOD, Sample, cargo_toml, statuses

SCRIPTS = {
    "test": "npm run lint && npm run unit",
    "unit": "jest",
    "lint": "eslint tests",
    "first": "vitest run && eslint .",
    "own-options": "NODE_OPTIONS=--no-warnings ava",
    "loop": "npm run loop",
    "build": "tsc -p tests",
}


@pytest.fixture
def folder(tmp_path):
    makefile = "check: lint\n\t@$(PYTHON) -m pytest\nlint:\n\truff check tests\n"
    return Sample(tmp_path, {"package.json": json.dumps({"scripts": SCRIPTS}), "Makefile": makefile}).folder


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("python -m pytest -q", "python -m pytest -q --junitxml={report}"),
        ("A=1 uv run --with x pytest -x # all", "A=1 uv run --with x pytest -x --maxfail=0 --junitxml={report} # all"),
        ("ruff check . && pytest 2>&1 | tail", "ruff check . && pytest --junitxml={report} 2>&1 | tail"),
        ("npm run test", "npm run test -- -- --json --outputFile={report}"),
        ("pnpm unit", "pnpm unit --json --outputFile={report}"),
        ("yarn jest src", "yarn jest src --json --outputFile={report}"),
        ("go test ./... -args -x", "go test ./... -json -args -x"),
        ("cargo test -q -- --nocapture", "cargo test --no-fail-fast -- --nocapture"),
        ("npm run first", "TRUELOOP_REPORTS={report} npm run first"),
        ("npm run loop", None),
        ("make check", 'PYTEST_ADDOPTS="$PYTEST_ADDOPTS "--junitxml=\\"{report}\\" make check'),
        ("uv run --env-file .env -p 3.12 pytest", "uv run --env-file .env -p 3.12 pytest --junitxml={report}"),
        ("nyc --reporter text mocha", "TRUELOOP_REPORTS={report} nyc --reporter text mocha"),
        ("npm run own-options", None),
        ("echo 'pytest", None),
        ("pytest --junitxml={report}", None),
    ],
)
def test_with_report(folder, command, expected):
    assert with_report(command, folder).run == (expected or command)


def test_two_runs_in_one_command_both_report(tmp_path):
    sample = Sample(tmp_path, {"test_a.py": "def test_a(): pass", "test_b.py": "def test_b(): assert 0"})
    results = sample.run(with_report("python -m pytest test_a.py && python -m pytest test_b.py", sample.folder))
    assert statuses(results) == {"test_a.py::test_a": "passed", "test_b.py::test_b": "failed"}


def test_runs_tests(folder):
    tests = ["npm test", "npm run first", "make check", "./run_tests.sh", "tox", "sh -c 'go test'", "./gradlew test"]
    others = ["npm run lint", "npm run build", "make lint", "mypy tests", "test -f a", "mvn package -DskipTests"]
    assert [command for command in tests + others if runs_tests(command, folder)] == tests


def test_focus_quotes_or_declines(folder):
    hostile = "a b/$(x)'.test.js"
    assert shlex.split(focus("npm run unit", [f"{hostile}::t"], folder))[-3:] == ["--", "--runTestsByPath", hostile]
    for command, case in [
        ("npm test", "a.test.js::t"),
        ("npm run unit -- src", "a.test.js::t"),
        ("npm run unit", "--watch.js::t"),
        ("pytest && true", "test_a.py::t"),
        ("pytest > log", "test_a.py::t"),
        ("pytest -k fast", "test_a.py::t"),
        ("node --test", "node:test::t"),
        ("go test ./...", "m::*"),
    ]:
        assert focus(command, [case], folder) is None, command
    assert focus("pytest", [f"test_{number}.py::t" for number in range(2000)], folder) is None


def test_installs_and_manifests():
    assert installs("cd web && npm ci; python3 -m venv .venv") == {"node_modules", "venv"}
    assert installs("yarn --frozen-lockfile") == {"node_modules"}
    assert installs(".venv/bin/python -m pip install -e .") == installs("uv sync") == {"venv"}
    assert installs("npm run build && cargo install x && echo 'pip install'") == set()
    paths = ["web/yarn.lock", "requirements/dev.txt", "go.sum", "src/package.py", "notes.txt"]
    assert list(filter(is_manifest, paths)) == paths[:3]


TEST = "def test_a(): pass"


@pytest.mark.parametrize(
    ("tests", "product"),
    [
        (["tests/test_a.py", "tests/data/a.json", "pkg/tests/test_b.py"], ["pkg/a.py", "pkg/testing/tools.py"]),
        (["pkg/test_a.py", "pkg/[b]_test.py"], ["pkg/ab_test.py", "pkg/test_helpers.py"]),
        (["src/a.test.ts", "src/__snapshots__/a.snap", "src/__tests__/b.js"], ["package.json", "src/api.spec.js"]),
        (["a/a_test.go", "a/testdata/x"], ["go.mod", "a/a.go"]),
        (["tests/api.rs", "src/tests.rs"], ["Cargo.toml", "src/lib.rs"]),
        (["m/src/test/java/ATest.java"], ["pom.xml", "m/src/main/java/test/A.java"]),
    ],
)
def test_tests_are_protected_and_the_product_is_not(tmp_path, tests, product):
    files = dict.fromkeys(tests, TEST) | dict.fromkeys(product, '{"scripts": {"test": "jest"}}')
    protect = GitIgnoreSpec.from_lines(Sample(tmp_path, files).detect().protect)
    assert list(protect.match_files(files)) == tests


def test_a_package_of_a_monorepo_with_several_kinds(tmp_path):
    sample = Sample(
        tmp_path,
        {
            **dict.fromkeys(("../.venv/bin/python", "../.venv/bin/ruff", "../pnpm-lock.yaml", "../.git/HEAD"), ""),
            "pyproject.toml": "[tool.ruff]",
            "tests/test_a.py": TEST,
            "package.json": json.dumps({"scripts": {"test": "vitest", "lint": "eslint --fix", "typecheck": "tsc"}}),
            "go.mod": GO_MOD,
            "Cargo.toml": cargo_toml("a"),
        },
    )
    detected = sample.detect()
    assert detected.kinds == ("pytest", "vitest", "go", "cargo")
    assert {name: check.run for name, check in detected.checks.items()} == {
        "tests": "../.venv/bin/python -m pytest --junitxml={report}",
        "lint": "../.venv/bin/python -m ruff check --no-fix .",
        "tests-vitest": "pnpm run test --run --reporter=default --reporter=junit --outputFile.junit={report}",
        "types": "pnpm run typecheck",
        "tests-go": "go test ./... -json",
        "lint-go": "go vet ./...",
        "tests-cargo": "cargo test --no-fail-fast",
    }


def test_nothing_to_recognise(tmp_path):
    detected = Sample(tmp_path, {"package.json": "[", "api/go.mod": GO_MOD}).detect()
    assert detected.checks == {}
    assert "api" in detected.notes[0]


@pytest.mark.parametrize(
    ("command", "calls"),
    [
        ("pytest $(find $(pwd)/tests -name 'test_*.py') -q", [("pytest", 2)]),
        ("cat <<END\npytest\nEND\nruff check", [("cat", 0), ("ruff", 1)]),
        ("if [ -f 设置 ]; then 名字=1; pytest > out 2>&1 -q; fi", [("pytest", 1)]),
    ],
)
def test_the_shells_grammar_is_followed(command, calls):
    assert [(call.program, len(call.args)) for call in calls_in(command)] == calls


def test_a_report_is_added_after_a_nested_substitution_and_after_chinese_text(tmp_path):
    command = "echo 测试; pytest $(ls $(pwd)/tests)"
    assert with_report(command, tmp_path).run == f"{command} --junitxml={{report}}"
