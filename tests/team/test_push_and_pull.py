import json
import math
import re
import subprocess
from dataclasses import replace

import pytest

from trueloop.contracts.reports.loop import loop_report, round_details
from trueloop.core import stored
from trueloop.core.errors import InputError
from trueloop.core.results import Result, Status
from trueloop.evals.analysis.summary import Tally
from trueloop.evals.usecases import runs, stored_suites, suites
from trueloop.improve.reports.campaign import campaign_report
from trueloop.improve.reports.files import html
from trueloop.ledger import EventKind, Home
from trueloop.team.specs import PageToCheck, ReviewMark
from trueloop.team.usecases import findings, pulling, sending
from trueloop.team.usecases.caller import Caller
from trueloop.team.usecases.remote import Remote
from trueloop.team.usecases.sending import Sender, chosen, following

from support.project import FIX_SHIPPING, FIX_TOTAL, Project, by_round, eventually, reply
from support.team import CASES, RUBRIC, report

BOT = (
    "import pathlib\n\ndef answer(text):\n    return text in pathlib.Path(__file__).with_name('known.md').read_text()\n"
)
SUITE = {
    "name": "topics",
    "target": {"python": "bot:answer"},
    "cases": [
        {"id": f"{topic}/{split}{n}", "input": topic, "expected": True, "family": topic, "split": split}
        for topic in ("billing", "退款")
        for split in ("train", "validation", "test")
        for n in range(8)
    ],
    "improve": {"editable": {"context": ["known.md"]}, "stop": {"rounds": 1}},
}
PROPOSAL = {"pattern": "Knows no refunds", "layer": "context", "expected": "More", "risk": "None", "validation": "All"}
PIECE = {"format": 1, "kind": "run", "state": "passed", "project": "/p", "subject": "s", "started": 0, "data": {}}


@pytest.fixture(scope="session")
def worked(tmp_path_factory):
    """A project with a real loop, run and improvement behind it."""
    project = Project(tmp_path_factory.mktemp("worked").resolve())
    project.shop({"bot.py": BOT, "known.md": "billing\n", "suite.yaml": SUITE, ".gitignore": "__pycache__\n"})
    project.ids = {
        "loop": project.loop(by_round(FIX_TOTAL, FIX_SHIPPING)).json["id"],
        "run": project.run("eval", "--json").json["id"],
        "improve": project.run(
            "improve", "suite.yaml", "--json", "--agent", f"echo 退款 >> known.md; {reply(proposal=PROPOSAL)}"
        ).json["id"],
    }
    return project


def push(home, client, *names, task=None):
    sender = Sender(home, Remote(client.server.url, client.key), task)
    return [sender.send(entry) for entry in chosen(home, names, None)]


def test_pushed_work_reads_as_it_does_at_home(team, worked):
    home, (loop, run, improve) = worked.home, worked.ids.values()
    assert [item.origin for item in push(home, team.reviewer)] == ["measured"] * 3
    assert [item.sent for item in push(home, team.reviewer)] == [False] * 3
    at_home = stored.dump(loop_report(home, home.ledger.entry(loop), diff=True))
    assert "3 * weight" in at_home["diff"] and team.viewer.get(f"/api/work/{loop}") == {**at_home, "origin": "measured"}
    assert team.viewer.get(f"/api/work/{loop}/rounds/1") == stored.dump(
        round_details(home, home.ledger.entry(loop), "1")
    )
    failed = team.viewer.get(f"/api/work/{run}/results?status=short&search=/test")["items"]
    assert sorted(item["id"] for item in failed) == [f"退款/test{n}" for n in range(8)]
    for path, words in {
        f"/work/{loop}/rounds/2": "3 * weight",
        f"/work/{run}?family=billing": "billing/test0",
        f"/work/{run}/case?id=退款/test0": "equals",
        f"/work/{improve}": "Knows no refunds",
        f"/work/{improve}?": "Lineage",
        f"/compare?base={run}&new={run}": "The scores differ on 0 of",
        "/": "topics",
    }.items():
        assert words in team.viewer.page(team.root + path)
    assert team.agent.get("/api/work")["items"] == []
    assert team.agent.status("GET", f"/api/work/{run}/results") == 404


