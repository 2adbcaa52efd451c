"""Which results of a run belong to a part of a test file."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from trueloop.contracts.edits.parts import Part
from trueloop.core.results import SEPARATOR, container_of, is_unloaded

_LEVELS = re.compile(r"::| > ")
_IS_FILLED_IN = re.compile(r"\$|%[sdifjop#]")
_DECORATION = re.compile(r"(?:\[.*\]| \(subtest .*| \(doc\).*|\(.*\))$", re.DOTALL)


class Cases:
    """The ids of one run, by the names in them. Runners spell ids differently, but all put a test's name there."""

    def __init__(
        self, ids: Iterable[str], parts: Collection[Part], text_of: Callable[[str], bytes] = lambda _: b""
    ) -> None:
        """`text_of` gives the file that an id begins with, where that is a file."""
        self._text_of = functools.cache(text_of)
        self._ids = [case for case in ids if not is_unloaded(case)]
        self._parts = parts
        self._named: dict[str, list[str]] = defaultdict(list)
        for case in self._ids:
            for name in _names_in(case):
                self._named[name].append(case)

    def of(self, part: Part) -> set[str]:
        """A test's own cases. For a helper, those of its file or package; and for one with a file to itself, all."""
        whole_checks = {case for case in self._ids if SEPARATOR not in case}
        if part.is_test and not _IS_FILLED_IN.search(part.name):
            found = self._by_name(part)
            return found or self._unclaimed_in(part.path) or whole_checks
        beside = [other for other in self._parts if other.is_test and other.path == part.path]
        if not beside:
            return set(self._ids)
        if part.is_test:
            return self._by_name(part) or self._unclaimed_in(part.path) or set(self._ids)
        containers = {container_of(case) for other in beside for case in self._by_name(other)}
        found = {case for case in self._ids if container_of(case) in containers or _is_in(case, part.path)}
        return found or whole_checks

    def _by_name(self, part: Part) -> set[str]:
        """The file and the classes narrow them only if they can: a test that is inherited runs under other names."""
        found = self._named.get(part.name or "crate") or self._named.get(_module(part.path) * (not part.name), [])
        own = [case for case in found if _is_in(case, part.path)]
        # A file that spells the name out has a test of its own by that name.
        name = part.name.encode()
        found = own or [case for case in found if not (name and name in self._text_of(container_of(case)))]
        for group in part.groups:
            found = [case for case in found if group in _names_in(case)] or found
        return set(found)

    def _unclaimed_in(self, path: str) -> set[str]:
        """The file's cases whose names were made at run time."""
        names = {part.name for part in self._parts if part.is_test and part.path == path}
        return {case for case in self._ids if _is_in(case, path) and names.isdisjoint(_names_in(case))}


def _names_in(case: str) -> set[str]:
    name = case.partition(SEPARATOR)[2]
    levels = [*_LEVELS.split(name), *_LEVELS.split(_DECORATION.sub("", name))]
    return {name, *levels, *(level.partition("/")[0] for level in levels), levels[-1].rpartition(".")[2]}


def _is_in(case: str, path: str) -> bool:
    return f"/{path}".endswith(f"/{container_of(case).rpartition(': ')[2]}")


def _module(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
