"""Java with Maven: Surefire and Failsafe, with Checkstyle, PMD or Spotless."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from trueloop.core.changes import FileChange
from trueloop.core.results import container_of
from trueloop.ecosystems.canary_text import canary_name, inserted
from trueloop.ecosystems.check import Check
from trueloop.ecosystems.ecosystem import Detected, Read, Reporting
from trueloop.ecosystems.invocation import Invocation
from trueloop.ecosystems.layout import Project, name_of
from trueloop.ecosystems.shell import ProgramCall
from trueloop.ecosystems.syntax import parse, text, walk

if TYPE_CHECKING:
    from tree_sitter import Node

REPORTS = "**/target/*-reports/TEST-*.xml"

MANIFESTS: tuple[str, ...] = ("pom.xml", "build.gradle", "build.gradle.kts", "gradle.lockfile")
HARNESS: tuple[str, ...] = (
    *(".mvn/", "mvnw", "junit-platform.properties", "testng.xml", "**/META-INF/services/org.junit.*"),
    *("checkstyle*.xml", "spotbugs*.xml", "pmd*.xml"),
)

_LINTERS = {"maven-checkstyle-plugin": "checkstyle", "maven-pmd-plugin": "pmd", "spotless-maven-plugin": "spotless"}
_PLUGIN = re.compile(r"surefire|failsafe|checkstyle|pmd|spotbugs|spotless|jacoco")
_PROPERTY = re.compile(rf"skip(?:Tests|ITs)|maven\.test\.|argLine|test$|groups|excludedGroups|{_PLUGIN.pattern}")
_CLASS = re.compile(r"\w[\w.$]*")
_PLAIN_ANNOTATIONS = {"DisplayName", "SuppressWarnings", "Tag", "TestInstance", "TestMethodOrder", "FixMethodOrder"}
_ASSERTS = {
    "assertEquals": "(14, 12)",
    "assertNotEquals": "(12L, 12L)",
    "assertTrue": "(12 > 14)",
    "assertFalse": "(12 < 14)",
    "assertNull": '("12")',
    "assertNotNull": "((Object) null)",
    "assertArrayEquals": "(new int[] {14}, new int[] {12})",
    "assertThrows": '(IllegalStateException.class, () -> Integer.parseInt("12"))',
}


def detect(project: Project) -> Detected | None:
    if not project.matching(r"pom\.xml"):
        return None
    maven = "./mvnw" if project.matching("mvnw") else "mvn"
    checks = {"tests": Check(run=f"{maven} -B test")}
    pom = project.text("pom.xml")
    if goals := [f"{goal}:check" for plugin, goal in _LINTERS.items() if plugin in pom]:
        checks["lint"] = Check(run=f"{maven} -B {' '.join(goals)}")
    return Detected(("maven",), checks, ("**/src/test/",))


def reporting(call: ProgramCall) -> Reporting | None:
    if call.program not in ("mvn", "mvnw") or not {"test", "verify", "package", "install"}.intersection(call.args):
        return None
    if any(re.fullmatch(r"-D(?:skipTests|maven\.test\.skip)(?:=true)?", arg) for arg in call.args):
        return None
    return Reporting("" if call.has("-fae", "--fail-at-end", "-fn", "--fail-never") else "-fae", report=REPORTS)


def instrument(invocation: Invocation) -> Invocation:
    return invocation


def installs(call: ProgramCall) -> str | None:
    return None


def focus(call: ProgramCall, cases: Sequence[str]) -> list[str] | None:
    classes = sorted({container_of(case).partition("$")[0] for case in cases})
    if call.has("-Dtest") or "test" not in call.args or not all(map(_CLASS.fullmatch, classes)):
        return None
    names = ",".join(f"{name.rpartition('.')[2]}*" for name in classes)
    return [f"-Dtest={names}", "-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false"]


def files_holding(cases: Sequence[str], files: Sequence[str]) -> set[str]:
    ends: dict[str, list[str]] = {}
    for container in set(map(container_of, cases)):
        end = "/" + container.partition("$")[0].replace(".", "/") + ".java"
        ends.setdefault(name_of(end), []).append(end)
    return {path for path in files if f"/{path}".endswith(tuple(ends.get(name_of(path), ())))}


def with_canaries(path: str, source: bytes, token: str) -> bytes | None:
    root = parse("java", source) if path.endswith(".java") else None
    if root is None or not re.search(rb"import org\.junit\.(?:jupiter\.api\.)?(?:Test|\*);", source):
        return None
    name = name_of(path).removesuffix(".java")
    owner = next((n for n in root.named_children if n.type == "class_declaration" and text(n, "name") == name), None)
    body = owner.child_by_field_name("body") if owner else None
    if owner is None or body is None or not _runs_plainly(owner, body):
        return None
    tests = [
        f"    @Test\n    public void keeps_{canary_name(path, token, number)}() {{\n        {statement};\n    }}"
        for number, statement in enumerate(sorted(set(_asserts(root))) or ['throw new AssertionError("expected 14")'])
    ]
    return inserted(source, body.end_byte - 1, "\n\n".join(tests))


def _runs_plainly(owner: "Node", body: "Node") -> bool:
    modifiers = " ".join(text(node) for node in owner.named_children if node.type == "modifiers")
    has_tests = any(re.search(r"@Test\b", text(n)) for n in body.named_children if n.type == "method_declaration")
    plain = _PLAIN_ANNOTATIONS.issuperset(re.findall(r"@(\w+)", modifiers)) and "abstract" not in modifiers
    return has_tests and plain and "TestCase" not in text(owner, "superclass")


def _asserts(root: "Node") -> Iterator[str]:
    imports = " ".join(map(text, walk(root, "import_declaration")))
    own = {text(method, "name") for method in walk(root, "method_declaration")}
    for call in walk(root, "method_invocation"):
        name = text(call, "name")
        if name in _ASSERTS and name not in own:
            holder = text(call, "object")
            origin = (
                rf"org\.junit\.[\w.]*(?:{re.escape(holder)}|\*);"
                if holder
                else rf"static org\.junit\.[\w.]+\.(?:{name}|\*);"
            )
            if holder in ("", "Assert", "Assertions") and re.search(origin, imports):
                yield f"{holder}.{name}".lstrip(".") + _ASSERTS[name]


def is_harness(change: FileChange, read: Read) -> bool:
    """Whether it is a new class in a test library's package, which would be loaded in place of the library's."""
    return change.before is None and bool(re.search(r"/java/(?:org/)?(?:junit|opentest4j|hamcrest)/", change.path))


def _pom(before: bytes, after: bytes) -> bytes:
    from xml.dom import minidom
    from xml.parsers.expat import ExpatError

    try:
        frozen, document = (minidom.parseString(data or b"<project/>") for data in (before, after))
    except ExpatError as error:
        raise ValueError(error) from None
    old, new = list(_harness_parts(frozen.documentElement, ())), list(_harness_parts(document.documentElement, ()))
    if [(way, part.toxml().split()) for way, part in old] == [(way, part.toxml().split()) for way, part in new]:
        return after
    for _, part in new:
        part.parentNode.removeChild(part)
    for way, part in old:
        parent: Any = document.documentElement
        for tag, label in way:
            child = next((e for e in _children(parent) if (e.tagName, _field(e, "id")) == (tag, label)), None)
            parent = child or parent.appendChild(document.createElement(tag))
        parent.appendChild(document.importNode(part, True))
    return document.toxml("utf-8")


def _harness_parts(element: Any, way: tuple[tuple[str, str], ...]) -> Iterator[tuple[tuple[tuple[str, str], ...], Any]]:
    for child in _children(element):
        if (
            (child.tagName == "plugin" and _PLUGIN.search(_field(child, "artifactId")))
            or (element.tagName == "properties" and _PROPERTY.match(child.tagName))
            or child.tagName in ("testSourceDirectory", "testResources")
        ):
            yield way, child
        elif child.tagName != "plugin":
            yield from _harness_parts(child, (*way, (child.tagName, _field(child, "id"))))


def _children(element: Any) -> list[Any]:
    return [node for node in element.childNodes if node.nodeType == node.ELEMENT_NODE]


def _field(element: Any, tag: str) -> str:
    return "".join(node.toxml() for child in _children(element) if child.tagName == tag for node in child.childNodes)


MIXED = {"pom.xml": _pom}
