import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trueloop.ecosystems.check import Check
from trueloop.ecosystems.reports.findings import Finding, findings_in, new_among

from support.runners import Sample, need

OLD = Finding("a.py", 3, "E501 Line too long (100 > 88)", "total = price * quantity + shipping(weight)")


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ("F401 `os` is unused\n --> src/a b.py:3:8\n", "src/a b.py:3: F401 `os` is unused"),
        ("./a.py:3: error: 2 is bad  [misc]", "a.py:3: error: 2 is bad [misc]"),
        ("  /w/a.py:3:5 - error: Bad", "/w/a.py:3: error: Bad"),
        ("a.ts(3,7): error TS2322: No.", "a.ts:3: error TS2322: No."),
        ("\na.js\n  3:7  error  Unused   no-unused-vars\n", "a.js:3: error Unused no-unused-vars"),
        ("\n  a.js:3:7\n  ✖   3:7  Unused   no-unused-vars\n", "a.js:3: Unused no-unused-vars"),
        ("[ERROR] A.java:[3,9] cannot find symbol", "A.java:3: cannot find symbol"),
        ("Would reformat: a.py", "a.py: is not formatted"),
        ("Diff in src/a.rs:3:", "src/a.rs:3: is not formatted"),
    ],
)
def test_each_error_has_its_place_apart_from_its_message(log, expected):
    assert list(map(str, findings_in(log))) == [expected]


@pytest.mark.parametrize(
    ("now", "new"),
    [
        ([Finding("b.py", 9, OLD.message, OLD.source)], 0),
        ([Finding("a.py", 9, "E501 Line too long (97 > 88)", OLD.source.replace("quantity", "count"))], 0),
        ([OLD, Finding("a.py", 9, "warning: unused", "x = 1")], 0),
        ([Finding("a.py", 3, OLD.message, "print('quite another line')")], 1),
        ([Finding("a.py", 3, "F821 Undefined name", OLD.source)], 1),
        ([OLD, Finding("b.py", 9, OLD.message, OLD.source)], 1),
    ],
    ids=["moved", "edited", "warning", "swapped", "another rule", "copied"],
)
def test_which_errors_are_new(now, new):
    assert len(new_among(now, [OLD])) == new


def test_no_error_is_lost_when_a_node_linter_exits_at_once(tmp_path):
    need("node")
    linter = "console.error(Array.from(Array(20000), (_, n) => `a.js:${n}:1: unused`).join('\\n')); process.exit(3)"
    sample = Sample(tmp_path, {"lint.js": linter})
    sample.run(Check(run="node lint.js # all", only_new=True))
    assert (len(findings_in(sample.output)), sample.code) == (20000, 3)


FINDINGS = st.builds(
    Finding, st.sampled_from("ab"), st.integers(1, 9), st.sampled_from("EF"), st.text("xy", max_size=4)
)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(FINDINGS, max_size=8), st.lists(FINDINGS, max_size=3))
def test_as_many_are_new_as_were_added(old, added):
    assert len(new_among([*added, *reversed(old)], old)) == len(added)
