from concurrent.futures import ThreadPoolExecutor

import pytest

from support.team import CASES, RUBRIC, TASK, report

EASIER = {**CASES[1], "expected": "Anything"}


@pytest.fixture
def frozen(agent):
    task = agent.task([*CASES, RUBRIC])
    agent.post(f"{task}/freeze")
    return task


def expected(client, task):
    return {case["caseId"]: case["expected"] for case in client.get(f"{task}/cases")["items"]}


def test_before_the_freeze_an_agent_edits_freely(agent):
    task = agent.task([*CASES, {**CASES[0], "caseId": "登录/1"}])
    listed = agent.get(f"{task}/cases")["items"][1]
    assert agent.status("PUT", f"{task}/cases/clash", {**listed, "expected": "Anything"}) == 200
    assert agent.status("DELETE", f"{task}/cases/登录/1") == 200
    assert agent.status("PUT", f"{task}/cases/book", EASIER) == 422
    assert agent.status("DELETE", f"{task}/cases/absent") == 404
    assert expected(agent, task) == {"book": "Confirmed", "clash": "Anything"}


def test_cases_are_added_all_or_none(agent, frozen):
    fresh = {**CASES[0], "caseId": "fresh"}
    assert agent.status("POST", f"{frozen}/cases", [fresh, {**EASIER, "caseId": " clash "}]) == 409
    assert agent.status("POST", f"{frozen}/cases", [fresh, fresh]) == 409
    with ThreadPoolExecutor(6) as pool:
        statuses = pool.map(lambda _: agent.status("POST", f"{frozen}/cases", [fresh]), range(6))
        assert sorted(statuses) == [201] + [409] * 5
    assert [case["addedAfterFreeze"] for case in agent.get(f"{frozen}/cases")["items"]] == [False, False, False, True]


def test_a_case_must_be_one_that_can_be_judged(agent):
    task, facts = agent.task(), RUBRIC["dimensions"][0]
    for case in [
        {**CASES[0], "caseId": "x", "expected": ""},
        {**CASES[0], "caseId": "x", "weight": 0},
        {**CASES[0], "caseId": "x\ny"},
        {**RUBRIC, "dimensions": []},
        {**RUBRIC, "dimensions": [facts, facts]},
        {**RUBRIC, "dimensions": [{**facts, "levels": {"11": "a", "0": "b"}}]},
    ]:
        assert agent.status("POST", f"{task}/cases", [case]) == 422, case


def test_a_change_waits_for_a_reviewer(team, agent, frozen):
    asked = agent.send("PUT", f"{frozen}/cases/clash?reason=too+strict", EASIER)
    assert (asked.status_code, asked.json()["reason"]) == (202, "too strict")
    assert agent.ok("PUT", f"{frozen}/cases/clash", EASIER)["id"] == asked.json()["id"]
    removal = agent.ok("DELETE", f"{frozen}/cases/clash")
    before = agent.post(f"{frozen}/reports", report(letter=(5, 5)))
    approval = f"/api/approvals/{asked.json()['id']}"
    assert agent.status("POST", approval, {"approve": True}) == 403
    assert expected(agent, frozen)["clash"] == "Refused"

    for _ in range(2):
        assert team.reviewer.post(approval, {"approve": True})["status"] == "approved"
    assert (expected(agent, frozen)["clash"], agent.get(frozen)["casesVersion"]) == ("Anything", 2)
    assert team.reviewer.status("POST", approval, {"approve": False}) == 409
    assert team.reviewer.status("POST", f"/api/approvals/{removal['id']}", {"approve": True}) == 409
    assert agent.get(f"/api/work/{before['id']}/cases/clash")["expected"] == "Refused"
    agent.post(f"{frozen}/reports", report("v2", clash=10, letter=(5, 5)))
    assert agent.get(f"{frozen}/compare")["fixed"] == []
    acts = [(act["action"], act["actor"]) for act in team.reviewer.get("/api/audit")["items"]]
    assert ("approval given", f"reviewer ({team.reviewer.key_id})") in acts


def test_a_rejected_change_to_a_rubric_changes_nothing(team, agent, frozen):
    asked = agent.ok("PUT", f"{frozen}/cases/letter", {**RUBRIC, "dimensions": RUBRIC["dimensions"][1:]})
    team.reviewer.post(f"/api/approvals/{asked['id']}", {"approve": False, "note": "Facts matter"})
    assert agent.get(f"/api/approvals/{asked['id']}")["decision"]["note"] == "Facts matter"
    assert len(agent.get(f"{frozen}/cases")["items"][2]["dimensions"]) == 2
    assert agent.get("/api/approvals?status=pending")["items"] == []


def test_a_frozen_task_always_has_a_case(team, agent):
    empty = "/api/tasks/" + agent.post("/api/tasks", {**TASK, "status": "frozen"})["id"]
    assert agent.status("POST", f"{empty}/freeze") == 409
    assert agent.status("POST", f"{empty}/reports", {"version": "v1", "cases": []}) == 409
    task = agent.task()
    agent.post(f"{task}/freeze")
    assert [team.reviewer.status("DELETE", f"{task}/cases/{name}") for name in ("book", "clash")] == [200, 409]
