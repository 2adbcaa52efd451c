"""The server as a process, and its keys from the command line."""

import socket
from concurrent.futures import ThreadPoolExecutor

from trueloop.team.usecases import reports
from trueloop.team.usecases.caller import Caller

from support.postgres import database  # noqa: F401
from support.team import Client, report, serving


def test_what_was_acknowledged_survives_a_kill_and_a_flood_is_refused(tmp_path, database):  # noqa: F811
    with serving(tmp_path, database, "--rate", "20", "--url", "https://loop.example") as server:
        assert server.link is None
        team = server.workspace()
        assert "https://loop.example/mcp" in team.viewer.page("/skill-setup.md")
        task = team.agent.task()
        with ThreadPoolExecutor(20) as pool:
            replies = list(pool.map(lambda n: team.agent.send("POST", f"{task}/reports", report(f"v{n}")), range(80)))
        assert team.viewer.status("GET", task) == 200
        server.process.kill()
        kept = reports.list_reports(Caller.owner(server.home, team.name), task.rpartition("/")[2]).items
    assert {reply.status_code for reply in replies} == {201, 429}
    assert all(reply.headers["retry-after"] == "3" for reply in replies if reply.status_code == 429)
    assert {each.id for each in kept} == {reply.json()["id"] for reply in replies if reply.is_success}


def test_keys_from_the_command_line(server, project):
    address = server.home.ledger.database.url.render_as_string(hide_password=False)
    project.env["TRUELOOP_DB"] = address
    made = project.run("keys", "create", " 研发-A ", "--role", "viewer", "--days", "7", "--json").json
    client = Client(server, made["key"])
    assert client.get("/api/me")["workspace"] == "研发-a" and "Overview" in client.page("/")
    assert project.run("keys", "revoke", made["id"], "--json").json["status"] == "revoked"
    assert client.status("GET", "/api/me") == 401


def test_a_port_in_use_is_said(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        answer = project.run("serve", "--port", taken.getsockname()[1])
    assert answer.code == 4 and "cannot listen" in answer.err
