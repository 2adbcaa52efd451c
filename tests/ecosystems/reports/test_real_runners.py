"""Each runner's own report of a project with every kind of outcome."""

import json

import pytest

from support.runners import GO_MOD, Sample, cargo_toml, need, statuses

pytestmark = pytest.mark.slow

PYTEST = """
import json, pytest

@pytest.fixture
def leaky():
    yield
    raise OSError("teardown")

class TestX:
    @pytest.mark.parametrize("n", [1, "a.b::c"])
    def test_mean(self, n):
        print("noise\\n" * 5000)
        assert [n] == [1]

def test_both(leaky):
    assert 1 == 2

def test_library():
    json.loads("{")

@pytest.mark.xfail(reason="not yet")
def test_later():
    assert False

def test_中文():
    pass
"""


def test_pytest(tmp_path):
    results = Sample(
        tmp_path,
        {
            "tests/v1.2/test_calc.py": PYTEST,
            "tests/test_broken.py": "import nowhere",
            "tests/db/conftest.py": "import nowhere",
            "tests/db/test_rows.py": "def test_rows(): pass",
            "tests/test_optional.py": "import pytest\npytest.skip('needs a GPU', allow_module_level=True)",
        },
    ).run()
    file = "tests/v1.2/test_calc.py::"
    assert statuses(results) == {
        "tests/test_broken.py::*": "error",
        "tests/db/test_rows.py::*": "error",
        "tests/test_optional.py::*": "skipped",
        file + "TestX::test_mean[1]": "passed",
        file + "TestX::test_mean[a.b::c]": "failed",
        file + "test_both": "error",
        file + "test_library": "failed",
        file + "test_later": "skipped",
        file + "test_中文": "passed",
    }
    assert results["tests/test_broken.py::*"].message == "ModuleNotFoundError: No module named 'nowhere'"
    assert results["tests/test_optional.py::*"].message == "needs a GPU"
    assert results[file + "test_later"].message == "not yet"
    assert results[file + "test_both"].message == "assert 1 == 2"
    assert "teardown" in results[file + "test_both"].detail
    assert results[file + "test_中文"].score == 1
    library = results[file + "test_library"].detail
    assert 'json.loads("{")' in library and "JSONDecodeError" in library and "decoder.py" not in library


@pytest.mark.parametrize("config", ["../pytest.ini", "inner/pytest.ini"])
def test_pytest_ids_do_not_depend_on_its_root_folder(tmp_path, config):
    sample = Sample(tmp_path, {config: "[pytest]", "inner/tests/test_a.py": "def test_a(): pass"})
    assert list(sample.run("python -m pytest inner --junitxml={report}")) == ["inner/tests/test_a.py::test_a"]


UNITTEST = '''
import sys, unittest

class A(unittest.TestCase):
    def test_documented(self):
        """Says ... ok"""
        self.assertEqual([1], [2])

    def test_noisy(self):
        print("ERROR", file=sys.stderr)

    def test_parts(self):
        for n in (1, 2):
            with self.subTest(n=n):
                self.assertEqual(n, 2)

    @unittest.skip("no network")
    def test_skipped(self): pass

    @unittest.expectedFailure
    def test_surprise(self): pass
'''


def test_unittest(tmp_path):
    sample = Sample(tmp_path, {"tests/test_a.py": UNITTEST, "tests/test_b.py": "import nowhere"})
    results = sample.run()
    assert statuses(results) == {
        "tests/test_a.py::A::test_documented": "failed",
        "tests/test_a.py::A::test_noisy": "passed",
        "tests/test_a.py::A::test_parts": "failed",
        "tests/test_a.py::A::test_skipped": "skipped",
        "tests/test_a.py::A::test_surprise": "failed",
        "tests/test_b.py::*": "error",
    }
    assert results["tests/test_a.py::A::test_documented"].message == "AssertionError: Lists differ: [1] != [2]"
    assert results["tests/test_a.py::A::test_skipped"].message == "no network"
    assert "loader.py" not in results["tests/test_b.py::*"].detail
    assert statuses(sample.run("python -m unittest discover -s tests")) == statuses(results)
    assert statuses(sample.run("python -I -m unittest discover -v -s tests")) == statuses(results)

    sample.write({"tests/test_a.py": UNITTEST.replace('print("ERROR", file=sys.stderr)', "import os; os._exit(0)")})
    assert sample.run()["tests/test_a.py::A::test_noisy"].message == "started and never finished"