def test_two_proposals_from_one_parent_are_shown_as_siblings(worked):
    campaign = campaign_report(worked.home, worked.home.ledger.entry(worked.ids["improve"]))
    first = campaign.proposals[0]
    proposals = [first, replace(first, name="2", round=2), replace(first, name="3", round=3, parent="1")]
    lineage = html(replace(campaign, proposals=proposals)).partition('class="lineage"')[2].partition("</div>")[0]
    shape = "".join(
        name or ")" if tag != "<ul>" else "(" for tag, name in re.findall(r"(</?ul>)|<strong>(\w+)", lineage)
    )
    assert shape == "(start(1(3)2))"


def test_what_an_agent_pushes_is_only_reported(team, worked):
    run, task = worked.ids["run"], team.agent.task().rpartition("/")[2]
    with pytest.raises(InputError, match="403"):
        push(worked.home, team.agent, run, task=task)
    assert push(worked.home, team.agent, run)[0].origin == "reported"
    forged = {**PIECE, "data": {"pushed": {"role": "reviewer"}}}
    assert team.agent.ok("PUT", "/api/pushed/run-aaaaaa", forged)["origin"] == "reported"
    team.reviewer.ok("PUT", "/api/pushed/run-bbbbbb", PIECE)
    for name, piece in {"run-bbbbbb": PIECE, "run-cccccc": {**PIECE, "parent": "run-bbbbbb"}}.items():
        assert team.agent.status("PUT", f"/api/pushed/{name}", piece) == 409
    for name, piece in {"task-aaaaaa": {**PIECE, "kind": "task"}, "run-dddddd": {**PIECE, "state": "reported"}}.items():
        assert team.agent.status("PUT", f"/api/pushed/{name}", piece) == 422


def ran(folder, cases, tried=None):
    """A run of these cases that has ended. Each that was tried scored a half."""
    documents = [
        {"id": c["caseId"], "input": "", "expected": c["expected"], "weight": c.get("weight", 1)} for c in cases
    ]
    (folder / "suite.yaml").write_text(json.dumps({**SUITE, "target": {"command": "true"}, "cases": documents}))
    home = Home(folder / "state")
    stored = stored_suites.store(home.ledger, suites.load(folder / "suite.yaml"))
    entry = home.ledger.begin("run", "/p", "s", vars(stored))
    home.ledger.record(entry.id, results := [Result(each["id"], Status.PARTIAL, 0.5) for each in documents[:tried]])
    return home, runs.finish(home, entry, Tally(results).summary()).id


def test_a_run_of_other_cases_is_not_placed_under_a_task(team, tmp_path):
    task, (book, clash) = team.agent.task().rpartition("/")[2], CASES
    for cases, cause in [
        ([book], "it lacks clash"),
        ([book, clash, {**book, "caseId": "easy"}], "has no easy"),
        ([book, {**clash, "expected": "Anything"}], "differs in clash"),
        ([{**book, "weight": 99}, clash], "differs in book"),
    ]:
        home, run = ran(tmp_path, cases)
        with pytest.raises(InputError, match=cause):
            push(home, team.reviewer, run, task=task)
    assert team.viewer.get("/api/work")["items"] == []


def test_a_run_that_stopped_part_way_is_in_no_trend(team, tmp_path):
    home, run = ran(tmp_path, CASES, tried=1)
    push(home, team.reviewer, run, task=team.agent.task().rpartition("/")[2])
    page = team.viewer.page(f"{team.root}/")
    assert run in page and 'class="spark ' not in page


def test_a_pushed_file_stays_readable_with_its_key_masked(team, tmp_path):
    home = Home(tmp_path)
    run = home.ledger.begin("run", "/p", "s", {}).id
    home.ledger.record(run, [Result("a", Status.FAILED, output=home.ledger.put_blob(team.agent.key.encode()))])
    push(home, team.reviewer)
    digest = team.viewer.get(f"/api/work/{run}/results")["items"][0]["output"]
    assert team.viewer.page(f"/api/attachments/{digest}") == "tl_" + "x" * 48


