"""Kills, limits and second loops."""

import os
import signal

import psutil
import pytest

from support.project import FIX_BOTH, FIX_SHIPPING, FIX_TOTAL, by_round, eventually, reply


def sleepers(seconds):
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", seconds]]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_a_killed_loop_leaves_no_process_and_resumes(project, how):
    seconds = f"300.{os.getpid()}{how}"
    running = project.shop().start("loop", "--agent", by_round(FIX_TOTAL, f"sleep {seconds}"))
    eventually(lambda: sleepers(seconds), "round 2")
    second = project.loop("true")
    assert (second.code, "already running" in second.err) == (2, True)
    running.send_signal(how)
    running.communicate()
    eventually(lambda: not sleepers(seconds), "the agent's end")
    (item,) = project.run("list", "--kind", "loop", "--json").json["items"]
    assert (item["state"], project.run("wait", item["id"]).code) == ("interrupted", 4)
    answer = project.loop(by_round("exit 127", FIX_SHIPPING), "--resume")
    assert (answer.json["id"], answer.json["outcome"], len(answer.json["rounds"])) == (item["id"], "done", 2)


def test_wait_blocks_until_the_end(project):
    project.shop().start("loop", "--agent", f"sleep 3; {FIX_BOTH}")
    (entry,) = eventually(lambda: project.state.exists() and project.home.ledger.entries(kind="loop"), "the loop")
    answer = project.run("wait", entry.id, "--json")
    assert (answer.code, answer.json["outcome"]) == (0, "done")


def test_a_round_that_runs_out_of_time_is_still_judged(project):
    answer = project.shop().loop(f"{FIX_BOTH}; sleep 300", "--round-minutes", 0.08)
    assert (answer.json["outcome"], answer.json["rounds"][0]["timed_out"]) == ("done", True)


def test_a_dollar_limit_needs_a_cost_and_is_not_overrun(project):
    spend = reply(usage={"input_tokens": 400_000})
    refused = project.shop(stop={"stalled": 9}).loop(spend, "--usd", 1)
    assert (refused.code, "--price" in refused.err) == (2, True)
    answer = project.loop(spend, "--usd", 1, "--price", "1,5")
    assert (answer.json["outcome"], answer.json["usage"]["usd"]) == ("out_of_budget", 0.8)


def test_a_rate_limit_is_waited_out_and_costs_no_round(project):
    project.shop().env["TRUELOOP_LIMIT_WAIT"] = "0.1"
    answer = project.loop(f"if [ -e tried ]; then rm tried; {FIX_BOTH}; else touch tried; exit 75; fi")
    assert (answer.json["outcome"], len(answer.json["rounds"])) == ("done", 1)


def test_a_reply_that_is_not_json_is_named_and_the_work_is_kept(project):
    answer = project.shop().loop(f'{FIX_BOTH}; echo "all done!" > "$TRUELOOP_REPLY"')
    assert (answer.json["outcome"], "is not JSON" in answer.json["rounds"][0]["reply_problem"]) == ("done", True)
