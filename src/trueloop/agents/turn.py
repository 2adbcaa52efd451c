"""What an agent is given for one turn, and what comes back. None of it is evidence that the work is done."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from trueloop.core.results import Usage


@dataclass(frozen=True, slots=True)
class Price:
    """Turns tokens into dollars, for an agent that reports no cost."""

    input_usd_per_million: float
    output_usd_per_million: float

    def of(self, usage: Usage) -> float:
        return (
            usage.input_tokens * self.input_usd_per_million + usage.output_tokens * self.output_usd_per_million
        ) / 1_000_000


@dataclass(frozen=True, slots=True)
class Turn:
    brief: str
    round: int
    timeout: float | None
    usd: float | None = None
    """What is left to spend. It becomes the CLI's own cap, where it has one."""
    read_only: bool = False
    """The sandbox enforces it. Without one, a preset is only asked not to edit, and a shell command not even that."""
    env: Mapping[str, str] = field(default_factory=lambda: os.environ, repr=False)
    """The user's variables. The agent gets those that it needs, and those that its run dir names."""
    given: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Variables that are set for this turn."""
    masked_later: Collection[str] = field(default=(), repr=False)
    """Secrets to leave in the reply, since it is scored first and masked when it is stored."""


@dataclass(frozen=True, slots=True)
class Reply:
    notes: str = ""
    conflict: str = ""
    data: Mapping[str, Any] = field(default_factory=dict)
    """The whole JSON object."""
    problem: str = ""
    """Why a reply that was written could not be used."""
    question: str = ""


@dataclass(frozen=True, slots=True)
class Trouble:
    """Why the agent could not work, through no fault of the task. It may have done part of the work first."""

    kind: Literal["cannot_start", "unreachable", "rate_limited", "overloaded", "out_of_quota"]
    message: str
    retry_after: float | None = None
    """Seconds from the end of the turn until the limit is lifted, if the agent said."""


@dataclass(frozen=True, slots=True)
class Report:
    exit_code: int
    seconds: float
    timed_out: bool
    usage: Usage
    last_words: str
    """The agent's final message."""
    transcript: str
    """The end of what it did, for a person or a supervisor to read."""
    reply: Reply
    trouble: Trouble | None
