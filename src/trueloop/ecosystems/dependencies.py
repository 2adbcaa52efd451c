"""The packages that manifests ask for and that lock files pin."""

import ast
import configparser
import functools
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from trueloop.core.changes import FileChange
from trueloop.ecosystems.layout import json_object, name_of, text_of
from trueloop.ecosystems.manifests import at

LOCK_FILES = ("uv.lock", "poetry.lock", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock")
_NPM_TABLES = (
    "dependencies",
    "devDependencies",
    "optionalDependencies",
    "peerDependencies",
    "overrides",
    "resolutions",
)
_LOCAL_SOURCES = ("editable", "virtual", "directory")
# A file's own tool says better what is wrong with it.
_UNREADABLE = (ValueError, TypeError, KeyError, AttributeError, SyntaxError, RecursionError, configparser.Error)
_REQUIREMENT = re.compile(r"([A-Za-z0-9][\w.-]*)\s*((?:[\[(<>=!~;@].*)?)")
_GO_MODULE = re.compile(r"^(?:require)?\s+(\S+) (v\S+)", re.MULTILINE)
_MAVEN_DEPENDENCY = re.compile(r"<dependency>(.*?)</dependency>", re.DOTALL)
_PINNED_FOR_NODE = {
    "pnpm-lock.yaml": re.compile(r"^  ['/]?(@?[^@\s']+)@([^\s(':]+)", re.MULTILINE),
    "yarn.lock": re.compile(r'^"?(@?[^@\s"]+)@(?!workspace:).*\n +version:? "?([^\s"]+)', re.MULTILINE),
}


@dataclass(frozen=True, order=True)
class Dependency:
    file: str
    name: str
    version: str
    """All that follows the name, such as `[cli]>=2` or `@^1.4.0`."""
    extra: str = ""
    """In a Python project, the extra that it belongs to."""
    group: str = ""
    """In a Python project, the dependency group that it belongs to."""

    @property
    def written(self) -> str:
        return self.name + self.version

    @property
    def locked(self) -> bool:
        return name_of(self.file) in LOCK_FILES


def lists_dependencies(path: str) -> bool:
    return _reader(path) is not None


def added_by(changes: Iterable[FileChange]) -> list[Dependency]:
    """Those that are new, or asked for in another version. The manifests' come before the lock files'."""
    added = (each for c in changes for each in _listed(c.path, c.after) - _listed(c.path, c.before))
    return sorted(added, key=lambda each: (each.locked, each))


def local_packages(uv_lock: bytes | None) -> list[str]:
    """The names of those that are folders on this machine."""
    try:
        packages = tomllib.loads(text_of(uv_lock))["package"]
        return [each["name"] for each in packages if not each["source"].keys().isdisjoint(_LOCAL_SOURCES)]
    except _UNREADABLE:
        return []


def _listed(path: str, content: bytes | None) -> set[Dependency]:
    read = _reader(path)
    try:
        return set(read(path, text_of(content).replace("\r\n", "\n"))) if read and content else set()
    except _UNREADABLE:
        return set()


def _reader(path: str) -> Callable[[str, str], Iterator[Dependency]] | None:
    if re.search(r"(?:^|/)(?:[^/]*requirements[^/]*|requirements/[^/]+)\.txt$", path):
        return _requirements_file
    return _READERS.get(name_of(path))


def _requirements(path: str, lines: Iterable[object], extra: str = "", group: str = "") -> Iterator[Dependency]:
    for line in lines:
        found = (
            _REQUIREMENT.fullmatch(re.sub(r"(?:^|\s)(?:#|--).*", "", line).strip()) if isinstance(line, str) else None
        )
        if found:
            yield Dependency(path, _normal(found[1]), found[2], extra, group)


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _requirements_file(path: str, text: str) -> Iterator[Dependency]:
    return _requirements(path, text.replace("\\\n", " ").splitlines())


def _setup_cfg(path: str, text: str) -> Iterator[Dependency]:
    settings = configparser.ConfigParser(interpolation=None)
    settings.read_string(text)
    yield from _requirements(path, settings.get("options", "install_requires", fallback="").splitlines())
    if settings.has_section("options.extras_require"):
        for extra, lines in settings.items("options.extras_require"):
            yield from _requirements(path, lines.splitlines(), extra=extra)


def _setup_py(path: str, text: str) -> Iterator[Dependency]:
    """It is never run, so this finds what is written out, in the call or in a variable."""
    nodes = list(ast.walk(ast.parse(text)))
    assignments = (node for node in nodes if isinstance(node, ast.Assign))
    named = {target.id: each.value for each in assignments for target in each.targets if isinstance(target, ast.Name)}
    given = {node.arg: node.value for node in nodes if isinstance(node, ast.keyword)}

    @functools.cache
    def lines(node: ast.expr | None) -> set[str]:
        if isinstance(node, ast.Name):
            return lines(named.get(node.id))
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            return lines(node.left) | lines(node.right)
        if isinstance(node, ast.List | ast.Tuple):
            return {line for item in node.elts for line in lines(item)}
        return set(str(node.value).splitlines()) if isinstance(node, ast.Constant) else set()

    yield from _requirements(path, lines(given.get("install_requires")))
    yield from _requirements(path, lines(given.get("tests_require")), extra="test")
    extras = given.get("extras_require")
    extras = named.get(extras.id) if isinstance(extras, ast.Name) else extras
    if isinstance(extras, ast.Dict):
        for extra, wanted in zip(extras.keys, extras.values, strict=True):
            yield from _requirements(path, lines(wanted), extra="".join(lines(extra)))


def _pyproject(path: str, text: str) -> Iterator[Dependency]:
    document = tomllib.loads(text)

    def part(dotted: str) -> Any:
        return at(document, tuple(dotted.split("."))) or {}

    yield from _requirements(path, part("project.dependencies"))
    yield from _requirements(path, part("tool.uv.dev-dependencies"), group="dev")
    for extra, lines in part("project.optional-dependencies").items():
        yield from _requirements(path, lines, extra=extra)
    for group, lines in part("dependency-groups").items():
        yield from _requirements(path, lines, group=group)
    tables = {"": part("tool.poetry.dependencies"), "dev": part("tool.poetry.dev-dependencies")}
    groups = ((group, table.get("dependencies", {})) for group, table in part("tool.poetry.group").items())
    for group, table in (*tables.items(), *groups):
        for name in table.keys() - {"python"}:
            yield Dependency(path, _normal(name), _version_in(table[name]), group=group)


def _version_in(wanted: object) -> str:
    """Poetry and Cargo give a version, or a table that may say where the package comes from."""
    if isinstance(wanted, dict):
        return "@" + " ".join(str(value if key == "version" else f"{key}={value}") for key, value in wanted.items())
    return f"@{wanted}"


def _python_lock(path: str, text: str) -> Iterator[Dependency]:
    for package in tomllib.loads(text).get("package", ()):
        if package.get("source", {}).keys().isdisjoint(_LOCAL_SOURCES):
            yield Dependency(path, _normal(package["name"]), f"=={package['version']}")


def _package_json(path: str, text: str) -> Iterator[Dependency]:
    document = json_object(text.encode())
    for table in _NPM_TABLES:
        yield from (Dependency(path, name, f"@{version}") for name, version in document.get(table, {}).items())


def _npm_lock(path: str, text: str) -> Iterator[Dependency]:
    for place, package in json_object(text.encode()).get("packages", {}).items():
        if "node_modules/" in place and "version" in package:
            yield Dependency(
                path, package.get("name") or place.rpartition("node_modules/")[2], f"@{package['version']}"
            )


def _other_node_lock(path: str, text: str) -> Iterator[Dependency]:
    return (Dependency(path, name, f"@{version}") for name, version in _PINNED_FOR_NODE[name_of(path)].findall(text))


def _go_mod(path: str, text: str) -> Iterator[Dependency]:
    return (Dependency(path, name, f"@{version}") for name, version in _GO_MODULE.findall(text))


def _cargo_toml(path: str, text: str) -> Iterator[Dependency]:
    document = tomllib.loads(text)
    for part in (document, document.get("workspace", {}), *document.get("target", {}).values()):
        for table in ("dependencies", "dev-dependencies", "build-dependencies"):
            yield from (Dependency(path, name, _version_in(wanted)) for name, wanted in part.get(table, {}).items())


def _pom(path: str, text: str) -> Iterator[Dependency]:
    for block in _MAVEN_DEPENDENCY.findall(text):
        parts = dict(reversed(re.findall(r"<(groupId|artifactId|version)>\s*([^<\s]+)", block)))
        version = f":{parts['version']}" if "version" in parts else ""
        yield Dependency(path, f"{parts['groupId']}:{parts['artifactId']}", version)


_READERS: dict[str, Callable[[str, str], Iterator[Dependency]]] = {
    "pyproject.toml": _pyproject,
    "setup.cfg": _setup_cfg,
    "setup.py": _setup_py,
    "uv.lock": _python_lock,
    "poetry.lock": _python_lock,
    "package.json": _package_json,
    "package-lock.json": _npm_lock,
    "npm-shrinkwrap.json": _npm_lock,
    "pnpm-lock.yaml": _other_node_lock,
    "yarn.lock": _other_node_lock,
    "go.mod": _go_mod,
    "Cargo.toml": _cargo_toml,
    "pom.xml": _pom,
}
