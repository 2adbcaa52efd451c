"""Wrong, revoked, expired and other workspaces' keys, on every route, page and tool that the server has."""

import re

import pytest

from trueloop.team.api.operations import OPERATIONS
from trueloop.team.pages import IN_A_WORKSPACE
from trueloop.team.specs import Role
from trueloop.team.usecases.caller import role_for

from support.team import CASES, ISSUE, TASK, Client, report

SECRET = "Alpha-only"
OURS = {"Sec-Fetch-Site": "same-origin"}
PAGES = [
    (method, "/w/{workspace}" + route.path)
    for module in IN_A_WORKSPACE
    for route in module.routes.routes
    for method in route.methods
]
BODIES = {
    "task": TASK,
    "cases": [{**CASES[0], "caseId": "new"}],
    "case": {**CASES[0], "expected": "Anything"},
    "report": report("v9"),
    "issue": ISSUE,
    "change": {"status": "open"},
    "decision": {"approve": True},
    "key": {"role": "reviewer"},
    "page": {"output": "Text.", "source": "Text."},
    "mark": {"finding": 0, "right": True},
    "piece": {"format": 1, "kind": "run", "state": "passed", "project": "/", "subject": "", "started": 0, "data": {}},
}
FORM = {"approve": "true", "status": "closed", "right": "true", "role": "reviewer"}


@pytest.fixture(scope="module")
def alpha(server):
    team = server.workspace()
    agent = team.agent
    task = agent.task([{**case, "title": SECRET} for case in CASES], name=SECRET)
    file = {"name": "a.txt", "text": SECRET}
    sent = agent.post(f"{task}/reports", {**report(), "issues": [ISSUE], "attachments": [file]})
    team.ids = {
        "workspace": team.name,
        "task_id": task.rpartition("/")[2],
        "case_id": "book",
        **dict.fromkeys(("report_id", "work_id", "base", "new"), sent["id"]),
        "issue_id": sent["issueIds"][0],
        "approval_id": agent.ok("DELETE", f"{task}/cases/book")["id"],
        "check_id": agent.post("/api/content/checks", {"id": SECRET, "output": "{{x}}", "source": "A fact."})["id"],
        "key_id": team.viewer.key_id,
        "digest": sent["attachments"][0]["digest"],
        "number": 1,
    }
    return team


def address(template, ids):
    return template.replace(":path", "").format(**ids) + "?base={base}&new={new}&id=book".format(**ids)


def arguments(operation, ids):
    return {p.name: {**ids, **BODIES}[p.name] for p in operation.parameters if p.default is p.empty}


def call(client, operation, ids):
    body = next((value for name, value in arguments(operation, ids).items() if name in BODIES), None)
    return client.send(operation.method, address(operation.path, ids), body)


def call_tool(client, operation, ids):
    params = {"name": operation.use_case.__name__, "arguments": arguments(operation, ids)}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return client.send("POST", "/mcp", message, {"Accept": "application/json, text/event-stream"})


def routes(server):
    paths = server.nobody.get("/openapi.json")["paths"]
    return [(method.upper(), path) for path in paths if path.startswith("/api") for method in paths[path]]


def test_without_a_good_key_nothing_opens(server, alpha):
    revoked, expired = alpha.member("reviewer"), alpha.member("reviewer", days=1e-9)
    alpha.reviewer.ok("DELETE", f"/api/keys/{revoked.key_id}")
    every = [*routes(server), *PAGES, ("POST", "/mcp"), ("GET", "/"), ("GET", "/go/{task_id}")]
    for client in (server.nobody, Client(server, "tl_wrong"), revoked, expired):
        for method, path in every:
            reply = client.send(method, address(path, alpha.ids), headers=OURS)
            assert reply.status_code == 401 and SECRET not in reply.text, (method, path)
    assert "revoked" in revoked.send("GET", "/api/me").text and "expired" in expired.send("GET", "/api/me").text


def test_another_workspace_sees_and_changes_nothing(server, alpha):
    beta = server.workspace()
    before = alpha.reviewer.get("/api/audit")
    for operation in OPERATIONS:
        names_ours = re.search(r"\{|compare", operation.path) and "pushed" not in operation.path
        reply = call(beta.reviewer, operation, alpha.ids)
        assert SECRET not in reply.text and (reply.status_code == 404 or not names_ours), (operation, reply.text)
        if operation.tool:
            reply = call_tool(beta.reviewer, operation, alpha.ids)
            assert SECRET not in reply.text and reply.json()["result"]["isError"] == bool(names_ours), operation
    for workspace in (alpha.name, "~", beta.name):
        for method, path in [*PAGES, ("GET", "/go/{task_id}"), ("GET", "/api/attachments/{digest}")]:
            ids = {**alpha.ids, "workspace": workspace}
            reply = beta.reviewer.send(
                method, address(path, ids), headers=OURS, data=FORM if method == "POST" else None
            )
            own_list = (
                workspace == beta.name and path.count("{") == 1 and path.startswith("/w") and "compare" not in path
            )
            allowed = 303 if method == "POST" else 200
            assert SECRET not in reply.text and reply.status_code == (allowed if own_list else 404), (method, path)
    assert alpha.reviewer.get("/api/audit") == before


