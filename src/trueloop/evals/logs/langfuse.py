"""Langfuse's traces, observations and scores, as its API, its downloads and its table exports write them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from trueloop.core.results import Usage
from trueloop.evals.logs.chats import answered_in, asked_in
from trueloop.evals.logs.logged import Fields, Logged, LoggedTrace, numbered
from trueloop.evals.trace import Step, StepKind

_KINDS: dict[str, StepKind] = {"GENERATION": "model", "TOOL": "tool"}
_OF_A_TRACE = (
    "sessionId",
    "userId",
    "observations",
    "scores",
    "htmlPath",
    "projectId",
    "bookmarked",
    "release",
    "tags",
)


def is_langfuse(row: Fields) -> bool:
    """A table of cases may well have a time and a user, so it takes more than those."""
    has_parts = bool(row.objects("observations") or row.objects("scores"))
    is_trace = all(name in row for name in ("id", "timestamp")) and sum(name in row for name in _OF_A_TRACE) >= 3
    return has_parts or is_trace or _is_observation(row) or ("trace" in row and "observations" in row)


def _is_observation(row: Fields) -> bool:
    return all(name in row for name in ("traceId", "type", "startTime"))


@dataclass
class _Parts:
    place: str
    trace: Fields | None = None
    observations: list[Fields] = field(default_factory=list)
    scores: list[Fields] = field(default_factory=list)


def traces_in(rows: Iterable[tuple[Fields, str]]) -> Iterator[LoggedTrace]:
    """A row is a trace, with its parts or without; or an observation or a score, which names its trace."""
    traces: dict[str, _Parts] = {}
    for row, place in rows:
        if _is_observation(row):
            traces.setdefault(row.text("traceId"), _Parts(place)).observations.append(row)
        elif "traceId" in row and "value" in row:
            traces.setdefault(row.text("traceId"), _Parts(place)).scores.append(row)
        else:
            trace = Fields(row.value("trace")) if "trace" in row else row
            parts = traces.setdefault(trace.text("id") or f"row-{len(traces) + 1}", _Parts(place))
            parts.trace = trace
            parts.observations += row.objects("observations") or trace.objects("observations")
            parts.scores += row.objects("scores") or trace.objects("scores")
    return (_trace(name, parts) for name, parts in traces.items() if parts.trace or parts.observations)


def _trace(name: str, parts: _Parts) -> LoggedTrace:
    observations = sorted(parts.observations, key=lambda each: each.text("startTime"))
    roots = [each for each in observations if not each.text("parentObservationId")] or observations
    whole = [parts.trace] if parts.trace else []
    given, answer = _first([*whole, *roots], "input"), _first([*whole, *roots[::-1]], "output")
    usage = sum(map(_usage, observations), Usage())
    logged = Logged(
        steps=numbered([_step(each) for each in observations]),
        seconds=(parts.trace and parts.trace.number("latency")) or sum(_seconds(each) or 0 for each in roots),
        usage=_usage(parts.trace) if parts.trace and usage == Usage() else usage,
        error="" if answer is not None else next(filter(None, map(_error, [*observations[::-1], *whole])), ""),
        at=[*whole, *roots][0].moment("timestamp", "startTime"),
        scores=_scores(parts),
    )
    return LoggedTrace(id=name, place=parts.place, input=asked_in(given), output=answered_in(answer), logged=logged)


def _first(objects: Sequence[Fields], key: str) -> object:
    return next((each.value(key) for each in objects if each.value(key) is not None), None)


def _scores(parts: _Parts) -> dict[str, float]:
    """A table's export has a column for each score, which lists its values. Categories are left out."""
    values: defaultdict[str, list[float]] = defaultdict(list)
    trace = parts.trace
    plain = trace.score(parts.place, "score") if trace and not isinstance(trace.value("score"), list) else None
    if plain is not None:
        values["score"].append(plain)
    for score in parts.scores:
        value = score.number("value")
        if value is not None and score.text("dataType") != "CATEGORICAL":
            values[score.text("name") or "score"].append(value)
    for row in [parts.trace] if parts.trace else parts.observations:
        for name in row.values:
            cell = None if name in ("input", "output", "metadata", "tags") else row.value(name)
            if isinstance(cell, list) and cell and all(isinstance(value, int | float) for value in cell):
                values[name] += cell
    return {name: fmean(own) for name, own in values.items()}


def _step(observation: Fields) -> Step:
    kind, given, answer = (
        _KINDS.get(observation.text("type"), "span"),
        observation.value("input"),
        observation.value("output"),
    )
    return Step(0, kind, observation.text("name"), given, answer, _error(observation), _seconds(observation))


def _error(observation: Fields) -> str:
    return (observation.text("statusMessage") or "error") if observation.text("level") == "ERROR" else ""


def _seconds(observation: Fields) -> float | None:
    began, ended = observation.moment("startTime"), observation.moment("endTime")
    return max(0, (ended - began).total_seconds()) if began and ended else None


def _usage(each: Fields) -> Usage:
    tokens = Fields(each.value("usageDetails") or each.value("usage"))
    usd = each.number("totalCost", "calculatedTotalCost") or Fields(each.value("costDetails")).number("total")
    return Usage(tokens.count("input", "promptTokens"), tokens.count("output", "completionTokens"), usd or None)