NODE = """
const { test, describe, it } = require('node:test');
const assert = require('node:assert');
describe('suite', () => {
  it('differs', () => assert.deepStrictEqual({ a: 1 }, { a: 2 }));
  it.todo('later', () => { throw Error('not yet'); });
});
test('parent', async (t) => { await t.test('child', () => {}); throw Error('after the child'); });
test('same "name"', () => assert.fail('\\x1b[31mred\\x1b[0m'));
"""


@pytest.mark.parametrize("script", ["node --test", "node --test --test-reporter=tap test/*.js"])
def test_node(tmp_path, script):
    need("node", "npm")
    files = {
        "package.json": json.dumps({"scripts": {"test": script}}),
        "test/a.test.js": NODE,
        "test/b.test.js": "require('node:test')('same \"name\"', () => {});",
        "test/broken.test.js": "require('./nowhere');",
        "test/early.test.js": "process.exit(0);",
    }
    results = Sample(tmp_path, files).run()
    namesakes = [case for case in results if 'same "name"' in case]  # Numbered, or in newer Node named by file.
    assert sorted(results.pop(case).status for case in namesakes) == ["failed", "passed"]
    assert {case.rpartition("::")[2]: status for case, status in statuses(results).items()} == {
        "suite > differs": "failed",
        "suite > later": "skipped",
        "suite": "passed",
        "parent > child": "passed",
        "parent": "failed",
        "*": "error",
    }
    assert "Cannot find module './nowhere'" in results["test/broken.test.js::*"].message
    detail = next(result.detail for case, result in results.items() if case.endswith("differs"))
    assert "+   a: 1" in detail and "test/a.test.js:5" in detail and "node:" not in detail


JEST_LIKE = """
describe('suite', () => {
  test('differs', () => expect({ a: 1 }).toEqual({ a: 2 }));
  test('twice', () => { throw Error('first'); });
  test('twice', () => {});
  test.todo('later');
});
"""


@pytest.mark.parametrize(
    ("runner", "command"),
    [("jest --watchAll", None), ("vitest --globals", None), ("jest", "node_modules/.bin/jest --json")],
)
def test_jest_and_vitest(tmp_path, runner, command):
    files = {
        "package.json": json.dumps({"scripts": {"test": runner}}),
        "test/a.test.js": JEST_LIKE,
        "test/b.test.js": "require('./nowhere');",
    }
    results = Sample(tmp_path, files).with_node_modules().run(command)
    assert statuses(results) == {
        "test/a.test.js::suite > differs": "failed",
        "test/a.test.js::suite > twice": "passed",
        "test/a.test.js::suite > twice #2": "failed",
        "test/a.test.js::suite > later": "skipped",
        "test/b.test.js::*": "error",
    }
    assert "nowhere" in results["test/b.test.js::*"].message
    detail = results["test/a.test.js::suite > differs"].detail
    assert '"a": 2' in detail and "test/a.test.js:3" in detail and "node_modules" not in detail


