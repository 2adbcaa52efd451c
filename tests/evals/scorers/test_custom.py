"""The user's own scorers. One that fails or answers nonsense is an error, never a pass."""

import sys

import pytest

from trueloop.core.errors import InputError

from support.suites import why

pytestmark = pytest.mark.slow


def judged(folder, outputs, **scorer):
    run = folder.suite([{"output": output, "expected": "x"} for output in outputs], score=[scorer]).eval()
    return run, list(folder.cases(run).values())


def test_a_judge_that_raises_on_three_of_four_is_three_errors(folder):
    folder.write("judge.py", "def score(output):\n    return {'a': 1}[output]")
    run, cases = judged(folder, "abcd", python="judge:score")
    assert (run["score"], run["counts"]["error"], run["state"]) == (0.25, 3, "failed")
    assert why(cases[1]) == "the scorer failed: KeyError: 'b'"


@pytest.mark.parametrize("negated", [False, True])
def test_only_a_clear_answer_counts(folder, negated):
    nonsense = [
        "{}",
        "None",
        "'yes'",
        "float('nan')",
        "7",
        "-1",
        "[1]",
        "{'score': '1'}",
        "{'pass': False, 'score': 1}",
    ]
    folder.write("judge.py", "def score(output):\n    return eval(output)")
    _, cases = judged(folder, ["{'score': 0}", "True", "0.5", *nonsense], python="judge:score", **{"not": negated})
    clear = ["passed", "failed", "partial"] if negated else ["failed", "passed", "partial"]
    assert [case["status"] for case in cases] == clear + ["error"] * len(nonsense)


def test_a_judges_own_no_stands_whatever_its_score(folder):
    folder.write("judge.py", "def score(output):\n    return {'pass': False, 'score': 0.9}")
    assert judged(folder, "a", python="judge:score", pass_at=0.5)[1][0]["status"] != "passed"


def test_a_judge_in_an_endless_loop_is_ended(folder):
    folder.write(
        "judge.py",
        "import time\ndef score(output):\n    while output == 'a':\n        time.sleep(0.01)\n    return True",
    )
    _, cases = judged(folder, "ab", python="judge:score", timeout=2)
    assert [(case["status"], why(case)) for case in cases] == [
        ("error", "the scorer failed: no answer within 2 s"),
        ("passed", "scored 1"),
    ]


def test_reasons_metrics_and_cost_are_kept(folder):
    answer = "{'score': 0.8, 'reason': got + want, 'metrics': {'tp': 2}, 'usd': 0.5}"
    folder.write("judge.py", f"async def score(got, want):\n    return {answer}")
    run, cases = judged(folder, "ab", python="judge:score", pass_at=0.8)
    assert (cases[0]["status"], why(cases[0])) == ("passed", "ax")
    assert (run["metrics"], run["judging"]["usd"]) == ({"tp": {"sum": 4, "mean": 2}}, 1)


def test_an_unknown_parameter_is_refused(folder):
    folder.write("judge.py", "def score(output, expected, mood): ...")
    with pytest.raises(InputError, match="but not 'mood'"):
        judged(folder, "a", python="judge:score")


def test_a_command_judges_by_its_exit_code_or_prints_a_score(folder):
    folder.write("judge.py", "import json, sys\nexec(json.load(sys.stdin)['output'])")
    statuses = {
        "print('looks right')": "passed",
        "sys.exit(1)": "failed",
        "assert False": "failed",
        "print(0)": "failed",
        "print(False)": "failed",
        "print('thinking'); print(0.5)": "partial",
        "print(json.dumps({'score': 0}, indent=1))": "failed",
        "print('thinking'); print(json.dumps({'score': 0}, indent=1))": "failed",
        "print('FAIL')": "error",
        "print({})": "error",
        "print('nan')": "error",
        "1 / 0": "error",
        "sys.exit(2)": "error",
    }
    _, cases = judged(folder, statuses, command=f"{sys.executable} -S judge.py")
    assert {case["output"]: case["status"] for case in cases} == statuses
