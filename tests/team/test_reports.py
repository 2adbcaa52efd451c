import base64
from concurrent.futures import ThreadPoolExecutor

from hypothesis import given
from hypothesis import strategies as st

from trueloop.core.results import Status
from trueloop.team.specs import CaseResult, TaskCase

from support.team import CASES, ISSUE, RUBRIC, report

PNG = b"\x89PNG\r\n\x1a\n\0\0"


def test_the_server_computes_the_score_and_marks_it_as_reported(agent):
    task = agent.task([*CASES, RUBRIC])
    sent = report(letter=(4, 8))
    sent["score"] = sent["cases"][2]["score"] = 10
    sent["cases"][1]["status"] = "passed"
    answer = agent.post(f"{task}/reports", sent)
    assert (answer["score"], answer["origin"]) == (76.67, "reported")  # (3 × 10 + 6 + 2 × 5) / 6
    cases = agent.get(f"{task}/reports/{answer['id']}")["cases"]
    assert [(c["status"], c["score"]) for c in cases] == [("passed", 10), ("partial", 6), ("partial", 5)]
    assert agent.get(task)["frozen"]


def test_a_case_that_was_not_tried_scores_nothing(agent):
    sent = report(clash=10)
    sent["cases"][0]["status"] = "skipped"
    assert agent.post(f"{agent.task()}/reports", sent)["score"] == 25


def test_a_loss_is_never_rounded_away(agent):
    task = agent.task([{**CASES[0], "weight": 1_000_000}, CASES[1]])
    assert agent.post(f"{task}/reports", report())["score"] == 99.99


@given(st.lists(st.tuples(st.floats(1e-6, 1e6), st.integers(0, 10)), min_size=1, max_size=6))
def test_a_rubric_scores_between_its_dimensions_and_passes_only_in_full(pairs):
    levels = {"0": "Bad", "10": "Good"}
    rubric = [{"name": f"d{n}", "weight": weight, "levels": levels} for n, (weight, _) in enumerate(pairs)]
    scores = [score for _, score in pairs]
    said = [{"name": f"d{n}", "score": score, "evidence": "seen"} for n, score in enumerate(scores)]
    result = CaseResult.model_validate({"caseId": "letter", "evidence": "seen", "dimensions": said})
    status, share = result.judged_as(TaskCase.model_validate({**RUBRIC, "dimensions": rubric}))
    assert min(scores) / 10 <= share <= max(scores) / 10
    assert (status is Status.PASSED) == (min(scores) == 10)


def test_a_refused_report_says_why_and_leaves_nothing(agent):
    task = agent.task([*CASES, RUBRIC])
    book, clash, letter = report(letter=(5, 5))["cases"]
    facts, tone = letter["dimensions"]
    for cases, cause in [
        ([book, letter], "left out: clash"),
        ([book, clash, letter, book], "more than once: book"),
        ([book, clash, letter, {**book, "caseId": "other"}], "has no other"),
        ([book, {**clash, "score": 10.5}, letter], "cases[1].score"),
        ([book, {**clash, "score": True}, letter], "cases[1].score"),
        ([book, {**clash, "score": None}, letter], "clash: it needs a score"),
        ([book, {**clash, "evidence": " \u200b\n"}, letter], "must not be blank"),
        ([{**book, "status": "failed"}, clash, letter], "cannot have failed"),
        ([{**book, "weight": 100}, clash, letter], "unknown key 'weight'"),
        ([book, clash, {**letter, "dimensions": [tone], "score": 10}], "each dimension once"),
        ([book, clash, {**letter, "dimensions": [facts, tone, tone]}], "each dimension once"),
        ([book, clash, {**letter, "dimensions": [facts, {**tone, "evidence": ""}]}], "dimensions[1].evidence"),
        ([{**book, "attachments": [{"name": "a", "base64": "data:,AAAA"}]}, clash, letter], "base64"),
        ([{**book, "attachments": [{"name": "a", "digest": "0" * 64}]}, clash, letter], "has been uploaded"),
    ]:
        reply = agent.send("POST", f"{task}/reports", {"version": "v1", "cases": cases, "issues": [ISSUE]})
        assert reply.status_code == 422 and cause in reply.json()["error"], reply.text
    assert not agent.get(task)["frozen"]
    assert agent.get(f"{task}/reports")["items"] == agent.get(f"{task}/issues")["items"] == []


