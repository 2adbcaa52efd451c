"""The stop hook, called as an agent calls it."""

import json
import subprocess

from support.project import CONTRACT, FIXED_SHOP, SHOP


def stop(project, session="one", **event):
    answer = project.run("hook", "stop", stdin=json.dumps({"session_id": session, "stop_hook_active": True, **event}))
    assert answer.code == 0, answer
    return answer.json if answer.out else {}


def states(project):
    return [item["state"] for item in project.run("list", "--kind", "conversation", "--json").json["items"]]


def test_it_blocks_one_conversation_until_done(project):
    project.shop().freeze()
    assert "test_shipping" in stop(project)["reason"]
    assert (stop(project, "another"), states(project)) == ({}, ["interrupted"])
    assert (stop(project.write({"shop.py": FIXED_SHOP})), states(project)) == ({}, ["done"])
    assert stop(project.write({"shop.py": SHOP}))["decision"] == "block"


def test_stop_rules_let_go_and_tell_the_person(project):
    project.shop(stop={"stalled": 2}).freeze()
    assert stop(project)["decision"] == "block"
    assert "not done (stalled)" in stop(project)["systemMessage"]
    objection = 'I cannot.\n{"conflict": "the rate is 4"}'
    assert "the rate is 4" in stop(project, "next", last_assistant_message=objection)["systemMessage"]
    assert states(project) == ["conflict", "stalled"]


def test_the_installed_command_keeps_the_version_that_it_was_installed_with(project):
    assert project.shop(max_new_files=0).run("hook", "install", "claude").code == 0
    assert project.git("status", "--porcelain") == ""
    project.write({"trueloop.yaml": {**CONTRACT, "checks": {"tests": "true"}}}).freeze("--again")
    command = json.loads(project.read(".claude/settings.local.json"))["hooks"]["Stop"][0]["hooks"][0]["command"]
    env = {key: value for key, value in project.env.items() if key != "TRUELOOP_HOME"}
    done = subprocess.run(command, shell=True, cwd=project.top, env=env, input=b"not json", capture_output=True)
    assert "held to version 1" in json.loads(done.stdout)["reason"]


def test_it_never_exits_2(project):
    project.shop()
    assert [project.run("hook", "stop", *words).code for words in ((), ("--nonsense",))] == [4, 4]
