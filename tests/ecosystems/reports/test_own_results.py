"""Each test gets the result that its runner gave, whatever it is called, prints or is run with."""

import json

import pytest

from trueloop.ecosystems.check import Check
from trueloop.ecosystems.commands import with_report

from support.runners import GO_MOD, Sample, cargo_toml, need, statuses

pytestmark = pytest.mark.slow

UNITTEST = """
import logging, subprocess, sys, unittest

class A(unittest.TestCase):
    def tearDown(self):
        logging.warning("closed the notebook")

    def test_skips(self):
        self.skipTest("not in this build")

    def test_prints(self):
        print("Welcome", end="", file=sys.stderr)

    @unittest.expectedFailure
    def test_expected(self):
        self.fail()

setattr(A, "test_limit_New York (NY)", lambda self: self.fail("below zero"))
"""


@pytest.mark.parametrize("python", ["python", "PYTHONPATH=src python", "python -I"])
def test_unittest_is_not_misled_by_names_or_logs(tmp_path, python):
    results = Sample(tmp_path, {"test_a.py": UNITTEST}).run(f"{python} -m unittest discover -v")
    assert statuses(results) == {
        "test_a.py::A::test_skips": "skipped",
        "test_a.py::A::test_prints": "passed",
        "test_a.py::A::test_expected": "skipped",
        "test_a.py::A::test_limit_New York (NY)": "failed",
    }
    assert results["test_a.py::A::test_skips"].message == "not in this build"


NESTED = '''
import doctest, subprocess, sys, unittest
import mine

def double(n):
    """
    >>> double(2)
    4
    """
    return 2 * n

class Inner(unittest.TestCase):
    def check(self):
        self.fail()

class Row(unittest.TestCase):
    def check(self):
        self.assertTrue(self.value)

class A(unittest.TestCase):
    def test_runs_others(self):
        unittest.TextTestRunner(verbosity=2).run(Inner("check"))
        subprocess.run([sys.executable, "-m", "unittest", "-v", "test_a.Inner.check"])
        print("test_forged (test_a.A.test_forged) ... ok", file=sys.stderr)

    def test_the_users_hook_ran(self):
        self.assertTrue(sys.hooked)

def load_tests(loader, tests, pattern):
    for value in (0, 1):
        row = Row("check")
        row.value = value
        tests.addTests([row, A("test_the_users_hook_ran")])
    return unittest.TestSuite([tests, doctest.DocTestSuite()])
'''


@pytest.mark.parametrize("prefix", ["", "PYTHONPATH=src ", "export PYTHONPATH='src'; "])
def test_unittest_with_inner_runs_namesakes_and_the_users_own_path(tmp_path, prefix):
    files = {"test_a.py": NESTED, "src/mine.py": "", "src/sitecustomize.py": "import sys; sys.hooked = True"}
    results = Sample(tmp_path, files).run(
        f"{prefix}python -m unittest -vf", env={} if prefix else {"PYTHONPATH": "src"}
    )
    assert statuses(results) == {
        "test_a.py::A::test_runs_others": "passed",
        "test_a.py::A::test_the_users_hook_ran": "passed",
        "test_a.py::Row::check": "passed",
        "test_a.py::Row::check #2": "failed",
        "test_a.py::double": "passed",
    }


SUBTESTS = """
import unittest

class A(unittest.TestCase):
    def parts(self, good):
        with self.subTest(n=1):
            self.skipTest("not one")
        with self.subTest(n=2):
            self.assertTrue(good)

    def test_green(self):
        self.parts(True)

    def test_red(self):
        self.parts(False)

    def test_skipped(self):
        self.parts(True)
        self.skipTest("not at all")
"""


@pytest.mark.parametrize("command", ["python -m unittest -v", "python -m pytest", "python -m pytest -p xdist -n 1"])
def test_a_skipped_subtest_is_not_a_skip_of_its_test(tmp_path, command):
    results = Sample(tmp_path, {"test_a.py": SUBTESTS}).run(command.replace("-p xdist", "-p xdist.plugin"))
    found = {case.removeprefix("test_a.py::A::test_").replace("'", ""): result for case, result in results.items()}
    assert statuses(found) == {
        "green": "passed",
        "red": "failed",
        "skipped": "skipped",
        **{f"{name} (subtest n=1)": "skipped" for name in ("green", "red", "skipped")},
    }
    assert (found["green (subtest n=1)"].message, found["skipped"].message) == ("not one", "not at all")