def test_a_role_does_only_what_it_may(alpha):
    assert all(role_for(each.use_case) is not Role.VIEWER for each in OPERATIONS if each.method != "GET")
    before = alpha.reviewer.get("/api/audit")
    for role, client in ((Role.VIEWER, alpha.viewer), (Role.AGENT, alpha.agent)):
        for operation in (each for each in OPERATIONS if not role.includes(role_for(each.use_case))):
            assert call(client, operation, alpha.ids).status_code == 403, operation
            assert not operation.tool or "needs the role" in call_tool(client, operation, alpha.ids).text
        for method, path in PAGES:
            if method == "POST" or path.endswith(("keys", "audit")):
                assert client.status(method, address(path, alpha.ids), headers=OURS, data=FORM) == 403, path
    assert alpha.viewer.status("POST", "/api/attachments", b"x") == 403
    assert alpha.reviewer.get("/api/audit") == before


def sign_in(server, key, **form):
    reply = server.nobody.send("POST", "/login", headers=OURS, data={"key": key, **form})
    assert "HttpOnly" in reply.headers["set-cookie"] and key not in reply.headers["set-cookie"]
    return {"Cookie": reply.headers["set-cookie"].partition(";")[0]}, reply.headers["location"]


def test_a_form_from_another_site_is_refused(server, alpha):
    cookie, _ = sign_in(server, alpha.reviewer.key)
    before = alpha.reviewer.get("/api/audit")
    elsewhere = [{"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}, {"Origin": "null"}, {}]
    for sent in [*elsewhere, {"Origin": "http://elsewhere.invalid"}, {"Origin": "http://["}]:
        for path in ["/login", "/logout", *(path for method, path in PAGES if method == "POST")]:
            assert server.nobody.status("POST", address(path, alpha.ids), headers=cookie | sent, data=FORM) == 403
    assert server.nobody.status("POST", "/api/tasks", TASK, headers=cookie | OURS) == 401
    assert alpha.reviewer.get("/api/audit") == before
    assert server.nobody.status("POST", f"{alpha.root}/keys", headers=cookie | {"Origin": server.url}, data=FORM) == 303


def test_a_session_ends_with_its_key_or_by_signing_out(server, team):
    first, then = sign_in(server, team.viewer.key, then="//elsewhere.invalid")
    second, _ = sign_in(server, team.viewer.key)

    def statuses():
        return [server.nobody.status("GET", f"{team.root}/", headers=cookie) for cookie in (first, second)]

    assert (then, statuses()) == ("/", [200, 200])
    server.nobody.send("POST", "/logout", headers=first | OURS)
    assert statuses() == [401, 200]
    team.reviewer.ok("DELETE", f"/api/keys/{team.viewer.key_id}")
    assert statuses() == [401, 401]


def test_signing_out_ends_the_owners_session(server):
    first, second = (
        {"Cookie": server.nobody.send("GET", server.link).headers["set-cookie"].partition(";")[0]} for _ in range(2)
    )
    token = {"Cookie": f"trueloop_session={server.link.partition('=')[2]}"}
    server.nobody.send("POST", "/logout", headers=first | OURS)
    assert [server.nobody.status("GET", "/w/~/", headers=each) for each in (first, second, token)] == [401, 200, 401]


def test_only_the_printed_link_opens_every_workspace(server, alpha):
    assert server.nobody.status("GET", server.link + "x") == 401
    cookie = {"Cookie": server.nobody.send("GET", server.link).headers["set-cookie"].partition(";")[0]}
    assert [server.nobody.status("GET", path, headers=cookie) for path in ("/w/~/", f"{alpha.root}/keys")] == [200, 200]
    assert server.nobody.status("POST", "/w/~/keys", headers=cookie | OURS, data=FORM) == 422
    assert Client(server, server.link.partition("=")[2]).status("GET", "/api/tasks") == 401


def test_a_key_is_shown_once_and_cannot_outlive_its_maker(server, team):
    made = team.member("reviewer", days=2).post("/api/keys", {"role": "agent", "name": "夜班"})
    assert made["expiresAt"] and Client(server, made["key"]).get("/api/me")["workspace"] == team.name
    shown = "".join(team.reviewer.page(path) for path in ("/api/keys", "/api/audit", f"{team.root}/keys"))
    assert "夜班" in shown and made["key"] not in shown + server.log.read_text()
