"""Receives OpenTelemetry spans from the target, over OTLP/HTTP on loopback, and files them under their trials."""

import asyncio
import base64
import contextlib
import json
import socket
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from trueloop.core.errors import BrokenEnvironment
from trueloop.core.extras import needs
from trueloop.core.results import Usage
from trueloop.core.values import structured
from trueloop.evals.logs import otlp
from trueloop.evals.trial import TOOLS_UNSEEN, Trial

with needs("otel", "taking spans from the target"):
    from aiohttp import web
    from google.protobuf import json_format, message
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
    from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

MAX_SPANS = 2_000
PATIENCE_SECONDS = 2.0
_MAX_BODY_BYTES = 20_000_000
# Exporters send in batches. This long after the last one, the rest of a trace is taken to have arrived.
_QUIET_SECONDS = 0.15
_BATCH_MILLISECONDS = 50


@dataclass
class _Inbox:
    parent: bytes
    spans: dict[bytes, Span] = field(default_factory=dict)
    dropped: int = 0
    rooted: asyncio.Event = field(default_factory=asyncio.Event)
    """An outermost span has come. It ends, and so is sent, after those inside it."""


class Receiver:
    def __init__(self, port: int) -> None:
        self._inboxes: dict[bytes, _Inbox] = {}
        self.variables = {
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"http://127.0.0.1:{port}/v1/traces",
            "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "http/protobuf",
            "OTEL_BSP_SCHEDULE_DELAY": str(_BATCH_MILLISECONDS),
        }
        """For the target's environment."""

    @contextlib.asynccontextmanager
    async def collecting(self, trial: Trial) -> AsyncIterator[None]:
        """Spans of the trial's trace become its steps, also when it fails."""
        key = bytes.fromhex(trial.trace_id)
        inbox = self._inboxes[key] = _Inbox(bytes.fromhex(trial.traceparent.split("-")[2]))
        try:
            try:
                yield
            except Exception:
                await _await_the_rest(inbox, trial)
                raise
            await _await_the_rest(inbox, trial)
        finally:
            self._inboxes.pop(key, None)
            _record(inbox, trial)

    async def receive(self, request: web.Request) -> web.Response:
        as_json = request.content_type == "application/json"
        body = await request.read()
        try:
            batch = _from_json(body) if as_json else ExportTraceServiceRequest.FromString(body)
        except (ValueError, TypeError, RecursionError, message.DecodeError, json_format.ParseError):
            return web.Response(status=400, text="not an OTLP trace request")
        for span in _spans(batch):
            if inbox := self._inboxes.get(span.trace_id):
                if len(inbox.spans) < MAX_SPANS:
                    inbox.spans[span.span_id] = span
                else:
                    inbox.dropped += 1
                if span.parent_span_id in (inbox.parent, b""):
                    inbox.rooted.set()
        return web.json_response({}) if as_json else web.Response(content_type="application/x-protobuf")


@contextlib.asynccontextmanager
async def receiving(port: int = 0) -> AsyncIterator[Receiver]:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise BrokenEnvironment(f"spans: cannot listen on port {port}: {error.strerror}") from None
    with listener:
        receiver = Receiver(listener.getsockname()[1])
        app = web.Application(client_max_size=_MAX_BODY_BYTES)
        app.router.add_post("/v1/traces", receiver.receive)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield receiver
        finally:
            await runner.cleanup()


async def _await_the_rest(inbox: _Inbox, trial: Trial) -> None:
    with trial.waiting():
        waiter = asyncio.ensure_future(inbox.rooted.wait())
        try:
            await asyncio.wait([waiter], timeout=PATIENCE_SECONDS)
        finally:
            waiter.cancel()
        await asyncio.sleep(_QUIET_SECONDS)


def _spans(batch: ExportTraceServiceRequest) -> Iterator[Span]:
    return (span for resource in batch.resource_spans for scope in resource.scope_spans for span in scope.spans)


def _from_json(body: bytes) -> ExportTraceServiceRequest:
    """OTLP's JSON writes ids in hexadecimal, where protobuf's own has base64."""

    def with_ids(node: dict[str, Any]) -> dict[str, Any]:
        for key in ("traceId", "spanId", "parentSpanId"):
            if isinstance(node.get(key), str):
                node[key] = base64.b64encode(bytes.fromhex(node[key])).decode()
        return node

    document = json.loads(body, object_hook=with_ids)
    return json_format.ParseDict(document, ExportTraceServiceRequest(), ignore_unknown_fields=True)


def _record(inbox: _Inbox, trial: Trial) -> None:
    # What the target has reported already must not count twice.
    counted, called = trial.usage != Usage(), any(step.kind == "tool" for step in trial.steps)
    for span in map(_read, sorted(inbox.spans.values(), key=lambda span: span.start_time_unix_nano)):
        trial.steps.append(replace(span.step(tools=not called), number=len(trial.steps) + 1))
        if not counted:
            trial.usage += span.usage
    if inbox.dropped or not inbox.spans:
        dropped = f"{inbox.dropped:,} spans past the limit of {MAX_SPANS:,} were dropped"
        said = dropped if inbox.dropped else "the target sent no span with this trial's trace id"
        trial.step("log", "spans", output=said, error="" if called else TOOLS_UNSEEN)


def _read(span: Span) -> otlp.Span:
    seconds = max(0, span.end_time_unix_nano - span.start_time_unix_nano) / 1e9
    error = (span.status.message or "error") if span.status.code == Status.STATUS_CODE_ERROR else ""
    events = [{"event": event.name, **_mapping(event.attributes)} for event in span.events]
    return otlp.Span(span.name, _mapping(span.attributes), events, span.start_time_unix_nano / 1e9, seconds, error)


def _mapping(pairs: Any) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: Any) -> Any:
    kind = value.WhichOneof("value")
    match kind:
        case None:
            return None
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _mapping(value.kvlist_value.values)
        case "bytes_value":
            return value.bytes_value.hex()
        case "double_value":
            return structured(json.dumps(value.double_value))  # NaN is no JSON value.
        case _:
            return getattr(value, kind)
