"""Reports as files: other dialects, other encodings, and broken ones."""

import json
import os
from pathlib import Path
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trueloop.ecosystems.reports import BrokenReport, read_tests, reading

pytestmark = pytest.mark.slow

SEEN_AT = Path("/sandbox/work")
QUICK = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def read(folder, *contents, output=""):
    reports = [folder / f"r{number}.xml" for number in range(len(contents))]
    for path, content in zip(reports, contents, strict=True):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_tests(output=output, reports=reports, base=folder, seen_at=SEEN_AT)


def suite(*cases):
    return f"<testsuite name='s'>{''.join(cases)}</testsuite>"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (" \n", "is empty"),
        ("<testsuite><testcase name='a'/>", "is cut off"),
        ("<testsuite></testcase>", "not well-formed"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><testsuite>&b;</testsuite>', "entities"),
        ("<testsuite>" * 5000, "nested deeper"),
        ("<html></html>", "is not JUnit"),
        ("All tests passed", "is not JUnit"),
        ('{"testResults": [{"name": "a', "cut off"),
        ('{"testResults": [{"name": 1, "assertionResults": 2}]}', "fields"),
        ('{"a":' * 100_000, "nested"),
        ('{"Action":"run","Package":"p","Test":"TestA"}\n{"Action":"pa', "cut off"),
        ('<?xml version="1.0" encoding="nonsense"?><testsuite/>', "cannot be read"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_report_is_named_with_its_cause(tmp_path, content, cause):
    with pytest.raises(BrokenReport, match=f"r0.xml: .*{cause}"):
        read(tmp_path, content)


def test_a_pipe_or_an_oversized_file_is_not_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(reading.MAX_REPORT_BYTES + 1)
    for name, cause in (("pipe", "not a file"), ("huge", "limit of 128 MB")):
        with pytest.raises(BrokenReport, match=cause):
            read_tests(output="", reports=[tmp_path / name], base=tmp_path, seen_at=SEEN_AT)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_encodings(tmp_path, encoding):
    text = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>\r\n' + suite("<testcase name='求和'/>")
    assert [result.case for result in read(tmp_path, text.encode(encoding))] == ["s::求和"]


def test_reports_outrank_the_output_and_summaries_beside_them_are_ignored(tmp_path):
    event = '{"Action":"pass","Package":"p","Test":"TestA"}'
    assert read(tmp_path, suite(), "<failsafe-summary/>", output=event) == []
    assert read(tmp_path, output="checking (all) ... ok\n3 passed\nok  \tp\t0.1s\nFAIL\tq [build failed]\n") is None


def test_paths_are_relative_and_a_flood_does_not_bury_the_assertion(tmp_path):
    noise = "".join(f"row {number}\n" for number in range(5000))
    detail = f"{noise}AssertionError: 1 != 2\n  at f (file://{SEEN_AT}/a.js:1:1)\n{SEEN_AT}space/b\n{noise}"
    [result] = read(tmp_path, suite(f"<testcase name='in {SEEN_AT}/x'><failure>{detail}</failure></testcase>"))
    assert result.case == "s::in x"
    assert f"AssertionError: 1 != 2\n  at f (a.js:1:1)\n{SEEN_AT}space/b" in result.detail
    assert len(result.detail) < 1000


def test_build_events_of_recent_go(tmp_path):
    events = [
        {"ImportPath": "m/dep", "Action": "build-output", "Output": "# m/dep\n"},
        {"ImportPath": "m/dep", "Action": "build-output", "Output": "dep/d.go:2:1: undefined: x\n"},
        {"ImportPath": "m/dep", "Action": "build-fail"},
        {"Action": "start", "Package": "m/p"},
        {"Action": "fail", "Package": "m/p", "FailedBuild": "m/dep"},
    ]
    [result] = read(tmp_path, "\n".join(map(json.dumps, events)))
    assert (result.case, result.message) == ("m/p::*", "dep/d.go:2:1: undefined: x")


CASES = st.lists(st.tuples(st.sampled_from(["a", "a #2", "b"]), st.sampled_from(["", "<failure/>", "<skipped/>"])))


@QUICK
@given(CASES, st.randoms())
def test_namesakes_are_all_kept_whatever_their_order(tmp_path_factory, cases, random):
    def ids():
        told = [(name, body.replace("/>", f" message='{number}'/>")) for number, (name, body) in enumerate(cases)]
        xml = suite(*(f"<testcase name={quoteattr(name)}>{body}</testcase>" for name, body in told))
        return {result.case: result.status for result in read(tmp_path_factory.getbasetemp(), xml)}

    first = ids()
    random.shuffle(cases)
    assert ids() == first
    assert len(first) == len(cases)
    assert list(first.values()).count("failed") == sum(body == "<failure/>" for _, body in cases)


@QUICK
@given(st.integers(0, 90))
def test_no_cut_off_report_is_read_as_whole(tmp_path_factory, length):
    whole = suite("<testcase name='a'/>", "<testcase name='b'><failure>no</failure></testcase>")
    with pytest.raises(BrokenReport):
        read(tmp_path_factory.getbasetemp(), whole[:length])


PIECES = [
    *("     Running tests/a.rs (target/a-1)", "   Doc-tests a", "running 1 test", "test a ... ", "ok", "failures:"),
    *("test_a (m.A.test_a) ... ", "=" * 70, "FAIL: test_a (m.A.test_a)", "Ran 1 test in 0.1s", "=== RUN   TestA"),
    *("--- FAIL: TestA (0.00s)", "FAIL\tp", '{"Action":"output","Package":1,"Test":[]}', '{"Action":', "# p", ""),
]


@QUICK
@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_jumbled_output_gives_distinct_results_and_reasons(tmp_path_factory, lines):
    results = read(tmp_path_factory.getbasetemp(), output="\n".join(lines)) or []
    assert len({result.case for result in results}) == len(results)
    assert all(result.passed or result.message for result in results)


def tried(name, *outcomes):
    bodies = {"pass": ""} | {outcome: f"<failure message='{outcome}'/>" for outcome in outcomes if outcome != "pass"}
    return "".join(f"<testcase classname='C' name='{name}'>{bodies[outcome]}</testcase>" for outcome in outcomes)


@pytest.mark.parametrize(
    ("cases", "succeeded", "expected"),
    [
        (tried("a", "in 3 ms", "in 41 ms") + tried("b", "no", "pass"), False, {"a": "failed", "b": "passed"}),
        (tried("a", "no", "pass"), True, {"a": "passed"}),
        (tried("a", "no", "pass"), False, {"a": "passed", "a #2": "failed"}),
        (tried("a", "got 1", "got 2"), False, {"a": "failed", "a #2": "failed"}),
        (tried("a", "no", "no") + tried("b", "no"), False, {"a": "failed", "a #2": "failed", "b": "failed"}),
        (tried("a", "pass", "no"), True, {"a": "passed", "a #2": "failed"}),
    ],
)
def test_tries_are_one_test_and_namesakes_are_not(tmp_path, cases, succeeded, expected):
    (report := tmp_path / "r.xml").write_text(suite(cases))
    results = read_tests(output="", reports=[report], base=tmp_path, seen_at=SEEN_AT, succeeded=succeeded)
    assert {result.case.removeprefix("C::"): result.status for result in results} == expected


@pytest.mark.parametrize("escape", ["\x1b", "&#x1B;", "&#27;", "&#x001b;", "#x1B", "&amp;amp#27;"])
def test_colour_codes_however_they_are_spelled(tmp_path, escape):
    failure = f"<failure message='{escape}[33mwanted{escape}[0m 1&#0;&#10;more'/>"
    [result] = read(tmp_path, suite(f"<testcase name='a'>{failure}</testcase>"))
    assert (result.status, result.message) == ("failed", "wanted 1")


def test_a_unittest_whose_line_runs_on_from_other_output(tmp_path):
    output = "  Applying 0001_initial...test_a (m.A.test_a) ... ok\n\nRan 1 test in 0.1s\n\nOK\n"
    assert [(result.case, result.status) for result in read(tmp_path, output=output)] == [("m.A::test_a", "passed")]


def test_unittests_text_must_agree_with_its_totals(tmp_path):
    output = "test_a (m.A.test_a) ... ok\n\n" + "-" * 70 + "\nRan 1 test in 0.1s\n\nOK (skipped=1)\n"
    with pytest.raises(BrokenReport, match="skipped=1"):
        read(tmp_path, output=output)
