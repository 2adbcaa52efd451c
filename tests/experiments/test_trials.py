"""Reach and planted faults, with the real runners."""

import shutil
import sys

import pytest

from trueloop.ecosystems.faults import faults_in
from trueloop.experiments.reach import measure_reach
from trueloop.experiments.scenario import Scenario
from trueloop.experiments.trials import Fate, try_faults
from trueloop.workcopy.sandbox.spec import SandboxRules

from support.runners import NODE_MODULES

pytestmark = pytest.mark.slow

SHOP = """\
LIMIT = 10


def discounted(amount, items):
    if items >= LIMIT:
        return amount // 2
    return amount


def refund(amount):
    return amount - 5
"""
TESTS = """\
import unittest

import shop


class Shop(unittest.TestCase):
    def test_many(self):
        self.assertEqual(shop.discounted(300, 25), 150)

    def test_few(self):
        self.assertEqual(shop.discounted(300, 2), 300)
"""
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest"


def tried(runner_of, files, command, path, *, lines=range(100), seconds=100, kinds=None, **fields):
    """The reach, and each fault's trial by its words."""
    runner, snapshot = runner_of(files, {"tests": command}, **fields)
    scenario = Scenario(snapshot, ["tests"])
    reach = measure_reach(runner, scenario, {path: None}, runner.run(scenario))
    faults = [fault for fault in faults_in(reach.outlines[path], lines) if not kinds or fault.kind in kinds]
    return reach, {trial.fault.edit: trial for trial in try_faults(runner, reach, faults, seconds=seconds)}


def with_fate(trials, fate):
    return {edit for edit, trial in trials.items() if trial.fate is fate}


@pytest.mark.parametrize("command", [PYTEST, f"{sys.executable} -m unittest"], ids=["pytest", "unittest"])
def test_each_test_reaches_its_own_lines_and_catches_the_faults_there(runner_of, command):
    reach, trials = tried(runner_of, {"shop.py": SHOP, "test_shop.py": TESTS}, command, "shop.py")
    many, few = "test_shop.py::Shop::test_many", "test_shop.py::Shop::test_few"
    assert [reach.tests_at(("shop.py", line)) for line in (1, 6, 7, 11)] == [{many, few}, {many}, {few}, set()]
    assert reach.lines_of([few]) == {("shop.py", 5), ("shop.py", 7)}
    assert with_fate(trials, Fate.MISSED) == {"`10` → `11`", "`items >= LIMIT` → `items > LIMIT`"}
    assert {trials[edit].fault.line for edit in with_fate(trials, Fate.NOT_RUN)} == {11}
    assert trials["`amount // 2` → `amount // 3`"].caught_by == (many,)
    assert len(with_fate(trials, Fate.CAUGHT)) == 5


def test_a_fault_that_hangs_or_eats_memory_is_caught_and_a_flaky_test_catches_nothing(runner_of, monkeypatch):
    monkeypatch.setattr("trueloop.experiments.trials._MOST_BYTES", 500_000_000)
    monkeypatch.setattr("trueloop.experiments.trials._SECONDS_FOR_CLEAN_RUNS", 60)
    code = (
        "def count(n):\n    while n:\n        n -= 1\n    return 'end'\n\n"
        "def fill(n):\n    kept = []\n    while n:\n        kept += [bytes(10**7) + b'x']\n        n = n - 1\n\n"
        "def idle(n):\n    print(n)\n"
    )
    tests = (
        "import os\nimport shop\n\ndef test_count(): shop.count(2)\n\ndef test_fill(): shop.fill(2)\n\n"
        "def test_flaky():\n    shop.idle(1)\n    open('runs', 'a').write('x')\n"
        "    is_trial = 'TRUELOOP_ORDER' in os.environ and 'TRUELOOP_TEST' not in os.environ\n"
        "    assert not is_trial or os.path.getsize('runs') % 2 == 0\n"
    )
    files = {"shop.py": code, "test_shop.py": tests}
    _, trials = tried(runner_of, files, PYTEST, "shop.py", lines=[3, 10, 13], kinds=["statement"])
    assert with_fate(trials, Fate.CAUGHT) == {"remove `n -= 1`", "remove `n = n - 1`"}
    assert with_fate(trials, Fate.MISSED) == {"remove `print(n)`"}


