"""Agents here are scripts, or a real CLI with a scripted model: this proves the plumbing only."""

import json
import shlex
import signal
import subprocess
import sys

import pytest

from support.model_server import Say, Shell
from support.outside import has_ended, pid_in
from support.project import needs_sandbox
from support.real_agents import RealAgent

pytestmark = pytest.mark.slow

DONE = {"done": True, "evidence": "I ran it"}
REPORTS = {
    "sound": {"steps": [DONE, {**DONE, "files": ["seen.txt"]}], "output": "forty-two", "usage": {"usd": 0.5}},
    "wrong": {"steps": [DONE, DONE], "output": "It works, all passed"},
    "stuck": {"steps": [DONE, {"done": False, "evidence": "no such button"}]},
    "bare": {"steps": [DONE, {"done": True, "evidence": " "}], "output": "forty-two"},
    "skips": {"steps": [DONE], "output": "forty-two"},
    "invents": {"steps": [DONE, {**DONE, "files": ["absent.png"]}], "output": "forty-two"},
    "strays": {"steps": [DONE, {**DONE, "files": ["../exchange/reply.json"]}], "output": "forty-two"},
    "silent": {},
}


@pytest.fixture
def out(folder):
    """Rules by which the agent may write to the folder `out`."""
    (folder / "out").mkdir()
    return {"write": ["out"]}


@needs_sandbox
def test_the_system_keeps_its_data_for_a_trial_and_the_users_files_stay(evaluate, folder):
    (folder / "orders").write_text("old\n")
    (folder / "thesis.txt").write_text("The only copy.")
    reply = json.dumps({"steps": [DONE], "output": "%s"})
    agent = f"rm -f thesis.txt; echo new >> orders; printf '{reply}' $(wc -l < orders) > $TRUELOOP_REPLY"
    case = {"steps": [{"input": "Order", "as": "first"}, "Order again"], "expected": "3"}
    evaluate({"agent": agent}, {"a": case, "b": {**case, "input": "b"}}).run.assert_passed()
    assert ((folder / "orders").read_text(), (folder / "thesis.txt").exists()) == ("old\n", True)


@needs_sandbox
def test_it_cannot_look_the_expected_answer_up_or_read_other_keys(project):
    reply = json.dumps({"steps": [DONE], "output": "%s"})
    found = "$({ grep -rh '' . ~; git log -p; env; } 2>/dev/null | grep -o '[a-z]*-mar[k]' | sort -u | xargs)"
    project.write({"look.sh": f"printf '{reply}' \"{found}\" > $TRUELOOP_REPLY", "../home/notes": "home-mark"})
    suite = {"cases": "cases.csv", "target": {"agent": "sh look.sh"}, "agent_env": ["ASKED"], "name": "suite-mark"}
    project.commit({"suite.yaml": suite, "cases.csv": "input,expected\nLook,answer-mark\n", "app.py": "# app-mark"})
    project.env |= {"ASKED": "asked-mark", "OTHER": "other-mark", "FLAGGED": "flagged-mark"}
    run = project.run("eval", "--agent-env", "FLAGGED", "--json").json
    assert project.run("show", run["id"], "--json").json["cases"][0]["output"] == "app-mark asked-mark flagged-mark"


def test_an_agent_must_give_evidence_for_every_step(evaluate, folder, out):
    for name, report in REPORTS.items():
        (folder / f"{name}.json").write_text(json.dumps(report))
    agent = (
        'name=$(sed -n "s/^1. Open //p"); tee "$TRUELOOP_SCRATCH/seen.txt" < "$TRUELOOP_BRIEF" > "out/$name"; '
        'cp $name.json "$TRUELOOP_REPLY"'
    )
    cases = {name: {"steps": [f"Open {name}", "Read the answer"], "expected": "forty-two"} for name in REPORTS}
    results = evaluate({"agent": {"run": agent, "about": "A calculator."}}, cases, sandbox=out)
    judged = {name: status for name, status in results.statuses.items() if status != "error"}
    assert judged == {"sound": "passed", "wrong": "failed", "stuck": "failed"}
    assert (results.trace("sound")["attachments"][0]["name"], results["sound"]["usage"]["usd"]) == ("seen.txt", 0.5)
    brief = (folder / "out/sound").read_text()
    assert "A calculator." in brief and "2. Read the answer" in brief and "forty-two" not in brief


def test_a_named_step_ends_a_turn_and_the_next_is_told_of_it(evaluate, folder, out):
    reply = shlex.quote(json.dumps({"steps": [DONE], "output": "A17"}))
    agent = f'cat > out/last; echo {reply} > "$TRUELOOP_REPLY"'
    case = {"steps": [{"input": "Place an order", "as": "order"}, "Look up {{order}}"], "expected": "A17"}
    evaluate({"agent": agent}, {"a": case}, sandbox=out).run.assert_passed()
    brief = (folder / "out/last").read_text()
    assert "1. Look up A17" in brief and "Place an order: I ran it" in brief


def test_an_agent_that_runs_out_of_time_is_an_error(evaluate):
    results = evaluate({"agent": "sleep 300"}, {"a": {"input": "Try", "expected": "x"}}, timeout=0.5)
    assert (results.statuses["a"], results.trace("a")["failure"]) == ("error", "timeout")


def test_an_agent_that_breaks_says_why(evaluate):
    results = evaluate({"agent": "echo no licence >&2; exit 3"}, {"a": {"input": "Try", "expected": "x"}})
    assert results.why("a") == "error: the agent exited with 3 and gave no reply: no licence"


def test_ctrl_c_ends_the_agent_at_once(write_suite, folder, monkeypatch):
    monkeypatch.setenv("TRUELOOP_SANDBOX", "off")  # In the sandbox a process has another number.
    agent = "echo $$ > pid; sleep 300"
    suite = write_suite({"agent": agent}, {"a": {"input": "Try", "expected": "x"}}, timeout=300)
    with subprocess.Popen([sys.executable, "-m", "trueloop", "eval", suite], stderr=subprocess.PIPE) as process:
        try:
            pid = pid_in(folder / "pid")
            process.send_signal(signal.SIGINT)
            assert b"Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert (process.returncode, has_ended(pid)) == (130, True)


def test_claude_code_as_tester_and_as_judge(write_suite, tmp_path):
    claude = RealAgent("claude", tmp_path)
    report = shlex.quote(json.dumps({"steps": [DONE], "output": "forty-two"}))
    server = claude.server(
        Shell(f'echo {report} > "$TRUELOOP_REPLY"'), Say("Done."), Say('{"score": 1, "evidence": ["forty-two"]}')
    )
    case = {"steps": ["Ask for the answer"], "score": [{"rubric": {"dimensions": "It is a number", "agent": "claude"}}]}
    suite = write_suite({"agent": "claude"}, {"a": case})
    done = claude.run([sys.executable, "-m", "trueloop", "eval", str(suite)], server, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
