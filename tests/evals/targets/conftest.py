import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import trueloop


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The suite's folder, with a ledger of its own beside it."""
    monkeypatch.setenv("TRUELOOP_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("TRUELOOP_DB", raising=False)
    (made := tmp_path / "suite").mkdir()
    return made


@pytest.fixture
def write_suite(folder):
    def write(target, cases, **keys):
        """`cases` is a mapping by id."""
        listed = [{"id": name, **case} for name, case in cases.items()]
        (folder / "suite.yaml").write_text(json.dumps({"target": target, "cases": listed, **keys}))
        return folder / "suite.yaml"

    return write


@pytest.fixture
def evaluate(write_suite):
    return lambda target, cases, **keys: Results(trueloop.evaluate(write_suite(target, cases, **keys)))


class Results:
    def __init__(self, run):
        self.run = run
        self.statuses = {case["id"]: case["status"] for case in run.cases}

    def __getitem__(self, name):
        return self.run.case(name)

    def why(self, name):
        return f"{self[name]['status']}: {self[name]['evidence'][0]['message']}"

    def trace(self, name):
        return self[name]["trials"][0]["trace"]

    def steps(self, name, kind):
        return [step for step in self.trace(name).get("steps", ()) if step["kind"] == kind]


@dataclass
class Seen:
    method: str
    path: str
    headers: dict
    body: str


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        seen = Seen(self.command, self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.server.seen.append(seen)
        answer = self.server.answer(seen)
        status, headers, content = answer if isinstance(answer, tuple) else (200, {}, answer)
        if not isinstance(content, str | bytes):
            headers, content = {"Content-Type": "application/json", **headers}, json.dumps(content)
        content = content.encode() if isinstance(content, str) else content
        self.send_response(status)
        for header in {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(content), **headers}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_DELETE = do_GET

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """Clients hang up on purpose."""


@pytest.fixture
def serve():
    """Serves a function from a request to a body, or to a status, headers and a body. `.seen` has the requests."""
    servers = []

    def start(answer):
        servers.append(server := _Server(("127.0.0.1", 0), _Handler))
        server.answer, server.seen, server.url = answer, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
