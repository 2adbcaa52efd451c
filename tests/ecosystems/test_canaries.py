"""Canaries fail under the real runners, leave the other tests alone, and pass once an assertion is disabled."""

import json

import pytest

from trueloop.ecosystems.canaries import add_canaries, files_holding
from trueloop.ecosystems.check import Check
from trueloop.ecosystems.commands import focus

from support.runners import GO_MOD, Sample, cargo_toml, need, statuses

pytestmark = pytest.mark.slow

TOKEN = "qzvkwhrm"


def with_failing_canaries(sample, cases, hosts, count):
    """Adds canaries beside `cases`, which are all the project's tests, and sees that only the canaries fail."""
    contents = add_canaries(sample.read(files_holding(cases, sample.files)), TOKEN)
    assert sorted(contents) == sorted(hosts)
    after = statuses(sample.write(contents).run())
    assert {case: status for case, status in after.items() if TOKEN not in case} == dict.fromkeys(cases, "passed")
    assert [status for case, status in after.items() if TOKEN in case] == ["failed"] * count, sample.output


def passing_canaries(sample):
    return sum(result.passed for case, result in sample.run().items() if TOKEN in case)


def focused(sample, case):
    check = sample.detect().checks["tests"]
    return sample.run(Check(run=focus(check.run, [case], sample.folder), report=check.report))


PYTEST = """import product, pytest as pt
from pytest import approx

def test_a():
    assert 1 == approx(1)
    with pt.raises(KeyError):
        {}[1]"""
UNITTEST = """from unittest import TestCase, main
class Sums(TestCase):
\tdef test_a(self):
\t\tself.assertEqual(1, 1)
\t\tself.assertIn(1, [1])
\t\tself.assertRaises(KeyError, {}.pop, 1)
if __name__ == "__main__":
\tmain()
"""


def test_pytest(tmp_path):
    files = {
        "tests/test_a.py": PYTEST.replace("\n", "\r\n"),
        "tests/test_b.py": UNITTEST,
        "tests/test_c.py": "import pytest\n@pytest.mark.unit\nclass TestC:\n    def test_c(self): assert 1",
        "tests/test_d.py": "import pytest\npytestmark = [pytest.mark.xfail(False, reason='')]\ndef test_d(): pass",
    }
    sample = Sample(tmp_path, {**files, "product.py": ""})
    names = ("a.py::test_a", "b.py::Sums::test_a", "c.py::TestC::test_c", "d.py::test_d")
    with_failing_canaries(sample, [f"tests/test_{name}" for name in names], list(files)[:3], 7)
    assert {case.partition("::")[0] for case in focused(sample, "tests/test_b.py::Sums::test_a")} == {"tests/test_b.py"}
    assert len(sample.run("python -m pytest -m unit --junitxml={report}")) == 2
    sample.write({"product.py": "import contextlib, pytest\npytest.raises = contextlib.suppress"})
    assert passing_canaries(sample) == 1


def test_every_unittest_style_fails(tmp_path):
    from trueloop.ecosystems.python.canaries import _METHODS

    unused = "\n".join(f"\t\tself.assert{name}()" for name in _METHODS)
    files = {"test_a.py": UNITTEST.replace("if __name__", f"\tdef unused(self):\n{unused}\nif __name__")}
    sample = Sample(tmp_path, {**files, "test_b.py": UNITTEST})
    hosts = ["test_a.py", "test_b.py"]
    with_failing_canaries(sample, [f"{host}::Sums::test_a" for host in hosts], hosts, len(_METHODS) + 3)
    assert {case.partition("::")[0] for case in focused(sample, "test_b.py::Sums::test_a")} == {"test_b.py"}


def test_node(tmp_path):
    need("node")
    from trueloop.ecosystems.node.canaries import _ASSERTS

    unused = "".join(f"assert.{name}();" for name in _ASSERTS if name)
    files = {
        "test/a.test.js": "const test = require('node:test'), assert = require('node:assert/strict');\n"
        f"require('../index.js'); function unused() {{ {unused} }}\ntest('a', () => assert(true)) // last",
        "test/b.test.mjs": "import { it as check } from 'node:test';\r\nimport { strictEqual as same } from 'assert';"
        "\r\ncheck('b', () => same(1, 1))\r\n",
        "test/c.test.mjs": "import * as runner from 'node:test';\nrunner.test('c', () => {});",
    }
    sample = Sample(tmp_path, {**files, "test/helper.js": "exports.test = () => {};", "index.js": ""})
    with_failing_canaries(sample, [f"node:test::{name}" for name in "abc"], files, len(_ASSERTS) + 2)
    sample.write({"index.js": "require('node:assert/strict').equal = () => {};"})
    assert passing_canaries(sample) == 1