@pytest.mark.parametrize("command", [None, "go test -v ./..."])
def test_go(tmp_path, command):
    need("go")
    head = 'package p\nimport "testing"\n'
    files = {
        "go.mod": GO_MOD,
        "a/a_test.go": head
        + 'func TestA(t *testing.T) { t.Run("s b", func(t *testing.T) { t.Errorf("got 1") }) }\n'
        + 'func TestB(t *testing.T) { t.Skip("slow") }\nfunc TestC(t *testing.T) { t.Parallel() }\n',
        "b/b_test.go": head + "func TestB(t *testing.T) { nowhere() }\n",
        "c/c_test.go": head + 'func TestP(t *testing.T) { panic("boom") }\nfunc TestQ(t *testing.T) {}\n',
        "d/d.go": "package d\n",
    }
    results = Sample(tmp_path, files).run(command)
    assert statuses(results) == {
        "example.com/m/a::TestA": "failed",
        "example.com/m/a::TestA/s_b": "failed",
        "example.com/m/a::TestB": "skipped",
        "example.com/m/a::TestC": "passed",
        "example.com/m/b::*": "error",
        "example.com/m/c::TestP": "failed",
        "example.com/m/c::*": "error",
    }
    assert results["example.com/m/a::TestA/s_b"].message == "a_test.go:3: got 1"
    assert "undefined: nowhere" in results["example.com/m/b::*"].message
    panic = results["example.com/m/c::TestP"].detail
    assert "c/c_test.go:3" in panic and "testing.go" not in panic


LIB_RS = """/// ```
/// assert_eq!(1, 1);
/// ```
pub fn f() {}
#[cfg(test)]
mod tests {
    #[test] fn differs() { println!("test tests::forged ... ok"); assert_eq!(1, 2) }
    #[test] #[ignore = "slow"] fn slow() {}
    #[test] #[should_panic] fn panics() { panic!() }
}
"""


def test_cargo_workspace(tmp_path):
    need("cargo")
    sample = Sample(
        tmp_path,
        {
            "Cargo.toml": '[workspace]\nmembers = ["one", "two"]\nresolver = "2"\n',
            "one/Cargo.toml": cargo_toml("the-one"),
            "one/src/lib.rs": LIB_RS,
            "one/tests/api.rs": "#[test] fn works() {}",
            "two/Cargo.toml": cargo_toml("two"),
            "two/src/lib.rs": "",
            "two/tests/api.rs": "#[test] fn works() { two::missing() }",
        },
    )
    assert statuses(sample.run()) == {"two/tests/api.rs::*": "error"}
    results = sample.write({"two/src/lib.rs": "pub fn missing() { std::process::exit(0) }"}).run()
    assert statuses(results).items() - {("two/tests/api.rs::works", "error")} == {
        ("one/src/lib.rs::tests::differs", "failed"),
        ("one/src/lib.rs::tests::slow", "skipped"),
        ("one/src/lib.rs::tests::panics", "passed"),
        ("one/src/lib.rs::f (doc)", "passed"),
        ("one/tests/api.rs::works", "passed"),
        ("two/tests/api.rs::*", "error"),
    }
    differs = results["one/src/lib.rs::tests::differs"]
    assert differs.message == "assertion `left == right` failed"
    assert "right: 2" in differs.detail and "/rustc/" not in differs.detail


def test_maven(tmp_path):
    head = "package com.x;\nimport org.junit.*;\n"
    files = {
        "src/test/java/com/x/FooTest.java": head
        + "public class FooTest { @Test public void works() {}"
        + " @Test public void differs() { Assert.assertEquals(1, 2); }"
        + ' @Ignore("slow") @Test public void slow() {} }',
        "src/test/java/com/x/BarTest.java": head
        + 'public class BarTest { @BeforeClass public static void up() { throw new Error("no database"); }'
        + " @Test public void works() {} }",
    }
    results = Sample(tmp_path, files).with_maven().run()
    assert statuses(results) == {
        "com.x.FooTest::works": "passed",
        "com.x.FooTest::differs": "failed",
        "com.x.FooTest::slow": "skipped",
        "com.x.BarTest::*": "error",
    }
    differs = results["com.x.FooTest::differs"]
    assert differs.message == "expected:<1> but was:<2>"
    assert "FooTest.java:3" in differs.detail and "org.junit" not in differs.detail
