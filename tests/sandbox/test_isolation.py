"""What the sandbox prevents. Each agent does its work only if it could not do what it tried."""

import socket

import pytest

from support.project import FIX_BOTH, FIXED_SHOP, UNITTEST, by_round, needs_sandbox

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