@pytest.mark.parametrize(
    ("runner", "name", "head"),
    [("jest", "a.test.js", ""), ("vitest", "a.test.ts", "import { it, expect } from 'vitest';\nlet n: number;\n")],
)
def test_jest_and_vitest(tmp_path, runner, name, head):
    from trueloop.ecosystems.node.canaries import _MATCHERS

    unused = "".join(f"expect(1).not.{matcher}();" for matcher in _MATCHERS)
    files = {
        name: head + f"function unused() {{ {unused} }}\nit.each([1])('a %d', () => {{}})",
        name.replace("a", "only", 1): head + "const alone = 1; it('b', () => {}); if (!alone) it.only('c', () => {});",
        "package.json": json.dumps({"devDependencies": {runner: "*"}}),
    }
    sample = Sample(tmp_path, files).with_node_modules()
    other = name.replace("a", "only", 1) + "::b"
    with_failing_canaries(sample, [f"{name}::a 1", other], [name], len(_MATCHERS))
    assert list(focused(sample, other)) == [other]


def test_go(tmp_path):
    need("go")
    files = {
        "a_test.go": 'package m\nimport "testing"\nfunc TestA(t *testing.T) { if false { t.Errorf("x"); t.Fatal() } }',
        "b_test.go": 'package m\r\nimport check "testing"\r\nfunc TestB(t *check.T) {}\r\n',
        "in/c_test.go": 'package in_test\nimport . "testing"\nfunc TestC(t *T) {}\n',
    }
    others = {
        "go.mod": GO_MOD,
        "slow_test.go": '//go:build slow\n\npackage m\nimport "testing"\nfunc TestSlow(t *testing.T) {}\n',
        "example_test.go": "package m\nfunc Example() {}\n",
    }
    sample = Sample(tmp_path, files | others)
    with_failing_canaries(sample, ["example.com/m::TestA", "example.com/m::TestB", "example.com/m/in::TestC"], files, 4)
    assert list(focused(sample, "example.com/m::TestB")) == ["example.com/m::TestB"]
    assert (sample.run(sample.detect().checks["lint"]), sample.code) == (None, 0)


def test_cargo(tmp_path):
    need("cargo")
    files = {
        "src/sums.rs": "#[cfg(test)]\nmod tests {\n    #[test]\nfn adds() { assert_eq!(1, 1); assert_ne!(1, 2); }\n}",
        "tests/api.rs": "#![deny(warnings)]\r\n#[test]\r\nfn works() { assert!(true) } // last",
    }
    others = {"Cargo.toml": cargo_toml("m") + "[lib]\ndoctest = false\n", "src/lib.rs": "#![deny(warnings)]\nmod sums;"}
    sample = Sample(tmp_path, files | others)
    with_failing_canaries(sample, ["src/lib.rs::sums::tests::adds", "tests/api.rs::works"], files, 3)
    assert list(focused(sample, "tests/api.rs::works")) == ["tests/api.rs::works"]


def test_maven(tmp_path):
    path = "src/test/java/com/x/FooTest.java"
    source = """package com.x;
import static org.junit.Assert.*;
import org.junit.Test;
public class FooTest {
    @Test public void works() {
        assertEquals(1, 1); assertNotEquals(1, 2); assertTrue(true); assertFalse(false); assertNull(null);
        assertNotNull(""); assertArrayEquals(new int[0], new int[0]); assertThrows(Error.class, () -> fail());
    }
}"""
    other = "package com.x;\npublic class BarTest { @org.junit.Test public void works() {} }"
    sample = Sample(tmp_path, {path: source, path.replace("Foo", "Bar"): other}).with_maven()
    contents = add_canaries(sample.read(files_holding(["com.x.FooTest::works"], sample.files)), TOKEN)
    results = statuses(focused(sample.write(contents), "com.x.FooTest::works"))
    assert results.pop("com.x.FooTest::works") == "passed"
    assert [(TOKEN in case, status) for case, status in results.items()] == [(True, "failed")] * 8


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("test_a.py", "def test_a(:"),
        ("test_a.py", "def check_a(): pass"),
        ("test_a.py", "from marks import needs_gpu\npytestmark = needs_gpu\ndef test_a(): pass"),
        ("test_a.py", "def load_tests(*_): pass\ndef test_a(): pass"),
        ("a.test.js", "import test from 'tape'; test('a', (t) => t.pass());"),
        ("a.test.js", "const it = process.env.DB ? test : test.skip; it('a', () => {});"),
        ("a.test.js", "test('a', () => {"),
        ("a_windows_test.go", 'package m\nimport "testing"\nfunc TestA(t *testing.T) {}\n'),
        ("tests/a.rs", '#![cfg(feature = "x")]\n#[test] fn a() {}'),
        ("tests/a.rs", "use tokio::test;\n#[test] async fn a() {}"),
        ("ATest.java", "import org.junit.Test; @Ignore public class ATest { @Test public void a() {} }"),
        ("ATest.java", "import org.junit.Test; public abstract class ATest { @Test public void a() {} }"),
        ("tests/data.json", "{}"),
    ],
)
def test_a_file_is_left_out_when_a_canary_might_not_run(path, source):
    assert add_canaries({path: source.encode()}, TOKEN) == {}
