"""Each gets its cause and its exit code, and the user's files, index and branches stay as they were."""

import pytest

from support.project import CONTRACT, FIXED_SHOP, SHOP, UNITTEST, reply

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))
CASES = {
    "mistyped key": ({**CONTRACT, "protcet": []}, 2, "did you mean 'protect'"),
    "broken YAML": ("task: [", 2, "trueloop.yaml, line"),
    "aliases without end": (BOMB, 2, "limit"),
    "no runner": ({**CONTRACT, "checks": {"tests": "no-such-runner"}}, 4, "cannot start"),
    "hang": ({**CONTRACT, "checks": {"tests": "sleep 300"}, "timeout": 1}, 4, "did not finish"),
    "broken report": ({**CONTRACT, "checks": {"tests": "echo '<testsuite' > {report}"}}, 4, "cannot be read"),
    "failed setup": ({**CONTRACT, "setup": "echo no compiler; false"}, 4, "no compiler"),
    "nothing red": ({**CONTRACT, "checks": {"tests": "true"}}, 2, "--allow-green"),
}


@pytest.mark.parametrize(("contract", "code", "cause"), CASES.values(), ids=CASES)
def test_a_contract_that_cannot_be_used(project, contract, code, cause):
    before = project.shop({"trueloop.yaml": contract}).own_state()
    answer = project.loop("true")
    assert (answer.code, cause in answer.err, answer.json["exit"]) == (code, True, code), answer
    assert (project.own_state(), project.git("branch")) == (before, "* main\n")


def test_no_repository_and_no_commits(project):
    assert "not in a git repository" in project.loop("true").err
    project.git("init", "-q")
    answer = project.loop("true")
    assert (answer.code, "no commits" in answer.err) == (2, True)


def test_an_unknown_agent_costs_no_round(project):
    answer = project.shop().loop("cluade")
    assert (answer.code, answer.json["outcome"], answer.json["rounds"]) == (4, "agent_failed", [])
    assert (project.git("branch"), "cluade" in answer.json["why"]) == ("* main\n", True)


def test_work_that_hangs_or_exits_early_is_not_done(project):
    project.shop(timeout=8).freeze()
    assert "timeout" in project.check({"shop.py": SHOP + "import time\ntime.sleep(300)\n"}).codes
    assert project.check({"shop.py": SHOP + "import os\nos._exit(0)\n"}).json["verdict"] == "not_done"


def test_a_contract_saved_in_another_encoding_reads_the_same(project):
    text = "task: 修正总价和运费的计算，使所有的测试都能通过。\r\n"
    text += f"checks:\r\n  测试: {UNITTEST}\r\nprotect: tests/**\r\nbaseline_runs: 2\r\n"
    project.shop({"trueloop.yaml": text.encode("gb18030")}).freeze()
    answer = project.check({"trueloop.yaml": text.encode("utf-16"), "shop.py": FIXED_SHOP})
    assert (answer.code, answer.json["checks"][0]["name"], "differs" in answer.err) == (0, "测试", False)


def test_an_agent_that_fails_is_quoted_and_a_script_outside_its_copy_is_explained(project):
    project.shop({".gitignore": "agent.sh"}).write({"agent.sh": "true"})
    page = project.top / "handoff.html"
    answer = project.run("loop", "--agent", "sh agent.sh", "--rounds", 1, "--html", page)
    for text in (answer.err, answer.out, page.read_text()):
        assert "the agent exited with" in text
        assert "agent.sh is not in the copy" in text
    assert " \n" not in answer.out


def test_a_task_given_as_a_file_is_told_of_the_flag(project):
    assert "--task 'Fix the tests'" in project.run("loop", "Fix the tests", "--agent", "true").err


def test_a_loop_on_a_task_can_be_frozen_again_and_checked_though_it_has_no_file(project):
    project.shop({"trueloop.yaml": ""}).commit({"trueloop.yaml": None})
    assert project.loop(reply(conflict="a test is wrong"), "--task", "Fix").json["outcome"] == "conflict"
    project.write({"tests/test_shop.py": project.read("tests/test_shop.py") + "# Settled.\n"})
    assert project.freeze("--again").json["version"] == 2
    assert project.check().json["version"] == 2
