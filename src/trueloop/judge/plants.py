"""Tests that must fail, added to the frozen test files. A report that does not say so cannot be trusted."""

import secrets
import string
from collections.abc import Iterable, Sequence

from trueloop import projects
from trueloop.core.results import Result
from trueloop.judge.bench import Bench
from trueloop.judge.patterns import below, within

_MOST_HOSTS = 20


class Plants:
    def __init__(self, bench: Bench, cases: Sequence[str]) -> None:
        """Beside `cases`, or with none in any test file, since they have to load the same product code."""
        root = bench.contract.root
        self.token = "".join(secrets.choice(string.ascii_lowercase) for _ in range(10))
        candidates = below(root, bench.protected_files)
        hosts = projects.hosts_of(cases, candidates) if cases else []
        hosts = hosts or [path for path in candidates if "test" in path.rpartition("/")[2].lower()]
        paths = [within(root, host) for host in hosts if within(root, host) not in bench.terms.hidden][:_MOST_HOSTS]
        self.files = projects.plant(bench.workshop.store.read(bench.terms.snapshot, paths), self.token)

    def among(self, tests: Iterable[Result]) -> list[Result]:
        return [test for test in tests if self.token in test.case.lower()]
