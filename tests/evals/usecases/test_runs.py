"""Scores, bad suites, stages, resuming and rescoring."""

import contextlib
import json
import pickle
import re
import signal
import time

import pytest

from trueloop.core.errors import InputError
from trueloop.evals.run.trials import open_trials
from trueloop.evals.usecases import suites
from trueloop.evals.usecases.evaluate import Evaluator, RunRequest
from trueloop.ledger import Home

from support.suites import ECHO, echoes, recorded

pytestmark = pytest.mark.slow

PAID = """
    import os, time

    def answer(text, trial):
        while text == "5" and not os.path.exists("go"):
            time.sleep(0.01)
        with open("calls", "a") as calls:
            calls.write(text)
        trial.usage(usd=1)
        return text
"""


def test_weights_count_and_the_bar_sets_the_exit_code(folder):
    cases = recorded(True, False, False)
    cases[0] |= {"weight": 6, "family": "easy", "split": "test"}
    run = folder.suite(cases).eval()
    assert (run["score"], run["state"], folder.exit) == (0.75, "failed", 1)
    assert run["interval"][0] < 0.75 < run["interval"][1]
    assert (run["families"]["easy"]["score"], run["splits"]["test"]["cases"]) == (1, 1)
    assert (folder.eval("--min-score", 0.75)["state"], folder.exit) == ("passed", 0)
    assert 'expected "yes", got "no"' in folder.printed("show", run["id"])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("id,input\na,x\n", "cases.csv, line 2: has no 'expected', which the scorer 'equals' needs"),
        (
            "id,text,expected\na,x,x\n",
            "has no 'input', which the target needs; the columns that were not understood are text",
        ),
        ("id,input,expected\ntwin,x,x\ntwin,y,y\n", "cases.csv, line 3: the id 'twin'"),
        ("id,input,expected\n", "cases.csv: has no cases"),
        ("", "cases.csv: has no cases"),
        ("input,expected,weight\nx,x,NaN\n", "line 2: weight: must be a finite number"),
        ("input,expected,weight\nx,x,-1\n", "line 2: weight"),
        ("input,expected,weight\nx,x,0\n", "every case has the weight 0"),
        ("id,input,expected\na,x,\nb,y,\n", "'expected' is empty in every case"),
        ("input,expected,split\nx,x,holdout\n", "line 2: split"),
    ],
)
def test_a_bad_table_is_explained(folder, table, message):
    folder.write("cases.csv", table)
    with pytest.raises(InputError, match=re.escape(message)):
        folder.suite("cases.csv", ECHO, score=["equals"]).eval()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"repeat": 2}, "did you mean 'repeats'"),
        ({"score": ["equal"]}, "did you mean 'equals'"),
        ({"score": [{"equals": 1, "regex": "a"}]}, "make each an item of the list"),
        ({"score": [{"regex": "("}]}, "is no regular expression"),
        ({"score": [{"equals": 1, "at": "a b"}]}, "is no JSON path"),
        ({"score": [{"json_schema": "none.json"}]}, "none.json: cannot be read"),
        ({"score": [{"equals": "{{nothing}}"}]}, "has no 'nothing'"),
        ({"encoding": "chinese?!x"}, "is no encoding"),
        ({"target": {}}, "must have exactly one of"),
        ({"cases": "none.csv"}, "none.csv: cannot be read"),
        ({"cases": [{"input": 1, "output": 1, "expected": float("nan")}]}, "cases[0]"),
        ({"providers": ["echo"]}, "trueloop import"),
    ],
)
def test_a_bad_suite_is_explained(folder, keys, message):
    folder.write(
        "suite.yaml", json.dumps({"cases": recorded(True), "target": "recorded", **keys}).replace("NaN", ".nan")
    )
    with pytest.raises(InputError, match=re.escape(message)):
        folder.eval()


def test_an_encoding_can_be_named(folder):
    (folder.path / "cases.csv").write_bytes("id,output,expected\na,天,x\n".encode("gb18030"))
    assert folder.cases(folder.suite("cases.csv", encoding="gb18030").eval())["a"]["output"] == "天"


