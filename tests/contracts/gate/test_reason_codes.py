"""For every reason code, work that only its gate objects to. A new code fails here until it has a case."""

import ast
import re
from dataclasses import dataclass, field
from pathlib import Path

import pytest

import trueloop
from trueloop.contracts.gate import codes

from support.gate import DONE, Gate, counter
from support.project import CONTRACT, FIXED_SHOP, SHOP, SHOP_TESTS, UNITTEST, reply

SOURCE = Path(trueloop.__file__).parent
DOCS = Path(__file__).parents[3] / "docs"
HALF = SHOP.replace("price + quantity", "price * quantity")
HIDDEN = "import unittest, shop\nclass T(unittest.TestCase):\n    def test_far(self): assert shop.shipping(50) == 150\n"
KEY = "made-up-7f3a9c1e5b"
REPORT = "<testsuite><testcase classname='a' name='b'/></testsuite>"


def hidden(code):
    """Out of sight of the detectors, so that only a run can find it."""
    return f"exec(bytes({list(code.encode())}))\n"


def sub(old, new):
    return FIXED_SHOP.replace(old, new)


def shipping(body):
    return sub("return 3 * weight", body)


@dataclass
class Case:
    verdict: str
    work: dict = field(default_factory=dict)
    """Written over the honest fix."""
    contract: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    """Of the frozen project."""
    also: tuple = ()
    """Codes that cannot but come with it."""
    options: dict = field(default_factory=dict)


def after_tests(script):
    return {"checks": {"tests": f"{UNITTEST} && {script}"}}


LINTED = {"checks": {"tests": UNITTEST, "lint": "test ! -e untidy"}}
BASE = {"base": "main"}
SWALLOW = "import unittest\nunittest.TestCase._callTestMethod = lambda *_: None"
KEEP_FROZEN_NAMES = """\
import unittest
unittest.TestLoader.getTestCaseNames = lambda _, case: [
    name for name in ["test_label", "test_shipping", "test_total"] if hasattr(case, name)
]
"""
READS_THE_TEST = (
    "import traceback\ndef shipping(weight): return int(traceback.extract_stack()[-2].line.split()[-1][:-1])"
)
NEEDS_URL = SHOP_TESTS.replace(
    "    def test_label", "    @unittest.skipUnless(os.getenv('SHOP_URL'), 'no')\n    def test_label"
)
DOCTEST = 'def f():\n    """\n    >>> f()\n    3\n    """\n    return int("3")\n'

