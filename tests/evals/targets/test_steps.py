import pytest

from trueloop import InputError
from trueloop.evals.targets.steps import shortfall

HTTP, BROWSER = {"http": "http://127.0.0.1:{port}"}, {"browser": "http://127.0.0.1:{port}"}


def test_any_target_can_take_steps(evaluate):
    cases = {
        "chain": {"steps": [{"input": '{"n": "a"}', "as": "first"}, "{{first.N}}b"], "expected": "AB"},
        "absent": {"steps": [{"input": '{"n": 1}', "as": "first"}, "{{first.id}}"], "expected": ""},
        "null": {"vars": {"none": None}, "steps": [{"input": "x", "expect": "{{none}}"}]},
    }
    results = evaluate({"command": "tr a-z A-Z"}, cases)
    assert results.statuses["chain"] == "passed"
    assert results.why("absent") == "error: step 2: {{first.id}}: there is no 'id'; there are N"
    assert "would check nothing" in results.why("null")


@pytest.mark.parametrize(
    ("target", "case", "words"),
    [
        (HTTP, {"steps": [{"path": "/"}, {"pth": "/"}]}, "step 2: unknown key 'pth'; did you mean 'path'"),
        (HTTP, {"steps": [{"path": "/"}], "cleanup": [{"path": "/{{note.id}}"}]}, "clean-up 1: {{note.id}} is neither"),
        (HTTP, {"steps": [{"path": "/{{note}}", "as": "note"}]}, "step 1: {{note}} is neither"),
        (HTTP, {"steps": [{"path": "/{{env.HOME}}"}]}, "only if the suite lists it under `secrets`"),
        (HTTP, {"steps": [{"path": "/", "output": "id"}]}, "step 1: output: 'id' is no JSON path"),
        (HTTP, {"steps": [{"path": "/", "as": "input"}]}, "already has a meaning"),
        (HTTP, {"steps": ["{{env.HOME}}"]}, "but not in `input`"),
        (BROWSER, {"steps": [{"fill": {"label": "Name"}}]}, "need a value"),
        (BROWSER, {"steps": ["Click on Save"]}, "must be a click"),
        ({"agent": "true"}, {"steps": [{"Open this": "the page"}]}, "Put quotes round"),
    ],
)
def test_a_mistaken_step_stops_the_run_before_it_starts(target, case, words, evaluate):
    with pytest.raises(InputError) as raised:
        evaluate(target, {"a": {**case, "expected": "x"}})
    assert "suite.yaml: cases[0]" in str(raised.value) and words in str(raised.value)


def test_steps_that_check_nothing_are_no_case(evaluate):
    with pytest.raises(InputError, match="has no 'expected'"):
        evaluate(HTTP, {"a": {"steps": [{"path": "/"}]}})


def test_a_step_may_use_a_listed_secret_which_is_not_kept(evaluate, serve, monkeypatch):
    monkeypatch.setenv("DOOR", "a-dummy-of-no-value")
    server = serve(lambda seen: seen.body)
    case = {"steps": [{"body": "{{env.DOOR}}", "expect": "dummy"}]}
    results = evaluate({"http": server.url}, {"a": case}, secrets=["DOOR"])
    assert (results.statuses["a"], server.seen[0].body) == ("passed", "a-dummy-of-no-value")
    assert "a-dummy-of-no-value" not in str(results["a"])


@pytest.mark.parametrize(
    ("expect", "output", "met"),
    [
        ("ok", "all ok", True),
        ("ok", "fine", False),
        ("d1", ["d10"], False),
        ("", "", True),
        ("", "x", False),
        ({"a": {"b": 1}}, '{"a": {"b": 1, "c": 2}}', True),
        ({"a": None}, {}, False),
        ({"a": 1}, {"a": True}, False),
        ({"a": "x"}, {"a": "xy"}, False),
        ([1], [1, 2], False),
        (0, "0", True),
        (False, None, False),
    ],
)
def test_what_a_step_expects(expect, output, met):
    assert (not shortfall(expect, output)) is met


REMEMBERS = """
import os, time

said = []

def answer(text):
    if text == "crash":
        os._exit(1)
    if text == "begin":
        said.clear()
    time.sleep(0.005)
    said.append(text)
    return " ".join(said)
"""


def test_a_conversation_has_one_worker_to_itself(evaluate, folder):
    (folder / "bot.py").write_text(REMEMBERS)
    cases = {f"talk {n}": {"steps": ["begin", str(n), "end"], "expected": f"begin {n} end"} for n in range(40)}
    cases |= {f"talk {n}, alone": {"input": "begin", "expected": "begin"} for n in range(40)}
    evaluate({"python": "bot:answer"}, dict(sorted(cases.items()))).run.assert_passed()


def test_a_conversation_that_loses_its_worker_is_an_error_and_is_cleaned_up(evaluate, folder):
    (folder / "bot.py").write_text(REMEMBERS)
    cases = {
        "lost": {"steps": ["begin", "crash", "end"], "cleanup": ["tidy"], "expected": "end"},
        "next": {"steps": ["begin", "end"], "expected": "begin end"},
    }
    results = evaluate({"python": "bot:answer"}, cases, concurrency=1)
    assert results.statuses == {"lost": "error", "next": "passed"}
    assert results.steps("lost", "step")[-1]["output"] == "tidy"