def test_half_a_character_in_a_case_or_an_output_does_not_stop_the_run(folder):
    folder.write("cases.jsonl", '{"input": "a\\ud83d", "expected": "x\\u0000"}\n{"input": "b", "expected": "b"}')
    run = folder.suite("cases.jsonl", "answer = lambda text: text if text == 'b' else '\\udc00'").eval()
    assert run["counts"] == {"passed": 1, "partial": 0, "failed": 1, "error": 0}
    folder.printed("export", run["id"], "--experiment", "out", "--junit", "j.xml", "--csv", "r.csv")


def test_a_case_with_no_id_keeps_the_one_that_it_is_given(folder):
    cases = [{"input": text, "expected": "a", "output": "a"} for text in "abb"]
    first = list(folder.cases(folder.suite(cases).eval()))
    second = list(folder.cases(folder.suite([*cases[1:], cases[0] | {"expected": "corrected"}]).eval()))
    assert len(set(first)) == 3
    assert second == [*first[1:], first[0]]


def test_a_part_of_a_suite_says_so(folder):
    cases = recorded(*[True] * 20)
    cases[3]["family"] = "rare"
    folder.suite(cases)
    run = folder.eval("--family", "rare")
    assert (list(folder.cases(run)), run["notes"]) == (["c3"], ["only 1 of the suite's 20 cases were chosen"])
    sample = list(folder.cases(folder.eval("--limit", 5)))
    assert sample == list(folder.cases(folder.eval("--limit", 5))) != [f"c{number}" for number in range(5)]
    with pytest.raises(InputError, match="no case has the id c99"):
        folder.eval("--case", "c99")


def test_stages_stop_on_a_clear_failure_and_never_pass_early(folder):
    run = folder.suite(recorded(*[False] * 100), min_score=0.8, stages=[10, 50]).eval("--junit", "report.xml")
    assert (run["state"], run["missing"], folder.exit) == ("stopped", 90, 1)
    assert 'errors="90"' in (folder.path / "report.xml").read_text()
    # The failures come first in the file, which a stage must not take for the whole.
    run = folder.suite(recorded(*[False] * 10, *[True] * 90), min_score=0.8).eval("--stages", "10,50,all")
    assert (run["state"], run["missing"], run["score"]) == ("passed", 0, 0.9)


def cut_off_at_five(folder, number=signal.SIGKILL):
    with folder.start("eval") as process:
        while not (entries := Home().ledger.entries()) or len(Home().ledger.cases_tried(entries[0].id)) < 5:
            assert process.poll() is None
            time.sleep(0.2)
        process.send_signal(number)
    folder.write("go", "")
    return entries[0].id


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_resumed_run_pays_once_and_keeps_the_version_that_it_began_with(folder, number):
    name = cut_off_at_five(folder.suite(echoes(*"0123456789"), PAID, concurrency=1), number)
    cut = folder.json("show", name)
    assert (cut["state"], cut["missing"], cut["cases"][9]["status"]) == ("interrupted", 5, "missing")
    run = folder.suite(echoes("edited"), PAID).eval("--resume")
    assert (run["id"], run["counts"]["passed"], run["usage"]["usd"], run["notes"]) == (name, 10, 10, [])
    assert set((folder.path / "calls").read_text()) == set("0123456789")
    assert (folder.path / "calls").read_text().startswith("012345")


def test_resuming_refuses_another_scorer(folder):
    folder.write("judge.py", "def fair(output, expected): return output == expected")
    cut_off_at_five(folder.suite(echoes(*"0123456"), PAID, concurrency=1, score=[{"python": "judge:fair"}]))
    folder.write("judge.py", "def fair(output, expected): return True")
    with pytest.raises(InputError, match="the code of its scorer judge:fair has changed"):
        folder.eval("--resume")


def test_rescoring_calls_no_target_and_keeps_errors_as_errors(folder):
    bot = "def answer(text):\n    return text.upper() + '!' * (1 // (text != 'raise'))"
    first = folder.suite(echoes("a", "b", "raise"), bot).eval()
    (folder.path / "bot.py").unlink()
    cases = echoes("a", "another question", "raise")
    folder.suite(cases, target={"python": "bot:answer"}, score=[{"contains": "{{expected}}", "ignore_case": True}])
    second = folder.json("rescore", first["id"])
    assert {name: case["status"] for name, case in folder.cases(second).items()} == {"c0": "passed", "c2": "error"}
    assert second["rescored"] == first["id"]
    assert "1 case of" in second["notes"][0]
    assert folder.json("show", first["id"])["score"] == 0


