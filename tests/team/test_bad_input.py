import json
import os
import urllib.error
import urllib.request

import jsonschema
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from trueloop.team.api import limits
from trueloop.team.api.operations import OPERATIONS

from support.team import ISSUE, report


@pytest.mark.parametrize("path", ["/api/tasks", "/mcp"])
def test_a_body_that_cannot_be_stored_is_refused(agent, path):
    for body, status, cause in [
        (b'{"name": "a\\u0000"}', 422, "NUL"),
        (b'{"name": "a", "\\u0000": 1}', 422, "NUL"),
        (b'{"name": "\\ud83d"}', 422, "surrogate"),
        (b'{"name": "a", "status": NaN}', 422, "NaN"),
        (b'{"name": "a", "status": 1e999}', 422, "1e999"),
        (b'{"name": ' + b"9" * 5000 + b"}", 400, "not JSON"),
        (b'{"name": "\xff"}', 400, "not JSON"),
        (b'{"name": ', 400, "not JSON"),
        (b"[" * 200 + b"]" * 200, 400, "nested"),
        (b"[" * 200_000, 400, "nested"),
        (b"[" + b"0," * limits.VALUES + b"0]", 413, "values"),
        (iter([b" " * 1_000_000] * 17), 413, "16 MB"),
    ]:
        reply = agent.send("POST", path, content=body)
        assert reply.status_code == status and cause in reply.json()["error"], reply.text
    assert agent.get("/api/tasks")["items"] == []


def test_a_client_that_sends_everything_first_still_gets_the_answer(server, agent):
    headers = {"Authorization": f"Bearer {agent.key}"}
    request = urllib.request.Request(f"{server.url}/api/tasks", b" " * 30_000_000, headers)
    with pytest.raises(urllib.error.HTTPError) as refusal:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    assert refusal.value.code == 413


def test_a_bad_address_or_form_is_refused(team):
    ours = {"Sec-Fetch-Site": "same-origin"}
    for path in ("/api/tasks/a%00", "/api/tasks?after=%00", f"{team.root}/work/%00", "/login?token=%00"):
        assert team.reviewer.status("GET", path) == 400
    assert team.reviewer.status("GET", "/api/tasks/%ED%A0%80") == 404
    assert team.reviewer.status("GET", f"{team.root}/audit?after={'9' * 30}") == 422
    for form in ({"name": "\0"}, {"days": "nan"}, {"role": "owner"}):
        assert team.reviewer.status("POST", f"{team.root}/keys", headers=ours, data={"role": "agent", **form}) == 422


def test_json_is_read_however_it_is_labelled_or_encoded(agent):
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        body = json.dumps({"name": "预订", "version": 2}, ensure_ascii=False).encode(encoding)
        reply = agent.send("POST", "/api/tasks", body, {"Content-Type": "application/x-www-form-urlencoded"})
        assert (reply.json()["name"], reply.json()["version"]) == ("预订", "2")


def test_the_rate_is_each_keys_own_and_recovers(monkeypatch):
    now, rate = [0.0], limits.RequestRate(60)
    monkeypatch.setattr(limits, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    for _ in range(60):
        rate.take("a")
    with pytest.raises(limits.TooMany):
        rate.take("a")
    rate.take("b")
    now[0] = 1
    rate.take("a")
    with pytest.raises(limits.TooMany):
        rate.take("a")


def test_schemathesis_finds_no_server_error_and_no_answer_outside_its_schema(server, team):
    """With real ids in most addresses, or it would only ever see 404."""
    agent = team.agent
    task = agent.task()
    sent = agent.post(f"{task}/reports", {**report(), "issues": [ISSUE]})
    known = {
        "task_id": task.rpartition("/")[2],
        "case_id": "book",
        "issue_id": sent["issueIds"][0],
        "approval_id": agent.ok("DELETE", f"{task}/cases/clash")["id"],
        "check_id": agent.post("/api/content/checks", {"output": "{{x}}", "source": "A fact."})["id"],
        **dict.fromkeys(("report_id", "work_id"), sent["id"]),
    }
    document = server.nobody.get("/openapi.json")
    schema = schemathesis.openapi.from_dict(server.nobody.get("/openapi.json"))
    examples = int(os.environ.get("TRUELOOP_TEST_EXAMPLES", 4))
    statuses = set()
    with_records = {f"{each.method} {each.path.replace(':path', '')}" for each in OPERATIONS}
    for operation in (each.ok() for each in schema.get_all_operations()):
        cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode)

        @settings(max_examples=examples, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
        @given(cases, st.integers(0, 3))
        def send(case, made_up):
            if made_up < 3 and "pushed" not in case.path:
                case.path_parameters |= {name: known[name] for name in known.keys() & case.path_parameters}
            headers = {"Authorization": f"Bearer {team.reviewer.key}"}
            reply = case.call(base_url=server.url, headers=headers, allow_redirects=False)
            assert reply.status_code < 500, server.log.read_text()[-3000:]
            statuses.add(reply.status_code)
            if reply.status_code < 300 and case.operation.label in with_records:
                answers = document["paths"][case.operation.path][case.operation.method.lower()]["responses"]
                described = answers[str(reply.status_code)]["content"]["application/json"]["schema"]
                assert described, "every answer has a schema"
                jsonschema.validate(reply.json(), {**described, "components": document["components"]})

        send()
    assert statuses >= {200, 201, 404, 422}
    for page in ("/", "/work", "/approvals", "/content", "/audit", "/keys", task.removeprefix("/api")):
        team.reviewer.page(team.root + page)


def test_a_cursor_that_was_never_given_is_refused(team):
    reviewer = team.reviewer
    for path in ("/api/tasks", "/api/work", "/api/keys", "/api/audit"):
        assert reviewer.send("GET", f"{path}?after=nothing").status_code == 422, path


def test_health_answers_a_monitor_that_asks_for_headers_only(agent):
    assert agent.send("HEAD", "/health").status_code == 200
