"""Checks that are inferred from a project's Makefile, scripts and CI."""

import json

import pytest

from support.runners import GO_MOD, Sample

PYTHON = {"tests/test_a.py": "def test_a(): pass", **{f".venv/bin/{name}": "" for name in ("python", "ruff", "mypy")}}
PYTEST = ".venv/bin/python -m pytest"
CI = ".github/workflows/ci.yml"


def workflow(*steps, on="push", **job):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    return {CI: json.dumps({"on": on, "jobs": {"test": {"steps": steps, **job}}})}


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    for name in ("make", "bash", "uv"):
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))


def commands(tmp_path, files):
    checks = Sample(tmp_path, files).detect().checks
    return {name: check.run.removesuffix(" --junitxml={report}") for name, check in checks.items()}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"Makefile": "DIR ?= tests\ntest:\n\t@pytest $(DIR) -m 'not slow' $(ARGS)\n"},
            f"{PYTEST} tests -m 'not slow'",
        ),
        ({"Makefile": "test: deps\n\tA=1 uv run pytest -n auto --cov src\ndeps:\n\tuv sync\n"}, f"A=1 {PYTEST}"),
        (
            {"Makefile": "test:\n\tuv run --env-file t.env pytest\n", "t.env": ""},
            "uv run --env-file t.env python -m pytest",
        ),
        ({"Makefile": "test:\n\tuv pip install -e .\n\tpytest tests/\n"}, f"{PYTEST} tests/"),
        ({"Makefile": "test:\n\tdocker run x pytest -m db\n"}, PYTEST),
        ({"scripts/test": '#!/bin/sh\nset -e\ncoverage run -m pytest -W error "$@"\n'}, f"{PYTEST} -W error"),
        (
            {"pyproject.toml": '[tool.poe.tasks]\ntest = {cmd = "pytest --doctest-modules"}'},
            f"{PYTEST} --doctest-modules",
        ),
        ({"tox.ini": "[testenv]\ncommands =\n  pytest {posargs:tests}\n"}, f"{PYTEST} tests"),
        ({".gitlab-ci.yml": "test:\n  script: [pip install ., pytest tests]\n"}, f"{PYTEST} tests"),
        (workflow("pytest tests", env={"MODE": "a b", "KEY": "${{ secrets.KEY }}"}), f"MODE='a b' {PYTEST} tests"),
        (workflow("pytest tests", "pytest ${{ matrix.part }}"), PYTEST),
        (workflow("pytest -m nightly", on={"schedule": []}), PYTEST),
        (workflow("pytest -m db", services={"db": {}}), PYTEST),
        (workflow({"run": "pytest inner", "working-directory": "other"}), PYTEST),
        ({CI: "jobs: [", "tox.ini": "x", "pyproject.toml": "["}, PYTEST),
    ],
)
def test_the_projects_own_call_comes_before_a_guess(tmp_path, files, expected):
    assert commands(tmp_path, PYTHON | files) == {"tests": expected}


def test_an_ignored_file_of_variables_is_named_and_not_taken(tmp_path):
    detected = Sample(tmp_path, PYTHON | {"Makefile": "test:\n\tuv run --env-file .env pytest tests\n"}).detect()
    assert detected.checks["tests"].run.startswith(f"{PYTEST} tests")
    assert "--env-file .env" in detected.notes[0]


def test_a_task_that_prepares_its_tests_is_run_whole(tmp_path):
    run = commands(tmp_path, PYTHON | {"Makefile": "test: parser\n\tpytest\nparser:\n\tpython gen.py\n"})["tests"]
    assert run.endswith('PATH="$PWD/.venv/bin:$PATH" make test')
    assert "--junitxml" in run


def test_each_call_is_a_check_and_no_linter_rewrites_the_code(tmp_path):
    steps = ("pytest a\npytest b", "ruff check --fix --output-format github src", "ruff format src", "mypy -p shop")
    assert commands(tmp_path, PYTHON | workflow(*steps)) == {
        "tests": f"{PYTEST} a",
        "tests-2": f"{PYTEST} b",
        "lint": ".venv/bin/python -m ruff check src --no-fix",
        "types": ".venv/bin/python -m mypy -p shop",
    }


def test_gos_tags(tmp_path):
    files = {"go.mod": GO_MOD, **workflow("go test -v -tags full -coverprofile c.out ./...", "go test -bench .")}
    assert commands(tmp_path, files)["tests"] == "go test -tags full ./... -json"


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (
            "xo && ava && tsd",
            {
                "tests": "TRUELOOP_REPORTS={report} node_modules/.bin/ava",
                "lint": "node_modules/.bin/xo",
                "types": "node_modules/.bin/tsd",
            },
        ),
        ("tsc && ava", {"tests": "TRUELOOP_REPORTS={report} npm test"}),
        ("xo || ava", {"tests": "TRUELOOP_REPORTS={report} npm test"}),
    ],
)
def test_linters_in_the_test_script_become_checks_of_their_own(tmp_path, script, expected):
    assert commands(tmp_path, {"package.json": json.dumps({"scripts": {"test": script}})}) == expected


def test_the_links_of_the_lint_script_are_checks_of_their_own(tmp_path):
    scripts = {"test": "node t.js", "lint": "eslint . && npm run tidy", "tidy": "prettier --check ."}
    found = commands(tmp_path, {"package.json": json.dumps({"scripts": scripts})})
    assert found == {"tests": "npm test", "lint": "node_modules/.bin/eslint .", "lint-2": "npm run tidy"}