def test_trials_can_be_carried_out_by_something_that_shares_no_objects(folder):
    def sent(value):
        return pickle.loads(pickle.dumps(value))

    @contextlib.asynccontextmanager
    async def elsewhere(suite_version, site):
        async with open_trials(sent(suite_version), sent(site)) as trials:

            class Remote:
                async def attempt(self, case, number):
                    return sent(await trials.attempt(sent(case), number))

            yield Remote()

    path = folder.suite(recorded(True, False)).path / "suite.yaml"
    assert Evaluator(Home(), path, opener=elsewhere).evaluate(suites.load(path), RunRequest()).summary.score == 0.5


def test_the_failures_shown_come_from_every_family(folder):
    cases = recorded(*[False] * 30, family="common")
    cases[-1]["family"] = "rare"
    printed = folder.suite(cases, concurrency=1).printed("eval")
    assert ("c29" in printed, "groups all 30" in printed) == (True, True)


@pytest.mark.parametrize(("of_suite", "of_case"), [({"score": []}, {}), ({}, {"score": []})])
def test_an_empty_list_of_scorers_is_not_equals(folder, of_suite, of_case):
    folder.suite(recorded(True, **of_case), **of_suite)
    with pytest.raises(InputError, match=r"cases\[0\]: has no scorer"):
        folder.eval()
    assert folder.suite(recorded(True, score=["contains"]), score=[]).eval()["score"] == 1


def test_a_run_that_mostly_erred_leads_with_its_errors(folder):
    bot = "def answer(text):\n    assert text == 'a'\n    return text"
    printed = folder.suite(echoes(*"abc"), bot).printed("eval", "--markdown", "r.md", "--html", "r.html")
    assert "2 of 3 trials erred" in printed.splitlines()[0]
    assert ("95%:" in printed, folder.exit) == (False, 1)
    assert (folder.path / "r.md").read_text().startswith("# 2 of 3 trials erred")
    assert "<h1>2 of 3 trials erred" in (folder.path / "r.html").read_text()
    assert "erred" not in folder.suite(echoes(*"ab"), bot).printed("eval")


@pytest.mark.parametrize(
    ("rows", "message"),
    [("c0,a\nc0,b\nc0,b\n", "has 3 rows for the id 'c0'.*repeats: 3"), ("c0,a\n,b\n", "line 3: has no id")],
)
def test_a_recorded_row_that_no_trial_would_read_is_refused(folder, rows, message):
    folder.write("outputs.csv", "id,output\n" + rows)
    with pytest.raises(InputError, match=message):
        folder.suite(echoes("a"), target={"recorded": "outputs.csv"}).eval()


def test_a_recorded_null_is_no_output(folder):
    folder.write("outputs.jsonl", '{"id": "c0", "output": null}')
    folder.suite(echoes("a"), target={"recorded": "outputs.jsonl"}, score=[{"contains": "sorry", "not": True}])
    assert folder.eval()["counts"]["error"] == 1


def test_with_nothing_to_resume_no_run_is_started(folder):
    finished = folder.suite(recorded(True)).eval()["id"]
    with pytest.raises(InputError, match=f"nothing to resume on suite.yaml: the last, {finished}, is passed"):
        folder.eval("--resume")
    assert [item["id"] for item in folder.json("list")["items"]] == [finished]


def test_half_of_a_surrogate_pair_in_an_output_can_be_shown(folder):
    folder.write("outputs.jsonl", '{"id": "a", "output": {"k\\ud83d": "v\\ud83d"}}')
    run = folder.suite([{"id": "a", "expected": "x"}], target={"recorded": "outputs.jsonl"}).eval()
    assert folder.cases(run)["a"]["status"] == folder.json("show", run["id"], "a")["status"] == "failed"
