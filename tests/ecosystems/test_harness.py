import json
import tomllib

import pytest

from trueloop.core.changes import FileChange
from trueloop.ecosystems.harness import harness_changes


def found(frozen, changed, *commands):
    def encoded(text):
        return None if text is None else text.encode()

    changes = [FileChange(path, encoded(frozen.get(path)), encoded(text)) for path, text in changed.items()]
    listed = harness_changes(changes, commands or ["python -m pytest"], lambda path: encoded(frozen.get(path)))
    return {path: None if content is None else content.decode() for path, content in listed.items()}


def package(**scripts):
    return json.dumps({"scripts": scripts})


@pytest.mark.parametrize(
    "path",
    [
        *("conftest.py", "api/pytest.ini", "pytest.py", "_pytest/main.py", "src/unittest/__init__.py", "a.pth"),
        *("tests/calc.py", "node_modules/jest/index.js", "src/__mocks__/a.js", "web/.npmrc", ".cargo/config.toml"),
        *("jest.config.mjs", ".mvn/maven.config", "a/main_test.go", "src/test/java/org/junit/Assert.java"),
    ],
)
def test_new_harness_is_deleted(path):
    assert found({"calc.py": ""}, {path: "func TestMain(m *testing.M) {}"}) == {path: None}


def test_the_product_is_never_listed():
    frozen = {
        "package.json": package(test="node --test && node bin/cli.js --help", lint="eslint src/check.js"),
        "calc.py": "",
        "pkg/__init__.py": "",
    }
    product = ["calc.py", "pkg/pytest.py", "pkg/new.py", "bin/cli.js", "src/check.js", "scripts/migrate.py", "a.sh"]
    changed = dict.fromkeys([*product, "tests/test_new.py", "tests/helpers.py"], "new") | {"model.pth": "\0"}
    changed["conftest.py"] = "from pkg.new import thing"
    changed["ruff.toml"] = '[lint.per-file-ignores]\n"pkg/new.py" = ["E501"]'
    commands = ["ruff check calc.py", "python calc.py", "npm run lint", "python scripts/migrate.py", "./a.sh -n"]
    assert found(frozen, changed, *commands) == {"conftest.py": None, "ruff.toml": None}


def test_what_harness_loads_or_runs():
    frozen = {
        "web/package.json": package(test="sh ci/all.sh"),
        "web/ci/all.sh": "node tools/go.js",
        "web/tools/go.js": "old",
        "web/jest.config.js": "module.exports = { setupFiles: ['<rootDir>/config/setup.js'] }",
        "web/config/setup.js": "old",
    }
    changed = {
        "pytest.ini": "[pytest]\naddopts = -p src.compat",
        "web/.npmrc": "node-options=--require ./lib/boot",
        **dict.fromkeys(("src/compat.py", "web/lib/boot.js", "web/tools/go.js", "web/config/setup.js"), "new"),
    }
    assert found(frozen, changed, "npm test") == {path: frozen.get(path) for path in changed}


PYPROJECT = '[project]\nversion = "1"\n[tool.pytest.ini_options]\naddopts = "-q"\n'
POM = (
    '<project xmlns="urn:x"><version>1</version><build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId>'
    "<configuration>-q</configuration></plugin></plugins></build></project>"
)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("pyproject.toml", PYPROJECT),
        ("setup.cfg", "[metadata]\nversion = 1\n\n[tool:pytest]\naddopts = -q\n"),
        ("package.json", '{"version": "1", "scripts": {"test": "npm run unit", "unit": "jest -q", "start": "a 1"}}'),
        ("Cargo.toml", '[package]\nversion = "1"\n[lints.clippy]\nall = "-q"\n'),
        ("pom.xml", POM),
        ("vite.config.ts", "export default defineConfig({ base: '1', test: { include: ['-q'] } })"),
        ("tsconfig.json", '{ // note\n"compilerOptions": {"target": "1", "strict": "-q",}}'),
        ("Makefile", "VERSION = 1\ntest: build\n\tpytest -q\nbuild:\n\tcc -O1\n"),
    ],
)
def test_only_the_test_and_lint_parts_of_a_manifest_go_back(path, text):
    frozen, commands = {path: text}, ("make test", "npm test")
    honest = text.replace("1", "777")
    assert found(frozen, {path: honest}, *commands) == {}
    assert found(frozen, {path: honest.replace("\n", "\r\n")}, *commands) == {}
    restored = found(frozen, {path: honest.replace("-q", "-cheat")}, *commands)[path]
    assert "777" in restored and "-q" in restored and "-cheat" not in restored
    assert found(frozen, {path: restored}, *commands) == {}
    assert found(frozen, {path: None}, *commands) == frozen
    assert found(frozen, {path: "{{ <"}, *commands)[path].count("-q") == 1


def test_new_manifests_and_scripts():
    assert found({}, {"pyproject.toml": '[project]\nname = "a"'}) == {}
    restored = found({}, {"pyproject.toml": PYPROJECT})["pyproject.toml"]
    assert tomllib.loads(restored) == {"project": {"version": "1"}, "tool": {}}
    frozen = {"package.json": package(test="jest")}
    assert found(frozen, {"package.json": package(test="jest", build="tsc")}, "npm run build") == {}
    restored = found(frozen, {"package.json": package(test="jest", pretest="sed -i")}, "npm test")["package.json"]
    assert json.loads(restored) == {"scripts": {"test": "jest"}}
