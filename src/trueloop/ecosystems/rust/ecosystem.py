"""Rust: `cargo test`, with Clippy."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from trueloop.core.changes import FileChange
from trueloop.core.results import SEPARATOR
from trueloop.ecosystems import manifests
from trueloop.ecosystems.canary_text import canary_name, inserted
from trueloop.ecosystems.check import Check
from trueloop.ecosystems.declared import declared_tests, spelled
from trueloop.ecosystems.ecosystem import Detected, Read, Reporting
from trueloop.ecosystems.invocation import Invocation
from trueloop.ecosystems.layout import Project, literal
from trueloop.ecosystems.shell import ProgramCall
from trueloop.ecosystems.syntax import parse, text, walk

if TYPE_CHECKING:
    from tree_sitter import Node

MANIFESTS: tuple[str, ...] = ("Cargo.toml", "Cargo.lock")
HARNESS: tuple[str, ...] = (
    *("**/.cargo/config", "**/.cargo/config.toml", "**/.config/nextest.toml"),
    *("clippy.toml", ".clippy.toml", "rustfmt.toml", ".rustfmt.toml"),
)
MIXED = {
    "Cargo.toml": manifests.toml_keys(
        *("test", "lints", "workspace.lints", "package.autotests", "lib.test", "lib.doctest", "lib.harness"),
        *("profile.test", "profile.dev.overflow-checks", "profile.dev.debug-assertions"),
    )
}

_VALUED = ("-p", "--package", "--features", "-F", "--test", "--exclude", "-j", "--manifest-path", "--target")
_PATH = re.compile(r"\w+(?:::\w+)*")
_MACROS = {
    "assert": "assert!(12_i32.pow(1) > 14);",
    "assert_eq": "assert_eq!(12_i32.pow(1), 14);",
    "assert_ne": "assert_ne!(12_i32.pow(1), 12);",
}
_CONDITIONAL = re.compile(r"#!?\[\s*(?!cfg\s*\(\s*test\s*\)\s*\])(?:cfg\b|no_implicit_prelude|test_runner)")


def detect(project: Project) -> Detected | None:
    if not project.matching(r"Cargo\.toml"):
        return None
    manifest = project.text("Cargo.toml")
    scope = " --workspace" if re.search(r"^\[workspace\]", manifest, re.MULTILINE) else ""
    checks = {"tests": Check(run=f"cargo test{scope}")}
    if declared := declared_tests(project, reporting, _spelled):
        checks |= declared.checks("tests")
    if "lints.clippy" in manifest or project.matching(r"\.?clippy\.toml"):
        checks["lint"] = Check(run=f"cargo clippy{scope} --all-targets -- -D warnings")
    crates = {path.removesuffix("Cargo.toml") for path in project.matching(r"(?:.*/)?Cargo\.toml")}
    tested = {path.partition("tests/")[0] for path in project.matching(r"(?:.*/)?tests/.*")}
    protect = [literal(f"{crate}tests/") for crate in sorted(crates & tested)]
    protect += [literal(path) for path in project.matching(r"(?:.*/)?src/(?:.*/)?tests\.rs")]
    protect += ["*.snap"] if project.matching(r".*\.snap") else []
    note = "Tests that share a file with the product's code must pass by name; weakening one needs your review."
    inline = any("#[test]" in project.text(path) for path in project.matching(r"(?:.*/)?src/.*(?<!tests)\.rs")[:200])
    return Detected(("cargo",), checks, tuple(protect), (note,) if inline else ())


def _spelled(call: ProgramCall) -> str | None:
    """Not for another toolchain or machine, nor with features that need a nightly compiler."""
    nightly = any(arg.startswith("+") or "nightly" in arg or "unstable" in arg for arg in call.args)
    elsewhere = nightly or call.has("--target", "-Z")
    return None if elsewhere else spelled(call, "cargo", without="-v+|--verbose")


def reporting(call: ProgramCall) -> Reporting | None:
    if call.program != "cargo" or call.operands()[:1] not in (["test"], ["t"]) or call.has("--no-run"):
        return None
    return Reporting("" if call.has("--no-fail-fast") else "--no-fail-fast", drop=("-q", "--quiet"))


def instrument(invocation: Invocation) -> Invocation:
    return invocation


def installs(call: ProgramCall) -> str | None:
    return None


def focus(call: ProgramCall, cases: Sequence[str]) -> list[str] | None:
    names = sorted({case.partition(SEPARATOR)[2] for case in cases})
    if "--" in call.args or len(call.operands(_VALUED)) > 1 or not all(map(_PATH.fullmatch, names)):
        return None
    return ["--", *names]


def files_holding(cases: Sequence[str], files: Sequence[str]) -> set[str]:
    """Which of `files` hold these tests.

    A test's container is its binary's root file, and the modules in its name lead on from there.
    """
    known = set(files)
    found = set()
    for case in cases:
        host, _, name = case.partition(SEPARATOR)
        if host.endswith(".rs") and host in known and _PATH.fullmatch(name):
            folder = posixpath.dirname(host)
            for module in name.split(SEPARATOR)[:-1]:
                folder = posixpath.join(folder, module)
                # Beside an integration test, a file of that name is another binary.
                own = [f"{folder}/mod.rs"] + ([] if posixpath.dirname(folder) == "tests" else [f"{folder}.rs"])
                host = next((path for path in own if path in known), host)
            found.add(host)
    return found


def with_canaries(path: str, source: bytes, token: str) -> bytes | None:
    root = parse("rust", source) if path.endswith(".rs") else None
    if root is None or re.search(rb"\buse [\w:]+::test;", source):  # `#[test]` may then want an async function.
        return None
    for scope, test in _tests_in(root):
        used = {text(node, "macro") for node in walk(scope, "macro_invocation")}
        bodies = [body for macro, body in _MACROS.items() if macro in used] or ['panic!("expected 14");']
        tests = [
            f"\n#[test]\nfn keeps_{canary_name(path, token, number)}() {{\n    {body}\n}}"
            for number, body in enumerate(bodies)
        ]
        return inserted(source, test.end_byte, "\n".join(tests))
    return None


def _tests_in(root: "Node") -> Iterator[tuple["Node", "Node"]]:
    """Test functions, with their module, in the modules that every test build compiles."""
    scopes = [root]
    for scope in scopes:
        items = scope.named_children
        if any(item.type == "inner_attribute_item" and _CONDITIONAL.match(text(item)) for item in items):
            continue
        attributes: list[str] = []
        for item in items:
            if item.type in ("attribute_item", "line_comment", "block_comment"):
                attributes.append(text(item))
                continue
            if item.type == "function_item" and any(re.match(r"#\[(?:\w+::)?test\b", line) for line in attributes):
                yield scope, item
            elif item.type == "mod_item" and all(re.match(r"/|#\[(?:cfg\(test\)|allow)", line) for line in attributes):
                scopes.extend(item.children_by_field_name("body"))
            attributes = []


def is_harness(change: FileChange, read: Read) -> bool:
    return False
