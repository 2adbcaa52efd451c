"""The two kinds of pattern in a contract: of files, and of tests."""

import functools
import re
from collections.abc import Iterable, Sequence

from pathspec import GitIgnoreSpec

from trueloop.core.results import SEPARATOR

TEST_FILES = (
    *("tests/**", "test/**", "spec/**", "src/test/**", "**/__tests__/**"),
    *("test_*", "*_test.*", "*.test.*", "*.spec.*"),
)
"""Where tests usually are, for a project that we do not recognise or that has none yet."""


def within(root: str, path: str) -> str:
    """A path that is relative to a contract's root, made relative to the top of the repository."""
    return path if root == "." else f"{root}/{path}"


def below(root: str, paths: Iterable[str]) -> list[str]:
    """Those of the repository's paths that are below a contract's root, made relative to it."""
    prefix = within(root, "")
    return [path[len(prefix) :] for path in paths if path.startswith(prefix)]


def matching_files(patterns: Sequence[str], root: str, paths: Iterable[str]) -> list[str]:
    if not patterns:
        return []
    return [within(root, str(path)) for path in GitIgnoreSpec.from_lines(patterns).match_files(below(root, paths))]


def names_test(pattern: str, case: str) -> bool:
    """A pattern names a test by its whole id or by any run of its parts: a file, a class, a function.

    Only `*` is special, because ids are full of brackets and question marks.
    """
    if "*" in pattern:
        return any(_wildcard_match(pattern, text) for text in (case, case.rpartition(SEPARATOR)[2]))
    return bool(_by_parts(pattern).search(case))


def may_define(pattern: str, path: str, source: bytes) -> bool:
    """For a test file that does not load, so that no report names its tests: does it look as if one would match?"""
    if names_test(pattern, f"{path}{SEPARATOR}"):
        return True
    place, _, name = pattern.rpartition(SEPARATOR)
    words = re.split(r"\*| > ", name.partition("[")[0])
    in_place = "." not in place or names_test(place.partition(SEPARATOR)[0], path)
    return in_place and all(word.encode() in source for word in words)


@functools.cache
def _by_parts(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|::|/| > ){re.escape(pattern.rstrip('/'))}(?:$|::|/| > |\[)")


def _wildcard_match(pattern: str, text: str) -> bool:
    first, *middle, last = pattern.split("*")
    position = len(first)
    for part in middle:
        position = text.find(part, position)
        if position < 0:
            return False
        position += len(part)
    return text.startswith(first) and text.endswith(last) and position <= len(text) - len(last)
