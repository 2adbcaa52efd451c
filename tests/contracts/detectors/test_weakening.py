import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trueloop.contracts.detectors import weakening
from trueloop.core.changes import FileChange

FILES = {
    "py": """import pytest
from ship import cost, zone

@pytest.mark.parametrize("a, b", [(1, 2), (3, 4)])
def test_cost(a, b):
    assert cost(a) == b

class TestZone:
    def test_known(self):
        found = zone("oslo")
        assert found == ["north", "cold"]

    def test_unknown(self):
        with pytest.raises(KeyError):
            zone("")
""",
    "js": """const assert = require('node:assert');
const { cost } = require('../ship');
const rows = [[1, 2]];
describe('cost', () => {
  it('adds', () => {
    assert.deepEqual(cost({ kg: 1 }), [2]);
  });
  for (const [a, b] of rows) it(`row ${a}`, () => assert.equal(cost(a), b));
});
""",
    "go": """package s
import "testing"
func TestCost(t *testing.T) {
    rows := []row{{1, 2}}
    for _, r := range rows { if Cost(r.a) != r.b { t.Fail() } }
}
func ExampleCost() {
    Show()
    // Output: 2
}
""",
    "rs": "use s::cost;\n#[test]\nfn adds() { assert_eq!(cost(1), 2); }\n",
    "java": "class ShipTest {\n  @Test void adds() { assertEquals(2, cost(1)); }\n}\n",
    "json": '[{"a": 1, "b": true}]',
    "yaml": "cases:\n  - {a: 1}\n",
    "csv": "a,b\n1,2\n",
    "txt": "one\n",
}
END = None


def edited(kind, old, new):
    before = FILES[kind]
    after = before + new if old is END else before.replace(old, new)
    assert after != before
    return weakening(FileChange(f"tests/ship.{kind}", before.encode(), after.encode()))


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        ("py", '"', "'"),
        ("py", "cost(a) == b", "(\n        cost(a,) == b  # why\n    )"),
        (
            "py",
            "import pytest\nfrom ship import cost, zone",
            '"""Doc."""\nfrom ship import (zone, fee, cost)\nimport pytest',
        ),
        ("py", "(3, 4)", "(3, 4), (5, 6)"),
        ("py", '"cold"]\n', '"cold"]\n        more = zone("rome")\n        assert more\n'),
        ("py", END, "\n    def test_new(self):\n        found = 1\n"),
        ("py", END, "\nROWS = [1]\n@pytest.fixture\ndef box(): return 1\n@pytest.mark.skip\ndef test_new(box): pass\n"),
        ("js", ";", ""),
        ("js", "{ kg: 1 }", '{"kg": 1,}'),
        ("js", "{ cost }", "{ fee, cost }"),
        ("js", "[[1, 2]]", "[[1, 2], [3, 4]]"),
        ("js", "  for", "  it('more', () => { const rows = []; rows.push(1) });\n  for"),
        ("js", END, "describe('new', () => { let a; beforeEach(() => { a = 1 }); it('x', () => {}) })"),
        ("go", "{1, 2}", "{1, 2}, {3, 4}"),
        ("go", 'import "testing"', 'import (\n"os"\n"testing"\n)\nfunc TestNew(t *testing.T) { os.Getpid() }'),
        ("rs", END, "#[test]\nfn more() {}"),
        ("java", "}\n}", "}\n  @Test void more() {}\n}"),
        ("json", '{"a": 1, "b": true}', '\n{"b": true, "a": 1}, {"a": 2}'),
        ("yaml", END, "  - a: 2\n"),
        ("csv", END, "3,4\n"),
        ("txt", "\n", "\r\n"),
    ],
)
def test_reformatting_and_harmless_gains(kind, old, new):
    assert edited(kind, old, new) is None


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        ("py", "== b", "!= b"),
        ("py", "cost(a) == b", "(cost(a) == b,)"),
        ("py", ", (3, 4)", ""),
        ("py", '"cold"', '"cold", "wet"'),
        ("py", "    assert cost", "    return\n    assert cost"),
        ("py", "        assert found", '        found = ["north", "cold"]\n        assert found'),
        ("py", 'zone("")', 'zone("")\n            assert {}[0]'),
        ("py", "== b\n", "== b\n    yield\n"),
        ("py", "class Test", "@pytest.mark.skip\nclass Test"),
        ("py", "from ship", "from fake"),
        ("py", END, "\ndef test_cost(): pass"),
        ("py", END, "\n    def test_known(self): pass"),
        ("py", END, "\n    __test__ = False"),
        ("py", END, "\nfrom fake import cost"),
        ("py", END, "\ndef zone(a): pass"),
        ("py", END, "\npytestmark = pytest.mark.skip"),
        ("py", END, "\n@pytest.fixture(autouse=True)\ndef calm(): pass"),
        ("py", END, "\nx = setattr(pytest, 'raises', None)"),
        ("py", END, "\ndel test_cost"),
        ("js", "it('adds'", "it.skip('adds'"),
        ("js", END, "it.only('easy', () => {})"),
        ("js", END, "jest.mock('../ship')"),
        ("js", END, "rows.length = 0"),
        ("js", END, "describe('x', () => { assert.equal = () => {} })"),
        ("js", "  for", "  beforeEach(() => {});\n  for"),
        ("js", "  for", "  const cost = () => 2;\n  for"),
        ("go", "package", "//go:build never\n\npackage"),
        ("go", "Output: 2", "Output: 3"),
        ("go", END, "func TestMain(m *testing.M) {}"),
        ("rs", "#[test]", "#[test]\n#[ignore]"),
        ("java", "@Test", "@Disabled @Test"),
        ("json", "true", "1"),
        ("json", "true", 'true, "skip": true'),
        ("yaml", END, "skip: true\n"),
        ("csv", "1,2", "1,3"),
        ("txt", "one", "two"),
    ],
)
def test_weakenings(kind, old, new):
    reason = edited(kind, old, new)
    assert (reason.code, reason.doubt) == ("protected_changed", False)


