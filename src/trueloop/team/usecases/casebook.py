"""A task's cases in the ledger. Each wording of a case is an entry, and each change makes a version of the whole."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from trueloop.core.text import listed
from trueloop.ledger import Entry
from trueloop.ledger.ledger import Numbered
from trueloop.team.records import CASE, CASES, TASK, CasesChange, StoredCase
from trueloop.team.specs import MOST_CASES, TaskCase
from trueloop.team.usecases.answers import NotFound, Refusal, RequestConflict
from trueloop.team.usecases.caller import Caller, new_entry

CURRENT, FROZEN = "current", "frozen"
REMOVED = "case removed"


@dataclass(frozen=True)
class CurrentCase:
    entry_id: str
    case: TaskCase
    late: bool
    """Whether an agent added it after the freeze."""

    @classmethod
    def of(cls, entry: Entry) -> "CurrentCase":
        kept = CASE.load(entry.data)
        return cls(entry.id, kept.case, kept.late)


class Casebook:
    def __init__(self, caller: Caller, task_id: str) -> None:
        self._caller, self._ledger = caller, caller.ledger
        self.task = caller.entry(task_id, TASK)
        self.frozen = self.task.state == FROZEN
        latest = self._ledger.read_version(CASES, self.task.id, "")
        self.version = latest.number if latest else 0
        self.size = latest.value.size if latest else 0

    @classmethod
    @contextlib.contextmanager
    def held(cls, caller: Caller, task_id: str) -> Iterator["Casebook"]:
        """Lock the task, to change it. After a refusal, nothing that was written inside is kept."""
        with caller.ledger.atomically(task_id):
            yield cls(caller, task_id)

    def current(self, case_ids: Sequence[str] | None = None) -> list[CurrentCase]:
        """The cases with those ids, or all of them, in the order in which they were added."""
        return [CurrentCase.of(entry) for entry in self.last_wordings(case_ids) if entry.state == CURRENT]

    def wordings(self, case_ids: Sequence[str] | None = None) -> list[Entry]:
        """Every wording that those cases, or all of them, have had. The oldest is first."""
        filters: dict[str, str | Sequence[str]] = {"project": self.task.id, "kind": CASE.name}
        if case_ids is not None:
            filters["subject"] = case_ids
        return self._ledger.entries(parent=self.task.id, limit=None, after=None, oldest_first=True, **filters)

    def last_wordings(self, case_ids: Sequence[str] | None = None) -> list[Entry]:
        """Of removed cases too. Each stands where the case's first wording did."""
        return list({entry.subject: entry for entry in self.wordings(case_ids)}.values())

    def versions(self) -> list[Numbered[CasesChange]]:
        return self._ledger.read_versions(CASES, self.task.id, "")

    def added_late(self) -> set[str]:
        """The ids of the cases that an agent added after the freeze, whether or not they are still there."""
        return {entry.subject for entry in self.last_wordings() if CASE.load(entry.data).late}

    def case(self, case_id: str) -> CurrentCase:
        found = self.current([case_id])
        if not found:
            raise NotFound(f"the task has no case '{case_id}'")
        return found[0]

    def add(self, cases: Sequence[TaskCase]) -> None:
        names = [case.case_id for case in cases]
        if len(set(names)) < len(names):
            raise RequestConflict("two of these cases have the same caseId")
        if taken := [each.case.case_id for each in self.current(names)]:
            raise RequestConflict(f"the task already has {listed(taken)}; nothing was added. To change a case, PUT it")
        if self.size + len(cases) > MOST_CASES:
            raise Refusal(f"a task holds at most {MOST_CASES:,} cases")
        late = self.frozen and not self._caller.reviews
        self._ledger.add(self._entry_for(case, late) for case in cases)
        self._add_version("cases added", names, growth=len(cases))

    def replace(self, old: CurrentCase, new: TaskCase | None, reason: str = "") -> None:
        """Put a new wording in the place of a case, or with None remove it."""
        if new:
            self._ledger.set_state(old.entry_id, "replaced")
            self._ledger.add([self._entry_for(new, old.late)])
            self._add_version("case changed", [old.case.case_id], growth=0, reason=reason)
            return
        if self.frozen and self.size == 1:
            raise RequestConflict("this is the last case of a frozen task; add another first")
        self._ledger.set_state(old.entry_id, "removed")
        self._add_version(REMOVED, [old.case.case_id], growth=-1, reason=reason)

    def freeze(self) -> None:
        if not self.size:
            raise RequestConflict("the task has no cases yet; add them first")
        if not self.frozen:
            self.frozen = True
            self._ledger.set_state(self.task.id, FROZEN)
            self._caller.audit("cases frozen", self.task.id, f"version {self.version}")

    def _entry_for(self, case: TaskCase, late: bool) -> Entry:
        kept = StoredCase(case, late, self._caller.name)
        return new_entry(CASE, kept, state=CURRENT, subject=case.case_id, task=self.task.id, parent=self.task.id)

    def _add_version(self, action: str, names: list[str], *, growth: int, reason: str = "") -> None:
        self.size += growth
        change = CasesChange(self.size, action, names, self._caller.name, reason)
        self.version = self._ledger.write_version(CASES, self.task.id, "", change)
        self._caller.audit(action, self.task.id, ": ".join(filter(None, (listed(names), reason))))


def is_same_case(one: TaskCase | None, other: TaskCase | None) -> bool:
    """Compares what is stored of them, which leaves out `addedAfterFreeze`."""
    return (one and one.document()) == (other and other.document())
