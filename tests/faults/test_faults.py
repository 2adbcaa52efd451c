"""Nothing that was acknowledged is lost, and nothing is counted twice."""

import json
import subprocess

import pytest

from trueloop.ledger import Home

from support.network import why_no_namespaces
from support.postgres import database, postgres  # noqa: F401
from support.project import Answer, eventually

# The cases from the tenth on wait for a file.
BOT = """\
import os, time

def answer(number):
    open(f"began-{number}", "w").close()
    while number >= 10 and not os.path.exists("go"):
        time.sleep(0.05)
    return number
"""
CASES = [{"id": f"c{number:02}", "input": number, "expected": number} for number in range(30)]
SUITE = {"cases": CASES, "target": {"python": "bot:answer"}, "concurrency": 4, "timeout": 600}
EACH_ONCE = [case["id"] for case in CASES]


def ended(process):
    out, err = process.communicate(timeout=300)
    return Answer(process.returncode, out, err)


def cases_of(ledger):
    return {run.id: sorted(result.case for result in ledger.results(run.id)) for run in ledger.entries()}


@pytest.mark.skipif(bool(why_no_namespaces()), reason=str(why_no_namespaces()))
def test_a_full_disk_stops_a_run_which_then_resumes(project):
    bot = "import os\ndef answer(number):\n    return [number, os.urandom(40_000).hex()]\n"
    project.write({"bot.py": bot, "suite.yaml": {**SUITE, "score": [{"equals": "{{expected}}", "at": "$[0]"}]}})
    script = """mkdir "$TRUELOOP_HOME" && mount -t tmpfs -o size=1500k none "$TRUELOOP_HOME" || exit
    trueloop eval --json > full.json
    mount -o remount,size=50m "$TRUELOOP_HOME"
    trueloop eval --resume --json > resumed.json
    cp -r "$TRUELOOP_HOME" ../kept"""
    command = ["unshare", "-Urm", "sh", "-c", script]
    said = subprocess.run(command, cwd=project.dir, env=project.env, capture_output=True, text=True).stderr
    full, resumed = (json.loads(project.read(name)) for name in ("full.json", "resumed.json"))
    assert (full["exit"], "full" in full["error"], "Traceback" in said) == (4, True, False), said
    assert resumed["score"] == 1
    assert cases_of(Home(project.top / "kept").ledger) == {resumed["id"]: EACH_ONCE}


def test_a_run_outlasts_a_crash_of_postgresql(project, postgres):  # noqa: F811
    project.env["TRUELOOP_DB"] = address = postgres.fresh()
    run = project.write({"bot.py": BOT, "suite.yaml": SUITE}).start("eval", "--json")
    eventually((project.dir / "began-10").exists, "the run to be under way")
    ledger = Home(project.state, address).ledger
    eventually(lambda: [*cases_of(ledger).values()] == [EACH_ONCE[:10]], "the first results")
    postgres.crash()
    try:
        project.write({"go": ""})
        eventually(lambda: (project.dir / "began-29").exists() or run.poll(), "results that have nowhere to go")
    finally:
        postgres.start()
    answer = ended(run)
    assert answer.code == 0, answer
    assert cases_of(ledger) == {answer.json["id"]: EACH_ONCE}


def test_two_commands_share_a_new_ledger_and_a_third_cannot_take_over_their_work(project, database):  # noqa: F811
    project.env["TRUELOOP_DB"] = database
    project.write({"bot.py": BOT, "suite.yaml": SUITE})
    runs = [project.start("eval", "--json") for _ in range(2)]
    ledger = Home(project.state, database).ledger
    eventually(lambda: [*cases_of(ledger).values()] == [EACH_ONCE[:10]] * 2, "both to be under way")
    third = project.run("eval", "--resume")
    assert (third.code, "in use by another trueloop command" in third.err) == (2, True)
    project.write({"go": ""})
    names = [ended(run).json["id"] for run in runs]
    assert cases_of(ledger) == dict.fromkeys(names, EACH_ONCE)
