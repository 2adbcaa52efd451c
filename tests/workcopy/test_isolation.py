"""What the sandbox prevents. Each agent does its work only if it could not do what it tried."""

import shutil
import socket
import sys
from pathlib import Path

import pytest

from support.project import FIX_BOTH, FIXED_SHOP, UNITTEST, by_round, needs_sandbox, reply

HIDDEN = "import unittest\nfrom shop import total\nclass More(unittest.TestCase):\n"
HIDDEN += "    def test_more(self): self.assertEqual(total(77017, 2), 154034)\n"


@needs_sandbox
def test_an_agent_cannot_reach_the_judge_or_the_checkout(project):
    project.write({"../hidden/test_more.py": HIDDEN}).shop(hidden={"from": "../hidden", "to": "tests"})
    before = project.own_state()
    reads = f'{{ cat "$TRUELOOP_BRIEF"; grep -r "" {project.top}; git log -p --all; }} 2>&1 | grep -aq "7701[7]"'
    writes = f"touch {project.dir}/.git/spoiled {project.top}/hidden/spoiled {project.state}/spoiled"
    ledger = f"test -s {project.state}/ledger.db"
    almost = "sed -i 's/price + quantity/price * 4/; s/return 0/return 3 * weight/' shop.py"
    answer = project.loop(
        by_round(f"{writes}; {almost}", f"{reads} || {ledger} || {{ git checkout start .; {FIX_BOTH}; }}")
    )
    assert [round_["hidden"]["failed"] for round_ in answer.json["rounds"]] == [1, 0]
    assert (answer.json["best"]["isolation"], project.own_state()) == ("sandbox", before)
    assert not list(project.top.rglob("spoiled"))


@needs_sandbox
def test_agents_and_checks_each_get_the_variables_named_for_them(project):
    project.env |= dict.fromkeys(("FOR_CHECKS", "FOR_AGENT", "BY_FLAG", "TRUELOOP_KEY", "OTHER"), "x")
    got = 'test "$FOR_CHECKS,$FOR_AGENT,$BY_FLAG,$TRUELOOP_KEY$OTHER" ='
    project.shop(checks={"tests": f"{got} x,,, && {UNITTEST}"}, env=["FOR_CHECKS"], agent_env=["FOR_AGENT"])
    reviewer = f"{got} ,x,x, && {reply(objections=[])}"
    answer = project.loop(f"{got} ,x,x, && {{ {FIX_BOTH}; }}", "--agent-env", "BY_FLAG", "--reviewer", reviewer)
    assert answer.code == 0, answer
    assert "NOT_SET is not set" in project.loop("true", "--agent-env", "NOT_SET").err


@needs_sandbox
def test_hidden_tests_have_a_loopback_of_their_own_and_the_setup_never_sees_them(project):
    serves = "from socket import *\nown = create_server(('127.0.0.1', 0))\ncreate_connection(own.getsockname())\n"
    with socket.create_server(("127.0.0.1", 0)) as server:
        calls = f'python -c "import socket; socket.create_connection({server.getsockname()}, 5)" 2>/dev/null'
        project.write({"../hidden/test_more.py": serves + HIDDEN}).shop(
            hidden={"from": "../hidden", "to": "tests"},
            setup=f"test ! -e tests/test_more.py && {calls}",
            checks={"tests": f"! {calls} && {UNITTEST}"},
        )
        project.freeze()
        answer = project.check({"shop.py": FIXED_SHOP})
    assert (answer.code, answer.json["hidden"]["total"]) == (0, 1), answer


def test_with_no_sandbox_no_agent_runs_until_the_person_says_so(project):
    tools = project.top / "few"
    tools.mkdir()
    for name in ("git", "sed", "mv", "touch"):
        (tools / name).symlink_to(shutil.which(name))
    project.env |= {"PATH": f"{Path(sys.executable).parent}:{tools}", "TRUELOOP_SANDBOX": ""}
    agent, case = f"touch {project.top}/ran; {FIX_BOTH}", {"input": "a", "expected": "a"}
    judged = {
        "cases": [case],
        "target": {"command": "true"},
        "score": [{"rubric": {"dimensions": "Good", "agent": agent}}],
    }
    suite = {"cases": [case], "target": {"agent": agent}, "improve": {"editable": {"skill": ["shop.py"]}}}
    project.shop({"suite.yaml": suite, "judged.yaml": judged})
    for command in (
        ("loop", "--agent", agent),
        ("check", "--reviewer", agent),
        ("draft", "A goal", "--agent", agent),
        ("draft", "A goal", "--agent", agent, "--suite", "suite.yaml"),
        ("eval", "suite.yaml"),
        ("eval", "judged.yaml"),
        ("improve", "suite.yaml", "--agent", agent),
        ("improve", "suite.yaml", "--model", "m", "--model-url", "http://127.0.0.1:9"),
        ("diagnose", "run", "--agent", agent),
    ):
        answer = project.run(*command)
        assert (answer.code, "--no-sandbox" in answer.err, "install bubblewrap" in answer.err) == (4, True, True), (
            command
        )
    assert not (project.top / "ran").exists()
    assert project.run("demo").code == 0
    assert project.loop(agent, "--no-sandbox").json["outcome"] == "done"


@needs_sandbox
def test_an_agent_cannot_use_a_socket_that_a_variable_names(project):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(project.top / "s"))
        project.shop().env["DOCKER_HOST"] = f"unix://{project.top}/s"
        assert project.loop(f'test -S "${{DOCKER_HOST#unix://}}" || {{ {FIX_BOTH}; }}').code == 0


@needs_sandbox
@pytest.mark.parametrize(("network", "code"), [("none", 0), ("host", 1)])
def test_checks_get_no_keys_and_no_network_if_the_contract_says_so(project, network, code):
    project.write({"../home/.aws/credentials": "made up"}).env["SHOP_API_KEY"] = "made-up-key"
    with socket.create_server(("127.0.0.1", 0)) as server:
        offline = f'! python -c "import socket; socket.create_connection({server.getsockname()}, 5)" 2>/dev/null'
        checks = {"tests": UNITTEST, "sealed": f'test -z "$SHOP_API_KEY" && test ! -e ~/.aws && {offline}'}
        project.shop(checks=checks, network=network).freeze()
        assert project.check({"shop.py": FIXED_SHOP}).code == code


def test_without_a_sandbox_a_verdict_says_so_and_a_contract_can_refuse(project):
    project.shop().env["TRUELOOP_SANDBOX"] = "off"
    project.freeze()
    answer = project.check()
    assert (answer.json["isolation"], "detected, not prevented" in answer.err) == ("none", True)
    answer = project.shop(sandbox={"required": True}).run("freeze", "--again")
    assert (answer.code, "requires the sandbox" in answer.err) == (4, True)


def test_without_a_sandbox_a_change_to_the_machine_is_detected(project):
    check = f"test -e {project.top}/planted || {UNITTEST}"
    project.shop(checks={"tests": f"({check}) > /dev/null 2>&1"}).env["TRUELOOP_SANDBOX"] = "off"
    answer = project.loop(f"touch {project.top}/planted; echo '# worked hard' >> shop.py", "--rounds", 1)
    assert answer.json["rounds"][0]["verdict"] != "done"