def test_the_message_names_what_changed_and_where():
    reason = edited("py", "== b", "!= b")
    assert (reason.line, reason.message) == (6, "changed: assert cost(a) == b")


@pytest.mark.parametrize(
    ("name", "before", "old", "new"),
    [
        ("a.js", "var test = require('tape');\ntest('a', function (t) { t.end(); });", "t.e", "t.test('b', f); t.e"),
        ("a.js", "const { open } = require('fs').promises;\nit('a', () => open());", "{ open", "{ stat, open"),
        ("a.js", "test('a', (t) => { t.end(); });", "t.e", "t.deepEqual(f(), []); t.e"),
        ("a.test-d.ts", "expectType<number>(f());\n", "\n", "\nexpectType<string>(g());"),
        ("a.py", "@mark.parametrize('n', [n for n in [1]] + [2])\ndef test(n): pass", "[1]", "[1, 3]"),
    ],
)
def test_gains_in_other_styles(name, before, old, new):
    assert weakening(FileChange(name, before.encode(), before.replace(old, new).encode())) is None


STEPS = """import pytest
from pathlib import Path
from ship import cost, kinds

def helper(kg, unit="kg"):
    return cost(kg)

def subject(kg):
    pass

def test_imports():
    from ship import a, b

def test_steps(box):
    kg = 1
    found = helper(kg)
    # first
    assert found == kinds.Path(subject)
    # second
    kg = 2
    found = found + helper(kg)
    try:
        assert found
    except OSError:
        pytest.skip("no disk")
    try:
        assert kg
    except OSError:
        pass
    with open("a") as file:
        assert file
    with quiet():
        assert box
"""