def test_a_draft_is_pushed_and_shown(team, tmp_path):
    home = Home(tmp_path)
    name = home.ledger.begin("draft", "/p", "trueloop.yaml", {"task": "Lock accounts"}).id
    push(home, team.reviewer)
    assert "Nothing has been drafted" in team.viewer.page(f"/go/{name}")
    said = {
        "why": "drafted",
        "task": "Lock accounts",
        "analysis": "<b>登录",
        "diff": "+def test_lock():",
        "dropped": [],
    }
    said |= {"criteria": [{"text": "Gets 429", "tests": []}], "failing": [{"id": "t", "message": "m"}], "problems": []}
    home.ledger.write(name, EventKind("draft", dict), said)
    push(home, team.reviewer)
    page = team.viewer.page(f"/go/{name}")
    assert all(words in page for words in ("&lt;b&gt;登录", "Gets 429", "def test_lock"))


def test_a_task_keeps_measured_and_reported_apart(team, tmp_path):
    task = team.agent.task()
    sent = team.agent.post(f"{task}/reports", report())
    home, run = ran(tmp_path, CASES)
    team.agent.post(f"{task}/cases", [RUBRIC])
    push(home, team.reviewer, run, task=sent["taskId"])
    assert [item["id"] for item in team.viewer.get(f"{task}/reports")["items"]] == [sent["id"]]
    listed = team.viewer.get(f"/api/work?task_id={sent['taskId']}")["items"]
    assert [(item["origin"], item["score"]) for item in listed] == [("measured", 0.5), ("reported", 0.9)]
    for number in range(24):
        team.agent.post(f"{task}/reports", report(f"flood {number}", letter=(10, 10)))
    assert team.viewer.page(f"{team.root}/").count('class="spark ') == 2
    assert "<strong>50.0</strong>" in team.viewer.page(team.root + task.removeprefix("/api"))
    with pytest.raises(InputError, match="not under that task"):
        push(home, team.reviewer, run, task=team.agent.task().rpartition("/")[2])


def test_damaged_work_spoils_no_other_page(team):
    data = {"suite": 7, "task": ["x"], "label": {}, "judgement": None, "total": "many", "pages": "0" * 64}
    events = [{"kind": kind, "key": "k", "at": 0, "data": [1]} for kind in ("summary", "footing", "limits", "terms")]
    for kind in ("run", "loop", "check", "improve", "content"):
        team.reviewer.ok("PUT", f"/api/pushed/{kind}-aaaaaa", {**PIECE, "kind": kind, "data": data, "events": events})
        assert team.viewer.status("GET", f"/go/{kind}-aaaaaa", follow_redirects=True) == 422
    for path in ("/", "/work", "/content"):
        team.viewer.page(team.root + path)
    assert team.agent.get("/api/content/checks")["items"] == []


def test_a_push_goes_on_where_it_stopped(team, tmp_path):
    home = Home(tmp_path)
    run = home.ledger.begin("run", "/p", "s", {}).id
    home.ledger.record(run, [Result("odd", Status.FAILED, output=["\0\ud800", math.nan])])
    assert push(home, team.reviewer)[0].state == "interrupted"
    home.ledger.record(run, (Result(f"c{n}", Status.PASSED, 1) for n in range(2100)))
    home.ledger.set_state(run, "failed")
    push(home, team.reviewer)
    there = team.reviewer.get(f"/api/pushed/{run}")
    assert (there["state"], there["results"]) == ("failed", 2101)
    assert team.viewer.get(f"/api/work/{run}/results?limit=1")["items"][0]["output"] == ["\0?", "NaN"]


def test_the_setting_sends_running_work_and_only_this_commands(server, team, tmp_path, monkeypatch):
    monkeypatch.setattr(sending, "_EVERY_SECONDS", 0.05)
    home = Home(tmp_path)
    others = home.ledger.begin("run", "/elsewhere", "s", {}).id

    def there():
        return [(item["id"], item["state"]) for item in team.viewer.get("/api/work")["items"]]

    with home.claim(others), following(home, Remote(server.url, team.reviewer.key), pytest.fail):
        own = home.ledger.begin("run", "/p", "s", {}).id
        with home.claim(own):
            eventually(lambda: there() == [(own, "running")], "the running run")
            home.ledger.set_state(own, "passed")
    assert there() == [(own, "passed")]


