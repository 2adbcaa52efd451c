"""That the pages tell the truth, and leave nothing out."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from markupsafe import Markup

from trueloop.agents.loop.budget import PAUSE, Pause
from trueloop.ledger import schema
from trueloop.runtime.render.wording import short_labels
from trueloop.team.records import WORK_DECISION, StoredWorkDecision
from trueloop.team.specs import TaskCase, WorkDecision
from trueloop.team.usecases.case_entry import CaseForm

from support.project import FIX_TOTAL, edit
from support.team import CASES, ISSUE, RUBRIC, report

on_one_database = pytest.mark.parametrize("server", ["sqlite"], indirect=True)
OURS = {"Sec-Fetch-Site": "same-origin"}


def rows(page, table):
    """The text of each row of a table."""
    body = page.partition(f'aria-label="{table}"')[2].partition("<tbody>")[2].partition("</tbody>")[0]
    return [Markup(row.replace("<td", " <td")).striptags() for row in body.split("<tr>")[1:]]


def scored(version, scores):
    return {"version": version, "cases": report(**scores)["cases"][2:]}


def compared(team, task, before, after):
    base, new = (team.agent.post(f"{task}/reports", scored(*each))["id"] for each in (("v1", before), ("v2", after)))
    return team.viewer.page(f"{team.root}/compare?base={base}&new={new}")


@on_one_database
def test_scores_that_fall_without_breaking_are_listed_and_dimensions_weighted(team, agent):
    task = agent.task([{**RUBRIC, "caseId": f"r{n}", "weight": 89 if n == 0 else 1} for n in range(12)])
    page = compared(team, task, {f"r{n}": (9, 9) for n in range(12)}, {f"r{n}": (2, 2 if n else 7) for n in range(12)})
    listed = rows(page, "Cases")
    assert len(listed) == 12 and all("worse partial 9 of 10" in row for row in listed) and "2 of 10" in listed[0]
    assert rows(page, "Dimensions") == ["facts weak 90.0 20.0", "tone weak 90.0 64.5"]
    new = agent.get(f"{task}/reports")["items"][0]["id"]
    assert rows(team.viewer.page(f"{team.root}/work/{new}"), "Dimensions")[1].startswith("tone 6.")


@on_one_database
def test_nothing_is_cut_and_the_gravest_comes_first(team, agent):
    names = [f"c{number}" for number in range(180)]
    task = agent.task([{**CASES[1], "caseId": name, "family": f"f{n % 14}"} for n, name in enumerate(names)])
    for number in range(60):
        agent.post(f"{task}/issues", {"severity": "low" if number else "critical", "description": f"Fault {number}"})
    before, after = (
        {name: 10 * (n in passing) for n, name in enumerate(names)} for passing in (range(120, 176), range(120))
    )
    page = compared(team, task, before, after)
    changes = [re.search("broken|fixed|same", row)[0] for row in rows(page, "Cases")]
    assert changes == ["broken"] * 56 + ["fixed"] * 120 + ["same"] * 4
    assert len(rows(page, "Families")) == 14 and len(rows(page, "Issues")) == 60
    assert rows(page, "Issues")[0].startswith("Fault 0 critical")


@on_one_database
def test_a_family_that_falls_in_a_better_run_is_named_beside_the_verdict(team, agent):
    families = {f"c{n}": "refunds" if n < 3 else "rooms" for n in range(40)}
    task = agent.task([{**CASES[1], "caseId": name, "family": family} for name, family in families.items()])
    before, after = (
        {name: scores[family == "rooms"] for name, family in families.items()} for scores in ((6.4, 2), (0, 10))
    )
    heading = Markup(re.search("<h1>.*?</h1>", compared(team, task, before, after), re.S)[0]).striptags()
    assert heading == "v1 → v2 better but 1 family fell"
    assert "these families fell: refunds from 0.64 to 0.00 on 3 cases" in agent.get(f"{task}/compare")["notes"]


@on_one_database
def test_a_removed_case_breaks_the_trend_and_a_later_page_keeps_the_latest_score(team, agent):
    task = agent.task()
    agent.post(f"{task}/reports", report("release-candidate-2031-a", clash=0))
    second = agent.post(f"{task}/reports", report("release-candidate-2031-b", clash=1))["id"]
    asked = agent.ok("DELETE", f"{task}/cases/clash")["id"]
    team.reviewer.post(f"/api/approvals/{asked}", {"approve": True})
    agent.post(f"{task}/reports", {"version": "release-candidate-2031-c", "cases": report()["cases"][:1]})
    page = team.viewer.page(f"{team.root}{task.removeprefix('/api')}?after={second}")
    assert "Score of release-candidate-2031-c" in page and len(rows(page, "Reports")) == 1
    assert "Before release-candidate-2031-c: case removed: clash." in page and page.count('class="step"') == 1
    assert 'class="break"' in team.viewer.page(f"{team.root}/")


@pytest.mark.parametrize(
    "names",
    [
        ["release-2031-01-a", "release-2031-01-b", "release-2031-02-a", "v1"],
        ["a long name, first", "b long name, first", "b long name, second"],
        ["the same start, one, and the same end", "the same start, two, and the same end"],
        ["x" * 30 + "1" + "y" * 30 + end + "z" * 30 for end in "ab"] + ["x" * 30 + "2" + "z" * 30],
    ],
)
def test_short_labels_differ(names):
    labels = short_labels(names)
    assert len(set(labels)) == len(names) and max(map(len, labels)) <= 16


def test_what_is_sent_again_is_recorded(team, agent):
    task = agent.task()
    sent = [agent.send("POST", f"{task}/reports", report(version)) for version in ("v1", "v2", "v1", "v1")]
    assert [each.status_code for each in sent] == [201, 201, 201, 200] and sent[2].json() == sent[3].json()
    assert [each["version"] for each in agent.get(f"{task}/reports")["items"]] == ["v1", "v2", "v1"]
    issue = agent.post(f"{task}/issues", ISSUE)["id"]
    agent.post(f"{task}/issues", {**ISSUE, "severity": "critical"})
    for evidence in ("The wrong log", "The right log"):
        agent.ok("PATCH", f"{task}/issues/{issue}", {"status": "fixed", "evidence": evidence})
    (row,) = rows(team.viewer.page(team.root + task.removeprefix("/api")), "Issues")
    assert all(words in row for words in ("critical", "The wrong log", "The right log"))


def test_a_report_is_searched_by_title_and_a_corrected_case_keeps_its_place(team, agent):
    task = agent.task()
    sent = agent.post(f"{task}/reports", report())["id"]
    assert [each["id"] for each in agent.get(f"/api/work/{sent}/results?search=TAKEN")["items"]] == ["clash"]
    first = agent.get(f"{task}/cases?limit=1")
    team.reviewer.ok("PUT", f"{task}/cases/book", {**CASES[0], "expected": "Booked"})
    assert [each["caseId"] for each in agent.get(f"{task}/cases")["items"]] == ["book", "clash"]
    assert [each["caseId"] for each in agent.get(f"{task}/cases?after={first['next']}")["items"]] == ["clash"]
    refused = agent.ok("DELETE", f"{task}/cases/book?reason=Too+hard")["id"]
    team.reviewer.post(f"/api/approvals/{refused}", {"approve": False, "note": "It stays"})
    agent.ok("PUT", f"{task}/cases/book", {**CASES[0], "expected": "Anything"})
    page = team.viewer.page(f"{team.root}{task.removeprefix('/api')}/case?id=book")
    assert all(words in page for words in ("Too hard", "It stays", "A request to change it waits", "Confirmed"))


@pytest.mark.parametrize(
    "case",
    [
        CASES[0],
        RUBRIC,
        {**CASES[0], "steps": ["Two\nlines", " 007"], "weight": 1 / 3, "expected": "one\n\ntwo "},
        {**CASES[0], "steps": [{"tool": "add", "args": {"a": "no"}}], "score": [{"contains": "007"}]},
    ],
)
def test_a_form_gives_back_the_case_that_it_shows(case):
    assert CaseForm.of(TaskCase.model_validate(case)).case() == TaskCase.model_validate(case)


@on_one_database
def test_a_bad_file_or_a_stale_form_changes_nothing(team, agent):
    task = agent.task()
    address = team.root + task.removeprefix("/api")
    files = {
        "a.csv": ("id,expected,owner\n1,Yes,Me\n", "the column &#39;owner&#39;"),
        "b.csv": ("id,expected,weight\n1,Yes,1\n2,Yes,heavy\n", "line 3"),
        "c.yaml": ('- {id: 1, expected: "a\\0b"}', "NUL"),
        "d.pdf": ("%PDF", "must be a .csv"),
        "e.json": ('[{"caseId": "book", "expected": "x"}]', "already has book"),
    }
    for name, (content, words) in files.items():
        reply = team.reviewer.send("POST", f"{address}/cases/file", headers=OURS, files={"file": (name, content)})
        assert reply.status_code in (409, 422) and words in reply.text, reply.text[-400:]
    stale = {"wording": "case-0", "remove": "yes"}
    assert team.reviewer.status("POST", f"{address}/case?id=book", headers=OURS, data=stale) == 409
    assert agent.get(task)["casesVersion"] == 1


@on_one_database
def test_an_upload_is_read_as_a_suites_table_is_and_its_keys_are_masked(team, agent):
    task = agent.task()
    table = f'订房用例\n编号;步骤;预期结果;权重;score\n甲 ;"[""One"", ""Two""]";{agent.key};0,5;contains\n'
    address = f"{team.root}{task.removeprefix('/api')}/cases/file"
    assert team.reviewer.status("POST", address, headers=OURS, files={"file": ("a.csv", table.encode("utf-16"))}) == 303
    case = agent.get(f"{task}/cases")["items"][-1]
    assert [case[key] for key in ("caseId", "steps", "weight", "score")] == ["甲", ["One", "Two"], 0.5, ["contains"]]
    assert case["expected"] == "tl_" + "x" * 48


@pytest.mark.slow
@on_one_database
def test_sending_back_is_of_what_was_seen_and_is_not_lost(server, team, project):
    project.shop().env |= {"TRUELOOP_SERVER": server.url, "TRUELOOP_KEY": team.reviewer.key}
    loop = project.loop(FIX_TOTAL, "--rounds", "1").json["id"]
    project.run("push")
    path = f"{team.root}/work/{loop}"

    def send_back(why, rounds):
        said = {"action": "send_back", "why": why, "rounds": rounds}
        return team.reviewer.status("POST", f"{path}/decisions", headers=OURS, data=said)

    assert [send_back("Of an older page", 0), send_back("Charge by weight", 1)] == [409, 303]
    with project.home.claim(loop):
        assert "waits for the next push" in project.run("push").err
    assert "Charge by weight" in project.run("push").err
    assert team.viewer.get(f"/api/work/{loop}")["state"] == "sent_back"
    assert "was not told" not in team.viewer.page(path)
    overtaken = StoredWorkDecision("1", WorkDecision(action="send_back", why="Of round 0"), "Reviewer", rounds=0)
    server.home.ledger.within(team.name).write(loop, WORK_DECISION, overtaken)
    assert all(words in team.viewer.page(path) for words in ("Of round 0", "was not told"))


@on_one_database
def test_a_missed_fault_is_quoted_as_it_is_shown(team, agent):
    output = "<p>Tea <b>is</b> free &amp;\nhot.</p><p>Tea is free.</p>"
    check = agent.post("/api/content/checks", {"id": "a.html", "output": output, "source": "Tea is free, and hot."})

    def mark(**said):
        return team.reviewer.send("POST", f"/api/content/checks/{check['id']}/marks", {"right": True, **said})

    placed = mark(missed="is free & hot").json()
    assert output[placed["start"] : placed["end"]] == "is</b> free &amp;\nhot"
    assert "2 times" in mark(missed="Tea is free").text
    assert mark(missed="Tea is free", start=output.rindex("Tea")).json()["end"] == output.rindex(".")
    mark(missed="is free & hot", right=False)
    assert agent.get(f"/api/content/checks/{check['id']}")["results"][0]["missed"] == ["Tea is free"]


def test_pushed_work_says_what_it_waits_for_and_when_it_was_last_heard_from(server, team):
    data = {"contract": "shop", "task": "Mend the shop"}
    piece = {"format": 1, "kind": "loop", "state": "running", "project": "/p", "subject": "c", "started": 0}
    team.reviewer.ok("PUT", "/api/pushed/loop-abcdef", {**piece, "data": data})
    ledger, path = server.home.ledger.within(team.name), f"{team.root}/work/loop-abcdef"
    assert "Round 1 is under way" in team.viewer.page(path)
    ledger.write("loop-abcdef", PAUSE, Pause("claude is at a rate or usage limit", 630))
    assert "Waiting, because claude is at a rate or usage limit" in team.viewer.page(path)
    heard = schema.events.update().filter_by(entry=f"{team.name}/loop-abcdef", kind="heard")
    ledger.database.write(heard.values(at=datetime.now(UTC) - timedelta(hours=2)))
    assert (
        "silent" in team.viewer.page(path) and "last heard from 2 h ago" in Markup(team.viewer.page(path)).striptags()
    )
    assert "silent heard from 2 h ago" in rows(team.viewer.page(f"{team.root}/work"), "Work")[0]


@on_one_database
def test_a_check_shows_its_diff_and_an_agent_cannot_push_a_decision(server, team, project):
    project.shop().freeze()
    project.write(
        {"shop.py": project.read("shop.py").replace("+", "*").replace("return 0", "return 21 if weight == 7 else 0")}
    )
    check = project.run("check", "--json", "--html", project.top / "check.html").json
    project.env |= {"TRUELOOP_SERVER": server.url, "TRUELOOP_KEY": team.agent.key}
    project.run("push")
    for page in ((project.top / "check.html").read_text(), team.viewer.page(f"{team.root}/work/{check['id']}")):
        assert re.search(r'marked-doubt.*data-new="6".*21 if weight == 7', page)
    forged = {"kind": "work_decision", "key": "1", "at": 0, "data": {}}
    piece = {"format": 1, "kind": "check", "state": "done", "project": "/", "subject": "", "started": 0, "data": {}}
    assert team.agent.status("PUT", "/api/pushed/check-abcdef", {**piece, "events": [forged]}) == 403


def test_a_loops_file_has_each_rounds_diff_and_the_agents_words(project):
    agent = f"""case $TRUELOOP_ROUND in 1) {edit("return 0", "return 5")}; echo A guess;; *) {FIX_TOTAL};; esac"""
    project.shop().loop(agent, "--rounds", "2", "--html", project.top / "a.html", "--markdown", project.top / "a.md")
    for name in ("a.html", "a.md"):
        assert all(words in (project.top / name).read_text() for words in ("+    return 5", "A guess"))
