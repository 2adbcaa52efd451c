"""The whole flow as agents meet it: the examples of the skill page, and MCP with real clients."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from trueloop.ledger import Home
from trueloop.team.api.operations import OPERATIONS
from trueloop.team.usecases import reports, tasks
from trueloop.team.usecases.caller import Caller

from support.model_server import Call, Say
from support.real_agents import RealAgent
from support.team import CASES, ISSUE, RUBRIC, TASK, report

pytestmark = pytest.mark.slow


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_examples_of_the_skill_page_run(server, agent, tmp_path):
    page = server.nobody.page("/skill-setup.md")
    script = "\n".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "TRUELOOP_KEY": agent.key}
    done = subprocess.run(["bash", "-euo", "pipefail", "-c", script], cwd=tmp_path, env=env, capture_output=True)
    assert done.returncode == 0, done
    task = "/api/tasks/" + agent.get("/api/tasks")["items"][0]["id"]
    compared = agent.get(f"{task}/compare")
    assert (compared["base"]["score"], compared["new"]["score"], compared["fixed"]) == (72.5, 92.5, ["bad-address"])
    assert [issue["status"] for issue in compared["openIssues"]] == ["fixed"]
    assert len(agent.get("/api/approvals?status=pending")["items"]) == 1
    named = {name for line in re.findall(r"(?m)^## .*", page) for name in re.findall(r"`(\w+)`", line)}
    assert named and named <= {operation.use_case.__name__ for operation in OPERATIONS if operation.tool}


def over_mcp(server, key, talk, **options):
    async def session():
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, trust_env=False, timeout=300)
        async with http, mcp.Client(streamable_http_client(f"{server.url}/mcp", http_client=http), **options) as client:
            return await talk(client)

    return asyncio.run(session())


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_official_client_completes_the_flow(server, team, mode):
    async def evaluate(client):
        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result.content
            return result.structured_content

        offered = {tool.name for tool in (await client.list_tools()).tools}
        assert "submit_report" in offered and not offered & {"decide_approval", "create_key"}
        task = {"taskId": (await call("create_task", task=TASK))["id"]}
        await call("add_cases", **task, cases=[*CASES, RUBRIC])
        await call("freeze_task", **task)
        refused = await client.call_tool("submit_report", {**task, "report": report()})
        assert refused.is_error and "left out: letter" in refused.content[0].text
        await call("submit_report", **task, report={**report(letter=(5, 10)), "issues": [ISSUE]})
        await call("submit_report", **task, report=report("v2", clash=10, letter=(10, 10)))
        return await call("compare_versions", **task), await call("remove_case", **task, caseId="book")

    compared, asked = over_mcp(server, team.agent.key, evaluate, mode=mode)
    assert (compared["new"]["score"], compared["fixed"], asked["status"]) == (100, ["clash", "letter"], "pending")

    def approve(client):
        return client.call_tool("decide_approval", {"approvalId": asked["id"], "decision": {"approve": True}})

    assert over_mcp(server, team.reviewer.key, approve, mode=mode).structured_content["status"] == "approved"


# Runs in the agent's network namespace, where only loopback exists, so the server has to start there too.
_WITH_A_SERVER = """
import json, subprocess, sys
serve = [sys.executable, "-m", "trueloop", "serve", "--port", "0", "--no-link"]
with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
    url = server.stdout.readline().split()[-1]
    entry = {"type": "http", "url": url + "/mcp", "headers": {"Authorization": "Bearer " + sys.argv[1]}}
    code = subprocess.call([*sys.argv[2:], "--mcp-config", json.dumps({"mcpServers": {"trueloop": entry}})])
    server.kill()
sys.exit(code)
"""


def test_claude_code_completes_the_flow_on_a_scripted_model(tmp_path):
    claude, caller = RealAgent("claude", tmp_path), Caller.owner(Home(tmp_path / "state"), "alpha")
    _, key = caller.access.issue("key-0123456789", "alpha", "agent", "claude", None)

    def on_the_task(tool, **arguments):
        def step(request):
            return Call(
                f"mcp__trueloop__{tool}", {"taskId": re.search(r"task-[0-9a-f]{16}", request.text)[0], **arguments}
            )

        return step

    model = claude.server(
        Call("mcp__trueloop__create_task", {"task": TASK}),
        on_the_task("add_cases", cases=CASES),
        on_the_task("submit_report", report=report()),
        on_the_task("submit_report", report=report("v2", clash=10)),
        on_the_task("compare_versions"),
        Say("From 90 to 100."),
    )
    command = ["claude", "-p", "Evaluate it.", "--allowedTools", "mcp__trueloop"]
    env = {"TRUELOOP_HOME": str(tmp_path / "state")}
    done = claude.run([sys.executable, "-c", _WITH_A_SERVER, key, *command], model, cwd=claude.home, env=env)
    assert b"From 90 to 100." in done.stdout, done
    [task] = tasks.list_tasks(caller).items
    assert [each.score for each in reports.list_reports(caller, task.id).items] == [100, 90]
    last = [request for request in model.requests if request.tools][-1]
    assert "weakDimensions" in json.dumps(last.body["messages"][-2:]) and key not in last.text


def test_local_tools_on_stdio(project):
    cases = [{"id": name, "input": 1, "expected": "yes", "output": name} for name in ("yes", "no")]
    files = {
        "suite.yaml": {"cases": cases, "target": "recorded"},
        "page.md": "It costs $45.",
        "-f.json": {"cost": "$42"},
    }
    project.shop(files).freeze()

    async def talk():
        command = {"command": sys.executable, "args": ["-m", "trueloop", "mcp"], "cwd": project.dir, "env": project.env}
        async with mcp.Client(mcp.StdioServerParameters(**command)) as client:
            run = (await client.call_tool("eval", {})).structured_content
            calls = [
                ("check", {}),
                ("diagnose", {"run": run["id"]}),
                ("content_check", {"file": "page.md", "source": "-f.json"}),
                ("show", {"id": "--help"}),
            ]
            return run, *[await client.call_tool(*call) for call in calls]

    run, checked, diagnosed, found, refused = asyncio.run(talk())
    assert (run["score"], checked.structured_content["verdict"]) == (0.5, "not_done")
    assert diagnosed.structured_content["groups"][0]["cases"] == ["no"]
    assert [finding["text"] for finding in found.structured_content["findings"]] == ["$45"]
    assert refused.is_error and "nothing has the id '--help'" in refused.content[0].text
