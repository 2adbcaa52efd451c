"""Tables of cases that gained rows. pytest may name a case by its position, so a new row renames those after it."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from trueloop.contracts.gate.frozen import FrozenContract
from trueloop.core.results import Status, container_of
from trueloop.experiments.scenario import Outcome

_Table = dict[str, Status]


class Rows:
    """The parametrised tests, in files that only `gained`, that now run more cases than they did at the freeze."""

    def __init__(self, frozen: FrozenContract, gained: Collection[str], outcome: Outcome) -> None:
        self._outcome = outcome
        self.files: set[str] = set()
        self.renamed: set[str] = set()
        """Those whose frozen ids no longer say what became of the frozen cases."""
        if not gained:
            return
        now = _tables((test.case, test.status) for test in outcome.tests)
        for name, old in _tables(frozen.statuses.items()).items():
            new = now.get(name, {})
            files = [path for path in gained if f"/{path}".endswith(f"/{container_of(name)}")]
            if files and len(new) > len(old) and len(_ran(new)) >= len(_ran(old)):
                self.files.update(files)
                if not _ran(old) <= _ran(new):
                    self.renamed.add(name)

    def under_frozen_ids(self, again: Outcome) -> Outcome:
        """The outcome, with the renamed cases as a run of the frozen tests gave them. No failure of either is lost."""
        runs = []
        for run in self._outcome.checks:
            tests = {test.case: test for test in run.tests}
            for test in (test for other in again.checks if other.name == run.name for test in other.tests):
                if _table_of(test.case) in self.renamed and not (test.case in tests and tests[test.case].red):
                    tests[test.case] = test
            runs.append(dataclasses.replace(run, tests=tuple(tests.values())))
        return dataclasses.replace(self._outcome, checks=tuple(runs))


def _table_of(case: str) -> str:
    return case.partition("[")[0]


def _tables(cases: Iterable[tuple[str, Status]]) -> dict[str, _Table]:
    tables: dict[str, _Table] = defaultdict(dict)
    for case, status in cases:
        if case.endswith("]"):
            tables[_table_of(case)][case] = status
    return tables


def _ran(table: Mapping[str, Status]) -> set[str]:
    return {case for case, status in table.items() if status is not Status.SKIPPED}