def test_a_report_sent_many_times_at_once_is_kept_once(agent):
    task, sent = agent.task(), {**report(), "issues": [ISSUE]}
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: agent.send("POST", f"{task}/reports", sent), range(8)))
    assert sorted(reply.status_code for reply in replies) == [200] * 7 + [201]
    assert {reply.json()["id"] for reply in replies} == {item["id"] for item in agent.get(f"{task}/reports")["items"]}
    assert len(agent.get(f"{task}/issues")["items"]) == 1


def test_a_report_is_tied_to_a_version_of_the_cases(agent):
    task = agent.task()
    first = agent.post(f"{task}/reports", {**report(), "casesVersion": 1})
    agent.post(f"{task}/cases", [RUBRIC])
    assert agent.post(f"{task}/reports", {**report(), "casesVersion": 1}) == first
    assert agent.status("POST", f"{task}/reports", {**report("v2"), "casesVersion": 1}) == 409
    assert agent.status("POST", f"{task}/reports", report("v2")) == 422


def test_easy_cases_added_later_do_not_pass_for_progress(team, agent):
    task = agent.task()
    agent.post(f"{task}/reports", report(book=0, clash=0))
    agent.post(f"{task}/cases", [{**CASES[0], "caseId": "easy", "weight": 996}])
    padded = agent.post(f"{task}/reports", report("v2", book=0, clash=0, easy=10))
    assert (padded["score"], padded["scoreOnFrozenCases"]) == (99.6, 0)
    compared = agent.get(f"{task}/compare")
    assert (compared["difference"], compared["fixed"], compared["notCompared"]) == (0, [], ["easy"])
    sides = f"/compare?base={compared['base']['id']}&new={padded['id']}"
    for path in (task.removeprefix("/api"), "/", "/work", sides):
        assert "0.0 without added cases" in team.viewer.page(team.root + path)
    assert "2 scores, from 0.000 to 0.000" in team.viewer.page(f"{team.root}/")
    assert "+99.6" not in team.viewer.page(f"{team.root}/")


def test_added_cases_that_both_versions_tried_decide_nothing(team, agent):
    task, names = agent.task(), [f"easy{number}" for number in range(12)]
    agent.post(f"{task}/freeze")
    agent.post(f"{task}/cases", [{**CASES[0], "caseId": name} for name in names])
    old = agent.post(f"{task}/reports", report(**dict.fromkeys(names, 0)))["id"]
    new = agent.post(f"{task}/reports", report("v2", book=2, **dict.fromkeys(names, 10)))["id"]
    team.reviewer.ok("DELETE", f"{task}/cases/easy0")
    for compared in (agent.get(f"{task}/compare"), agent.get(f"/api/compare?base={old}&new={new}")):
        assert (compared["verdict"], compared["fixed"], compared["broken"]) == ("undecided", [], ["book"])
        assert compared["difference"] < 0 and "an agent added" in compared["notes"][-1]


def test_added_rubric_cases_hide_no_weak_dimension(agent):
    task = agent.task([*CASES, RUBRIC])
    for facts in (9, 7):
        agent.post(f"{task}/reports", report(letter=(facts, 9)))
    agent.post(f"{task}/cases", [{**RUBRIC, "caseId": "easy"}])
    agent.post(f"{task}/reports", report("v2", letter=(7, 9), easy=(10, 10)))
    compared = agent.get(f"{task}/compare?base=v1")
    assert compared["dimensions"][0] == {"name": "facts", "before": 0.7, "after": 0.7}
    assert compared["weakDimensions"] == ["facts"] and "v1 was reported 2 times" in compared["notes"][-1]


