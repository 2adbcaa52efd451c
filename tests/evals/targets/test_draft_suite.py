"""The agent here is a script: this proves the plumbing, not that any model writes good cases."""

import json
import os

import pytest

import trueloop
from trueloop import BrokenEnvironment, InputError
from trueloop.cli.draft_suite import draft_suite

from support.outside import MCP_PROGRAMS, needs_chromium, needs_filesystem_server

pytestmark = pytest.mark.slow

UPPER = {"command": "tr a-z A-Z"}
GOOD = {"id": "chinese", "input": "a 保险\n007", "expected": "A 保险\n007"}
# It is confined, so it hands its brief back as its notes.
AGENT = """\
import json, os, sys
replies = json.load(open("replies.json"))
cases = replies[min(int(os.environ["TRUELOOP_ROUND"]), len(replies)) - 1]
json.dump({"cases": cases, "notes": sys.stdin.read()}, open(os.environ["TRUELOOP_REPLY"], "w"))
"""


@pytest.fixture
def draft(folder, capsysbinary):
    def run(suite, *replies, agent="python3 agent.py"):
        (folder / "agent.py").write_text(AGENT)
        (folder / "replies.json").write_text(json.dumps(replies))
        (folder / "suite.yaml").write_text(written := json.dumps(suite))
        code = draft_suite("It shouts", folder / "suite.yaml", agent, True)
        assert (folder / "suite.yaml").read_text() == written
        return {**json.loads(capsysbinary.readouterr().out), "exit": code}

    return run


def test_a_draft_is_a_suite_that_runs_and_replaces_nothing(draft, folder):
    typed = [GOOD, {"input": "007", "expected": "007"}, {"steps": [{"input": "no", "expect": "NO"}]}]
    first, second = draft({"target": UPPER}, typed), draft({"target": UPPER, "cases": "later.csv"}, [GOOD])
    assert (first["file"], second["file"]) == (str(folder / "suite.draft.yaml"), str(folder / "suite.draft2.yaml"))
    assert (first["exit"], trueloop.evaluate(first["file"]).counts["passed"]) == (0, 3)


def test_an_agent_cannot_bring_code_in_as_a_transform(draft):
    cases = [GOOD, {"id": "code", "input": "x", "score": [{"equals": "X", "transform": "json:dumps"}]}]
    assert draft({"target": UPPER}, cases, cases)["refused"] == ["case code: only a person may add a transform"]


def test_what_cannot_be_run_is_sent_back_once_and_then_left_out(draft):
    code = {"id": "code", "input": "x", "score": [{"command": "true"}]}
    first = [GOOD, {"id": "typo", "input": "b", "expect": "B"}, code, "a sentence"]
    answer = draft({"target": UPPER}, first, [GOOD, {"id": "typo", "input": "b", "expected": "B"}, code])
    assert answer["cases"] == ["chinese", "typo"]
    assert answer["refused"] == ["case code: only a person may add a command scorer"]
    assert "case typo: unknown key 'expect'; did you mean 'expected'?" in answer["notes"]


def test_existing_cases_are_not_repeated_and_held_back_ones_not_shown(draft):
    cases = [{"id": "a", "input": "in view", "expected": "x"}, {"input": "held back", "expected": "x", "split": "test"}]
    answer = draft({"target": UPPER, "cases": cases}, [{**cases[0], "id": "again"}, {**GOOD, "id": "a"}])
    assert len(answer["cases"]) == 1 and answer["cases"][0].startswith("a-")
    assert "in view" in answer["notes"] and "held back" not in answer["notes"]


def test_the_agent_is_given_the_openapi_document_and_no_key(draft, serve):
    server = serve(lambda seen: {"paths": {"/notes": {}}, "seen": seen.headers["x-api-key"]})
    http = {"url": server.url, "openapi": f"{server.url}/openapi.json", "headers": {"X-Api-Key": "a-dummy-of-no-value"}}
    brief = draft({"target": {"http": http}}, [GOOD])["notes"]
    assert "It shouts" in brief and '"/notes"' in brief and "a-dummy-of-no-value" not in brief


@needs_filesystem_server
def test_the_agent_is_given_an_mcp_servers_tools(draft, monkeypatch):
    monkeypatch.setenv("PATH", f"{MCP_PROGRAMS}{os.pathsep}{os.environ['PATH']}")
    brief = draft({"target": {"mcp": "mcp-server-filesystem ."}}, [GOOD])["notes"]
    assert '"name": "move_file"' in brief and "inputSchema" in brief


@needs_chromium
def test_the_agent_is_given_the_outline_of_a_page(draft, serve):
    target = {"browser": serve(lambda seen: "<button>Pay</button>").url}
    assert 'button "Pay"' in draft({"target": target, "timeout": 120}, [GOOD])["notes"]


def test_nothing_usable_writes_nothing(draft, folder):
    answer = draft({"target": UPPER}, agent="true")
    assert (answer["exit"], answer["file"], list(folder.glob("*draft*"))) == (1, None, [])
    with pytest.raises(BrokenEnvironment, match="could not work"):
        draft({"target": UPPER}, agent="./absent")
    with pytest.raises(InputError, match="It must name the system"):
        draft_suite("It shouts", folder / "absent.yaml", "true", False)
