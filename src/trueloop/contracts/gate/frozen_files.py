"""The files of a frozen contract, and the runner that runs its checks."""

import functools
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from trueloop.contracts.gate.frozen import ContractTerms, FrozenContract
from trueloop.core.patterns import names_test
from trueloop.core.results import SEPARATOR, container_of
from trueloop.experiments.canaries import Canaries, canary_places
from trueloop.experiments.runner import Runner
from trueloop.experiments.settings import LONGEST_SECONDS, RunSettings
from trueloop.workcopy.git import Store
from trueloop.workcopy.work_copies import WorkCopies


class FrozenFiles:
    """The files of a frozen contract. Each part is read when it is first needed."""

    def __init__(self, terms: ContractTerms, store: Store, read_blob: Callable[[str], bytes]) -> None:
        self.terms = terms
        self._store = store
        self._read_blob = read_blob
        self._files_named: dict[str, dict[str, bytes]] = {}

    @functools.cached_property
    def paths(self) -> list[str]:
        return self._store.files(self.terms.snapshot)

    @functools.cached_property
    def protected(self) -> list[str]:
        return self.terms.protected(self.paths)

    @functools.cached_property
    def hidden(self) -> dict[str, bytes]:
        return {path: self._read_blob(digest) for path, digest in self.terms.hidden.items()}

    @functools.cached_property
    def included(self) -> dict[str, bytes]:
        return {path: self._read_blob(digest) for path, digest in self.terms.included.items()}

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        return self._store.read(self.terms.snapshot, paths)

    def canaries_beside(self, cases: Sequence[str], snapshot: str) -> Canaries:
        """Canaries for the protected files that hold these tests, as that snapshot has them."""
        places = canary_places(cases, self.protected, self.terms.contract.root, avoid=self.terms.hidden)
        return Canaries.added_to(self._store.read(snapshot, places))

    def names(self, pattern: str, case: str) -> bool:
        """Whether a criterion's pattern names the test.

        Go, Cargo and Node 20 do not say which file a test is in, so there a file names the tests in its text.
        """
        if names_test(pattern, case):
            return True
        if pattern not in self._files_named:
            files = [path for path in self.protected if path == pattern or path.endswith(f"/{pattern}")]
            self._files_named[pattern] = self.read(files)
        if not self._files_named[pattern] or SEPARATOR not in case or self._is_file(container_of(case)):
            return False
        title = re.escape(case.rpartition(SEPARATOR)[2].partition(" > ")[0].partition("/")[0].encode())
        written = re.compile(rb"""["'`]%b["'`/]|\b%b\(""" % (title, title))
        return any(map(written.search, self._files_named[pattern].values()))

    def _is_file(self, container: str) -> bool:
        return any(path.endswith(container) for path in self.protected)


def make_runner(work_copies: WorkCopies, files: FrozenFiles, frozen: FrozenContract | None = None) -> Runner:
    """Without `frozen`, there is no baseline yet to take timeouts and ids from."""
    terms, contract = files.terms, files.terms.contract
    settings = RunSettings(
        checks=contract.checks,
        timeouts=frozen.timeouts if frozen else dict.fromkeys(contract.checks, contract.timeout or LONGEST_SECONDS),
        root=contract.root,
        history_at=terms.history_at,
        setup=contract.setup,
        env=contract.env,
        agent_env=contract.agent_env,
        network=contract.network == "host",
        sandbox=contract.sandbox,
        out_of_sight=tuple(map(Path, terms.unseen)),
        dependency_folders=terms.lent,
        included=files.included,
        hidden=files.hidden,
        executable=terms.executable,
        watched=files.protected,
        known_ids={*frozen.statuses, *frozen.all_hidden} if frozen else (),
        base=terms.snapshot,
    )
    return Runner(work_copies, settings)
