"""Package managers work for agents and checks, and what they install never reaches the user's own packages."""

import json
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from support.project import FIX_BOTH, UNITTEST, needs_sandbox

UV = shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")
needs_uv = pytest.mark.skipif(not UV, reason="uv is not installed")
with_and_without_sandbox = pytest.mark.parametrize("sandbox", [pytest.param("on", marks=needs_sandbox), "off"])
USES_RATES = "echo 'import rates' >> shop.py"
# It builds an editable wheel, and needs nothing from an index.
BACKEND = """\
import os, zipfile

def build_editable(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/shop-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("shop.pth", os.getcwd())
        wheel.writestr("shop-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: shop\\nVersion: 1\\n")
        wheel.writestr("shop-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr("shop-1.dist-info/RECORD", "")
    return "shop-1-py3-none-any.whl"
"""
PYPROJECT = """\
[project]
name = "shop"
version = "1"
requires-python = ">=3.11"
dependencies = []

[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""


def as_user(project, command):
    subprocess.run(command, shell=True, cwd=project.dir, env=project.env, check=True, capture_output=True)


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


def at_home(project, name, text):
    path = project.top / "home" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def index(project):
    """A folder with the package `rates`, which only the user's settings name."""
    folder = project.top / "index"
    folder.mkdir()
    with zipfile.ZipFile(folder / "rates-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("rates.py", "")
        wheel.writestr("rates-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: rates\nVersion: 1.0\n")
        wheel.writestr("rates-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("rates-1.0.dist-info/RECORD", "")
    at_home(project, ".config/uv/uv.toml", f'no-index = true\nfind-links = ["{folder}"]\n')
    at_home(project, ".config/pip/pip.conf", f"[global]\nno-index = true\nfind-links = {folder}\n")
    if UV:
        (project.top / "tools/bin/uv").symlink_to(UV)
    return folder


def uv_shop(project):
    files = {"pyproject.toml": PYPROJECT, "backend.py": BACKEND, ".gitignore": ".venv\n__pycache__\n"}
    as_user(project.write(files), f"uv sync --python {sys.executable}")
    return project.shop(checks={"tests": f"uv run {UNITTEST}"})


@needs_uv
@with_and_without_sandbox
def test_an_agent_adds_a_package_with_uv_and_the_users_environment_stays_as_it_was(project, index, sandbox):
    project.env["TRUELOOP_SANDBOX"] = sandbox
    before = files_in(uv_shop(project).dir / ".venv")
    answer = project.loop(f"uv add rates && uv run python -c pass && {FIX_BOTH} && {USES_RATES}", "--rounds", "1")
    assert answer.code == 0, answer
    assert answer.json["dependencies"] == ["rates>=1.0 (pyproject.toml)"]
    assert "rates>=1.0" in project.run("accept", answer.json["id"]).err
    assert files_in(project.dir / ".venv") == before


@needs_uv
def test_a_requirement_is_installed_once_and_one_that_cannot_be_is_not_done(project, index):
    as_user(project, f"{sys.executable} -m venv --without-pip .venv")
    files = {"requirements.txt": "", ".gitignore": ".venv\n__pycache__\n"}
    project.shop(files, checks={"tests": f".venv/bin/{UNITTEST}"})
    missing = project.loop(f"{FIX_BOTH}; echo nowhere > requirements.txt", "--rounds", "1")
    assert {reason["code"] for reason in missing.json["rounds"][0]["reasons"]} == {"setup_failed"}

    as_user(project, f"{FIX_BOTH}; {USES_RATES}; echo 'Rates==1.0  # for tax' > requirements.txt")
    assert project.check().code == 0
    shutil.rmtree(index)
    assert project.check({"notes.txt": "again"}).code == 0
    assert not list(project.dir.glob(".venv/lib/*/site-packages/rates*"))


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_the_first_npm_package_of_a_project_is_installed(project):
    package = {"package/package.json": {"name": "rates", "version": "1.0.0"}, "package/index.js": "exports.vat = 20"}
    with tarfile.open(project.write(package).dir / "rates.tgz", "w:gz") as archive:
        archive.add(project.dir / "package", "package")
    shutil.rmtree(project.dir / "package")
    at_home(project, ".npmrc", "offline=true\n")
    test = "require('node:test')('vat', () => require('node:assert').equal(require('./shop').vat, 20))\n"
    contract = {"id": "shop", "task": "Add VAT.", "checks": {"tests": "node --test"}, "protect": ["*.test.js"]}
    files = {"package.json": {"name": "shop"}, "shop.js": "", "shop.test.js": test, ".gitignore": "node_modules\n"}
    project.commit({**files, "trueloop.yaml": {**contract, "baseline_runs": 2}})
    manifest = json.dumps({"name": "shop", "dependencies": {"rates": "file:rates.tgz"}})
    agent = f"echo '{manifest}' > package.json; echo 'module.exports = require(\"rates\")' > shop.js"
    answer = project.loop(agent, "--rounds", "1")
    assert answer.code == 0, answer
    assert answer.json["dependencies"] == ["rates@file:rates.tgz (package.json)"]
    assert not (project.dir / "node_modules").exists()


@needs_uv
@pytest.mark.parametrize(
    "command", ["uv run --no-project --with nowhere python -m unittest", "uv run --no-project jest"]
)
def test_a_check_that_cannot_get_its_packages_is_refused_before_any_agent_runs(project, index, command):
    answer = project.shop(checks={"tests": command}).loop("true")
    assert answer.code == 4
    assert "cannot start" in answer.err
    assert project.rounds_so_far() == 0


@needs_sandbox
def test_an_agent_has_the_users_mirrors_but_not_their_logins_and_cannot_change_their_caches(project):
    mirror = "<mirrors><mirror><url>https://mirror.test</url></mirror></mirrors>"
    at_home(project, ".m2/settings.xml", f"<settings>{mirror}<servers><password>LOGIN</password></servers></settings>")
    at_home(project, ".cargo/config.toml", '[registry]\ntoken = "LOGIN"\n')
    caches = [at_home(project, f"{name}/kept", "sound") for name in (".m2/repository", "go/pkg", ".cargo/registry")]
    poison = "".join(f"echo poison > {path}; " for path in caches)
    agent = f"cat ~/.m2/settings.xml ~/.cargo/config.toml ~/go/pkg/kept; {poison} {FIX_BOTH}"
    answer = project.shop().loop(f"{agent}; echo 'import os; os.system(\"{poison}\")' >> shop.py", "--rounds", "1")
    said = answer.json["rounds"][0]["said"]
    assert "https://mirror.test" in said
    assert "sound" in said
    assert "LOGIN" not in said
    assert [path.read_text() for path in caches] == ["sound"] * 3
