"""What `--prove` finds out about a change. This is stored in the ledger: a new field needs a default."""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Literal


class Proving(StrEnum):
    """What the tests are asked to show of a change."""

    NOTHING = auto()
    CHANGE = auto()
    """That it changes behaviour: one of them fails without it."""
    REFACTORING = auto()
    """That it keeps behaviour: they run it."""

    @classmethod
    def asked(cls, *, prove: bool, allow_green: bool = False) -> "Proving":
        if not prove:
            return cls.NOTHING
        return cls.REFACTORING if allow_green else cls.CHANGE


class Level(StrEnum):
    PROVED = "proved"
    GAPS = "gaps"
    UNPROVED = "unproved"
    NOT_NEEDED = "not_needed"


@dataclass(frozen=True)
class Gap:
    """A changed line, and an edit to it that no test would notice."""

    path: str
    line: int
    kind: Literal["not_run", "not_noticed"]
    edit: str

    @property
    def words(self) -> str:
        return "no test runs this" if self.kind == "not_run" else f"no test notices: {self.edit}"


@dataclass(frozen=True)
class FaultCounts:
    """The faults that were planted in the changed lines."""

    tried: int = 0
    caught: int = 0
    skipped: int = 0
    """They did not compile, or the time ran out."""


@dataclass(frozen=True)
class ChangeProof:
    """What the change's tests show of it."""

    level: Level
    shown_by: tuple[str, ...] = ()
    """The tests that fail without the change, and pass with it."""
    gaps: tuple[Gap, ...] = ()
    mutants: FaultCounts = FaultCounts()
    left_out: tuple[str, ...] = ()
    """What was not tried, and why."""
    proved_lines: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """By path, the changed lines that a test runs, and in which no planted fault went unnoticed."""
    diff: str = ""
    """Of the files that need proof, up to 200 kB."""
