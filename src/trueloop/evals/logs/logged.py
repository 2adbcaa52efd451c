"""One request to a system in production, whatever logged it."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from trueloop.core import stored
from trueloop.core.errors import InputError
from trueloop.core.results import Evidence, Result, Status, Usage
from trueloop.core.text import listed
from trueloop.core.values import as_text, structured
from trueloop.evals.trace import Step
from trueloop.runtime.tables import heading

LOGGED = "logged"
"""The name in a case's `vars` of what its trace logged beside the input and the output."""
_RANGED = re.compile(r"(.+):(-?\d+(?:\.\d+)?)\.\.(-?\d+(?:\.\d+)?)")
_MILLISECONDS_FROM = 1e11


@dataclass(frozen=True, kw_only=True)
class Logged:
    """What is replayed with a trace's output."""

    steps: tuple[Step, ...] = ()
    seconds: float = 0.0
    usage: Usage = field(default_factory=Usage)
    error: str = ""
    """Why it gave no answer."""
    at: datetime | None = None
    scores: Mapping[str, float] = field(default_factory=dict)
    """What people or judges made of it, by name, on whatever scale."""


@dataclass(frozen=True, kw_only=True)
class LoggedTrace:
    id: str
    place: str
    """For messages, such as "chats.jsonl, line 7"."""
    input: Any
    output: Any
    logged: Logged
    expected: Any = None
    family: str = ""
    trial: int | None = None
    """Of a benchmark's log, which may have several traces of one case."""

    def case(self, *, replayed: bool) -> dict[str, Any]:
        """As a suite's file would have it. What was logged is kept only if it is to be `replayed`."""
        fields = {"id": self.id, "input": self.input, "expected": self.expected, "output": self.output}
        fields |= {"family": self.family or None, "vars": {LOGGED: stored.dump(self.logged)} if replayed else None}
        return {name: value for name, value in fields.items() if value is not None}

    def result(self, score: float | None, trial: int = 0) -> Result:
        """With no score, it has failed if it shows a fault: an error, no answer, or a last tool call that erred."""
        logged, trace = self.logged, {"steps": [stored.dump(step) for step in self.logged.steps]}
        result = Result(self.id, Status.PASSED, 1.0, (), self.family, trial=trial, seconds=logged.seconds)
        result = replace(result, usage=logged.usage, output=self.output, trace=trace)
        if logged.error and score != 1:
            evidence = (Evidence("target", logged.error),)
            return replace(result, status=Status.ERROR, score=0, evidence=evidence, trace={**trace, "failure": "error"})
        if score is None:
            last_call = [step for step in logged.steps if step.kind == "tool"][-1:]
            score = float(bool(as_text(self.output).strip()) and not any(call.error for call in last_call))
        return replace(
            result, status=Status.PASSED if score == 1 else Status.PARTIAL if score else Status.FAILED, score=score
        )


@dataclass(frozen=True)
class ScoreChoice:
    """Which of the logged scores says how good a trace is."""

    name: str | None
    """None if there are none."""
    worst: float = 0
    best: float = 1

    @classmethod
    def among(cls, traces: Sequence[LoggedTrace], written: str | None) -> "ScoreChoice":
        """`written` is NAME or NAME:WORST..BEST. Several are never averaged: one may be a rate of something bad."""
        names = sorted({name for trace in traces for name in trace.logged.scores})
        if written is None:
            usual = [name for name in names if name in ("score", "reward")] or names
            if len(usual) > 1:
                raise InputError(f"the traces have the scores {listed(names, 12)}; choose one with --score NAME")
            return cls(usual[0] if usual else None)
        ranged = _RANGED.fullmatch(written)
        choice = cls(ranged[1], float(ranged[2]), float(ranged[3])) if ranged else cls(written)
        if choice.name not in names:
            raise InputError(f"--score: no trace has '{choice.name}'; they have {listed(names, 12) or 'no score'}")
        if choice.worst == choice.best:
            raise InputError("--score: the worst and the best must differ, as in rating:1..5")
        return choice

    def of(self, trace: LoggedTrace) -> float | None:
        """From 0 to 1."""
        value = trace.logged.scores.get(self.name or "")
        if value is None:
            return None
        share = (value - self.worst) / (self.best - self.worst)
        if not 0 <= share <= 1:
            raise InputError(
                f"{trace.place}: needs a `{self.name}` from {self.worst:g} to {self.best:g}, and has {value:g}; "
                f"for another scale give the worst and the best, as in --score {self.name}:1..5"
            )
        return share


class Fields:
    """A logged object, read by any spelling of its keys. A value that is JSON in a text is read as that."""

    def __init__(self, values: Any) -> None:
        values = structured(values)
        self.values: Mapping[str, Any] = values if isinstance(values, dict) else {}
        self._by_heading = {heading(name): value for name, value in self.values.items()}

    def __contains__(self, name: str) -> bool:
        return heading(name) in self._by_heading

    def raw(self, *names: str) -> Any:
        """The first that is there and not empty."""
        return next((value for name in names if (value := self._by_heading.get(heading(name))) not in (None, "")), None)

    def value(self, *names: str) -> Any:
        value = self.raw(*names)
        return structured(value) if isinstance(value, str) and value.startswith(("{", "[", '"')) else value

    def text(self, *names: str) -> str:
        return as_text(self.raw(*names))

    def number(self, *names: str) -> float | None:
        value = structured(self.raw(*names))
        return float(value) if isinstance(value, int | float) and math.isfinite(value) else None

    def score(self, place: str, *names: str) -> float | None:
        """To leave out one that cannot be read, such as `0,5`, would skew the figures of the rest."""
        score = self.number(*names)
        if score is None and self.raw(*names) is not None:
            raise InputError(f"{place}: its `score` is no number; write one such as 0.5, or leave it empty")
        return score

    @property
    def role(self) -> str:
        """Of a message."""
        return self.text("role").strip().lower()

    def count(self, *names: str) -> int:
        return max(0, int(self.number(*names) or 0))

    def objects(self, *names: str) -> list["Fields"]:
        items = self.value(*names)
        return [Fields(item) for item in items if isinstance(item, dict)] if isinstance(items, list) else []

    def moment(self, *names: str) -> datetime | None:
        """In ISO 8601, or in seconds or milliseconds since 1970. With no time zone, it is in UTC."""
        seconds = self.number(*names)
        try:
            if seconds is not None:
                return datetime.fromtimestamp(seconds / 1000 if seconds > _MILLISECONDS_FROM else seconds, UTC)
            moment = datetime.fromisoformat(as_text(self.value(*names)))
        except (ValueError, OverflowError, OSError):
            return None
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def numbered(steps: Sequence[Step]) -> tuple[Step, ...]:
    return tuple(replace(step, number=number) for number, step in enumerate(steps, 1))
