"""A task's cases in the ledger. Each wording of a case is an entry, and each change makes a version of the whole."""

import contextlib
from collections.abc import Iterator, Sequence

from trueloop.core.text import listed
from trueloop.ledger import Entry
from trueloop.team.specs import MOST_CASES, TaskCase
from trueloop.team.usecases.answers import Conflict, NotFound, Refusal, View
from trueloop.team.usecases.caller import Caller

TASK, CASE = "task", "case"
CURRENT, FROZEN = "current", "frozen"


class Casebook:
    def __init__(self, caller: Caller, task_id: str) -> None:
        self._caller, self._ledger = caller, caller.ledger
        self.task = caller.entry(task_id, TASK)
        self.frozen = self.task.state == FROZEN
        latest = self._ledger.version("cases", self.task.id, "")
        self.version: int = latest.number if latest else 0
        self.size: int = latest.data["size"] if latest else 0

    @classmethod
    @contextlib.contextmanager
    def held(cls, caller: Caller, task_id: str) -> Iterator["Casebook"]:
        """For changing the task. Nobody else does meanwhile, and after a refusal nothing is kept."""
        with caller.ledger.atomically(task_id):
            yield cls(caller, task_id)

    def current(self, **narrowed: str | Sequence[str]) -> list[Entry]:
        own = {"project": self.task.id, "kind": CASE, "state": CURRENT}
        return self._ledger.entries(parent=self.task.id, limit=None, after=None, oldest_first=True, **own, **narrowed)

    def added_late(self) -> set[str]:
        """The ids of the cases that an agent added after the freeze, whether or not they are still there."""
        wordings = self._ledger.entries(parent=self.task.id, kind=CASE, oldest_first=True)
        late = {entry.subject: entry.data["late"] for entry in wordings}
        return {name for name in late if late[name]}

    def case(self, case_id: str) -> Entry:
        if not (found := self.current(subject=case_id)):
            raise NotFound(f"the task has no case '{case_id}'")
        return found[0]

    def add(self, cases: Sequence[TaskCase]) -> None:
        names = [case.case_id for case in cases]
        if len(set(names)) < len(names):
            raise Conflict("two of these cases have the same caseId")
        if taken := [entry.subject for entry in self.current(subject=names)]:
            raise Conflict(f"the task already has {listed(taken)}; nothing was added. To change a case, PUT it")
        if self.size + len(cases) > MOST_CASES:
            raise Refusal(f"a task holds at most {MOST_CASES:,} cases")
        late = self.frozen and not self._caller.reviews
        self._ledger.add(self._draft(case.document(), late) for case in cases)
        self._advance("cases added", names, len(cases))

    def replace(self, old: Entry, new: View | None) -> None:
        """With None, the case is removed."""
        if new is None and self.frozen and self.size == 1:
            raise Conflict("this is the last case of a frozen task; add another first")
        self._ledger.set_state(old.id, "replaced" if new else "removed")
        self._ledger.add([self._draft(new, old.data["late"])] if new else [])
        self._advance("case changed" if new else "case removed", [old.subject], 0 if new else -1)

    def freeze(self) -> None:
        if not self.size:
            raise Conflict("the task has no cases yet; add them first")
        if not self.frozen:
            self.frozen = True
            self._ledger.set_state(self.task.id, FROZEN)
            self._caller.audit("cases frozen", self.task.id, f"version {self.version}")

    def _draft(self, case: View, late: bool) -> Entry:
        place = {"project": self.task.id, "parent": self.task.id}
        return self._caller.draft(CASE, CURRENT, case["caseId"], {"case": case, "late": late}, **place)

    def _advance(self, action: str, names: list[str], growth: int) -> None:
        self.size += growth
        change = {"size": self.size, "action": action, "cases": names, "by": self._caller.name}
        self.version = self._ledger.add_version("cases", self.task.id, "", change).number
        self._caller.audit(action, self.task.id, listed(names))


def case_view(entry: Entry) -> View:
    return {**entry.data["case"], "addedAfterFreeze": entry.data["late"]}
