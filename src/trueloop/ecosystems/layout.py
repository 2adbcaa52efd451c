"""A project's files, and the conventions about where tests live that all ecosystems share."""

import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TEST_FOLDERS = frozenset({"test", "tests", "__tests__", "spec", "specs", "e2e", "testing", "unittests"})
MAX_CONFIG_BYTES = 5_000_000

_NOT_OURS = frozenset({"node_modules", "site-packages", "vendor", "third_party", "testdata"})
_TEST_DATA = {"__snapshots__", "__fixtures__", "testdata", "test_data", "test-data"}


def read_bytes(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() and path.stat().st_size <= MAX_CONFIG_BYTES else None
    except (OSError, ValueError):
        return None


def reader_of(folder: Path) -> Callable[[str], bytes | None]:
    return lambda path: read_bytes(folder / path)


def text_of(data: bytes | None) -> str:
    """The text of source or configuration, read as UTF-8 as their own tools read it."""
    return (data or b"").decode("utf-8-sig", errors="replace")


def json_object(data: bytes | None) -> dict[str, Any]:
    try:
        document = json.loads(text_of(data))
    except (ValueError, RecursionError):
        return {}
    return document if isinstance(document, dict) else {}


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def among_tests(path: str) -> bool:
    return not TEST_FOLDERS.isdisjoint(path.split("/")[:-1])


def is_test_helper(path: str, content: bytes, test_folders: tuple[str, ...]) -> bool:
    """Source that serves the tests and is not one. A folder called `test` may be product, unless it has tests."""
    name = name_of(path).lower()
    if re.search(r"^tests?[_.-]|[_.-](?:tests?|spec)\.", name) or not name.endswith(
        (".py", ".js", ".mjs", ".cjs", ".ts")
    ):
        return False
    is_support = re.match(r"(?:support|testing|test[-_]?(?:utils?|helpers?|support|kit))/", path)
    return (among_tests(path) and path.startswith(test_folders)) or bool(
        is_support and re.search(rb"assert|expect\(", content)
    )


def literal(path: str) -> str:
    """The gitignore pattern of exactly this path."""
    return "/" + re.sub(r"([*?\[\\])", r"\\\1", path)


@dataclass(frozen=True)
class Project:
    folder: Path
    files: Sequence[str]

    def text(self, *paths: str) -> str:
        return "\n".join(text_of(read_bytes(self.folder / path)) for path in paths)

    def matching(self, pattern: str) -> list[str]:
        """The project's own files whose whole path matches."""
        matches = re.compile(pattern).fullmatch
        return [path for path in self.files if matches(path) and _NOT_OURS.isdisjoint(path.split("/"))]

    def nearby(self, *paths: str) -> str | None:
        """The first of these that is here or, in a monorepo, above; as a path from here."""
        for height, folder in enumerate((self.folder, *self.folder.absolute().parents)):
            for path in paths:
                if os.path.lexists(folder / path):
                    return "../" * height + path
            if (folder / ".git").exists():
                break
        return None

    def protecting(self, tests: Iterable[str], globs: Sequence[str]) -> tuple[str, ...]:
        """Patterns for the folders that hold `tests`, for those that sit beside the product, and for their data."""
        from pathspec import GitIgnoreSpec

        patterns, beside = set(), set()
        for path in tests:
            if folder := _test_folder(path):
                patterns.add(literal(folder))
            else:
                beside.add(path)
        others = [path for path in self.files if path not in beside and not among_tests(path)]
        for glob in globs if beside else ():
            spec = GitIgnoreSpec.from_lines([glob])
            covered = set(spec.match_files(beside))
            if covered and not any(spec.match_files(others)):
                patterns.add(glob)
                beside -= covered
        patterns.update(map(literal, beside))
        patterns.update(f"{part}/" for path in others for part in _TEST_DATA.intersection(path.split("/")[:-1]))
        return tuple(sorted(patterns))


def _test_folder(path: str) -> str | None:
    parts = path.split("/")[:-1]
    for depth, part in enumerate(parts):
        # Inside a package, `testing` and `spec` are as likely to be part of the product.
        if part in TEST_FOLDERS and (depth == 0 or "test" in part.removesuffix("testing")):
            return "/".join(parts[: depth + 1]) + "/"
    return None