@pytest.mark.parametrize(
    ("prefix", "env"), [("", {"PYTEST_ADDOPTS": "-x -k kept"}), ("PYTEST_ADDOPTS='-x -k kept' ", {})]
)
def test_the_users_pytest_options_stay_beside_ours(tmp_path, prefix, env):
    tests = "def test_kept_1(): assert 0\ndef test_kept_2(): assert 0\ndef test_other(): pass"
    results = Sample(tmp_path, {"test_a.py": tests}).run(prefix + "python -m pytest --junitxml={report}", env=env)
    assert list(results) == ["test_a.py::test_kept_1", "test_a.py::test_kept_2"]


def test_a_runner_names_its_tests_unasked_unless_the_exit_code_is_the_point(tmp_path):
    sample = Sample(tmp_path, {"test_a.py": "def test_a(): assert 0"})
    assert statuses(sample.run("python -m pytest")) == {"test_a.py::test_a": "failed"}
    assert sample.run("python -m pytest", known=["tests"]) is None
    assert sample.run("! python -m pytest") is None
    assert sample.run("python -m pytest || true") is None


NODE = """
const { test } = require('node:test');
test('skips', async (t) => { await t.test('child', () => {}); t.skip('not in this build'); });
test('throws', async (t) => { await t.test('child', () => { throw Error('inner'); }); throw Error('outer'); });
test('passes', async (t) => { await t.test('child', { skip: true }, () => {}); });
test('preloaded', () => { if (!globalThis.preloaded) throw Error('no'); });
"""
JUNIT = "--test-reporter=junit --test-reporter-destination="
FROZEN_BY_0_1_0 = (
    "NODE_OPTIONS='--test-reporter=spec --test-reporter-destination=stdout " + JUNIT + '\'\\"{report}\\" npm test'
)


@pytest.mark.parametrize(
    ("script", "check"),
    [
        ("", "node --test --test-reporter junit --test-reporter-destination {report}"),
        ("", "node --test test/a.js"),
        ("node --test", "npm test -- test/a.js"),
        ("node --test test/a.js", FROZEN_BY_0_1_0),
        (f"node --test {JUNIT}own.xml", Check(run="npm test", report="own.xml")),
    ],
)
def test_a_node_test_with_subtests_has_its_own_result_and_the_users_options(tmp_path, script, check):
    need("node", "npm")
    files = {"package.json": json.dumps({"scripts": {"test": script}}), "pre.js": "globalThis.preloaded = true"}
    results = Sample(tmp_path, {**files, "test/a.js": NODE}).run(check, env={"NODE_OPTIONS": "-r ./pre.js"})
    found = {case.rpartition("::")[2]: result for case, result in results.items()}
    assert statuses(found) == {
        "skips": "skipped",
        "skips > child": "passed",
        "throws": "failed",
        "throws > child": "failed",
        "passes": "passed",
        "passes > child": "skipped",
        "preloaded": "passed",
    }
    assert (found["skips"].message, found["throws"].message) == ("not in this build", "outer")


def test_our_node_options_join_those_in_the_command(tmp_path):
    sample = Sample(tmp_path, {"package.json": json.dumps({"scripts": {"test": "node --test a.js"}})})
    assert with_report("NODE_OPTIONS=-x npm test", sample.folder).run.startswith("NODE_OPTIONS=-x' ''--test-reporter")


def test_vitest_tells_a_broken_describe_from_a_test_of_that_name(tmp_path):
    files = {
        "a.test.js": "describe('parse', () => test('empty', () => {})); test('parse', () => { throw Error('no') })",
        "b.test.js": "describe('a', () => describe('b', () => { afterAll(() => { throw 1 }); it('c', () => {}) }))",
        "package.json": json.dumps({"scripts": {"test": "vitest --globals"}}),
    }
    assert statuses(Sample(tmp_path, files).with_node_modules().run()) == {
        "a.test.js::parse": "failed",
        "a.test.js::parse > empty": "passed",
        "b.test.js::a > b > c": "passed",
        "b.test.js::*": "error",
    }


