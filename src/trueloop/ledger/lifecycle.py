"""How every piece of work begins, is resumed and ends: a loop, a plan, a conversation, a draft, a run or a campaign.

Whoever works on an entry holds a claim on its id. So an entry that is running and unclaimed was cut short.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from trueloop.core.errors import InputError
from trueloop.core.results import Result
from trueloop.ledger.home import Busy, Home
from trueloop.ledger.kinds import EntryKind
from trueloop.ledger.ledger import RUNNING, Entry

T = TypeVar("T")


@dataclass(frozen=True)
class Lifecycle(Generic[T]):
    """Begins, resumes and ends the work of one kind on one subject, such as the loops on one contract."""

    home: Home
    kind: EntryKind[T]
    project: str
    subject: str
    parent: str | None = None
    """The entry that this work is a part of, whose claim covers it."""

    @contextlib.contextmanager
    def alone(self, *, patience: float = 0.5) -> Iterator[None]:
        """Keep other commands from doing this kind of work on this subject."""
        with contextlib.ExitStack() as held:
            try:
                name = f"{self.kind.name} on {self.subject} in {self.project}"
                held.enter_context(self.home.claim(name, patience=patience))
            except Busy:
                running = next((entry for entry in self.entries(limit=1) if entry.state == RUNNING), None)
                which = f"; `trueloop wait {running.id}` waits for it" if running else ""
                raise InputError(f"another {self.kind.name} is already running on {self.subject}{which}") from None
            yield

    def entries(self, *, limit: int | None = None) -> list[Entry]:
        """Newest first."""
        ledger = self.home.ledger
        return ledger.entries(
            kind=self.kind.name, project=self.project, subject=self.subject, parent=self.parent, limit=limit
        )

    @contextlib.contextmanager
    def begin(self, start: T) -> Iterator[Entry]:
        ledger = self.home.ledger
        entry = ledger.begin(self.kind.name, self.project, self.subject, self.kind.dump(start), parent=self.parent)
        with self._claimed(entry):
            yield entry

    def to_resume(self, can_go_on: Callable[[Entry], bool], *, among_last: int | None = 1) -> Entry:
        """The newest that can go on. With none, `--resume` is bad usage: starting anew would spend money unasked."""
        entries = self.entries(limit=among_last)
        if found := next(filter(can_go_on, entries), None):
            return found
        cause = f"the last, {entries[0].id}, is {entries[0].state.replace('_', ' ')}" if entries else "none was started"
        raise InputError(f"there is nothing to resume on {self.subject}: {cause}. Leave out --resume to start anew")

    @contextlib.contextmanager
    def resume(self, entry: Entry) -> Iterator[None]:
        """Claim the entry and mark it as running again.

        If the work is refused before it records anything, the entry keeps the state that it had.
        """
        ledger = self.home.ledger
        with self._claimed(entry):
            recorded = ledger.extent(entry.id)
            ledger.set_state(entry.id, RUNNING)
            try:
                yield
            except BaseException:
                if ledger.extent(entry.id) == recorded:
                    ledger.set_state(entry.id, entry.state, at=entry.ended)
                raise

    def finish(self, entry: Entry, state: str) -> Entry:
        self.home.ledger.set_state(entry.id, state)
        return self.home.ledger.entry(entry.id)

    def record(self, start: T, results: Iterable[Result], state: str) -> Entry:
        """Begin and finish an entry at once, for work that is over by the time it is written down, such as a check."""
        with self.begin(start) as entry:
            self.home.ledger.record(entry.id, results)
            return self.finish(entry, state)

    def _claimed(self, entry: Entry) -> contextlib.AbstractContextManager[None]:
        # A server's work is written in one transaction, so nobody sees it running.
        needs_none = self.parent or self.home.ledger.workspace
        return contextlib.nullcontext() if needs_none else self.home.claim(entry.id)
