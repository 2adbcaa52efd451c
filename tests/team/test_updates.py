"""What is answered with success has been kept, and what is sent twice is kept once."""

import re

from support.team import CASES, ISSUE, report

OURS = {"Sec-Fetch-Site": "same-origin"}
PIECE = {"format": 1, "kind": "run", "state": "passed", "project": "/p", "subject": "s", "started": 0, "data": {}}
RESULT = {"case": "a", "status": "failed", "score": 0, "evidence": [["s", "m", ""]], "family": "", "split": ""}
RESULT |= {"weight": 1, "trial": 0, "seconds": 0.1, "usage": [0, 0, None], "output": {"x": [1.5]}}
EVENT = {"kind": "note", "key": "k", "at": 0, "data": {"said": 1}}


def test_a_form_that_is_sent_twice_makes_one_key(team):
    reviewer, path = team.reviewer, f"{team.root}/keys"

    def form():
        return {"name": "Night", "role": "agent", "form": re.search(r'"form" value="(\w+)"', reviewer.page(path))[1]}

    def made():
        return [key["name"] for key in reviewer.get("/api/keys")["items"]].count("Night")

    same = form()
    (then,) = {reviewer.send("POST", path, headers=OURS, data=same).headers["location"] for _ in range(2)}
    assert "tl_" not in team.member("reviewer").page(then)
    assert ["tl_" in reviewer.page(then) for _ in range(2)] == [True, False]
    assert made() == 1
    reviewer.send("POST", path, headers=OURS, data=form())
    assert made() == 2


def test_more_evidence_on_an_issue_is_kept_once(agent):
    task = agent.task()
    issue = f"{task}/issues/{agent.post(f'{task}/issues', ISSUE)['id']}"
    for evidence in ("clash passes", "so does book", "so does book"):
        answer = agent.ok("PATCH", issue, {"status": "fixed", "evidence": evidence})
    assert [change["evidence"] for change in answer["history"]] == ["clash passes", "so does book"]


def test_an_issue_that_is_raised_again_takes_its_new_severity_and_fix(agent):
    task = agent.task()
    agent.post(f"{task}/issues", ISSUE)
    agent.post(f"{task}/issues", {**ISSUE, "recommendedFix": "Queue it"})
    agent.post(f"{task}/reports", {**report(), "issues": [{**ISSUE, "severity": "critical", "recommendedFix": ""}]})
    (issue,) = agent.get(f"{task}/issues")["items"]
    assert (issue["severity"], issue["recommendedFix"]) == ("critical", "Queue it")
    assert "was high" in issue["history"][-1]["evidence"]


def test_no_reason_and_no_note_on_a_request_is_lost(team, agent):
    task = agent.task()
    agent.post(f"{task}/freeze")
    assert agent.status("DELETE", f"{task}/cases/clash", {"reason": "In the body"}) == 422
    for reason in ("Obsolete", "Flaky too", "Flaky too", ""):
        asked = agent.ok("DELETE", f"{task}/cases/clash?reason={reason}")
    assert asked["reason"] == "Obsolete\n\nFlaky too"
    decided = ({"approve": False, "note": note} for note in ("Keep it", "Keep it", "For now"))
    assert [team.reviewer.status("POST", f"/api/approvals/{asked['id']}", each) for each in decided] == [200, 200, 409]


def test_what_the_server_keeps_itself_is_not_said_to_be_changed(team, agent):
    task, late = agent.task(), {**CASES[0], "caseId": "late"}
    agent.post(f"{task}/freeze", {})
    agent.post(f"{task}/cases", [late])
    sent = ({**late, "addedAfterFreeze": said} for said in (True, False))
    assert [team.reviewer.status("PUT", f"{task}/cases/late", case) for case in sent] == [200, 422]


def test_a_page_with_findings_cannot_be_marked_clean(team):
    check = team.agent.post("/api/content/checks", {"output": "It costs $45.", "source": {"cost": "$42"}})["id"]
    assert team.reviewer.status("POST", f"/api/content/checks/{check}/marks", {"right": True}) == 422


def test_a_push_may_repeat_a_row_but_not_change_it(team, agent):
    path, first = "/api/pushed/run-aaaaaa", {**PIECE, "results": [RESULT], "events": [EVENT]}
    assert [agent.status("PUT", path, first) for _ in range(2)] == [200, 200]
    for change in (
        {"results": [{**RESULT, "case": "b"}, {**RESULT, "status": "passed", "score": 1}]},
        {"events": [{**EVENT, "data": {"said": 2}}]},
        {"events": [{**EVENT, "key": "new", "data": number} for number in (1, 2)]},
        {"data": {"label": "v2"}},
        {"subject": "other"},
        {"project": agent.task().rpartition("/")[2]},
    ):
        assert agent.status("PUT", path, {**first, "state": "failed", **change}) == 409, change
    assert agent.status("PUT", path, {**first, "events": [{**EVENT, "kind": "mark"}]}) == 403
    there = agent.get(path)
    assert (there["state"], there["results"], there["events"]) == ("passed", 1, 1)