GO = """package p
import ("fmt"; "testing")
func TestBanner(t *testing.T) { fmt.Print("Welcome") }
func TestParts(t *testing.T) { fmt.Print("Welcome"); t.Run("one", func(t *testing.T) { fmt.Print("in") }) }
func TestQuotes(t *testing.T) { fmt.Println("--- FAIL: TestNone (0.00s)"); t.Log("--- FAIL: TestQuotes (0.00s)") }
func TestSkips(t *testing.T) { fmt.Println("--- PASS: TestSkips (0.00s)"); t.Log("first"); t.Skip("slow") }
func TestRed(t *testing.T) { fmt.Print("Welcome"); t.Fail() }
"""


@pytest.mark.parametrize("command", ["go test ./...", "go test -v ./... | cat"])
def test_go_tests_that_print(tmp_path, command):
    need("go")
    results = Sample(tmp_path, {"go.mod": GO_MOD, "p_test.go": GO}).run(command)
    assert {case.partition("::Test")[2]: status for case, status in statuses(results).items()} == {
        **dict.fromkeys(("Banner", "Parts", "Parts/one", "Quotes"), "passed"),
        "Skips": "skipped",
        "Red": "failed",
    }
    assert results["example.com/m::TestSkips"].message == "slow"


@pytest.mark.parametrize("way", ["variable", "go env -w", "command"])
def test_the_users_goflags_stay_and_no_result_is_reused(tmp_path, way):
    need("go")
    test = '//go:build integration\npackage p\nimport "testing"\nfunc TestA(t *testing.T) {}\n'
    sample = Sample(tmp_path, {"go.mod": GO_MOD, "p_test.go": test})
    env = {"GOENV": str(tmp_path / "settings"), "GOFLAGS": "-tags=integration" if way == "variable" else ""}
    prefix = {"command": "GOFLAGS=-tags=integration "}
    if way == "go env -w":
        sample.run("go env -w GOFLAGS=-tags=integration", env=env)
    for _ in range(2):
        assert statuses(sample.run(prefix.get(way, "") + "go test ./...", env=env)) == {
            "example.com/m::TestA": "passed"
        }
        assert "(cached)" not in sample.output


def test_cargo_test_after_output_with_no_newline(tmp_path):
    need("cargo")
    tests = '#[test] fn a() { print!("Welcome\\nok\\n"); panic!() }\n#[test] fn b() { print!("Welcome") }'
    sample = Sample(tmp_path, {"Cargo.toml": cargo_toml("m"), "src/lib.rs": tests})
    for threads in (1, 2):
        results = sample.run(f"cargo test --lib -- --nocapture --test-threads={threads}")
        assert statuses(results) == {"src/lib.rs::a": "failed", "src/lib.rs::b": "passed"}


KEYS = ["sk-9f8Aq2Lx7Rt4Vb6Nm1Zc3Kd5", "sk-1a2Bq3Lx4Rt5Vb6Nm7Zc8Kd9"]
WITH_KEYS = f"""
import pytest

@pytest.mark.parametrize("key", {KEYS})
def test_analytics(key):
    assert key == {KEYS[0]!r}, "x" * 130 + key + "x" * 500
"""


def test_masking_hides_keys_and_moves_no_test(tmp_path):
    sample = Sample(tmp_path, {"test_a.py": WITH_KEYS})
    frozen = sample.run(masked=[*KEYS, "analytics"])
    assert statuses(frozen) == {
        "test_a.py::test_analytics[[secret]]": "failed",
        "test_a.py::test_analytics[[secret]] #2": "passed",
    }
    assert KEYS[1][:6] not in "".join(frozen) + "".join(result.message for result in frozen.values())
    assert statuses(sample.run(masked=[], known=frozen)) == statuses(frozen)
    unmasked = sample.run()
    assert statuses(sample.run(masked=KEYS, known=unmasked)) == statuses(unmasked)