def test_versions_compare(agent):
    task = agent.task([*CASES, RUBRIC])
    assert agent.status("GET", f"{task}/compare") == 409
    agent.post(f"{task}/reports", {**report("v1", letter=(2, 9)), "issues": [ISSUE]})
    agent.post(f"{task}/reports", report("v2", book=4, clash=10, letter=(6, 9)))
    agent.post(f"{task}/reports", report("v3", letter=(10, 10)))
    compared = agent.get(f"{task}/compare?base=v1&new=v2")
    assert compared == agent.get(f"{task}/compare?new=v2")
    assert (compared["fixed"], compared["broken"], compared["weakDimensions"]) == (["clash"], ["book"], ["facts"])
    assert compared["difference"] == round(compared["new"]["score"] - compared["base"]["score"], 2) < 0
    assert [issue["description"] for issue in compared["openIssues"]] == [ISSUE["description"]]


def test_an_agent_claims_a_fix_and_only_a_reviewer_closes(team, agent):
    task = agent.task()
    issue = f"{task}/issues/{agent.post(f'{task}/issues', ISSUE)['id']}"
    assert agent.status("PATCH", issue, {"status": "closed"}) == 403
    assert agent.status("PATCH", issue, {"status": "fixed"}) == 422
    assert agent.ok("PATCH", issue, {"status": "fixed", "evidence": "clash passes"})["status"] == "fixed"
    assert len(agent.get(f"{task}/issues?status=unclosed")["items"]) == 1
    team.reviewer.ok("PATCH", issue, {"status": "closed"})
    assert agent.get(f"{task}/issues?status=unclosed")["items"] == []
    agent.post(f"{task}/reports", {**report("v7"), "issues": [ISSUE]})
    [again] = agent.get(f"{task}/issues?status=open")["items"]
    assert again["history"][-1]["evidence"] == "found again in v7"


def test_attachments_and_the_diff_come_back_and_cannot_run(team, agent):
    task, uploaded = agent.task(), agent.post("/api/attachments", "日志".encode("gbk"))["digest"]
    files = [
        {"name": "shot.png", "base64": base64.encodebytes(PNG).decode()},
        {"name": 'a"b.svg', "text": "<svg onload=alert(1)>"},
        {"name": "日志.log", "digest": uploaded},
    ]
    made = agent.post(f"{task}/reports", {**report(), "diff": "+一行\n", "attachments": files})
    kept = team.viewer.get(f"{task}/reports/{made['id']}")
    assert kept["diff"] == "+一行\n"
    replies = [
        team.viewer.send("GET", f"/api/attachments/{file['digest']}", params={"name": file["name"]})
        for file in kept["attachments"]
    ]
    assert [reply.content for reply in replies] == [PNG, b"<svg onload=alert(1)>", "日志".encode("gbk")]
    kinds = [reply.headers["content-type"].partition(";")[0] for reply in replies]
    assert kinds == ["image/png", "application/octet-stream", "text/plain"]
    assert all("sandbox" in reply.headers["content-security-policy"] for reply in replies)


def test_a_key_that_was_copied_into_evidence_is_masked(team, agent):
    task, sent, copied = agent.task(), report(), f"> Authorization: Bearer {agent.key}"
    sent["cases"][0]["evidence"] = copied
    sent["attachments"] = [{"name": "curl.log", "base64": base64.b64encode(copied.encode()).decode()}]
    made = agent.post(f"{task}/reports", sent)
    digests = made["attachments"][0]["digest"], agent.post("/api/attachments", f"{copied}\n".encode())["digest"]
    agent.send("DELETE", f"{task}/cases/book", params={"reason": copied})
    for path in (f"{task}/reports/{made['id']}", "/api/approvals", *(f"/api/attachments/{each}" for each in digests)):
        assert "Bearer tl_xxx" in team.viewer.page(path) and agent.key not in team.viewer.page(path)


def test_lists_are_paged_without_gaps(agent):
    task = agent.task([{**CASES[0], "caseId": f"c{n}"} for n in range(7)])
    names, after = [], ""
    while after is not None:
        page = agent.get(f"{task}/cases?limit=3&after={after}")
        names.append([case["caseId"] for case in page["items"]])
        after = page["next"]
    assert names == [["c0", "c1", "c2"], ["c3", "c4", "c5"], ["c6"]]
    assert agent.get(f"{task}/cases?limit=7")["next"] is None
    assert agent.status("GET", f"{task}/cases?limit=0") == 422
