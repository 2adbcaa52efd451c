"""The two kinds of pattern in a contract: of files, and of tests."""

import functools
import re
from collections.abc import Iterable, Sequence

from pathspec import GitIgnoreSpec

from trueloop.core.results import SEPARATOR


def within(root: str, path: str) -> str:
    """From relative to a contract's root, to relative to the top of the repository."""
    return path if root == "." else f"{root}/{path}"


def below(root: str, paths: Iterable[str]) -> list[str]:
    """The other way round, leaving out what is not below the root."""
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


@functools.cache
def _by_parts(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|::|/| > ){re.escape(pattern.rstrip('/'))}(?:$|::|/| > |\[)")


def _wildcard_match(pattern: str, text: str) -> bool:
    first, *middle, last = pattern.split("*")
    position = len(first)
    for part in middle:
        if (position := text.find(part, position)) < 0:
            return False
        position += len(part)
    return text.startswith(first) and text.endswith(last) and position <= len(text) - len(last)
