"""Canaries: tests that must fail, added to a project's test files. A report that does not say so cannot be trusted."""

import dataclasses
import re
import secrets
import string
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from trueloop.core.patterns import below, within
from trueloop.core.results import SEPARATOR, Result
from trueloop.ecosystems.canaries import add_canaries, files_holding
from trueloop.ecosystems.check import Check
from trueloop.ecosystems.mutants import with_mutants

_MOST_FILES = 20
_SCRIPT = re.compile(r"\b(?:python[\d.]*|node) +(?:-[A-Za-z] +)*(?:\./)?([\w./-]+\.(?:py|[cm]?js))\b")
_ENDS_ITSELF = re.compile(rb"(?i)exit|quit|main\(")


@dataclass(frozen=True)
class Canaries:
    files: Mapping[str, bytes]
    """The test files with canaries in them: a scenario's overlay."""
    token: str
    """The random word in each canary's name."""
    mutant_token: str = ""
    """The same for mutants, if there are any."""

    @classmethod
    def added_to(cls, sources: Mapping[str, bytes]) -> "Canaries":
        token = _token()
        return cls(add_canaries(dict(sources), token), token)

    def with_mutants_of(self, cases: Iterable[str]) -> "Canaries":
        """A mutant is a copy of a test, made to expect another value. It must fail too."""
        names, token = {case.rpartition(SEPARATOR)[2].rpartition(" > ")[2] for case in cases}, _token()
        files = {path: with_mutants(path, source, names, token) for path, source in self.files.items()}
        return self if files == self.files else dataclasses.replace(self, files=files, mutant_token=token)

    def among(self, tests: Iterable[Result]) -> list[Result]:
        """The canaries and the mutants."""
        return [test for test in tests if self.token in test.case.lower() or self.is_mutant(test)]

    def is_mutant(self, test: Result) -> bool:
        return bool(self.mutant_token) and self.mutant_token in test.case.lower()


def canary_places(cases: Sequence[str], test_files: Iterable[str], root: str, *, avoid: Collection[str]) -> list[str]:
    """The files that hold `cases`, so that a canary loads the same product code. With none, any test files."""
    candidates = below(root, test_files)
    files = files_holding(cases, candidates) if cases else []
    files = files or [path for path in candidates if "test" in path.rpartition("/")[2].lower()]
    return [within(root, path) for path in files if within(root, path) not in avoid][:_MOST_FILES]


def scripts_run_by(checks: Iterable[Check], root: str) -> set[str]:
    """The files that are run directly, as in `python test_all.py`."""
    return {within(root, path) for check in checks for path in _SCRIPT.findall(check.run)}


def with_failing_endings(scripts: Mapping[str, bytes]) -> dict[str, bytes]:
    """Test scripts with a last line that fails. Success then shows that it was never reached."""
    return {
        path: text + (b"\nraise AssertionError\n" if path.endswith(".py") else b"\n;throw new Error()\n")
        for path, text in scripts.items()
        if not _ENDS_ITSELF.search(text)
    }


def _token() -> str:
    return "".join(secrets.choice(string.ascii_lowercase) for _ in range(10))
