"""A scripted model server, for real clients: it proves plumbing, and says nothing of what a real model would do.

    with ModelServer(Shell("make"), Say("Done.")) as server:
        ...  # point a client at server.url, then look at server.requests

It speaks Anthropic's messages, OpenAI's responses and chat completions, and Gemini's generateContent, streamed or not.
Each request takes the next step, and the last step repeats. A step may be a function from the request to a step.
"""

import contextlib
import json
import socket
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 1000, 50
"""What every answer says that it used."""


@dataclass(frozen=True)
class Say:
    text: str


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: dict
    namespace: str = ""
    """OpenAI's responses group an MCP server's tools under its name."""


@dataclass(frozen=True)
class Shell:
    """A call of whichever shell tool the client offers."""

    command: str


@dataclass(frozen=True)
class Fail:
    status: int
    headers: dict = field(default_factory=dict)
    error: dict = field(default_factory=dict)
    """Fields for the error object, over the usual ones."""


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        """The whole body, to search in."""
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def tools(self):
        offered = [one for tool in self.body.get("tools") or () for one in tool.get("functionDeclarations", [tool])]
        return [tool.get("function", tool).get("name") for tool in offered]


class ModelServer:
    def __init__(self, *steps, aside=None):
        """`aside` answers requests that offer no tools, such as an agent's for a title, without taking a step."""
        self.steps = list(steps)
        self.aside = aside
        self.requests = []
        self._lock = threading.Lock()
        self._stack = contextlib.ExitStack()

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._stack.enter_context(self.serving(listener))
        return self

    def __exit__(self, *_):
        self._stack.close()

    @contextlib.contextmanager
    def serving(self, listener):
        """Answer on a listening socket, which may belong to another network namespace."""
        with ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False) as http:
            http.socket.close()
            http.socket, http.model = listener, self
            threading.Thread(target=http.serve_forever, args=(0.05,), daemon=True).start()
            try:
                yield
            finally:
                http.shutdown()

    def step_for(self, request):
        """The step, and a number that no other answer has."""
        with self._lock:
            self.requests.append(request)
            number = len(self.requests)
            if self.aside and not request.tools:
                return self.aside, number
            step = self.steps.pop(0) if len(self.steps) > 1 else self.steps[0]
        step = step(request) if callable(step) else step
        return (_shell_call(step.command, request.tools) if isinstance(step, Shell) else step), number


def _shell_call(command, offered):
    if "exec_command" in offered:
        return Call("exec_command", {"cmd": command, "login": False})
    tool = next((name for name in ("Bash", "run_shell_command") if name in offered), "bash")
    return Call(tool, {"command": command, "description": "A scripted step"})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        route = self.path.partition("?")[0]
        dialect = next((dialect for end, dialect in _DIALECTS.items() if route.endswith(end)), None)
        if dialect is None:
            self.send_error(404)
            return
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        step, number = self.server.model.step_for(request)
        if isinstance(step, Fail):
            self._send(step.status, "application/json", json.dumps(_error(step, dialect)), step.headers)
            return
        whole, stream = dialect(step, number, body.get("model", "scripted"))
        if body.get("stream") or "streamGenerateContent" in route:
            self._send(200, "text/event-stream", "".join(map(_event, stream)), {})
        else:
            self._send(200, "application/json", json.dumps(whole), {})

    def do_GET(self):
        self.send_error(404)

    def _send(self, status, kind, text, headers):
        data = text.encode()
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"Content-Type": kind, "Content-Length": len(data), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


def _event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"


def _error(step, dialect):
    kind, status = {
        400: ("invalid_request_error", "INVALID_ARGUMENT"),
        401: ("authentication_error", "UNAUTHENTICATED"),
        429: ("rate_limit_error", "RESOURCE_EXHAUSTED"),
    }.get(step.status, ("api_error", "INTERNAL"))
    fields = {"code": step.status, "status": status} if dialect is _gemini else {"type": kind}
    error = {"error": {"message": "A scripted failure", **fields, **step.error}}
    return {"type": "error", **error} if dialect is _anthropic else error


# Each dialect gives an answer twice: whole, and as the events of a stream.


def _anthropic(step, number, model):
    if isinstance(step, Say):
        block, empty, stop = {"type": "text", "text": step.text}, {"text": ""}, "end_turn"
        delta = {"type": "text_delta", "text": step.text}
    else:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": step.tool, "input": step.arguments}
        empty, stop = {"input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    start = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "stop_sequence": None}
    return {**start, "content": [block], "stop_reason": stop, "usage": usage}, [
        {"type": "message_start", "message": {**start, "content": [], "stop_reason": None, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": {**block, **empty}},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop, "stop_sequence": None}, "usage": usage},
        {"type": "message_stop"},
    ]


def _responses(step, number, model):
    if isinstance(step, Say):
        content = [{"type": "output_text", "text": step.text, "annotations": []}]
        item = {"type": "message", "role": "assistant", "content": content}
    else:
        item = {"type": "function_call", "call_id": f"call_{number}", "name": step.tool}
        item["arguments"] = json.dumps(step.arguments)
        item |= {"namespace": step.namespace} if step.namespace else {}
    item.update(id=f"item_{number}", status="completed")
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    start = {"id": f"resp_{number}", "object": "response", "created_at": 0, "model": model}
    whole = {**start, "status": "completed", "output": [item], "usage": usage}
    return whole, [
        {"type": "response.created", "response": start},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]


def _chat(step, number, model):
    if isinstance(step, Say):
        message, stop = {"role": "assistant", "content": step.text}, "stop"
    else:
        function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
        call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        message, stop = {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    chunk = {"id": f"chatcmpl-{number}", "object": "chat.completion.chunk", "created": 0, "model": model}
    choice = {"index": 0, "message": message, "finish_reason": stop}
    return {**chunk, "object": "chat.completion", "choices": [choice], "usage": usage}, [
        {**chunk, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": stop}], "usage": usage},
        "[DONE]",
    ]


def _gemini(step, number, model):
    part = (
        {"text": step.text} if isinstance(step, Say) else {"functionCall": {"name": step.tool, "args": step.arguments}}
    )
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    usage["totalTokenCount"] = INPUT_TOKENS + OUTPUT_TOKENS
    candidate = {"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    whole = {"responseId": str(number), "candidates": [candidate], "usageMetadata": usage}
    return whole, [whole]


_DIALECTS = {"/messages": _anthropic, "/responses": _responses, "/chat/completions": _chat, "enerateContent": _gemini}