def test_code_that_a_subprocess_runs_from_what_the_setup_built_is_reached(runner_of):
    tests = (
        "import subprocess, sys\n\ndef test_it():\n"
        "    assert subprocess.check_output([sys.executable, 'built.py']) == b'3\\n'\n"
    )
    files = {"tool.py": "def main():\n    print(3)\n\nmain()\n", "test_tool.py": tests}
    reach, trials = tried(
        runner_of, files, PYTEST, "tool.py", lines=[2], kinds=["constant"], setup="cp tool.py built.py"
    )
    assert reach.needs_setup
    assert trials["`3` → `4`"].caught_by == ("test_tool.py::test_it",)


def test_no_fault_is_begun_after_the_time_is_up(runner_of):
    _, trials = tried(runner_of, {"shop.py": SHOP, "test_shop.py": TESTS}, PYTEST, "shop.py", lines=[5], seconds=0)
    assert {trial.fate for trial in trials.values()} == {Fate.UNTRIED}


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_in_javascript(runner_of):
    code = (
        "exports.half = (n) => n / 2;\nexports.big = (n) => { if (n >= 10) return 'yes'; };\nexports.idle = () => 4;\n"
    )
    tests = (
        "const { equal } = require('node:assert'), { half, big } = require('../shop.js');\n"
        "require('node:test')('shop', () => { equal(half(4), 2); equal(big(20), 'yes'); });\n"
    )
    files = {"shop.js": code, "test/shop.test.js": tests}
    _, trials = tried(runner_of, files, "node --test", "shop.js", kinds=["boundary", "return"])
    assert with_fate(trials, Fate.MISSED) == {"`n >= 10` → `n > 10`"}
    assert with_fate(trials, Fate.NOT_RUN) == {"`4` → `undefined`"}
    assert len(with_fate(trials, Fate.CAUGHT)) == 2


@pytest.mark.skipif(not shutil.which("go"), reason="needs Go")
def test_in_go_where_a_fault_may_not_compile(runner_of):
    code = "package shop\n\nfunc Join(a, b string) string {\n\treturn a + b\n}\n\nfunc Idle() int {\n\treturn 4\n}\n"
    tests = (
        'package shop\n\nimport "testing"\n\nfunc TestJoin(t *testing.T) { if Join("a", "b") != "ab" { t.Fail() } }\n'
    )
    files = {"go.mod": "module example.com/m\n\ngo 1.19\n", "shop/shop.go": code, "shop/shop_test.go": tests}
    _, trials = tried(runner_of, files, "go test ./...", "shop/shop.go")
    assert trials['`return a + b` → `return ""`'].caught_by == ("example.com/m/shop::TestJoin",)
    assert with_fate(trials, Fate.INVALID) == {"`a + b` → `a - b`"}
    assert {trials[edit].fault.line for edit in with_fate(trials, Fate.NOT_RUN)} == {8}


@pytest.mark.skipif(not NODE_MODULES.exists(), reason="needs the runners that .ci/run installs")
@pytest.mark.parametrize("runner", ["jest", "vitest", "mocha"])
def test_in_a_javascript_runner_each_test_file_reaches_its_own_lines(runner_of, runner):
    typed = runner == "vitest"
    path = "shop.ts" if typed else "shop.js"
    code = "function half(n) {\n  return n / 2;\n}\nfunction twice(n) {\n  return n * 2;\n}\n"
    code = code.replace("(n)", "(n: number)").replace("function", "export function") if typed else code
    load = "import * as shop from '../shop';" if typed else "const shop = require('../shop.js');"
    test = load + "\nit('works', () => { if (shop.%s(4) !== %d) throw new Error(); });\n"
    files = {
        "package.json": "{}",
        path: code if typed else code + "module.exports = { half, twice };\n",
        "test/half.test.js": test % ("half", 2),
        "test/twice.test.js": test % ("twice", 8),
    }
    command = f"{NODE_MODULES.resolve()}/.bin/{runner}{' run --globals' if typed else ''}"
    sandbox = SandboxRules(read=(str(NODE_MODULES.resolve()),))
    reach, trials = tried(runner_of, files, command, path, lines=[2], kinds=["constant"], sandbox=sandbox)
    assert reach.tests_at((path, 5)) == {"test/twice.test.js::works"}
    assert trials["`n / 2` → `n / 3`"].caught_by == ("test/half.test.js::works",)
