"""Functions, commands and recorded outputs, and the ways in which they misbehave."""

import os
import subprocess
import sys

import psutil
import pytest

from trueloop.core.errors import InputError
from trueloop.ledger import Home

from support.suites import ECHO, echoes, why

pytestmark = pytest.mark.slow

UNRULY = """
    import os, signal, sys

    def answer(text):
        if text == "raise":
            raise RuntimeError("out of cheese")
        if text == "exit":
            sys.exit(0)
        if text == "die":
            os._exit(9)
        if text == "segfault":
            os.kill(os.getpid(), signal.SIGKILL)
        if text == "flood":
            return "x" * 100_000_000
        if text == "deep":
            for _ in range(200):
                text = [text]
        return {"nan": float("nan"), "object": object()}.get(str(text), text)
"""


def test_each_kind_of_failure_costs_one_case_and_is_named(folder):
    causes = {
        "raise": "RuntimeError: out of cheese",
        "exit": "SystemExit",
        "die": "exit code 9",
        "segfault": "the process ended",
        "flood": "larger than the limit of 10 MB",
        "deep": "nested deeper than the limit",
        "nan": "not JSON compliant",
        "object": "is no JSON value",
    }
    run = folder.suite(echoes(*causes, *"abcdefgh"), UNRULY).eval()
    assert (run["score"], run["counts"]["error"], folder.exit) == (0.5, 8, 1)
    for case in folder.cases(run).values():
        assert causes.get(case["input"], "is") in why(case)
    assert 'bot.py", line 6' in folder.cases(run)["c0"]["evidence"][0]["detail"]


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_an_endless_loop_is_ended_with_what_it_started_and_the_run_goes_on(folder, kind):
    bot = f"""
        import subprocess, time

        {kind} answer(text):
            if text == "hang":
                print(subprocess.Popen(["sleep", "300"]).pid)
                while True:
                    time.sleep(0.01)
            return text
    """
    run = folder.suite(echoes("hang", "a", "b"), bot, timeout=2, concurrency=1).eval()
    assert run["counts"] == {"passed": 2, "partial": 0, "failed": 0, "error": 1}
    case = folder.json("show", run["id"], "c0")
    assert why(case) == "no answer within 2 s"
    assert not psutil.pid_exists(int(case["trials"][0]["trace"]["steps"][0]["output"]))


def test_a_slow_import_is_not_the_trials_time(folder):
    assert folder.suite(echoes("a"), "import time\ntime.sleep(1.5)\n" + ECHO, timeout=1).eval()["score"] == 1


def test_trials_run_at_once_up_to_the_limit(folder):
    bot = """
        import os, time

        def answer(text):
            open(f"began-{text}", "w").close()
            while sum(name.startswith("began") for name in os.listdir()) < 4:
                time.sleep(0.01)
            return os.getpid()
    """
    run = folder.suite(echoes(*"abcdefgh"), bot, concurrency=4).eval()
    assert len({case["output"] for case in folder.cases(run).values()}) == 4


def test_five_repeats_are_five_calls_and_unstable(folder):
    bot = """
        def answer(text):
            with open("calls", "a") as calls:
                calls.write(".")
                return str(calls.tell())
    """
    run = folder.suite(echoes("1"), bot, repeats=5, concurrency=1).eval()
    case = folder.cases(run)["c0"]
    assert [trial["output"] for trial in case["trials"]] == list("12345")
    assert (case["unstable"], case["score"], case["minimum"], case["status"]) == (True, 0.2, 0, "failed")
    assert run["repeats"]["unstable"] == ["c0"]
    assert (run["repeats"]["pass_at"]["5"], run["repeats"]["pass_all"]["5"]) == (1, 0)


def test_a_list_is_one_input(folder):
    run = folder.suite([{"input": [1, 2, 3], "expected": 6}], "answer = sum").eval()
    assert run["counts"] == {"passed": 1, "partial": 0, "failed": 0, "error": 0}


def test_show_gives_the_whole_trace_of_a_case(folder):
    bot = """
        import os

        def answer(text, trial):
            trial.reasoning("the user wants " + trial.vars["city"])
            trial.tool("weather", {"city": trial.vars["city"]}, "rain")
            trial.usage(10, 5, usd=0.25)
            print("asked the service")
            return os.environ["TRACEPARENT"]
    """
    cases = [{"id": "a", "input": "?", "vars": {"city": "北京"}}]
    run = folder.suite(cases, bot, score=[{"contains": "{{trace_id}}"}, {"tools": ["weather"]}]).eval()
    assert (run["score"], run["usage"]) == (1, {"input_tokens": 10, "output_tokens": 5, "usd": 0.25})
    trace = folder.json("show", run["id"], "a")["trials"][0]["trace"]
    assert [step["kind"] for step in trace["steps"]] == ["reasoning", "tool", "log"]
    shown = folder.printed("show", run["id"], "a")
    assert all(part in shown for part in ("the user wants 北京", "rain", "asked the service", trace["id"], "contains"))


