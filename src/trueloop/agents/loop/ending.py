"""How a loop ends."""

from dataclasses import dataclass, field
from enum import StrEnum

from trueloop.core.errors import Exit
from trueloop.ledger.kinds import EventKind


class LoopOutcome(StrEnum):
    """The state of a loop that has ended."""

    DONE = "done"
    STALLED = "stalled"
    OSCILLATING = "oscillating"
    OUT_OF_ROUNDS = "out_of_rounds"
    OUT_OF_TIME = "out_of_time"
    OUT_OF_BUDGET = "out_of_budget"
    REVIEW = "review"
    CONFLICT = "conflict"
    QUESTION = "question"
    AGENT_FAILED = "agent_failed"

    @property
    def exit(self) -> Exit:
        return _EXITS.get(self, Exit.NOT_GOOD_ENOUGH)


_EXITS = {
    LoopOutcome.DONE: Exit.OK,
    LoopOutcome.REVIEW: Exit.NEEDS_PERSON,
    LoopOutcome.CONFLICT: Exit.NEEDS_PERSON,
    LoopOutcome.QUESTION: Exit.NEEDS_PERSON,
    LoopOutcome.AGENT_FAILED: Exit.BROKEN_ENVIRONMENT,
}


class Decided(StrEnum):
    """The state of a loop that has ended, once a person has said what becomes of its work."""

    ACCEPTED = "accepted"
    SENT_BACK = "sent_back"
    DROPPED = "dropped"


@dataclass(frozen=True)
class StopReason:
    outcome: LoopOutcome
    why: str


@dataclass(frozen=True)
class Close:
    """How a loop ended, and where its work went. A loop that is resumed has more than one."""

    ending: StopReason
    after: int
    """How many rounds had been played."""
    branch: str | None = None
    heads: dict[str, str] = field(default_factory=dict)
    """The commit of the branch in each repository, by its folder. The top one is under the empty name."""
    tests: tuple[str, ...] = ()
    """Frozen tests that the user had not committed, and that the branch holds."""
    left_out: tuple[str, ...] = ()
    """Files whose edit is not on the branch, because it cannot be had without unsaved work of the user's, or a key."""
    needs: tuple[str, ...] = ()
    """Files with unsaved work of the user's, without which the branch does not pass."""


CLOSE = EventKind("close", Close)
