import pytest

import trueloop
from trueloop.core.errors import InputError
from trueloop.evals.reports import files
from trueloop.evals.usecases.runs import StoredRun
from trueloop.ledger import Home

PAGE = "We open at nine. We offer catering services and free parking. Parking is free."
RECALL = {"editable": {"context": "a"}, "guards": [{"metric": "recall", "at_least": 0.9}]}

pytestmark = pytest.mark.usefixtures("folder")


def verified(*rows, **keys):
    cases = [
        {"id": str(n), "input": PAGE, "expected": labels, "output": found} for n, (labels, found) in enumerate(rows)
    ]
    return trueloop.evaluate(cases=cases, target="recorded", score="findings", min_score=0, **keys)


@pytest.mark.parametrize(
    ("found", "counts"),
    [
        ([{"start": 26, "end": 30}], (1, 0, 0)),
        ('["catering"]', (1, 0, 0)),
        ({"findings": [{"quote": "services", "rule": "r"}, "nine"]}, (1, 1, 0)),
        (["not on the page", {"start": 26, "end": 999}], (0, 2, 1)),
        ("all is well", (0, 0, 1)),
        ([{"line": 3}], (0, 0, 1)),
    ],
)
def test_findings_are_spans_or_quotes(found, counts):
    figures = verified((["catering services"], found)).summary["figures"]
    assert (figures["tp"], figures["fp"], figures["fn"], figures["pass_rate"]) == (*counts, None)


def test_the_detail_sets_labels_beside_what_was_found():
    run = verified((["catering services", "free parking"], ["parking", {"text": "nine", "kind": "hours"}]))
    detail = files.detail(StoredRun.named(Home(), run.id).cases())
    assert "missed: “catering services” in “We offer catering services and free parking”" in detail
    assert "found: “free parking” as “parking”" in detail
    assert "false alarm (hours): “nine” in “We open at nine”" in detail


def test_a_guard_fails_a_run_and_a_comparison_whatever_the_score():
    noisy = verified((["nine"], ["nine"]), *[([], ["nine"])] * 9, improve=RECALL)
    blind = verified((["nine"], []), *[([], [])] * 9, improve=RECALL)
    comparison = trueloop.compare(noisy, blind)
    assert (noisy.passed, blind.passed, blind.score) == (True, False, 0.9)
    assert blind.summary["notes"] == ["the outputs have collapsed to one answer: 10 of 10 cases got []"]
    assert (comparison["verdict"], comparison["figures"]["fp"]["verdict"]) == ("worse", "better")


def test_a_workbook_of_content_is_read_as_it_is_and_a_crash_misses_its_labels(folder):
    table = (
        '页面,来源,问题\n保额为五十万。,"{""保额"": 30}",五十万\n崩溃：免赔额为零。,无,"免赔额\n为零"\n一切正常。,无,\n'
    )
    code = "def check(row, trial):\n    assert '崩溃' not in row['page'] and '问题' not in trial.vars\n"
    folder.write("pages.csv", table)
    folder.write("v.py", code + "    return ['五十万'] if row['source'] == {'保额': 30} else []\n")
    figures = trueloop.evaluate(cases="pages.csv", target={"python": "v:check"}, score="findings").summary["figures"]
    assert [figures[name] for name in ("tp", "fn", "recall", "pass_rate")] == [1, 2, 0.5, 1]


def test_a_classifier_gets_precision_recall_and_a_matrix():
    def classified(*pairs):
        cases = [{"id": str(n), "expected": pair[0], "output": pair[1]} for n, pair in enumerate(pairs)]
        return trueloop.evaluate(cases=cases, target="recorded", score="classify")

    run = classified("aa", "ab", "bb", "bx")
    assert run.summary["confusion"] == {"a": {"a": 1, "b": 1}, "b": {"b": 1, "(other)": 1}}
    assert [run.summary["figures"][name] for name in ("recall:a", "precision:a", "precision:b")] == [0.5, 1, 0.5]
    assert trueloop.compare(run, classified("aa", "aa", "bb", "bx"))["figures"]["precision:b"]["after"] == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"score": {"tools": ["a"]}}, "cannot see the tool calls of a command"),
        ({"score": "findings", "cases": [{"input": PAGE, "expected": ["valet"]}]}, "'valet' is not on the page"),
        ({"improve": RECALL}, "guards: no scorer reports 'recall'"),
        (
            {"score": "findings", "improve": {**RECALL, "objective": {"metric": "fps", "should": "fall"}}},
            "objective: no scorer reports 'fps'",
        ),
    ],
)
def test_what_could_not_be_measured_is_refused_before_any_case_runs(folder, keys, message):
    with pytest.raises(InputError, match=message):
        trueloop.evaluate(
            **{"cases": [{"input": PAGE, "expected": "nine"}], "target": {"command": "touch ran"}, **keys}
        )
    assert not (folder.path / "ran").exists()
