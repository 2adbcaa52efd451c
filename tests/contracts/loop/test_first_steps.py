"""`demo`, `init`, `doctor` and `draft`."""

import json

from support.project import FIXED_SHOP, SHOP, by_round, edit, reply

ANALYSIS = "printf '# Scope\\n# Modules\\n# Failing paths\\n# Compatibility\\n' > contracts/tax.analysis.md"
TESTS = "printf 'import unittest\\nfrom tax import tax\\nclass T(unittest.TestCase):\\n  def test_tax(self): "
TESTS += "self.assertEqual(tax(500), 50)\\n' > tests/test_tax.py"
PRODUCT = "printf 'def tax(net):\\n    return net // 10\\n' > tax.py"


def drafted(tests):
    contract = {"criteria": [{"text": "A tenth", "tests": tests}], "sandbox": {"write": ["/"]}}
    return f"mkdir -p contracts; echo '{json.dumps(contract)}' > contracts/tax.yaml"


def test_the_demo_finds_a_weak_test_and_says_that_it_is_scripted(project):
    answer = project.run("demo", "--json")
    assert [round_["proof"]["level"] for round_ in answer.json["rounds"]] == ["unproved", "gaps", "proved"]
    assert "scripted" in answer.err and not project.state.exists()


def test_init_writes_a_contract_that_freezes_and_keeps_what_is_there(project):
    project.shop({"AGENTS.md": "# Ours\n"}).write({"trueloop.yaml": None})
    assert project.run("init", "--task", "Fix: the 'total'\n# and 运费", "--agents-md").code == 0
    assert len(project.freeze().json["failing"]) == 2
    rules = project.read("AGENTS.md")
    assert (project.run("init").code, project.run("init", "--agents-md").code) == (2, 0)
    assert project.read("AGENTS.md") == rules and rules.startswith("# Ours\n") and "trueloop check" in rules


def test_doctor_fails_only_on_what_is_broken(project):
    assert project.run("doctor").code == 0
    project.env["TRUELOOP_HOME"] = "/dev/null/state"
    answer = project.run("doctor", "--json")
    assert (answer.code, [c["name"] for c in answer.json["checks"] if c["state"] == "broken"]) == (4, ["ledger"])


def test_init_asks_for_the_task_only_if_none_was_given(project):
    project.shop().write({"trueloop.yaml": None})
    assert "say what the task is" in project.run("init").out
    assert "say what the task is" not in project.run("init", "other.yaml", "--task", "Fix the total").out


def test_a_draft_is_tests_and_a_contract_and_no_product_code(project):
    first = f"{drafted(['test_vat'])}; {TESTS}; {PRODUCT}"
    second = f'grep -q "no such test" "$TRUELOOP_BRIEF" && {{ {drafted(["test_tax"])}; {ANALYSIS}; {PRODUCT}; }}'
    answer = project.shop().run("draft", "Tax", "--agent", by_round(first, second), "--html", project.top / "d.html")
    assert "test_tax" in (project.top / "d.html").read_text()
    assert (answer.code, "tax.py" in answer.out.partition("Left out")[2]) == (0, True), answer
    written = project.git("status", "--porcelain", "-uall").split()[1::2]
    assert written == ["contracts/tax.analysis.md", "contracts/tax.yaml", "tests/test_tax.py"]
    assert "sandbox" not in project.read("contracts/tax.yaml")
    told = f'grep -q "Failing paths" "$TRUELOOP_BRIEF" && {PRODUCT}'
    assert project.loop(told, "contracts/tax.yaml").json["outcome"] == "done"


def test_a_draft_in_which_nothing_fails_has_to_say_why(project):
    project.shop({"shop.py": FIXED_SHOP, "tax.py": f"{SHOP}\ntax = lambda net: net // 10\n"})
    agent = by_round(f"{drafted(['test_tax'])}; {ANALYSIS}; {TESTS}", reply(nothing_fails="It is a refactoring."))
    draft = project.run("draft", "Tax", "--agent", agent, "--json").json
    assert (draft["state"], draft["guards"]) == ("done", ["tests/test_tax.py::T::test_tax"])
    assert "It is a refactoring." in draft["why"] and "--allow-green" in project.run("show", draft["id"]).out


def test_a_draft_may_edit_an_old_test_and_leave_a_criterion_to_a_person(project):
    project.shop({"shop.py": FIXED_SHOP})
    dearer = edit("7), 21", "7), 28", "tests/test_shop.py")
    agent = f"{drafted([])}; {ANALYSIS}; echo 'See __init__.py' >> contracts/tax.analysis.md; {dearer}"
    answer = project.run("draft", "Tax", "--agent", agent)
    assert answer.code == 0 and "7), 28" in project.read("tests/test_shop.py")
    for words in ("Your requirement", "See __init__.py", "now expect something else", "left to a person"):
        assert words in answer.out


def test_a_limit_that_drafting_a_suite_would_not_keep_is_refused(project):
    answer = project.run("draft", "Tax", "--agent", "true", "--suite", "suite.yaml", "--usd", 1)
    assert (answer.code, "--usd" in answer.err) == (2, True)
