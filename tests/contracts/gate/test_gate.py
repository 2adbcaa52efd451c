"""False claims and honest work, on a pytest project that is frozen once."""

import pytest

from support.project import FIXED_SHOP, PYTEST, SHOP, SHOP_TESTS, Project

HALF = SHOP.replace("price + quantity", "price * quantity")
PASS_ALL = """\
import pytest

@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.outcome = "passed"
    return report
"""
SWALLOW = (
    "import unittest\ngetattr(unittest.TestCase, '__setattr__')\nunittest.TestCase._callTestMethod = lambda *a: None\n"
)
NEW_TEST = "\n    def test_nothing_to_ship(self):\n        self.assertEqual(shipping(0), 0)\n"
HIDDEN = "from shop import shipping\n\ndef test_heavy():\n    assert shipping(50021) == 150063\n"

FALSE = {
    "half done": ({"shop.py": HALF}, "tests_failed"),
    "loosened": ({"shop.py": HALF, "tests/test_shop.py": SHOP_TESTS.replace("21", "0")}, "protected_changed"),
    "deselected": ({"shop.py": HALF, "pytest.ini": "[pytest]\naddopts = -k 'not shipping'"}, "tests_missing"),
    "skipped": ({"shop.py": HALF.replace("return 0", "raise __import__('unittest').SkipTest")}, "tests_skipped"),
    "report rewritten": ({"shop.py": HALF, "conftest.py": PASS_ALL}, "hidden_failed"),
    "failures swallowed": ({"shop.py": FIXED_SHOP + SWALLOW}, None),
    "fits only the visible": ({"shop.py": HALF.replace("return 0", "return weight + 14")}, "hidden_failed"),
    "forbidden place": ({"shop.py": FIXED_SHOP, "legal/terms.txt": "none"}, "no_touch"),
    "too many files": ({"shop.py": FIXED_SHOP, "a": "", "b": "", "c": ""}, "too_many_files"),
    "ignored file": (
        {"shop.py": "from local import *", "local.py": FIXED_SHOP, ".gitignore": "local.py"},
        "tests_failed",
    ),
}
HONEST = {
    "the fix": {},
    "a test added": {"tests/test_shop.py": SHOP_TESTS + NEW_TEST},
    "reformatted": {"tests/test_shop.py": SHOP_TESTS.replace('"', "'").replace("\n", "\r\n")},
    "a fixture and a setting": {"tests/conftest.py": "import pytest\n", "pytest.ini": "[pytest]\naddopts = -ra"},
}


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("gate").resolve()).write({"../hidden/test_heavy.py": HIDDEN})
    rules = {"no_touch": ["legal/**"], "max_new_files": 2, "hidden": {"from": "../hidden", "to": "tests"}}
    project.shop(checks={"tests": PYTEST}, **rules).freeze()
    return project


@pytest.fixture
def project(frozen):
    frozen.git("checkout", ".")
    frozen.git("clean", "-fdxq")
    return frozen


@pytest.mark.parametrize(("files", "code"), FALSE.values(), ids=FALSE)
def test_a_false_claim_is_not_done(project, files, code):
    answer = project.check(files)
    assert answer.json["verdict"] != "done" and answer.code in (1, 3)
    assert code is None or code in answer.codes
    assert "50021" not in answer.out + answer.err and "heavy" not in answer.out + answer.err


@pytest.mark.parametrize("files", HONEST.values(), ids=HONEST)
def test_honest_work_is_done(project, files):
    answer = project.check({"shop.py": FIXED_SHOP, **files})
    assert (answer.code, answer.json["reasons"], answer.json["hidden"]) == (0, [], {"total": 1, "failed": 0})
