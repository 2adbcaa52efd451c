import sys

import pytest

from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.evals.usecases import suites
from trueloop.evals.usecases.evaluate import Evaluator, RunRequest
from trueloop.ledger import Home
from trueloop.team.specs import TaskCase
from trueloop.team.usecases import pulling
from trueloop.team.usecases.remote import Remote
from trueloop.team.usecases.sending import Sender
from trueloop.team.usecases.versions import VersionsReport
from trueloop.team.versions_markdown import markdown

from support.team import CASES, report

SERVER = """\
from mcp.server.mcpserver import MCPServer

server = MCPServer("sums")


@server.tool()
def add(a: int, b: int) -> str:
    return str(a + abs(b))


server.run()
"""


def summing(name, b, **fields):
    step = {"tool": "add", "args": {"a": 5, "b": b}}
    step |= {} if "score" in fields else {"expect": str(5 + b)}
    return {"caseId": name, "title": name, "steps": [step], "expected": "The right sum", **fields}


def measured(team, task, folder, edit=lambda text: text, **options):
    remote, path = Remote(team.reviewer.server.url, team.reviewer.key), folder / "suite.yaml"
    path.write_text(edit(pulling.pull(remote, task, None, None, **options).text))
    home = Home(folder / "state")
    run = Evaluator(home, path).evaluate(suites.load(path), RunRequest(label="v1"))
    Sender(home, remote, task).send(run.entry)
    return run


def test_a_tasks_versions_come_out_as_one_report(team):
    task = team.agent.task()
    diff = "diff --git a/rooms.py b/rooms.py\n"
    team.agent.post(f"{task}/reports", report("v1", clash=0))
    team.agent.post(f"{task}/reports", report("v2", book=5, clash=10) | {"summary": "Lock | rooms", "diff": diff})
    found = Remote(team.viewer.server.url, team.viewer.key).call("GET", f"{task}/versions", answer=VersionsReport)
    text = markdown(found)
    assert (
        "| v1 | 75 |" in text and "| v2 | 62.5 (-12.5, undecided) | clash | book | Lock \\| rooms (rooms.py) |" in text
    )
    assert [case.case_id for case in found.open_cases] == ["book"]


@pytest.mark.slow
def test_filed_calls_are_replayed_and_keep_their_scoring(team, tmp_path):
    cases = [summing("plus", 1), summing("minus", -1), summing("zero", 0, score=[{"number": 5}])]
    path = team.agent.task(cases)
    task, system = path.rpartition("/")[2], f"{sys.executable} server.py"
    (tmp_path / "server.py").write_text(SERVER)
    measured(team, task, tmp_path, system=system)
    assert [each["score"] for each in team.viewer.get(f"{path}/versions")["measured"]] == [66.67]
    assert team.agent.get(f"{path}/versions")["measured"] == []


def test_a_run_that_could_not_judge_or_changed_the_scoring_is_no_measurement(team, tmp_path):
    described = {**CASES[0], "expected": "A clear confirmation"}
    (tmp_path / "outputs.csv").write_text("id,output\nbook,Room 4 is yours\n")
    with pytest.raises(InputError, match="book could not be judged"):
        measured(team, team.agent.task([described]).rpartition("/")[2], tmp_path)
    task = team.agent.task([described | {"score": [{"contains": "is yours"}]}]).rpartition("/")[2]
    with pytest.raises(InputError, match="`score` differs in book"):
        measured(team, task, tmp_path, lambda text: text.replace("is yours", "Room"))
    assert measured(team, task, tmp_path).summary.score == 1


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"steps": [{"goto": "/rooms"}, {"click": {"role": "button"}}, {"see": {"text": "Booked"}}]}, None),
        ({"steps": [{"goto": "//elsewhere.example/"}]}, "own site"),
        ({"steps": [{"goto": "http://elsewhere.example/"}]}, "own site"),
        ({"steps": [{"clack": "x"}]}, "clack"),
        ({"steps": ["Open it", {"goto": "/"}]}, "all of them in words"),
        ({"steps": [{"tool": "a", "args": {"key": "{{env.KEY}}"}}]}, "cannot be used"),
        ({"score": [{"command": "true"}]}, "'command' cannot be filed"),
        ({"score": [{"equals": "x", "transform": "json:dumps"}]}, "'transform' cannot be filed"),
    ],
)
def test_what_is_filed_can_be_replayed_and_reaches_nothing_else(fields, message):
    if message is None:
        assert specs.validate(TaskCase, CASES[0] | fields, "case").document()["steps"] == fields["steps"]
    else:
        with pytest.raises(InputError, match=message):
            specs.validate(TaskCase, CASES[0] | fields, "case")
