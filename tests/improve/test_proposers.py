import json
import shutil
import sys
from pathlib import Path

import pytest

from trueloop.core.errors import InputError
from trueloop.improve.proposers import ModelProposer, NamedFunctionProposer, PatchProposer
from trueloop.runtime.models.spec import Model

from support.improving import CASES, FEW, adding, campaign, files, in_turn, reasons, said

EXAMPLE = Path(__file__).parents[2] / "examples/http-service"


def test_the_example_improves_an_http_service_in_three_rounds(project):
    shutil.copytree(EXAMPLE, project.dir, dirs_exist_ok=True)
    patches = [word for patch in sorted((project.dir / "patches").iterdir()) for word in ("--patch", patch)]
    answer = project.commit().run("improve", "suite.yaml", *patches)

    assert answer.code == 0, answer
    assert "3 of 3 accepted" in answer.out and "0.077 → 0.846, better" in answer.out
    remaining = answer.out.partition("Problems that remain")[2]
    assert "Please ask about an order" in remaining


def patch(path, old, new, header=""):
    return f"{header}--- a/{path}\n+++ b/{path}\n@@ -1 +1,2 @@\n {old}\n+{new}\n"


def test_patches_apply_in_a_monorepo_and_a_resumed_campaign_takes_only_new_ones(project, no_sandbox):
    project.commit({f"apps/bot/{name}": content for name, content in files().items()})
    written = {
        "b.patch": patch(
            "apps/bot/prompt.md", "Answer well.", "fix b", "Pattern: 不会答 b\ncases: b-train-0, b-train-1\n"
        ),
        "stale.patch": patch("prompt.md", "No such line.", "fix d"),
        "c.patch": patch("prompt.md", "Answer well.", "fix c"),
    }
    paths = [project.top / name for name in written]
    for path in paths:
        path.write_text(written[path.name], encoding="utf-16", newline="\r\n")  # As PowerShell saves it.
    first = campaign(project, PatchProposer.of(paths[:2]), suite="apps/bot/suite.yaml")
    view = campaign(project, PatchProposer.of(paths), suite="apps/bot/suite.yaml", resume=True)

    assert first["why"] == "there is nothing more to propose"
    assert [(each["pattern"], each["reason"]) for each in view["proposals"]] == [
        ("不会答 b", None),
        ("stale.patch", "application"),
        ("c.patch", None),
    ]
    assert (view["branch"], view["test"]["uses"]) == (first["branch"], 2)
    assert view["scores"][-1]["round"] == view["proposals"][-1]["round"]
    assert "+fix c\n" in view["proposals"][2]["diff"]
    with pytest.raises(InputError, match="holds no diff"):
        PatchProposer.of([project.dir / "apps/bot/prompt.md"])


def test_a_function_of_the_project_proposes(project):
    function = f"""
def propose(task):
    family = next(case["family"] for case in task.cases if case["status"] != "passed")
    (task.folder / task.editable["context"][0]).write_text(f"fix {{family}}")
    return {said("the first failing family")}
"""
    project.write(files(cases=FEW, stop={"rounds": 1}) | {"ideas.py": function})
    assert campaign(project, NamedFunctionProposer("ideas:propose"))["proposals"][0]["fixed"][0] == "b-protected-0"
    missing = campaign(project, NamedFunctionProposer("ideas:other"))
    assert (missing["outcome"], missing["test"]) == ("agent_failed", None)


def test_a_functions_task_has_its_documented_shape(project, no_sandbox):
    project.write(files(cases=FEW))
    tasks = []
    view = campaign(project, in_turn(adding("idle words"), tasks.append))

    [task] = tasks
    assert list(vars(task)) == ["folder", "round", "brief", "campaign", "editable", "cases", "proposals"]
    assert (task.round, task.campaign) == (2, view["id"])
    assert task.editable == {"context": ["prompt.md"], "protocol": ["bot.py"]}
    assert [(case["id"], case["status"], case["score"], case["output"]) for case in task.cases] == [
        ("a-train-0", "passed", 1, "yes"),
        ("b-train-0", "failed", 0, "no"),
    ]
    assert task.cases[1]["evidence"][0]["source"] == "equals" and task.cases[1]["metrics"] == {}
    [earlier] = task.proposals
    assert earlier == {
        **{key: view["proposals"][0][key] for key in ("name", "pattern", "layer", "verdict", "reason", "message")},
        "campaign": view["id"],
        "source": None,
        "rolled_back": None,
    }


def test_a_scripted_model_proposes_and_mends_an_edit_that_does_not_apply(project, no_sandbox):
    pytest.importorskip("pydantic_ai")
    from support.model_server import ModelServer, Say

    def answer(path, old):
        return Say(json.dumps({"proposal": said("b"), "edits": [{"path": path, "old": old, "new": "fix b\n"}]}))

    project.write(files(stop={"rounds": 1}))
    with ModelServer(answer("../outside.md", ""), answer("prompt.md", "")) as server:
        view = campaign(project, ModelProposer(Model(name="scripted", url=f"{server.url}/v1")))
    assert reasons(view) == [None]
    asked = server.requests[-1].text
    assert "is no file of the project" in asked and "train-mark" in asked and "validation-mark" not in asked


def test_an_mcp_server_is_started_from_each_candidates_files(project):
    pytest.importorskip("mcp")
    server = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    about = {"name": "s", "version": "1"}
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about},
        "tools/list": {"tools": [{"name": "ask", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": open("prompt.md").read().split()[-1]}]},
    }
    if "id" in asked:
        found = results.get(asked["method"])
        answer = {"result": found} if found else {"error": {"code": -32601, "message": "unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"""
    target = {"mcp": {"command": f"{sys.executable} server.py", "tool": "ask", "args": {"q": "{{input}}"}}}
    project.write(files(cases=CASES[:11], suite={"target": target}) | {"server.py": server})
    view = campaign(project, in_turn(adding("yes")))
    assert (view["test"]["before"], view["test"]["after"]) == (0, 1)


def test_a_proposer_that_crashes_is_quoted_and_a_layer_with_no_files_is_named(project):
    project.write(files(cases=FEW, editable={"context": ["prompt.md"], "skill": ["skils/**"]}))
    answer = project.run("improve", "suite.yaml", "--agent", "echo out of ideas >&2; exit 9", "--rounds", 1)
    assert ("exited with 9: out of ideas" in answer.err, "under skill" in answer.err) == (True, True), answer
