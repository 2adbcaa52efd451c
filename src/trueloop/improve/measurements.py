"""The scores and guarded figures of each version of the system, on the cases of the search."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from trueloop.core.results import Result
from trueloop.core.text import decode
from trueloop.evals.spec.improve import SIZE, Guard
from trueloop.evals.spec.version import SuiteVersion
from trueloop.improve import guards
from trueloop.improve.bounds import Bounds, matching
from trueloop.improve.history import CampaignHistory
from trueloop.improve.pareto import Performance
from trueloop.improve.records import START, Candidate, RunKey
from trueloop.improve.runner import CaseRunner
from trueloop.improve.scoreboard import Item, Scoreboard
from trueloop.improve.splits import SEARCHED
from trueloop.improve.systems import improve_block
from trueloop.workcopy.git import Store


class Measurements:
    def __init__(
        self, runner: CaseRunner, store: Store, bounds: Bounds, suite_version: SuiteVersion, history: CampaignHistory
    ) -> None:
        self._runner, self._store, self._bounds, self._terms = runner, store, bounds, history.terms
        self.guards, self._repeats = improve_block(suite_version).guards, suite_version.suite.repeats
        searched = (name for name in suite_version.cases if history.terms.splits[name] in SEARCHED)
        cases = [suite_version.cases.document(name) for name in searched]
        self.train = {case["id"]: case for case in cases if case["split"] == "train"}
        """The only cases that a proposer may see, by id."""
        self.board = Scoreboard({case["id"]: _item(case) for case in cases}, self._run)
        self.families: dict[str, list[str]] = {}
        for case, item in sorted(self.board.items.items(), key=lambda pair: pair[1].family):
            self.families.setdefault(item.family, []).append(case)
        self._recalled: set[str] = set()
        self.recall(history.terms.start)
        for candidate in history.candidates.values():
            if candidate.accepted and candidate.parent:
                self.recall(candidate.snapshot)
                self.board.adopt(candidate.snapshot, history.candidates[candidate.parent].snapshot)

    def baseline(self) -> Candidate:
        """Score the system as it is. Every case runs at least twice, to learn which ones waver."""
        snapshot, cases = self._terms.start, list(self.board.items)
        self.board.at_least(1, snapshot, cases)
        results = [result for trials in self.results(snapshot).values() for result in trials]
        for guard in self.guards:
            if guard.metric != SIZE:
                guards.require_known(guard, results)
        self.board.at_least(max(2, self._repeats), snapshot, cases)
        return Candidate(
            START,
            "start",
            0,
            snapshot,
            profile=self.performance(snapshot),
            guards=self.guard_values(snapshot),
            best=True,
            case_runs=self._runner.case_runs,
        )

    def results(self, snapshot: str) -> Mapping[str, list[Result]]:
        return self._runner.results(RunKey(snapshot))

    def recall(self, snapshot: str) -> None:
        """Put a system's stored trials on the scoreboard, so that a resumed campaign does not run them again."""
        if snapshot not in self._recalled:
            self._recalled.add(snapshot)
            for case, trials in self.results(snapshot).items():
                for result in trials:
                    self.board.note(snapshot, case, result.score)

    def performance(self, snapshot: str) -> Performance:
        board, means = self.board, self.board.means(snapshot)
        firsts = [guards.figures(trials[0]) for trials in self.results(snapshot).values() if trials]
        usd, seconds = (math.fsum(each.get(name, 0) for each in firsts) / len(firsts) for name in ("usd", "seconds"))
        families = {name: board.mean(means, own) for name, own in self.families.items()}
        return Performance(board.mean(means), families, usd, seconds)

    def guard_value(self, guard: Guard, snapshot: str, before: guards.GuardValue | None = None) -> guards.GuardValue:
        """A case that has not been run on this system counts as it did `before`."""
        if guard.metric != SIZE:
            return guards.read(guard, self.results(snapshot), before)
        files = self._store.files(snapshot)
        editable = {path for own in self._bounds.editable(files).values() for path in own}
        chosen = matching(guard.files, self._terms.root, files) if guard.files else editable
        size = sum(len(decode(content)) for content in self._store.read(snapshot, chosen).values())
        return guards.GuardValue({"": (size, 1)})

    def guard_values(self, snapshot: str) -> dict[str, float]:
        return {guard.label: self.guard_value(guard, snapshot).value for guard in self.guards}

    def _run(self, snapshot: str, cases: Sequence[str]) -> dict[str, float]:
        return {case: result.score for case, result in self._runner.run(RunKey(snapshot), cases).items()}


def _item(case: Mapping[str, Any]) -> Item:
    return Item(case.get("family", ""), case["split"], case.get("weight", 1), case.get("group", ""))
