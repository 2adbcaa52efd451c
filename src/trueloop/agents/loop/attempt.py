"""What one agent made of one round's assignment. This is stored in the ledger: a new field needs a default."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field

from trueloop.agents.turn import Report
from trueloop.core.results import Usage
from trueloop.ledger import Ledger
from trueloop.ledger.kinds import EventKind
from trueloop.runtime.render.wording import exit_words

_TROUBLES = {
    "cannot_start": "cannot start",
    "unreachable": "cannot reach its model",
    "rate_limited": "is still at a rate or usage limit",
    "overloaded": "still finds its provider overloaded",
    "out_of_quota": "has no quota or credit left",
}


@dataclass(frozen=True)
class Attempt:
    agent: str
    snapshot: str
    """The files as the agent left them."""
    exit_code: int = 0
    seconds: float = 0.0
    timed_out: bool = False
    usage: Usage = Usage()
    last_words: str = ""
    notes: str = ""
    conflict: str = ""
    """What a person has to decide, if the agent says that the work cannot go on."""
    question: str = ""
    """What the agent needs from a person."""
    reply: Mapping[str, Any] = field(default_factory=dict)
    """The agent's own JSON object."""
    reply_problem: str = ""
    trouble: str = ""
    """Why the agent could not work, as the rest of a sentence that begins with its name."""
    brief: str = ""
    """The ledger's blob, as is `transcript`."""
    transcript: str = ""

    @property
    def asks_for_a_person(self) -> bool:
        return bool(self.conflict or self.question)

    @property
    def failure(self) -> str:
        """Why it may have left nothing to judge, if its process did not end well."""
        if self.timed_out:
            return "the agent was cut off at its time limit"
        return exit_words(self.exit_code, self.last_words) if self.exit_code else ""


@dataclass(frozen=True)
class PaidAttempt:
    """An attempt, written down before it is judged so that a kill in between does not lose it."""

    started_from: Annotated[str, Field(alias="from")]
    attempt: Attempt


PAID_ATTEMPT = EventKind("attempt", PaidAttempt)
"""One kind for each round, as in `PAID_ATTEMPT.of(3)`."""


def attempt_of(ledger: Ledger, agent: str, snapshot: str, brief: str, report: Report) -> Attempt:
    """The record of an agent's turn. The brief and the transcript go into the ledger as blobs."""
    return Attempt(
        agent=agent,
        snapshot=snapshot,
        exit_code=report.exit_code,
        seconds=report.seconds,
        timed_out=report.timed_out,
        usage=report.usage,
        last_words=report.last_words,
        notes=report.reply.notes,
        conflict=report.reply.conflict,
        question=report.reply.question,
        reply=report.reply.data,
        reply_problem=report.reply.problem,
        trouble=f"{_TROUBLES[report.trouble.kind]}: {report.trouble.message}" if report.trouble else "",
        brief=ledger.put_blob(brief.encode(errors="replace")),
        transcript=ledger.put_blob(report.transcript.encode(errors="replace")),
    )