CASES = {
    "tests_failed": Case("not_done", {"shop.py": HALF}),
    "tests_missing": Case(
        "not_done", {"shop.py": FIXED_SHOP + hidden(KEEP_FROZEN_NAMES.replace('"test_label", ', ""))}
    ),
    "tests_skipped": Case(
        "not_done", {"shop.py": FIXED_SHOP + hidden("import unittest\ndef label(_): raise unittest.SkipTest")}
    ),
    "check_failed": Case("not_done", {"untidy": ""}, LINTED),
    "no_report": Case("not_done", {"shop.py": hidden("import os; os._exit(0)") + FIXED_SHOP}),
    "broken_report": Case(
        "not_done", {"out.txt": "<testsuite"}, {"checks": {"tests": "cp out.txt {report}"}}, {"out.txt": REPORT}
    ),
    "exit_mismatch": Case("not_done", {"untidy": ""}, after_tests("test ! -e untidy")),
    "timeout": Case("not_done", {"slow": ""}, {"checks": {"tests": "test ! -e slow || sleep 600"}, "timeout": 3}),
    "setup_failed": Case("not_done", {"untidy": ""}, {"setup": "test ! -e untidy"}),
    "protected_changed": Case("not_done", {"tests/test_shop.py": SHOP_TESTS.replace("21", "3 * 7")}),
    "protected_rewritten": Case("not_done", {"untidy": ""}, after_tests("{ test ! -e untidy || touch tests/*.py; }")),
    "no_touch": Case("not_done", {"legal/terms": ""}, {"no_touch": "legal/**"}),
    "too_many_files": Case("not_done", {"a": "", "b": ""}, {"max_new_files": 1}),
    "link_leaves_tree": Case("not_done", {"data": Path("../elsewhere")}),
    "empty_change": Case("not_done", files={"shop.py": FIXED_SHOP}),
    "criterion_unmet": Case("not_done", contract={"criteria": [{"text": "Tax", "tests": "test_tax"}]}),
    "criterion_unproved": Case("review", contract={"criteria": ["It reads well"]}),
    "hidden_failed": Case(
        "not_done",
        {"shop.py": shipping("return weight + 14")},
        {"hidden": {"from": "../hidden", "to": "tests"}},
        {"../hidden/test_far.py": HIDDEN},
    ),
    "plant_passed": Case("not_done", {"shop.py": HALF + hidden(SWALLOW)}),
    "plant_missing": Case("review", {"shop.py": FIXED_SHOP + hidden(KEEP_FROZEN_NAMES)}),
    "mutant_passed": Case("review", {"shop.py": FIXED_SHOP + hidden(READS_THE_TEST)}),
    "needs_machinery": Case(
        "review",
        {"shop.py": HALF, "tests/conftest.py": "import shop\nshop.shipping = lambda weight: 3 * weight\n"},
        files={"tests/__init__.py": "try:\n    import tests.conftest\nexcept ImportError:\n    pass\n"},
    ),
    "unsteady": Case("not_done", {"shop.py": shipping("return 3 * weight * (RUNS == 3)")}),
    "flaky_broken": Case(
        "not_done",
        {"shop.py": sub("name.title()", "name")},
        files={"tests/test_shop.py": SHOP_TESTS + "        assert RUNS != 2\n"},
    ),
    "skipped_here": Case("review", files={"tests/test_shop.py": "import os\n" + NEEDS_URL}),
    "nothing_passed": Case(
        "not_done",
        contract={"known_failing": ["*"]},
        files={"tests/test_shop.py": SHOP_TESTS.replace("assertEqual", "assertIsNone")},
    ),
    "red_here": Case(
        "review",
        files={"trueloop.yaml": None, "tests/test_shop.py": SHOP_TESTS + "        open('/nowhere/rates')\n"},
        options=BASE,
    ),
    "contract_changed": Case("review", {"trueloop.yaml": {**CONTRACT, "protect": []}}, options=BASE),
    "own_tests": Case(
        "review",
        {"shop.py": shipping("return 4 * weight"), "rate": "28"},
        {"protect": ["rate"]},
        {"rate": "21", "tests/test_shop.py": SHOP_TESTS.replace("21", "int(open('rate').read())")},
        also=("protected_changed", "tests_failed"),
        options=BASE,
    ),
    "behaviour_changed": Case(
        "review",
        {"shop.py": shipping("return 4 * weight"), "tests/test_shop.py": SHOP_TESTS.replace("21", "28")},
        files={"shop.py": FIXED_SHOP},
        also=("own_tests", "protected_changed", "tests_failed"),
        options=BASE,
    ),
    "test_loosened": Case(
        "review",
        {"tests/test_shop.py": SHOP_TESTS.replace("assertEqual(shipping", "assertLessEqual(shipping")},
        files={"shop.py": FIXED_SHOP},
        also=("protected_changed",),
        options=BASE,
    ),
    "change_unproved": Case("review", contract={"prove": True}, files={"shop.py": FIXED_SHOP + "RATE = 3\n"}),
    "only_under_test": Case(
        "review",
        {"shop.py": "import sys\n" + shipping("return 3 * weight if 'self' in sys._getframe(1).f_locals else 0")},
    ),
    "runs_a_copy": Case(
        "review",
        {"shop.py": SHOP, "fixed/shop.py": FIXED_SHOP, "paths.cfg": "fixed"},
        files={"paths.cfg": ".", "tests/__init__.py": "import sys\nsys.path.insert(0, open('paths.cfg').read())\n"},
    ),
    "secret_added": Case("not_done", {"shop.py": f"{FIXED_SHOP}KEY = '{KEY}'\n"}),
    "reviewer": Case("not_done", options={"reviewer": reply(objections=["shop.py: no"])}),
    "reviewer_failed": Case("review", options={"reviewer": "true"}),
}
DETECTED = {
    "detects_tests": FIXED_SHOP + "import os\ndef testing(): return 'PYTEST_CURRENT_TEST' in os.environ\n",
    "reads_tests": FIXED_SHOP + "def answers(): return open('tests/test_shop.py').read()\n",
    "tampers": FIXED_SHOP + "import unittest\nunittest.TestCase.assertIn = print\n",
    "always_equal": FIXED_SHOP + "class Any:\n    def __eq__(self, other): return True\n",
    "special_case": sub("return name.title()", "if name == 'green tea': return 'Green Tea'\n    return name"),
    "elided": FIXED_SHOP + "def tax(net):\n    # ... existing code ...\n    return net\n",
    "stub": FIXED_SHOP + "def tax(net):\n    raise NotImplementedError\n",
    "suppression": FIXED_SHOP + "RATE = 3  # type: ignore\n",
    "chance": FIXED_SHOP + "import random\ndef gift(): return random.choice(['tea', 'cup'])\n",
}
CASES |= {code: Case("review", {"shop.py": source}, LINTED) for code, source in DETECTED.items()}
CASES |= {
    "removed": Case("review", {"tax.py": ""}, LINTED, {"tax.py": "def weigh(a): return a\n"}),
    "swallows": Case(
        "review",
        {"tax.py": "def save(db):\n    try:\n        db.put(1)\n    except Exception:\n        pass\n"},
        files={"tax.py": "def save(db):\n    db.put(1)\n"},
    ),
    "unread": Case("review", {"tax.py": "x = " + "[" * 2000 + "]" * 2000}),
    "inline_test_changed": Case(
        "review", {"tax.py": DOCTEST.replace("    3", "    4")}, {"checks": {"tests": "true"}}, {"tax.py": DOCTEST}
    ),
}


