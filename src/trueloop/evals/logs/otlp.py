"""OpenTelemetry spans. Names follow its conventions for generative AI, or else OpenInference's."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from trueloop.core.results import Usage
from trueloop.core.values import as_text, structured
from trueloop.evals.logs.chats import answered_in, asked_in
from trueloop.evals.logs.logged import Fields, Logged, LoggedTrace, numbered
from trueloop.evals.trace import Step

_MODEL_CALLS = ("chat", "text_completion", "generate_content")
_INPUTS = (
    "langfuse.trace.input",
    "input.value",
    "langfuse.observation.input",
    "gen_ai.input.messages",
    "gen_ai.prompt",
)
_OUTPUTS = ("langfuse.trace.output", "output.value", "langfuse.observation.output", "gen_ai.output.messages")
_FLATTENED = re.compile(r"gen_ai\.(prompt|completion)\.(\d+)\.(role|content)")
_LATEST_NANOSECONDS = 1e19


@dataclass(frozen=True)
class Span:
    name: str
    facts: Mapping[str, Any]
    """Its attributes."""
    events: Sequence[Mapping[str, Any]]
    """The attributes of each, with its name under `event`."""
    began: float
    """In seconds since 1970."""
    seconds: float
    error: str

    @property
    def is_tool_call(self) -> bool:
        named = "gen_ai.tool.name" in self.facts and self.facts.get("gen_ai.operation.name") in ("execute_tool", None)
        return named or self.facts.get("openinference.span.kind") == "TOOL"

    @property
    def is_model_call(self) -> bool:
        facts = self.facts
        older = "gen_ai.operation.name" not in facts and "gen_ai.request.model" in facts
        return (
            older or facts.get("gen_ai.operation.name") in _MODEL_CALLS or facts.get("openinference.span.kind") == "LLM"
        )

    @property
    def usage(self) -> Usage:
        facts = Fields(dict(self.facts) if self.is_model_call else {})
        return Usage(
            facts.count("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
            facts.count("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
        )

    def step(self, *, tools: bool = True) -> Step:
        """Without `tools`, a tool call is a span like any other."""
        facts = self.facts
        if tools and self.is_tool_call:
            name = as_text(facts.get("gen_ai.tool.name", facts.get("tool.name", self.name)))
            arguments = structured(facts.get("gen_ai.tool.call.arguments", facts.get("input.value")))
            result = facts.get("gen_ai.tool.call.result", facts.get("output.value"))
            return Step(0, "tool", name, arguments, result, self.error, self.seconds)
        given, events = dict(facts) or None, list(self.events) or None
        return Step(0, "model" if self.is_model_call else "span", self.name, given, events, self.error, self.seconds)


def traces_in(requests: Iterable[tuple[Fields, str]]) -> Iterator[LoggedTrace]:
    """Each of `requests` comes with its place. A trace's spans may be spread over several."""
    traces: defaultdict[str, dict[str, Fields]] = defaultdict(dict)
    places: dict[str, str] = {}
    for request, place in requests:
        for resource in request.objects("resourceSpans", "batches"):
            for scope in resource.objects("scopeSpans", "instrumentationLibrarySpans"):
                for span in scope.objects("spans"):
                    own = traces[span.text("traceId")]
                    own[span.text("spanId") or str(len(own))] = span
                    places.setdefault(span.text("traceId"), place)
    for name, own in traces.items():
        written = sorted(own.values(), key=lambda span: span.number("startTimeUnixNano") or 0)
        root = next((span for span in written if span.text("parentSpanId") not in own), written[0])
        yield _trace(name, places[name], _span(root), list(map(_span, written)))


def _trace(name: str, place: str, root: Span, spans: Sequence[Span]) -> LoggedTrace:
    calls = [span for span in spans if span.is_model_call]
    given = _first((root, *calls), _INPUTS, "prompt")
    answer = _first((root, *calls[::-1]), _OUTPUTS, "completion")
    facts = (each for span in spans for each in (span.facts, *span.events))
    scores = {
        each.text("gen_ai.evaluation.name"): each.number("gen_ai.evaluation.score.value") for each in map(Fields, facts)
    }
    logged = Logged(
        steps=numbered([span.step() for span in spans]),
        seconds=root.seconds,
        usage=sum((span.usage for span in calls), Usage()),
        error=root.error,
        at=datetime.fromtimestamp(root.began, UTC) if root.began else None,
        scores={name or "score": value for name, value in scores.items() if value is not None},
    )
    return LoggedTrace(id=name, place=place, input=asked_in(given), output=answered_in(answer), logged=logged)


def _first(spans: Iterable[Span], names: Sequence[str], side: str) -> Any:
    """The first span's input or output that there is. Older libraries write each message's fields as attributes."""
    for span in spans:
        messages: defaultdict[int, dict[str, Any]] = defaultdict(lambda: {"role": "assistant"})
        for found in filter(None, map(_FLATTENED.fullmatch, span.facts)):
            if found[1] == side:
                messages[int(found[2])][found[3]] = span.facts[found[0]]
        values = [Fields(dict(facts)).value(*names, f"gen_ai.{side}") for facts in (span.facts, *span.events)]
        values.append([messages[number] for number in sorted(messages)] or None)
        if present := [value for value in values if value is not None]:
            return present[0]
    return None


def _span(span: Fields) -> Span:
    began, ended = (
        min(max(0, span.number(f"{end}TimeUnixNano") or 0), _LATEST_NANOSECONDS) / 1e9 for end in ("start", "end")
    )
    status = Fields(span.value("status"))
    error = (status.text("message") or "error") if status.text("code") in ("2", "STATUS_CODE_ERROR") else ""
    events = [
        {"event": event.text("name"), **_mapping(event.objects("attributes"))} for event in span.objects("events")
    ]
    return Span(span.text("name"), _mapping(span.objects("attributes")), events, began, max(0, ended - began), error)


def _mapping(pairs: Iterable[Fields]) -> dict[str, Any]:
    return {pair.text("key"): _value(Fields(pair.raw("value"))) for pair in pairs}


def _value(value: Fields) -> Any:
    if "arrayValue" in value:
        return [_value(item) for item in Fields(value.raw("arrayValue")).objects("values")]
    if "kvlistValue" in value:
        return _mapping(Fields(value.raw("kvlistValue")).objects("values"))
    plain = next(iter(value.values.values()), None)
    return structured(plain) if "intValue" in value else plain
