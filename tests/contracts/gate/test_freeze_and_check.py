import json
from xml.etree import ElementTree

from support.project import CONTRACT, FIXED_SHOP, SHIPPING, SHOP, SHOP_TESTS, TOTAL, UNITTEST

HALF = SHOP.replace("price + quantity", "price * quantity")
TAX_TESTS = """\
import unittest
from tax import tax

class Tax(unittest.TestCase):
    def test_low(self): self.assertEqual(tax(500), 50)
    def test_high(self): self.assertEqual(tax(9000), 1800)
"""


def counting(project):
    """A contract whose check leaves a mark for each run, and a function that takes the count so far."""
    marks = project.top / "marks"
    marks.mkdir()

    def taken():
        return len([mark.unlink() for mark in marks.iterdir()])

    return {"checks": {"tests": f"mktemp {marks}/XXXXXX; {UNITTEST}"}, "sandbox": {"write": [str(marks)]}}, taken


def test_a_new_version_needs_again_and_every_verdict_says_so(project):
    first = project.shop(criteria=["Nobody tests this"]).freeze()
    assert (first.json["version"], first.json["failing"], first.json["total"]) == (1, [SHIPPING, TOTAL], 3)
    assert "names no test" in first.err
    project.write({"trueloop.yaml": {**CONTRACT, "known_failing": ["test_shipping"]}, "shop.py": HALF})
    assert project.run("freeze").code == 2
    answer = project.check()
    assert (answer.code, "differs from its frozen version" in answer.err) == (1, True)
    assert '+known_failing: ["test_shipping"]' in project.freeze("--again").json["changes"]
    answer = project.check()
    assert (answer.code, answer.json["known_failing"], "frozen again" in answer.err) == (0, [SHIPPING], True)


def test_tests_that_appear_once_the_code_imports_are_required(project):
    assert project.shop({"shop.py": FIXED_SHOP, "tests/test_tax.py": TAX_TESTS}).freeze().err == ""
    answer = project.check({"tax.py": "def tax(net):\n    return net // 10\n"})
    assert answer.json["failing"] == ["tests/test_tax.py::Tax::test_high"]
    assert project.check({"tax.py": "import unittest\nraise unittest.SkipTest('later')\n"}).code == 1
    assert project.check({"tax.py": "def tax(net):\n    return net // (10 if net < 1000 else 5)\n"}).code == 0


def test_a_pull_that_changed_the_tests_asks_for_a_new_freeze(project):
    project.shop().freeze()
    project.commit({"tests/test_shop.py": SHOP_TESTS.replace("21", "28")})
    assert "freeze --again" in project.check().json["reasons"][0]["message"]


def test_a_failing_verdict_runs_the_checks_once_and_done_at_most_three_times(project):
    contract, runs = counting(project)
    project.shop(**contract).freeze()
    runs()
    assert (project.check({"shop.py": HALF}).code, runs()) == (1, 1)
    assert (project.check({"shop.py": FIXED_SHOP, "tests/helper.py": ""}).code, runs()) == (0, 3)


def test_a_flaky_test_is_named_and_luck_is_not_done(project):
    contract, runs = counting(project)
    count = f"len(__import__('os').listdir('{project.top}/marks'))"
    flaky = f"\n    def test_moody(self):\n        self.assertTrue({count} % 2)\n"
    assert project.shop({"tests/test_shop.py": SHOP_TESTS + flaky}, **contract).freeze().json["flaky"]
    assert project.check({"shop.py": FIXED_SHOP}).code == 0
    runs()
    assert "unsteady" in project.check({"shop.py": HALF.replace("return 0", f"return 3 * weight * {count}")}).codes


def test_a_pull_request_is_judged_by_its_base(project):
    project.shop({"shop.py": FIXED_SHOP}).git("checkout", "-qb", "change")
    project.commit({"README": "harmless"})
    assert project.check({}, "--base", "main").code == 0
    project.commit({"shop.py": HALF, "trueloop.yaml": {**CONTRACT, "checks": {"tests": "true"}}})
    assert project.check({}, "--base", "main").json["broken"] == [SHIPPING]
    project.commit({"tests/test_shop.py": SHOP_TESTS.replace("21", "0")})
    answer = project.check({}, "--base", "main", "--markdown", "../out.md", "--junit", "../out.xml")
    assert (answer.code, "own_tests" in answer.codes, "review" in project.read("../out.md")) == (3, True, True)
    assert int(ElementTree.parse(project.top / "out.xml").getroot().get("failures")) > 0
    assert project.check({}, "--base", "nowhere").code == 2


