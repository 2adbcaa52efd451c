import json
import socket
import sys
import urllib.error
import urllib.request

import pytest

pytestmark = pytest.mark.slow

TRACED = """\
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from opentelemetry import propagate
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
span = provider.get_tracer("bot").start_as_current_span
CHAT = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 12, "gen_ai.usage.output_tokens": 3}

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        tool = {"gen_ai.tool.name": self.path[1:], "gen_ai.tool.call.arguments": '{"city": "Oslo"}'}
        with span("request", propagate.extract({"traceparent": self.headers["traceparent"]})):
            with span("chat", attributes=CHAT), span("tool", attributes=tool):
                pass
        provider.force_flush()
        self.send_response(500 if self.path == "/broken" else 200)
        self.end_headers()

ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""


def test_spans_from_the_real_sdk_reach_their_own_trials(evaluate, folder):
    (folder / "app.py").write_text(TRACED)
    results = evaluate(
        {"http": "http://127.0.0.1:{port}/{{input}}"},
        {name: {"input": name} for name in ("weather", "clock", "broken")},
        score=[{"tools": [{"name": "weather", "arguments": {"city": "Oslo"}}], "order": "exact"}],
        dev={"start": f"{sys.executable} app.py {{port}}"},
        spans=True,
    )
    assert results.statuses == {"weather": "passed", "clock": "failed", "broken": "error"}
    assert [step["name"] for step in results.steps("broken", "tool")] == ["broken"]
    assert results["weather"]["usage"]["input_tokens"] == 12


def test_spans_as_json_from_a_service_that_is_running_already(evaluate, serve):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def export(body):
        headers = {"Content-Type": "application/json"}
        urllib.request.urlopen(urllib.request.Request(f"http://127.0.0.1:{port}/v1/traces", body, headers)).close()

    def answer(seen):
        _, trace, parent, _ = seen.headers["traceparent"].split("-")
        span = {"traceId": trace, "spanId": "ab" * 8, "parentSpanId": parent, "name": "lookup", "status": {"code": 2}}
        stranger = {**span, "traceId": "cd" * 16, "spanId": "cd" * 8, "name": "another's"}
        for garbage in (b"{", b"7", b'{"traceId": "xyz"}'):
            with pytest.raises(urllib.error.HTTPError, match="400"):
                export(garbage)
        export(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span, stranger]}]}]}).encode())
        return "x"

    results = evaluate({"http": serve(answer).url}, {"a": {"input": "x", "expected": "x"}}, spans=port)
    assert [(step["name"], step["error"]) for step in results.steps("a", "span")] == [("lookup", "error")]


def test_missing_spans_do_not_show_that_a_tool_was_not_called(evaluate):
    results = evaluate(
        {"command": "cat"}, {"a": {"input": "x"}}, spans=True, score=[{"tools": ["delete"], "not": True}]
    )
    assert results.why("a").startswith("error: the scorer failed: tool calls may have gone unseen")