def test_a_refused_push_costs_the_work_only_a_warning(server, tmp_path):
    home, warnings = Home(tmp_path), []
    with following(home, Remote(server.url, "tl_wrong"), warnings.append):
        home.ledger.begin("run", "/p", "s", {})
    assert len(warnings) == 1 and "not known here" in warnings[0]


def test_pull_then_eval_with_the_setting_that_pushes(server, team, project):
    task = team.agent.task().rpartition("/")[2]
    team.agent.post(f"/api/tasks/{task}/freeze")
    team.agent.post(f"/api/tasks/{task}/cases", [{**CASES[0], "caseId": "easy", "weight": 996}])
    assert pulling.pull(Remote(server.url, team.viewer.key), task, None, None, added=True).cases == 3
    project.env |= {"TRUELOOP_SERVER": server.url, "TRUELOOP_KEY": team.reviewer.key, "TRUELOOP_PUSH": "1"}
    assert project.run("pull", task, "--json").json["cases"] == 2
    target = "command: echo Confirmed ${TRUELOOP_KEY:-with no key}"
    project.write({"suite.yaml": project.read("suite.yaml").replace("recorded: outputs.csv", target)})
    run = project.run("eval", "--json").json
    assert run["score"] == team.viewer.get(f"/api/work/{run['id']}")["score"] == 0.75
    assert team.viewer.get(f"/api/work/{run['id']}/cases/book")["output"] == "Confirmed with no key"


def test_pulled_cases_bring_no_command_and_read_no_variable(server, team, tmp_path):
    cases = [{**CASES[0], "steps": ["Send: {{env.HOME}}", "{{{env.HOME}}}"]}, RUBRIC]
    task = team.agent.task(cases, target="{{env.HOME}}").rpartition("/")[2]
    remote = Remote(server.url, team.viewer.key)
    with pytest.raises(InputError, match="need a judge"):
        pulling.pull(remote, task, None, None)
    (tmp_path / "suite.yaml").write_text(text := pulling.pull(remote, task, "my-agent", "my-judge").text)
    rubric = suites.load(tmp_path / "suite.yaml").cases["letter"].score[0].rubric
    assert "{{" not in text and (rubric.agent, rubric.total({"facts": 4, "tone": 8})) == (
        "my-judge",
        pytest.approx(0.5),
    )


def test_marks_made_on_both_sides_all_arrive_and_an_agent_is_told_that_its_own_stay(team, tmp_path):
    def marked_check(number):
        caller = Caller.owner(home, "")
        page = PageToCheck(output="It costs $45, or $46.", source={"cost": "$42"})
        name = findings.check_content(caller, page).body.id
        return name, lambda: findings.mark_finding(caller, name, ReviewMark(finding=number, right=True))

    home = Home(tmp_path)
    name, mark_here = marked_check(1)
    push(home, team.reviewer, name)
    team.reviewer.post(f"/api/content/checks/{name}/marks", {"finding": 0, "right": False})
    mark_here()
    assert push(home, team.reviewer, name)[0].sent
    there = team.viewer.get(f"/api/content/checks/{name}")["results"][0]["findings"]
    assert [finding["right"] for finding in there] == [False, True]
    name, mark_here = marked_check(0)
    mark_here()
    assert push(home, team.agent, name)[0].marks_left_out == 1


def test_only_the_work_of_this_repository_is_chosen(tmp_path):
    home, top = Home(tmp_path / "state"), tmp_path.resolve()
    folders = ["", "notes", "shop", "shop/evals", "shop/web", "shop/vendor/lib", "shop-old"]
    for name in folders:
        (top / name).mkdir(parents=True, exist_ok=True)
    for name in ("shop", "shop/vendor/lib", "shop-old"):
        subprocess.run(["git", "init", "-q", top / name], check=True)
    for name in (*folders, "deleted"):
        home.ledger.begin("run", str(top / name), name, {})

    def sent_from(name):
        return [entry.subject for entry in chosen(home, (), top / name)]

    assert sent_from("shop") == sent_from("shop/web") == ["shop", "shop/evals", "shop/web"]
    assert sent_from("shop/vendor/lib") == ["shop/vendor/lib"]
    assert (sent_from(""), sent_from("notes")) == (["", "notes"], ["notes"])
