"""The folder in which a check ran. Its path differs from run to run, so it is kept out of ids and messages."""

import os
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath

_NOT_SOURCE = {"node_modules", "site-packages", "target", "venv", "__pycache__"}
_PYTHON_TEST = re.compile(r"test_.*\.py|.*_test\.py")
_MOST_PARTS = 64


def without(text: str, *folders: Path) -> str:
    """`text`, with paths and file addresses inside `folders` made relative."""
    spellings = {form for folder in folders if folder.name for form in (folder.absolute().as_uri(), str(folder))}
    spellings.update([f"file://{form}" for form in spellings if form.startswith("/")])
    for form in sorted(spellings, key=len, reverse=True):
        if form in text:
            # The look-behind follows the literal so that the search for it stays a fast one.
            whole = rf"{re.escape(form)}(?<![\w.]{re.escape(form)})(?:(/)|(?![\w-]|\.\w))"
            text = re.sub(whole, lambda match: "" if match[1] else ".", text)
    return text


class Place:
    def __init__(self, base: Path, seen_at: Path) -> None:
        self.base = base
        self._seen_at = seen_at
        self._folders = tuple(dict.fromkeys((seen_at, base, base.resolve())))
        self._modules: dict[tuple[str, bool], tuple[str, list[str]] | None] = {}

    def relative(self, text: str) -> str:
        return without(text, *self._folders) if "/" in text else text

    def path(self, name: str) -> str:
        """One file's name, relative even if it lies outside the folder."""
        name = self.relative(name)
        return posixpath.relpath(name, self._seen_at) if name.startswith("/") else name.removeprefix("./")

    def holds(self, path: str) -> bool:
        return os.path.isfile(self.base / path)  # noqa: PTH113 (Path.is_file raises on a name that is too long)

    def owns(self, path: str) -> bool:
        """Whether it is one of the project's own files, and no link to another."""
        return self.holds(path) and (self.base / path).resolve().is_relative_to(self.base.resolve())

    def text(self, path: str) -> str:
        """The text of one of the project's own files. It is empty for any other path."""
        return (self.base / path).read_text(errors="replace") if self.owns(path) else ""

    def named(self, name: str) -> list[str]:
        """The project's files with this name, nearest the top first."""
        return sorted(self._files.get(name, ()), key=lambda path: (path.count("/"), path))

    def python_tests(self, folder: str) -> list[str]:
        if not os.path.isdir(self.base / folder):  # noqa: PTH112
            return []
        named = (path for name, paths in self._files.items() if _PYTHON_TEST.fullmatch(name) for path in paths)
        inside = (path for path in named if path.startswith(folder + "/") and self.holds(path))
        return sorted(path for path in inside if b"def test" in (self.base / path).read_bytes())

    def module(self, dotted: str, *, search: bool) -> tuple[str, list[str]] | None:
        """The Python file that a dotted name starts with, and the rest of the name.

        With `search`, the name may start from a folder above or below this one, as pytest's root folder may.
        """
        if (dotted, search) not in self._modules:
            parts = dotted.split(".")
            readings = self._readings(parts, search) if len(parts) <= _MOST_PARTS else iter(())
            self._modules[dotted, search] = next(readings, None)
        return self._modules[dotted, search]

    def _readings(self, parts: list[str], search: bool) -> Iterator[tuple[str, list[str]]]:
        yield from self._descend("", parts)
        if not search:
            return
        for above in range(1, len(parts)):
            if tuple(parts[:above]) == self._seen_at.parts[-above:]:
                yield from self._descend("", parts[above:])
        for end in range(len(parts), 0, -1):
            for path in self.named(parts[end - 1] + ".py"):
                if PurePosixPath(path).match("/".join(parts[:end]) + ".py"):
                    yield path, parts[end:]

    def _descend(self, folder: str, parts: list[str]) -> Iterator[tuple[str, list[str]]]:
        # A dot may have been a slash, or part of a name such as `v1.2`.
        for end in range(1, len(parts) + 1):
            path = folder + ".".join(parts[:end])
            if not parts[0] or "/" in parts[end - 1]:
                return
            if self.holds(path + ".py"):
                yield path + ".py", parts[end:]
            if os.path.isdir(self.base / path):  # noqa: PTH112
                yield from self._descend(path + "/", parts[end:])
            elif 1 < end == len(parts) and self.holds(path):
                yield path, []

    @cached_property
    def _files(self) -> dict[str, list[str]]:
        files: dict[str, list[str]] = {}
        for folder, folders, names in os.walk(self.base):
            folders[:] = [name for name in folders if name not in _NOT_SOURCE and not name.startswith(".")]
            inner = Path(folder).relative_to(self.base).as_posix()
            for name in names:
                files.setdefault(name, []).append(name if inner == "." else f"{inner}/{name}")
        return files