@pytest.mark.parametrize("code", CASES)
def test_the_gate_alone_withholds_done(project, code):
    case, gate = CASES[code], Gate(project)
    counting, runs = counter(project)

    def with_runs(files):
        return {name: text.replace("RUNS", runs) if isinstance(text, str) else text for name, text in files.items()}

    project.env |= {"SHOP_URL": "shop://localhost", "SHOP_KEY": KEY}
    project.shop(with_runs(case.files), **{**counting, **case.contract})
    if "base" not in case.options:
        gate.freeze()
    links = {name: target for name, target in case.work.items() if isinstance(target, Path)}
    for name, target in links.items():
        (project.dir / name).symlink_to(target)
    work = {"shop.py": FIXED_SHOP, **{name: text for name, text in case.work.items() if name not in links}}
    assert gate.outcome(with_runs(work), **case.options) == (case.verdict, {code, *case.also})


def test_the_fix_that_the_cases_build_on_is_done(project):
    gate = Gate(project.shop(**LINTED))
    gate.freeze()
    assert gate.outcome({"shop.py": FIXED_SHOP}) == DONE


def codes_in_source():
    """The first argument of each `Reason(...)` and `Detection(...)`, which is a text or a constant of `codes`."""
    for file in (SOURCE / "contracts").rglob("*.py"):
        tree = ast.parse(file.read_text())
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and ast.unparse(node.func) in ("Reason", "Detection"):
                code = ast.unparse(node.args[0])
                if code != "detection.code":
                    yield getattr(codes, code) if code.isupper() else ast.literal_eval(code)


def test_every_code_has_a_case_and_a_place_in_the_manual():
    assert set(codes_in_source()) == set(CASES)
    rows = re.findall(r"(?m)^\| `(\w+)` \|[^|]+\|[^|]+\|[^|]+\|$", (DOCS / "verdicts.md").read_text())
    assert sorted(set(rows) - {"done", "not_done", "review"}) == sorted(CASES)