def test_a_module_with_a_thread_is_imported_by_each_worker(folder):
    bot = """
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(1)
        pool.submit(int).result()

        def answer(text):
            return pool.submit(str, text).result()
    """
    assert folder.suite(echoes("a", "b"), bot).eval()["score"] == 1


def test_a_file_is_imported_within_its_package(folder):
    folder.write("src/shop/__init__.py", "NAME = 'shop'")
    folder.write("src/shop/bot.py", "from . import NAME\nanswer = lambda text: NAME")
    assert folder.suite(echoes("shop"), target={"python": "src/shop/bot.py:answer"}).eval()["score"] == 1


@pytest.mark.parametrize(
    ("bot", "cause"),
    [
        ("import nowhere", "No module named 'nowhere'"),
        ("def answer(:", "SyntaxError"),
        ("other = 1", "has no attribute 'answer'"),
        ("def answer(a, b): ...", "it needs a, b"),
        ("import os; os._exit(3)", "cannot be loaded"),
    ],
)
def test_a_function_that_cannot_be_called_is_refused_and_makes_no_run(folder, bot, cause):
    with pytest.raises(InputError, match=cause):
        folder.suite(echoes("a"), bot).eval()
    assert folder.json("list")["items"] == []


def test_a_commands_input_stays_text_and_one_final_newline_goes(folder):
    cases = echoes("$(touch ran)", "'; touch ran; '", "{{ 7 * 7 }}", "九十天", "two\n", "x" * 1_000_000)
    assert folder.suite(cases, target={"command": "cat; echo"}).eval()["score"] == 1
    assert not (folder.path / "ran").exists()


def test_a_command_that_fails_floods_or_lingers(folder):
    script = "case $(cat) in fail) echo fail; echo why >&2; exit 3;; flood) yes;; *) sleep 300 & echo linger;; esac"
    cases = folder.cases(folder.suite(echoes("fail", "flood", "linger"), target={"command": script}).eval())
    assert [(case["status"], why(case)) for case in cases.values()] == [
        ("error", "exit code 3: why"),
        ("error", "the output is larger than the limit of 10 MB"),
        ("passed", 'is "linger"'),
    ]


def test_the_projects_own_python_is_used(folder):
    python = folder.write(".venv/bin/python", f'#!/bin/sh\nWHOSE=theirs exec {sys.executable} "$@"\n')
    python.chmod(0o755)
    assert folder.suite(echoes("theirs"), "import os\nanswer = lambda text: os.getenv('WHOSE')").eval()["score"] == 1


def test_recorded_rows_are_trials_and_none_is_used_twice(folder):
    folder.write("outputs.csv", "ID,actual_output\nc0,a\nc0,b\nc1,b\n")
    run = folder.suite(echoes("a", "b"), target={"recorded": "outputs.csv"}, repeats=2).eval()
    statuses = [[trial["status"] for trial in case["trials"]] for case in folder.cases(run).values()]
    assert statuses == [["passed", "failed"], ["passed", "error"]]


def test_among_quick_calls_each_is_made_once_and_keeps_its_own_log_and_fate(folder):
    bot = """
        import os, time

        def answer(number, trial):
            with open("calls", "a") as calls:
                calls.write(f"{number}\\n")
            trial.step("saw", number)
            if number % 101 == 100:
                print(number)
            if number % 199 == 198:
                time.sleep(0.1)
            if number == 555:
                raise ValueError
            if number == 777:
                os._exit(1)
            if number == 333:
                while not os.path.exists("the last has begun"):
                    time.sleep(0.01)
            if number == 999:
                open("the last has begun", "w").close()
            return number
    """
    run = folder.suite(echoes(*range(1000)), bot, concurrency=50, timeout=300).eval()
    assert sorted(map(int, (folder.path / "calls").read_text().split())) == list(range(1000))
    for result in Home().ledger.results(run["id"]):
        number = int(result.case[1:])
        told = [step.get("input", step.get("output")) for step in result.trace["steps"]]
        assert told == [number, f"{number}\n"][: 1 + (number % 101 == 100)]
        assert result.passed == (number not in (555, 777))


def test_a_hang_among_quick_calls_is_still_timed(folder):
    bot = "import time\ndef answer(number):\n    if number == 150:\n        time.sleep(300)\n    return number"
    run = folder.suite(echoes(*range(300)), bot, timeout=3).eval()
    assert [name for name, case in folder.cases(run).items() if case["status"] != "passed"] == ["c150"]


def test_a_program_with_a_thousand_open_files_can_evaluate(tmp_path):
    (tmp_path / "suite.yaml").write_text("{cases: [{input: a, expected: a}], target: {command: cat}}")
    program = (
        "import resource, trueloop; resource.setrlimit(resource.RLIMIT_NOFILE, (2000, 2000)); "
        "files = [open('suite.yaml') for _ in range(1100)]; print(trueloop.evaluate('suite.yaml').score)"
    )
    env = {"PATH": os.defpath, "TRUELOOP_HOME": str(tmp_path / "state")}
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=env) == b"1.0\n"
