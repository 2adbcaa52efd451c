import sys

import pytest

from trueloop import BrokenEnvironment

from support.outside import has_ended, pid_in

SERVER = """\
import os, pathlib, sys, time
from mcp.server import MCPServer
from mcp.server.mcpserver import Context, Image
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("test")

@server.tool()
def add(a: int, b: int) -> int:
    return a + b

@server.tool()
def person(name: str) -> dict[str, str]:
    if not name:
        raise ToolError("a name is needed")
    return {"name": name, "greeting": os.environ.get("GREETING", "")}

@server.tool()
def picture():
    return [Image(data=b"pixels", format="png"), "a picture"]

@server.tool()
def caller(context: Context) -> str:
    return context.request_context.meta["traceparent"] + (context.headers or {}).get("x-team", "")

@server.tool()
def die():
    print("out of cheese", file=sys.stderr, flush=True)
    os._exit(3)

@server.tool()
async def hang():
    time.sleep(300)

pathlib.Path("pid").write_text(str(os.getpid()))
server.run(**{"transport": "streamable-http", "port": int(sys.argv[1])} if sys.argv[1:] else {})
"""
COMMAND = f"{sys.executable} server.py"
ADD = {"input": {"tool": "add", "args": {"a": 1, "b": 2}}, "expected": 3}


@pytest.fixture(autouse=True)
def server(folder):
    (folder / "server.py").write_text(SERVER)


def test_calls_on_stdio(evaluate, folder):
    add = {"tool": "add", "args": {"a": 1, "b": 2}}
    cases = {
        "input": ADD,
        "chain": {
            "steps": [{**add, "as": "sum"}, {"tool": "add", "args": {"a": "{{sum}}", "b": 4}}],
            "cleanup": [{"tool": "picture"}],
            "score": [{"equals": 7}, {"tools": ["add", "add"], "order": "exact"}],
        },
        "part": {"steps": [{"tool": "person", "args": {"name": "李"}, "output": "$.greeting"}], "expected": "你好"},
        "picture": {"input": {"tool": "picture"}, "expected": "a picture"},
        "trace": {"steps": [{"tool": "caller", "expect": "{{trace_id}}"}]},
        "refusal": {"steps": [{"tool": "person", "args": {"name": ""}, "error": True, "expect": "name is needed"}]},
        "lenient": {"steps": [{**add, "error": True}]},
        "refused": {"input": {"tool": "person", "args": {"name": ""}}, "score": [{"contains": "name"}]},
        "mistyped": {"steps": [{"tool": "persn", "error": True}]},
        "unknown": {"input": {"tool": "subtract"}, "expected": 1},
    }
    results = evaluate({"mcp": {"command": COMMAND, "env": {"GREETING": "你好"}}}, cases)
    short = {name: status for name, status in results.statuses.items() if status != "passed"}
    assert short == {"lenient": "failed", "refused": "error", "mistyped": "error", "unknown": "error"}
    assert results.trace("picture")["attachments"][0]["name"] == "picture-1.png"
    assert has_ended(pid_in(folder / "pid"))


def test_a_server_that_dies_or_hangs_costs_one_case(evaluate):
    cases = {name: {"input": {"tool": name}, "expected": ""} for name in ("die", "hang")}
    results = evaluate({"mcp": COMMAND}, {**cases, "add": ADD}, concurrency=1, timeout=3)
    assert results.statuses == {"die": "error", "hang": "error", "add": "passed"}
    assert (results.trace("die")["failure"], results.trace("hang")["failure"]) == ("crash", "timeout")
    assert "out of cheese" in results["die"]["evidence"][0]["detail"]


def test_streamable_http_on_a_port_from_dev(evaluate):
    mcp = {"url": "http://127.0.0.1:{port}/mcp", "headers": {"X-Team": "blue"}, "tool": "add"}
    cases = {
        "add": {"input": {"a": 2, "b": 2}, "expected": 4},
        "header": {"steps": [{"tool": "caller", "expect": "blue"}]},
        "die": {"steps": [{"tool": "die"}], "expected": ""},
        "after": {"input": {"a": 2, "b": 2}, "expected": 4},
    }
    results = evaluate({"mcp": mcp}, cases, dev={"start": f"{COMMAND} {{port}}"}, concurrency=1)
    assert results.statuses == {"add": "passed", "header": "passed", "die": "error", "after": "error"}
    assert results.why("after") == "error: the system under test exited with 3"


def test_a_server_that_does_not_start_is_no_verdict(evaluate):
    with pytest.raises(BrokenEnvironment, match="no licence file"):
        evaluate({"mcp": "echo no licence file >&2; exit 1"}, {"add": ADD})


def test_a_server_that_refuses_us_is_no_verdict(evaluate, serve):
    with pytest.raises(BrokenEnvironment, match="401"):
        evaluate({"mcp": {"url": serve(lambda seen: (401, {}, "who are you?")).url}}, {"add": ADD})