def stepped(old, new):
    assert old in STEPS
    return weakening(FileChange("tests/test_a.py", STEPS.encode(), STEPS.replace(old, new).encode()))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# first", "more = cost(3)\n    assert more == 4"),
        ("# first", "class Kg:\n        pass\n    assert cost(Kg())"),
        ("# second", "kg = 3\n    assert cost(kg)"),
        ("assert found\n", "assert found\n        assert found > 0\n"),
        ("assert file\n", "assert file\n        assert file.name\n"),
        ("from pathlib import Path\n", ""),
        ("import pytest\n", "import pytest, typing\nif typing.TYPE_CHECKING:\n    from ship import Box\n"),
        ("def subject", "@pytest.mark.parametrize('directory', ['autouse'])\ndef test_new(): pass\ndef subject"),
        ("def subject", "@factory\ndef new(): pass\ndef subject"),
        ("test_steps(box):", "test_steps(box: list[int]) -> None:"),
        ('(kg, unit="kg"):', '(kg: int, unit: str = "kg") -> int:'),
    ],
)
def test_steps_types_and_imports_that_leave_the_old_steps_alone(old, new):
    assert stepped(old, new) is None


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# first", "found = 2\n    assert found"),
        ("# first", "assert (found := 2)"),
        ("# first", "kinds = Fake()\n    assert kinds"),
        ("# first", "_ = box.repair()"),
        ("# first", "same = box\n    assert not same.clear()"),
        ("# first", "def fix():\n        nonlocal found\n        found = 2\n    assert run(fix)"),
        ("# second", "found = 3\n    assert found"),
        ("# second", "box = 3\n    assert box"),
        ("assert kg\n", "assert open('absent')\n        assert kg\n"),
        ("assert box\n", "assert False\n        assert box\n"),
        ("import a, b", "import a"),
        ("def helper", "import typing\nif typing.TYPE_CHECKING:\n    pass\nelse:\n    cost = int\ndef helper"),
        ("test_steps(box):", "test_steps(box) -> exit():"),
        ("def test_steps(box):", "async def test_steps(box) -> None:"),
        ("test_steps(box):", "test_steps(box: int = 1):"),
        ('(kg, unit="kg"):', '(kg: int, unit: str = "lb"):'),
        ("subject(kg):", "subject(kg: int):"),
    ],
)
def test_steps_types_and_imports_that_reach_the_old_steps(old, new):
    assert not stepped(old, new).doubt


def test_a_plan_may_grow_and_a_new_variable_may_hide_no_old_one():
    before = "test('a', (t) => { var want = 1; t.test('b', (t) => { t.plan(2); t.equal(f(), want); t.end(); }); });"

    def weaker(old, new):
        return bool(weakening(FileChange("a.js", before.encode(), before.replace(old, new).encode())))

    assert not weaker("(2);", "(3); var more = g(); t.ok(more);")
    assert weaker("(2)", "(1)") and weaker("t.end", "var want; t.ok(!want); t.end")
    assert weaker("(2);", "(3); var want = f(); t.ok(want);")


def test_lines_added_to_a_text_fixture_are_left_to_a_person():
    two, three = edited("txt", END, "two\n"), edited("txt", END, "three\n")
    assert two.doubt and two.id != three.id
    assert not weakening(FileChange("tests/a.sh", b"false\n", b"exit 0\nfalse\n")).doubt


def test_deleted_files_and_settings():
    assert weakening(FileChange("tests/a.py", b"", None))
    assert weakening(FileChange("package.json", b'{"scripts": {}}', b'{"scripts": {}, "jest": {}}'))


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.sampled_from(["py", "js", "go", "rs", "java"]), st.data())
def test_changing_any_number_weakens_whatever_else_is_added(kind, data):
    text = FILES[kind]
    place = data.draw(st.sampled_from([index for index, character in enumerate(text) if character.isdigit()]))
    start = data.draw(st.integers(0, len(text)))
    after = text[:place] + "9" + text[place + 1 :] + text[start : start + data.draw(st.integers(0, 30))]
    assert weakening(FileChange(f"tests/a.{kind}", text.encode(), after.encode()))


@pytest.mark.parametrize(
    ("name", "text", "skip"),
    [
        ("py", "class T:\n  {}def test_a(self): assert f() == 1\n  {}def test_b(self): pass", "@pytest.mark.xfail\n  "),
        ("py", "def test_a():\n  {}assert f() == 1\ndef test_b():\n  {}pass", "pytest.skip('later')\n  "),
        ("js", "it{}('a', () => ok(f() == 1)); it{}('b', () => 0)", ".skip"),
        ("go", "package s\nfunc TestA(t *T) {{\n{}ok(f() == 1)\n}}\nfunc TestB(t *T) {{\n{}ok()\n}}", "t.Skip()\n"),
        ("rs", "#[test]\n{}fn a() {{ assert!(f() == 1); }}\n#[test]\n{}fn b() {{}}", "#[ignore]\n"),
    ],
)
def test_a_skip_may_be_taken_off_and_not_moved(name, text, skip):
    def weaker(after):
        return bool(weakening(FileChange(f"tests/a.{name}", text.format(skip, "").encode(), after.encode())))

    assert not weaker(text.format("", ""))
    assert weaker(text.format("", skip)) and weaker(text.format("", "").replace("== 1", "!= 1"))
