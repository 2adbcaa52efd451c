"""Tests that must fail, added to the frozen test files. A report that does not say so cannot be trusted."""

import re
import secrets
import string
from collections.abc import Iterable, Sequence

from trueloop import ecosystems
from trueloop.contracts.gate.bench import Bench
from trueloop.core.patterns import below, within
from trueloop.core.results import SEPARATOR, Result
from trueloop.ecosystems.check import Check

_MOST_HOSTS = 20
_SCRIPT = re.compile(r"\b(?:python[\d.]*|node) +(?:-[A-Za-z] +)*(?:\./)?([\w./-]+\.(?:py|[cm]?js))\b")
_ENDS_ITSELF = re.compile(rb"(?i)exit|quit|main\(")


class Plants:
    def __init__(self, bench: Bench, snapshot: str, cases: Sequence[str]) -> None:
        """Beside `cases`, or with none in any test file, since they have to load the same product code."""
        root = bench.contract.root
        self.token, self._mutant_token = (
            "".join(secrets.choice(string.ascii_lowercase) for _ in range(10)) for _ in "ab"
        )
        self.has_mutants = False
        candidates = below(root, bench.protected_files)
        hosts = ecosystems.hosts_of(cases, candidates) if cases else []
        hosts = hosts or [path for path in candidates if "test" in path.rpartition("/")[2].lower()]
        paths = [within(root, host) for host in hosts if within(root, host) not in bench.terms.hidden][:_MOST_HOSTS]
        self.files = ecosystems.plant(bench.work_copies.store.read(snapshot, paths), self.token)

    def among(self, tests: Iterable[Result]) -> list[Result]:
        return [test for test in tests if self.token in test.case.lower() or self.is_mutant(test)]

    def add_mutants(self, cases: Iterable[str]) -> None:
        names = {case.rpartition(SEPARATOR)[2].rpartition(" > ")[2] for case in cases}
        before = self.files
        self.files = {path: ecosystems.with_mutants(path, before[path], names, self._mutant_token) for path in before}
        self.has_mutants = self.files != before

    def is_mutant(self, test: Result) -> bool:
        return self._mutant_token in test.case.lower()


def failing_endings(bench: Bench, checks: Iterable[Check]) -> dict[str, bytes]:
    """Test scripts that no runner drives, with a last line that fails. Success then shows that it was never reached."""
    named = {within(bench.contract.root, path) for check in checks for path in _SCRIPT.findall(check.run)}
    scripts = bench.work_copies.store.read(bench.terms.snapshot, named.intersection(bench.protected_files))
    return {
        path: text + (b"\nraise AssertionError\n" if path.endswith(".py") else b"\n;throw new Error()\n")
        for path, text in scripts.items()
        if not _ENDS_ITSELF.search(text)
    }