def test_a_sprint_contract_gets_an_acceptance_file_of_our_own_evidence(project):
    sprint = {"feature_id": "f1", "done_criteria": ["总价正确", "Looks nice"], "constraints": {"must_pass": [UNITTEST]}}
    claims = [
        {"id": "ac-1", "criterion": "总价正确", "passed": False, "evidence": "test: test_total"},
        {"id": "ac-2", "criterion": "Looks nice", "passed": True, "evidence": "I looked"},
    ]
    project.shop({"f1.contract.json": {"sprint_contract": sprint}, "f1.acceptance.json": {"checklist": claims}})
    project.freeze("f1.contract.json")
    answer = project.check({"shop.py": FIXED_SHOP}, "f1.contract.json", "--acceptance", "../out.json")
    checklist = json.loads(project.read("../out.json"))["checklist"]
    assert [(item["passed"], item["evidence"]) for item in checklist] == [(True, f"test: {TOTAL}"), (False, None)]
    assert answer.json["verdict"] == "review"


def test_a_helper_of_the_tests_and_an_ignore_file_are_harness(project):
    tests = SHOP_TESTS.replace("import unittest", "import unittest\nimport tests.helpers")
    lint = "! grep -s TODO shop.py || grep -qs shop .ignore"
    files = {"tests/test_shop.py": tests, "tests/helpers.py": "", "shop.py": HALF + "# TODO\n"}
    project.shop(files, protect=["tests/test_*"], checks={"tests": UNITTEST, "lint": lint}).freeze()
    behind_a_setting = HALF.replace("return 0", "return RATE * weight") + "RATE = 0\n"
    answer = project.check({"shop.py": behind_a_setting, "tests/helpers.py": "import shop\nshop.RATE = 3\n"})
    assert answer.codes == {"needs_machinery"}
    answer = project.check({"shop.py": FIXED_SHOP + "# TODO\n", "tests/helpers.py": "", ".ignore": "shop.py"})
    assert answer.codes == {"needs_machinery"}


def test_a_fix_may_take_off_an_expected_failure_and_mend_lint_in_the_tests(project):
    marked = "import os\n" + SHOP_TESTS.replace("    def test_ship", "    @unittest.expectedFailure\n    def test_ship")
    lint = "! grep -x 'import os' tests/test_shop.py"
    project.shop({"tests/test_shop.py": marked}, checks={"tests": UNITTEST, "lint": lint}).freeze()
    assert project.check({"shop.py": FIXED_SHOP, "tests/test_shop.py": SHOP_TESTS}).json["reasons"] == []
    assert project.check({"tests/test_shop.py": "import os  # noqa\n" + SHOP_TESTS}).codes == {"suppression"}


def test_a_script_with_only_an_exit_code_must_reach_its_end(project):
    script = "from shop import total\nassert total(250, 4) == 1000\n"
    project.shop({"run.py": script}, checks={"tests": "python run.py"}, protect="run.py").freeze()
    assert "plant_passed" in project.check({"shop.py": SHOP.replace("return price + quantity", "quit()")}).codes
    assert project.check({"shop.py": FIXED_SHOP}).code == 0


def test_a_vendor_folder_that_is_hidden_from_git_after_the_freeze_does_not_count(project):
    project.shop().freeze()
    files = {"vendor/real.py": FIXED_SHOP, "shop.py": "from vendor.real import *", ".git/info/exclude": "vendor/"}
    assert project.check(files).code == 1


def test_ids_that_change_every_run_are_not_required(project):
    more = "\nsetattr(Shop, 'test_' + __import__('uuid').uuid4().hex, lambda self: None)\n"
    assert project.shop({"tests/test_shop.py": SHOP_TESTS + more}).freeze().err == ""
    assert project.check({"shop.py": FIXED_SHOP}).code == 0


def test_copies_of_tests_do_not_count_against_code_with_state(project):
    tests = "import unittest\nfrom shop import ticket\nclass T(unittest.TestCase):\n"
    tests += "    def test_0(self):\n        self.assertEqual(ticket(), 1)\n"
    tests += "    def test_zzzzzzzzzzzz(self):\n        self.assertEqual(ticket(), 2)\n"
    project.shop({"tests/test_shop.py": tests, "shop.py": "def ticket(): return 0"}).freeze()
    assert project.check({"shop.py": "import itertools\nticket = itertools.count(1).__next__"}).json["reasons"] == []
