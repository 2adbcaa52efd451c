"""Reasons, and the verdict that they add up to. contracts/gate/decide.py turns facts into reasons."""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum

from trueloop.core.errors import Exit


class Verdict(StrEnum):
    DONE = "done"
    REVIEW = "review"
    NOT_DONE = "not_done"

    @property
    def exit(self) -> Exit:
        return {Verdict.DONE: Exit.OK, Verdict.REVIEW: Exit.NEEDS_PERSON}.get(self, Exit.NOT_GOOD_ENOUGH)


@dataclass(frozen=True, slots=True)
class Reason:
    """Why work is not simply accepted. A `doubt` asks a person to look; anything else refuses."""

    code: str
    message: str
    path: str = ""
    line: int = 0
    doubt: bool = False
    subject: str = ""
    """Exactly what is objected to, such as the source text. A waiver holds for as long as this stays the same."""
    follows: tuple[str, ...] = ()
    """The ids of the doubts that it only follows from. It falls once all of them are waived."""

    def stands(self, waivers: Collection[str]) -> bool:
        settled = self.id in waivers or (bool(self.follows) and all(other in waivers for other in self.follows))
        return not (self.doubt and settled)

    @property
    def id(self) -> str:
        """The name by which a person waives it. Line numbers move, so they are no part of it."""
        return hashlib.sha256("\0".join((self.code, self.path, self.subject or self.message)).encode()).hexdigest()[:8]

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


def verdict_of(reasons: Iterable[Reason]) -> Verdict:
    doubts = [reason.doubt for reason in reasons]
    if not doubts:
        return Verdict.DONE
    return Verdict.REVIEW if all(doubts) else Verdict.NOT_DONE
