"""Reading what a change adds to manifests and lock files."""

import pytest

from trueloop.core.changes import FileChange
from trueloop.ecosystems.dependencies import added_by
from trueloop.ecosystems.installers import installs_for

CHANGES = {
    "requirements/dev.txt": (
        "six\n",
        "\ufeffsix  # old\r\n-e .\r\nPy_Yaml==6 \\\r\n  --hash=sha256:1\r\n",
        "py-yaml==6",
    ),
    "pyproject.toml": ("", '[tool.poetry.dependencies]\npython = "^3.9"\nsix = "^1.16"', "six@^1.16"),
    "a/pyproject.toml": ("broken [", '[dependency-groups]\ndev = ["six>=1", {include-group = "x"}]', "six>=1"),
    "setup.cfg": ("", "[options]\ninstall_requires =\n  six\n", "six"),
    "setup.py": (
        "setup(tests_require=['a'])",
        "B = ['six>=1']\nsetup(install_requires=B + read(), tests_require=['a'])",
        "six>=1",
    ),
    "a/setup.py": ("print 'old'", "E = {'cli': ('six',), **more}\nsetup(extras_require=E)", "six"),
    "uv.lock": (
        "",
        'package = [{name = "six", version = "1"}, {name = "shop", version = "2", source = {editable = "."}}]',
        "six==1",
    ),
    "package.json": ('{"dependencies": {"ms": "1"}}', '{"version": "2", "dependencies": {"ms": "^2"}}', "ms@^2"),
    "package-lock.json": ("", '{"packages": {"": {"version": "1"}, "node_modules/ms": {"version": "2"}}}', "ms@2"),
    "pnpm-lock.yaml": ("", "packages:\n\n  '@a/ms@2.1.3':\n    resolution: {}\n", "@a/ms@2.1.3"),
    "yarn.lock": ("", 'ms@^2, ms@^2.1:\n  version "2.1.3"\n', "ms@2.1.3"),
    "go.mod": ("module shop\n\ngo 1.19\n", "module shop\n\nrequire (\n\ta.test/b v1.2.3\n)\n", "a.test/b@v1.2.3"),
    "Cargo.toml": ("", '[dev-dependencies]\nrand = { version = "0.8" }', "rand@0.8"),
    "pom.xml": ("", "<dependency><groupId>a</groupId><artifactId>b</artifactId></dependency>", "a:b"),
}


def added(path):
    before, after, _ = CHANGES[path]
    return added_by([FileChange(path, before.encode(), after.encode())])


@pytest.mark.parametrize("path", CHANGES)
def test_only_what_is_new_is_named(path):
    assert [each.written for each in added(path)] == [CHANGES[path][2]]


def test_the_nearest_lock_file_chooses_the_installer():
    new = [
        each for path in ("a/pyproject.toml", "package.json", "requirements/dev.txt", "go.mod") for each in added(path)
    ]
    chosen = [(install.tool, install.folder) for install in installs_for(new, {"uv.lock", "pnpm-lock.yaml"})]
    assert chosen == [("uv", "."), ("pnpm", "."), ("pip", "requirements")]
