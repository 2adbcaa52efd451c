"""Small projects for the real test runners, run and read as a check is."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from trueloop.ecosystems.check import Check
from trueloop.ecosystems.detection import detect
from trueloop.ecosystems.toolchains import check_env
from trueloop.experiments.checks import run_check
from trueloop.workcopy.sandbox import RunDir
from trueloop.workcopy.sandbox.spec import Isolation

NODE_MODULES = Path(__file__).parents[2] / ".ci/tools/runners/node_modules"
MAVEN_REPOSITORY = Path("/usr/share/maven-repo")

GO_MOD = "module example.com/m\n\ngo 1.19\n"


def cargo_toml(name):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n[profile.dev]\ndebug = false\n'


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
        # rustup's stand-in is on PATH even for a user who has no toolchain.
        if program in ("cargo", "rustc") and subprocess.run([program, "--version"], capture_output=True).returncode:
            pytest.skip(f"{program} has no toolchain")


class Sample:
    def __init__(self, folder, files):
        self.folder = folder / "the project"
        self.output = ""
        self.write(files)

    def write(self, files):
        for name, content in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return self

    @property
    def files(self):
        paths = (path.relative_to(self.folder) for path in self.folder.rglob("*") if path.is_file())
        return sorted(str(path) for path in paths if {"node_modules", "target", "__pycache__"}.isdisjoint(path.parts))

    def read(self, paths):
        return {path: (self.folder / path).read_bytes() for path in paths}

    def detect(self):
        return detect(self.folder, self.files)

    def with_node_modules(self, *packages):
        need("node", "npm")
        if not all((NODE_MODULES / package).exists() for package in ("jest", *packages)):
            pytest.skip("the runners for Node are not installed: run `npm install` in .ci/tools/runners")
        (self.folder / "node_modules").mkdir()
        for entry in NODE_MODULES.iterdir():
            if not entry.name.startswith(".vite"):
                (self.folder / "node_modules" / entry.name).symlink_to(entry)
        return self

    def with_maven(self):
        """Debian's plugins and JUnit, offline."""
        need("mvn", "javac")

        def newest(path):
            versions = [entry.name for entry in (MAVEN_REPOSITORY / path).glob("[0-9]*") if "x" not in entry.name]
            if not versions:
                pytest.skip(f"{path} is not in {MAVEN_REPOSITORY}")
            return max(versions, key=lambda version: [int(part) for part in version.split(".")])

        plugins = "".join(
            f"<plugin><artifactId>{name}</artifactId><version>{newest(f'org/apache/maven/plugins/{name}')}</version>"
            "</plugin>"
            for name in ("maven-resources-plugin", "maven-compiler-plugin", "maven-surefire-plugin")
        )
        pom = f"""<project xmlns="http://maven.apache.org/POM/4.0.0"><modelVersion>4.0.0</modelVersion>
            <groupId>x</groupId><artifactId>x</artifactId><version>1</version>
            <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
            </properties><dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId>
            <version>{newest("junit/junit")}</version></dependency></dependencies>
            <build><plugins>{plugins}</plugins></build></project>"""
        repository = self.folder.parent / "m2"
        shutil.copytree(MAVEN_REPOSITORY, repository, copy_function=os.symlink)
        return self.write(
            {
                "pom.xml": pom,
                ".mvn/maven.config": f"-o\n-Dmaven.repo.local={repository}\n",
                ".mvn/jvm.config": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
            }
        )

    def run(self, check=None, *, env=None, masked=(), known=()):
        """Results by id, or None. By default it runs the test check that `detect` finds."""
        check = Check(run=check) if isinstance(check, str) else check or self.detect().checks["tests"]
        exchange = self.folder.parent / "the exchange"
        exchange.mkdir(exist_ok=True)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        path = os.pathsep.join((str(Path(sys.executable).parent), os.environ["PATH"]))
        env = {**inherited, **check_env(seed=1), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PATH": path, **(env or {})}
        env.pop("TRUELOOP_TESTING", None)
        run_dir = RunDir(self.folder, self.folder, exchange, Isolation.NONE)
        run = run_check(run_dir, "tests", check, env=env, timeout=300, masked=masked, known=known)
        self.output, self.code, self.attachments = run.log, run.code, run.attachments
        assert not run.broken_report
        if not (results := run.tests):
            return None
        assert len({result.case for result in results}) == len(results)
        assert str(self.folder) not in repr(results)
        return {result.case: result for result in results}


def statuses(results):
    return {case: result.status.value for case, result in results.items()}
